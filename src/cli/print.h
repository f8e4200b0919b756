/* print.h: output for people. Whatever came from elsewhere stays text on a terminal. */
#pragma once

#include <jansson.h>
#include <stddef.h>

#include <warmbox/error.h>

#include "base/buffer.h"

/* Appends valid UTF-8, with control characters and direction marks spelled as escapes. */
void print_escape(struct buffer *out, const char *text);
/* Appends a value, escaped: text bare, null as "-", and an object as KEY=VALUE pairs. */
void print_value(struct buffer *out, const json_t *value);

/* Dollars for a table: with cents, and as many further digits as a small amount needs. */
json_t *print_dollars(double usd);
/* Appends a field of CSV that no spreadsheet takes for a formula. */
void print_csv_text(struct buffer *out, const char *text);

/* One line on standard error, after "warmbox: ". */
__attribute__((format(printf, 1, 2))) void print_complaint(const char *format, ...);
/* Each prints one line on standard output. */
void print_line(const json_t *value);
void print_json(const json_t *value);
/* Aligns an array of objects. `fields` is NULL-terminated, and gives the headings too. */
void print_table(const json_t *rows, const char *const *fields);
/* Fails if anything that was printed has been lost. */
int print_flush(struct wb_error *err);

#define PRINT_FIELDS(...) ((const char *const[]){ __VA_ARGS__, NULL })
