/* record.h: a session's record as Redis holds it. A later version may add fields, and no more. */
#pragma once

#include <jansson.h>

#include "core/session.h"

json_t *record_encode(const struct session_record *record);
/* Apart from the rest, since it can be large and a list has no use for it. */
json_t *record_encode_env(const struct session_record *record);
/* The names of the indexes that the session belongs in. */
json_t *record_indexes(const struct session_record *record);

/* On failure there is nothing to release. */
int record_decode(struct session_record *record, const char *text, const char *env_text);
