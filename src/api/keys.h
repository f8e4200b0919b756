/* keys.h: keys that open one session in one way. They are derived, so nothing stores them. */
#pragma once

#include "api/call.h"

/* A session's id without its prefix: it fits into a host's name, and is what E2B's clients see. */
#define SHORT_ID_LENGTH 28

static inline const char *short_id(const char *session_id) {
    return session_id + sizeof SESSION_ID_PREFIX - 1;
}

struct session_key {
    char text[65];
};

/* Any thread may call it. */
struct session_key key_for(const struct engine *engine, const char *purpose,
                           const char *session_id);
/* In constant time. `given` may be NULL. */
bool keys_equal(const char *given, const char *expected);
/* For a request that anyone may have sent, and so must not use up the tenant's rate. */
void call_admit_visitor(struct call *call);
/* For a request that has shown such a key: it acts as a member of the session's tenant, and counts
 * against that one's rate. */
int call_act_for(struct call *call, const struct session_record *record, struct wb_error *err);
