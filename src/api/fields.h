/* fields.h: reads the fields of a request. One that is absent or null leaves its result as it was,
 * and an error names the field. */
#pragma once

#include <jansson.h>

#include "api/call.h"
#include "base/strings.h"

#define NAMES(...) ((const char *const[]){ __VA_ARGS__, NULL })
/* The kernel's limit on one argument or variable, less its NUL. */
#define MAX_ARGUMENT_BYTES (128 * 1024 - 1)
#define MAX_LABELS 64

/* NULL if it is absent or null. */
json_t *field(const json_t *object, const char *name);

int field_check_name(const char *kind, const char *name, const char *const *known,
                     struct wb_error *err);
int fields_check(json_t *object, const char *const *known, struct wb_error *err);
/* Whether it is there, but is false, "none", "never" or empty. */
bool field_is_none(const json_t *object, const char *name);

/* A string with no NUL, short enough to be an argument. The error names nothing. */
int field_check_text(const json_t *value, struct wb_error *err);
/* Points into `object`. */
int field_text(const json_t *object, const char *name, const char **text, struct wb_error *err);
/* Appends a list of such strings. */
int field_words(const json_t *object, const char *name, struct strings *words,
                struct wb_error *err);
int field_flag(const json_t *object, const char *name, bool *flag, struct wb_error *err);
int field_quantity(const json_t *object, const char *name, enum wb_unit unit, uint64_t min,
                   uint64_t max, uint64_t *value, struct wb_error *err);
/* `encoding`, and a string in that encoding, which must be there. */
int field_encoding(const json_t *object, bool *base64, struct wb_error *err);
int field_bytes(const json_t *object, const char *name, bool base64, struct buffer *out,
                struct wb_error *err);
/* One that need not be set may be "none", which is like leaving it out. */
int field_cap(const json_t *limits, enum wb_cap cap, uint64_t *value, struct wb_error *err);
/* `expires_in`. */
int field_expiry(const json_t *object, uint64_t *expires_in_ms, struct wb_error *err);
/* These give lists of "name=value". */
int field_env(const json_t *object, const char *name, struct strings *env, struct wb_error *err);
int field_labels(const json_t *object, const char *name, struct strings *labels,
                 struct wb_error *err);

/* `encoding`. */
int query_encoding(const struct call *call, bool *base64, struct wb_error *err);
int query_number(const struct call *call, const char *name, uint64_t min, uint64_t max,
                 uint64_t *value, struct wb_error *err);
/* A time, a date, or a duration ago. */
int query_time(const struct call *call, const char *name, uint64_t *unix_ms, struct wb_error *err);
/* `limit`, for a page of a list. */
int query_page_size(const struct call *call, size_t *size, struct wb_error *err);
