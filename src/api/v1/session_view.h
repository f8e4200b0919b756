/* session_view.h: a session and a checkpoint, as replies show them. */
#pragma once

#include "api/call.h"

json_t *session_json(const struct call *call, const struct session_record *record);
/* Of an entry in the store's list. */
json_t *checkpoint_json(const json_t *entry);
/* By the clock, since the store removes them a little later. */
bool session_keeps_checkpoints(const struct session_record *record);
