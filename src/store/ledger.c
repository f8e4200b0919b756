#include "store/ledger.h"

#include <string.h>
#include <sys/param.h>

#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"
#include "loop/json.h"

#define HOURS_KEPT_MS (8 * DAY_MS)
#define DAYS_KEPT_MS (400 * DAY_MS)

const char *const cost_kind_names[COST_KINDS + 1] = { "running", "suspended", "warm", "saved" };

static struct strings words_of(const char *first, const char *second, const char *third) {
    struct strings words = { 0 };
    strings_extend(&words, (char *const *)(const char *[]){ first, second, third, NULL });
    return words;
}

struct ledger_call {
    ledger_posted *posted;
    ledger_stood *stood;
    void *data;
};

static struct ledger_call *call_new(struct ledger_call wanted) {
    struct ledger_call *call = NEW(struct ledger_call);
    *call = wanted;
    return call;
}

static void on_posted(void *data, const struct redis_reply *reply) {
    AUTO_FREE struct ledger_call *call = data;
    struct receipt receipt = { 0 };
    if (reply->count == RECEIPT_WORDS)
        receipt = receipt_decode(reply->values);
    call->posted(call->data, reply->error.code ? NULL : &receipt);
}

void ledger_post_warm(struct redis *redis, const char *node, const char *run,
                      const struct posting *posting, const struct meter *meter, json_t *places,
                      ledger_posted *done, void *data) {
    json_auto_t *encoded = posting_encode(posting, meter);
    json_object_set(encoded, "places", places);
    AUTO_STRINGS struct strings words = words_of("warm", node, run);
    strings_push(&words, json_dumps(encoded, JSON_COMPACT));
    redis_run(redis, SCRIPT_LEDGER, &words, on_posted,
              call_new((struct ledger_call){ .posted = done, .data = data }));
}

static void on_stood(void *data, const struct redis_reply *reply) {
    AUTO_FREE struct ledger_call *call = data;
    AUTO_FREE struct pot_report *reports = xcalloc(reply->count + 1, sizeof *reports);
    for (size_t i = 0; i < reply->count; i++)
        reports[i] = pot_report_decode(reply->values[i]);
    call->stood(call->data, &reply->error, reports);
}

void ledger_standings(struct redis *redis, uint64_t now, const struct named_budget *budgets,
                      size_t count, ledger_stood *done, void *data) {
    AUTO_STRINGS struct strings words = words_of("standings", unit_format_time(now).text, NULL);
    for (size_t i = 0; i < count; i++) {
        json_auto_t *encoded = budget_encode(&budgets[i].budget);
        if (budgets[i].tenant)
            json_object_set_new(encoded, "tenant", json_string(budgets[i].tenant));
        strings_push(&words, json_dumps(encoded, JSON_COMPACT));
    }
    redis_run(redis, SCRIPT_LEDGER, &words, on_stood,
              call_new((struct ledger_call){ .stood = done, .data = data }));
}

void cost_rows_add(json_t *rows, const char *key, enum cost_kind kind, int64_t amount) {
    if (amount == 0)
        return;
    AUTO_FREE char *name = key ? xasprintf("=%s", key) : xstrdup("");
    if (!json_object_get(rows, name))
        json_object_set_new(rows, name, json_pack("[iiii]", 0, 0, 0, 0));
    json_t *sum = json_array_get(json_object_get(rows, name), kind);
    json_integer_set(sum, json_integer_value(sum) + amount);
}

/* The newest bucket is read first, at the moment that `unposted` is of. The others stand still. */
struct sum {
    struct redis *redis;
    char *by, *tenant, *cursor;
    struct strings buckets;
    size_t read;
    struct cost_report report;
    ledger_summed *done;
    void *data;
};

static void add_row(json_t *rows, const char *amount, const char *row) {
    const char *equals = strchr(row, '=');
    AUTO_FREE char *kind = xstrndup(row, strcspn(row, "="));
    cost_rows_add(rows, equals ? equals + 1 : NULL,
                  (enum cost_kind)text_index(kind, cost_kind_names), strtoll(amount, NULL, 10));
}

static void read_on(struct sum *sum);

static void on_read(void *data, const struct redis_reply *reply) {
    struct sum *sum = data;
    struct cost_report *report = &sum->report;
    report->error = reply->error;
    for (size_t at = 3; at + 1 < reply->count; at += 2)
        add_row(report->rows, reply->values[at], reply->values[at + 1]);
    if (json_object_size(report->rows) > LEDGER_MAX_ROWS)
        wb_fail(&report->error, WB_TOO_LARGE, "more than %d rows: narrow `since` and `until`",
                LEDGER_MAX_ROWS);
    if (!report->error.code) {
        sum->read += strtoull(reply->values[0], NULL, 10);
        free(sum->cursor);
        sum->cursor = xstrdup(reply->values[1]);
        report->labels_overflowed |= *reply->values[2] != '\0';
    }
    if (!report->error.code && sum->read < sum->buckets.count) {
        read_on(sum);
        return;
    }
    sum->done(sum->data, report);
    json_decref(report->rows);
    strings_done(&sum->buckets);
    free(sum->by);
    free(sum->tenant);
    free(sum->cursor);
    free(sum);
}

static void read_on(struct sum *sum) {
    AUTO_STRINGS struct strings words = words_of("sum", sum->by, sum->tenant);
    strings_push(&words, xstrdup(sum->cursor ?: ""));
    if (sum->buckets.count > 0)
        strings_extend(&words, sum->buckets.items + sum->read);
    redis_run(sum->redis, SCRIPT_LEDGER, &words, on_read, sum);
}

static enum period grain_at(uint64_t time, uint64_t now) {
    return time + HOURS_KEPT_MS >= now ? PER_HOUR : PER_DAY;
}

static struct strings buckets_between(uint64_t since, uint64_t until) {
    struct strings buckets = { 0 };
    while (until > since) {
        bool is_day = until % DAY_MS == 0 && until - since >= DAY_MS;
        until -= is_day ? DAY_MS : HOUR_MS;
        strings_push(&buckets, xstrndup(unit_format_time(until).text,
                                        strlen(is_day ? "2026-01-31" : "2026-01-31T14")));
    }
    return buckets;
}

void ledger_sum(struct redis *redis, uint64_t now, const struct cost_query *query, json_t *unposted,
                ledger_summed *done, void *data) {
    uint64_t since = MAX(query->since, now - DAYS_KEPT_MS);
    uint64_t last = MAX(MIN(query->until, period_end(PER_DAY, now)), 1) - 1;
    since = period_start(grain_at(since, now), since);
    uint64_t until = MAX(period_end(grain_at(last, now), last), since);
    if (now < since || now >= until)
        json_object_clear(unposted);
    struct sum *sum = NEW(struct sum);
    *sum =
        (struct sum){ .redis = redis,
                      .by = xstrdup(query->by),
                      .tenant = xasprintf("%s%s", query->tenant ?: "", query->is_former ? "/" : ""),
                      .buckets = buckets_between(since, until),
                      .report = { .since = since, .until = until, .rows = unposted },
                      .done = done,
                      .data = data };
    read_on(sum);
}
