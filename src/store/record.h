/* record.h: a session's record as Redis holds it. A later version may add fields, and no more. */
#pragma once

#include <jansson.h>

#include "store/store.h"

json_t *record_encode(const struct session_record *record);
/* Apart from the rest, since it can be large and a list has no use for it. */
json_t *record_encode_env(const struct session_record *record);
/* The names of the indexes that the session belongs in. */
json_t *record_indexes(const struct session_record *record);

#define RECORD_TEXTS 4

/* `texts` holds the record, its env, head and slice. On failure there is nothing to release. */
int record_decode(struct session_record *record, const char *const texts[RECORD_TEXTS]);

json_t *head_encode(const struct head *head);
/* As the entry in a list of checkpoints that it would become. */
json_t *proposal_encode(const struct proposal *proposal);
/* Of a head, or of an entry in a list of checkpoints. */
struct head head_decode(const json_t *object);
