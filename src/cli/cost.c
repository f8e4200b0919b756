/* The command cost. */
#include <stdio.h>

#include "base/memory.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/print.h"
#include "cli/remote.h"

static const struct {
    const char *field, *heading;
} amounts[] = {
    { "usd", "total" },     { "running_usd", "running" }, { "suspended_usd", "suspended" },
    { "warm_usd", "warm" }, { "saved_usd", "saved" },
};

static void print_csv(const json_t *report) {
    AUTO_BUFFER struct buffer out = { 0 };
    buffer_puts(&out, "key");
    for (size_t column = 0; column < COUNT_OF(amounts); column++)
        buffer_printf(&out, ",%s", amounts[column].field);
    size_t i;
    const json_t *row;
    json_array_foreach(json_object_get(report, "rows"), i, row) {
        buffer_puts(&out, "\n");
        if (json_is_string(json_object_get(row, "key")))
            print_csv_text(&out, remote_text(row, "key"));
        for (size_t column = 0; column < COUNT_OF(amounts); column++)
            buffer_printf(&out, ",%.9f", remote_number(row, amounts[column].field));
    }
    puts(out.data);
}

static json_t *table_row(const char *heading, const char *key, const json_t *row) {
    json_t *cells = json_pack("{ss}", heading, key);
    for (size_t column = 0; column < COUNT_OF(amounts); column++)
        json_object_set_new(cells, amounts[column].heading,
                            print_dollars(remote_number(row, amounts[column].field)));
    return cells;
}

static void print_report(json_t *report, const char *by) {
    const char *heading = text_starts(by, "label:") ? "label" : by;
    const char *keyless = text_equal(by, "tenant") ? "(pools)" : "(none)";
    json_auto_t *rows = json_array();
    size_t i;
    const json_t *row;
    json_array_foreach(json_object_get(report, "rows"), i, row)
        json_array_append_new(
            rows,
            table_row(heading, json_string_value(json_object_get(row, "key")) ?: keyless, row));
    json_object_set(report, "usd", json_object_get(report, "total_usd"));
    json_array_append_new(rows, table_row(heading, "(all)", report));
    print_table(rows, PRINT_FIELDS(heading, "total", "running", "suspended", "warm", "saved"));
    puts("\nWARM is the pools' idle time. SAVED is what suspension spared, and is not in TOTAL.");
}

static void print_caveats(const json_t *report, bool is_ranged) {
    AUTO_BUFFER struct buffer providers = { 0 };
    print_value(&providers, json_object_get(report, "reference_prices"));
    if (is_ranged)
        printf("From %.16s to %.16s, in UTC.\n", remote_text(report, "since"),
               remote_text(report, "until"));
    if (json_array_size(json_object_get(report, "reference_prices")) > 0)
        printf("Prices for %s are reference figures: set providers.NAME.price to your own.\n",
               providers.data);
}

int cli_cost(const struct invocation *call, struct wb_error *err) {
    const char *by = invocation_text(call, OPTION_BY) ?: "tenant";
    AUTO_BUFFER struct buffer path = { 0 };
    buffer_puts(&path, "/v1/cost");
    remote_add_query(&path, "by", by);
    remote_add_query(&path, "since", invocation_text(call, OPTION_SINCE));
    remote_add_query(&path, "until", invocation_text(call, OPTION_UNTIL));
    remote_add_query(&path, "tenant", invocation_text(call, OPTION_TENANT));
    json_auto_t *report = remote_once("GET", path.data, NULL, err);
    if (!report)
        return -1;
    if (json_is_true(json_object_get(report, "labels_incomplete")))
        print_complaint("there were too many labels to keep apart, so some spend has no key");
    if (call->options[OPTION_JSON]) {
        print_json(report);
    } else if (call->options[OPTION_CSV]) {
        print_csv(report);
    } else {
        print_report(report, by);
        print_caveats(report, call->options[OPTION_SINCE] || call->options[OPTION_UNTIL]);
    }
    return 0;
}
