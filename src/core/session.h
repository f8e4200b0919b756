/* session.h: what a session is, and the moves that it can make. No clock and no I/O. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include <warmbox/provider.h>

#include "base/strings.h"

#define SESSION_ID_PREFIX "s-"
#define SESSION_ID_SIZE 32
#define SESSION_NAME_SIZE 64

enum session_state { STATE_STARTING, STATE_RUNNING, STATE_ENDED, STATE_COUNT };

enum end_reason {
    END_NONE,
    END_DELETED,
    END_EXPIRED,
    END_CRASHED,
    END_START_FAILED,
    END_ORPHANED,
    END_COUNT
};

/* As stored and shown. Each list ends with NULL. */
extern const char *const session_state_names[STATE_COUNT + 1];
extern const char *const end_reason_names[END_COUNT + 1];

/* Times are Unix milliseconds, and 0 until they come. */
struct session_record {
    char id[SESSION_ID_SIZE];
    uint64_t version; /* rises with each write */
    char node[SESSION_NAME_SIZE];
    uint64_t epoch; /* rises with each change of `node`; the agent refuses a lower one */
    char tenant[SESSION_NAME_SIZE];

    /* What was asked for. */
    char template[SESSION_NAME_SIZE];
    bool provider_pinned;
    struct strings labels, env;
    struct wb_limits requested;

    /* What it got. */
    char digest[72];
    char provider[SESSION_NAME_SIZE];
    struct strings template_env;
    struct wb_limits limits;
    bool disk_in_memory;
    bool warm;
    uint64_t generation;
    struct wb_sandbox sandbox; /* its id is empty while there is none */

    enum session_state state;
    uint64_t created_at, expires_at, ended_at;
    enum end_reason end_reason;
    char *end_detail;
};

void session_record_done(struct session_record *record);

enum session_event {
    EVENT_SANDBOX_READY,
    EVENT_SANDBOX_DIED,
    EVENT_START_FAILED,
    EVENT_DELETE,
    EVENT_CLOCK, /* time has passed */
    EVENT_RECORD_LOST,
    EVENT_COUNT
};

enum session_effect {
    EFFECT_RECORD = 1 << 0,   /* write the record; whoever waits is answered after that */
    EFFECT_WITHDRAW = 1 << 1, /* take its claim out of the fleet */
    EFFECT_DESTROY = 1 << 2,  /* destroy its sandbox, without waiting for the record */
};

/* Moves the record and returns the effects. An event that means nothing in this state returns 0. */
unsigned session_step(struct session_record *record, enum session_event event, uint64_t now);

/* The deadline `expires_in_ms` from now, unless that lies past the session's lifetime. */
int session_deadline(const struct session_record *record, uint64_t expires_in_ms, uint64_t now,
                     uint64_t *expires_at, struct wb_error *err);
/* The timeout of a command that asks for `wanted_ms`, or with 0 for the default. */
int session_command_timeout(const struct session_record *record, uint64_t wanted_ms,
                            bool background, uint64_t *timeout_ms, struct wb_error *err);

/* The limits in force when a claim asks for `requested` of a template that allows `allowed`, at a
 * provider with these capabilities. Nothing is clamped or skipped: it is granted or refused. */
int limits_narrow(const struct wb_limits *allowed, const struct wb_limits *requested,
                  const struct wb_capabilities *can, struct wb_limits *limits,
                  struct wb_error *err);
