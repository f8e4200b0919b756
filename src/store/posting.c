#include "store/posting.h"

#include <stdlib.h>

#include "base/text.h"
#include "loop/json.h"

json_t *budget_encode(const struct budget *budget) {
    return budget->usd == NEVER ? NULL
                                : json_pack("{sI ss}", "usd", (json_int_t)budget->usd, "per",
                                            period_names[budget->per]);
}

json_t *posting_encode(const struct posting *posting, const struct meter *meter) {
    static const char *const asks[] = { "keep", "release", "renew" };
    /* clang-format off */
    json_t *encoded = json_pack("{so so* so* ss sI sI sI sI sI}",
        "now", json_time(posting->now),
        "own", budget_encode(&posting->budgets[POT_OWN]),
        "deployment", budget_encode(&posting->budgets[POT_DEPLOYMENT]),
        "ask", asks[posting->ask.kind],
        "most", (json_int_t)posting->ask.most,
        "least", (json_int_t)posting->ask.least,
        "running", (json_int_t)meter->spent.running,
        "suspended", (json_int_t)meter->spent.suspended,
        "saved", (json_int_t)meter->spent.saved);
    /* clang-format on */
    if (meter->slice.binds)
        json_object_update_new(encoded, json_pack("{sI sI}", "from", (json_int_t)meter->slice.from,
                                                  "to", (json_int_t)meter->slice.to));
    return encoded;
}

json_t *posting_encode_session(const struct posting *posting, const struct session_record *record) {
    json_t *encoded = posting_encode(posting, &record->meter);
    json_object_update_new(encoded,
                           json_pack("{ss++ so sb}", "place", record->template, " ",
                                     record->provider, "labels", json_of_strings(&record->labels),
                                     "is_last", record->state == STATE_ENDED));
    const struct spend *confirmed = &posting->confirmed;
    json_object_set_new(encoded, "confirmed",
                        json_pack("{sI sI sI}", "running", (json_int_t)confirmed->running,
                                  "suspended", (json_int_t)confirmed->suspended, "saved",
                                  (json_int_t)confirmed->saved));
    return encoded;
}

static uint64_t next_number(const char **text) {
    return strtoull(*text, (char **)text, 10);
}

struct slice slice_decode(const char *text) {
    struct slice slice = { .binds = *text };
    slice.from = next_number(&text);
    slice.to = next_number(&text);
    return slice;
}

struct pot_report pot_report_decode(const char *text) {
    struct pot_report report = { .is_given = *text };
    report.standing.spent = next_number(&text);
    report.standing.reserved = next_number(&text);
    report.standing.holders = next_number(&text);
    report.standing.exhausted = next_number(&text);
    report.refuses = next_number(&text);
    report.is_newly_low = next_number(&text);
    report.is_newly_exhausted = next_number(&text);
    return report;
}

struct receipt receipt_decode(const char *const words[RECEIPT_WORDS]) {
    static const char *const verdicts[] = { "", "granted", "scarce", "exhausted", NULL };
    return (struct receipt){
        .verdict = (enum verdict)text_index(words[0], verdicts),
        .slice = slice_decode(words[1]),
        .pots = { pot_report_decode(words[2]), pot_report_decode(words[3]) },
    };
}
