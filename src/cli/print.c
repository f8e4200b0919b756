#include "cli/print.h"

#include <assert.h>
#include <ctype.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "base/text.h"
#include "loop/json.h"

#define MAX_COLUMNS 16

/* The code point at `at` if it is a C1 control, a line separator or a direction mark; else 0. */
static unsigned wide_control(const unsigned char *at) {
    if (at[0] == 0xC2 && at[1] < 0xA0)
        return at[1];
    unsigned code = at[0] == 0xE2 ? 0x2000 | (at[1] & 0x3FU) << 6 | (at[2] & 0x3FU) : 0;
    return (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069) ? code : 0;
}

void print_escape(struct buffer *out, const char *text) {
    AUTO_BUFFER struct buffer valid = { 0 };
    text_repair(&valid, text, strlen(text));
    for (const unsigned char *at = (const unsigned char *)buffer_text(&valid); *at; at++) {
        unsigned code = wide_control(at);
        if (code) {
            buffer_printf(out, "\\u%04x", code);
            at += code < 0x800 ? 1 : 2;
        } else if (*at == '\n') {
            buffer_puts(out, "\\n");
        } else if (iscntrl(*at)) {
            buffer_printf(out, "\\x%02x", *at);
        } else {
            buffer_append(out, at, 1);
        }
    }
}

static void print_members(struct buffer *out, json_t *value) {
    const char *key, *separator = "";
    json_t *member;
    json_object_foreach(value, key, member) {
        buffer_puts(out, separator);
        print_escape(out, key);
        buffer_puts(out, "=");
        print_value(out, member);
        separator = " ";
    }
    size_t index;
    json_array_foreach(value, index, member) {
        buffer_puts(out, index ? "," : "");
        buffer_puts(out, json_is_object(member) ? "{" : "");
        print_value(out, member);
        buffer_puts(out, json_is_object(member) ? "}" : "");
    }
}

void print_value(struct buffer *out, const json_t *value) {
    if (json_is_string(value))
        print_escape(out, json_string_value(value));
    else if (json_is_number(value))
        buffer_printf(out, "%.15g", json_number_value(value));
    else if (json_is_boolean(value))
        buffer_puts(out, json_is_true(value) ? "true" : "false");
    else if (json_object_size(value) > 0 || json_array_size(value) > 0)
        print_members(out, (json_t *)value);
    else
        buffer_puts(out, "-");
}

json_t *print_dollars(double usd) {
    int decimals = usd > 0 && usd < 1 ? (int)fmin(2 - floor(log10(usd)), 9) : 2;
    return json_sprintf("$%.*f", decimals, usd);
}

void print_csv_text(struct buffer *out, const char *text) {
    buffer_puts(out, *text && strchr("=+-@\t\r\n", *text) ? "\"'" : "\"");
    for (const char *at = text; *at; at++)
        buffer_append(out, *at == '"' ? "\"\"" : at, *at == '"' ? 2 : 1);
    buffer_puts(out, "\"");
}

void print_complaint(const char *format, ...) {
    char text[2048];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(text, sizeof text, format, args);
    va_end(args);
    AUTO_BUFFER struct buffer line = { 0 };
    print_escape(&line, text);
    fprintf(stderr, "warmbox: %s\n", buffer_text(&line));
}

void print_line(const json_t *value) {
    AUTO_BUFFER struct buffer line = { 0 };
    print_value(&line, value);
    puts(buffer_text(&line));
}

void print_json(const json_t *value) {
    AUTO_BUFFER struct buffer line = { 0 };
    json_append(&line, value);
    puts(buffer_text(&line));
}

/* Appends a row's cell, or for no row the heading, and returns its width in characters. */
static size_t add_cell(struct buffer *out, const json_t *row, const char *field) {
    size_t start = out->size, width = 0;
    if (row)
        print_value(out, json_object_get(row, field));
    else
        for (; *field; field++)
            buffer_printf(out, "%c", toupper((unsigned char)*field));
    for (size_t at = start; at < out->size; at++)
        width += (out->data[at] & 0xC0) != 0x80;
    return width;
}

static size_t column_width(const json_t *rows, const char *field) {
    AUTO_BUFFER struct buffer cells = { 0 };
    size_t widest = strlen(field);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        size_t width = add_cell(&cells, json_array_get(rows, i), field);
        widest = MAX(widest, width);
    }
    return widest;
}

static void print_row(const json_t *row, const char *const *fields, const size_t *widths) {
    AUTO_BUFFER struct buffer line = { 0 };
    for (size_t i = 0; fields[i]; i++) {
        size_t width = add_cell(&line, row, fields[i]);
        if (fields[i + 1])
            buffer_printf(&line, "%*s", (int)(widths[i] - width + 2), "");
    }
    puts(buffer_text(&line));
}

void print_table(const json_t *rows, const char *const *fields) {
    size_t widths[MAX_COLUMNS] = { 0 };
    for (size_t i = 0; fields[i]; i++) {
        assert(i < MAX_COLUMNS);
        widths[i] = column_width(rows, fields[i]);
    }
    print_row(NULL, fields, widths);
    for (size_t i = 0; i < json_array_size(rows); i++)
        print_row(json_array_get(rows, i), fields, widths);
}

int print_flush(struct wb_error *err) {
    if (fflush(stdout) == 0 && !ferror(stdout))
        return 0;
    return wb_fail_errno(err, "cannot write to standard output");
}
