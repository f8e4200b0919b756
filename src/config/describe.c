/* Prints the table of settings for the manual. */
#include "base/memory.h"
#include "base/units.h"
#include "config/setting.h"

static void describe_range(struct buffer *out, enum wb_unit unit, uint64_t min, uint64_t max) {
    buffer_printf(out, "%s to %s", unit_format(unit, min).text, unit_format(unit, max).text);
}

static void describe_values(struct buffer *out, const struct setting *row) {
    if (row->takes)
        buffer_puts(out, row->takes);
    else if (row->cap)
        describe_range(out, row->cap->unit, row->cap->min, row->cap->max);
    else if (row->choices)
        for (size_t i = 0; row->choices[i]; i++)
            buffer_printf(out, "%s`%s`", i ? ", " : "", row->choices[i]);
    else if (row->rows)
        for (size_t i = 0; row->rows[i].key; i++)
            buffer_printf(out, "%s`%s`", i ? ", " : "a map of ", row->rows[i].key);
    else
        describe_range(out, row->unit, row->min, row->max);
    if (row->can_be_never && !row->choices)
        buffer_puts(out, ", or `never`");
}

static void describe_row(struct buffer *out, const char *prefix, const struct setting *row) {
    buffer_printf(out, "| `%s%s` | ", prefix, row->key);
    if (row->cap)
        buffer_printf(out, "`%s` ", unit_format_cap(row->cap, row->cap->initial).text);
    else if (row->initial)
        buffer_printf(out, "`%s` ", row->initial);
    buffer_puts(out, "| ");
    describe_values(out, row);
    buffer_printf(out, " | %s |\n", row->doc);
}

static void describe_rows(struct buffer *out, const char *prefix, const struct setting *rows) {
    for (const struct setting *row = rows; row->key; row++) {
        if (row->doc) {
            describe_row(out, prefix, row);
            continue;
        }
        AUTO_FREE char *inner =
            xasprintf("%s%s.%s", prefix, row->key, setting_is_section(row) ? "" : "NAME.");
        describe_rows(out, inner, row->rows);
    }
}

void config_describe(struct buffer *out) {
    buffer_puts(out, "| Key | Default | Takes | Meaning |\n|---|---|---|---|\n");
    describe_rows(out, "", config_settings);
}
