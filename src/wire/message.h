/* message.h: what daemon and agent say to each other. docs/wire.md tells the whole conversation.
 *
 * Fields are only ever appended to a message, and a reader ignores what follows those it knows. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include <warmbox/error.h>

#include "wire/frame.h"

#define WIRE_VERSION 1
#define WIRE_MAX_CHANNELS 1024
/* Each direction of a channel may have this many bytes of data that the other end has not taken. */
#define WIRE_WINDOW (256 * 1024)
#define WIRE_MAX_DATA (64 * 1024)
/* For MSG_SIGNAL, in place of a job id. The answer is then WB_NOT_FOUND. */
#define EVERY_JOB 0
/* In place of a job id: the latest job whose process has had this pid. */
#define JOB_WITH_PID(pid) (UINT64_C(1) << 62 | (uint32_t)(pid))
#define WIRE_MAX_NOTE (16 * 1024)

enum message_type {
    /* From the daemon. Each opens a channel, which the agent ends with one MSG_DONE. */
    MSG_HELLO = 1,   /* epoch                     -> version, claimed */
    MSG_LEASE = 2,   /* lease                     -> usage */
    MSG_START = 3,   /* view, job_spec            -> job_info */
    MSG_ATTACH = 4,  /* view, job id              -> job_info */
    MSG_SIGNAL = 5,  /* job id, signal            -> job_info */
    MSG_RESIZE = 6,  /* job id, columns, rows     -> job_info */
    MSG_LIST = 7,    /* nothing                   -> job_info, repeated */
    MSG_CHANGES = 8, /* changes_spec              -> unsteady; the stream comes as MSG_OUTPUT */
    MSG_LAY = 9,     /* changes_spec, then input  -> whether the workload was stopped */
    MSG_GATE = 10,   /* gate_spec                 -> nothing */
    MSG_DIAL = 11,   /* port                      -> the channel of a tunnel to it */
    MSG_NOTE = 12,   /* job id                    -> its note */
    MSG_GAUGE = 13,  /* nothing                   -> gauge */
    /* From the daemon, on an open channel. */
    MSG_INPUT = 16,     /* bytes */
    MSG_INPUT_END = 17, /* whether to close the job's input */
    MSG_CANCEL = 18,
    /* From the agent, on an open channel. */
    MSG_OPENED = 32, /* job_info: the start or attach has succeeded */
    MSG_OUTPUT = 33, /* stream, offset, bytes */
    MSG_DONE = 34,   /* code, message, then on success what is listed above */
    /* From the agent. It opens a channel, which is free again once each end has sent MSG_CLOSE. */
    MSG_TUNNEL = 35, /* host, port */
    /* Either way; all but the first only on a tunnel (wire/tunnel.h). */
    MSG_CREDIT = 48, /* how many bytes of data were taken */
    MSG_DATA = 49,   /* bytes */
    MSG_END = 50,    /* no more data comes from this end */
    MSG_CLOSE = 51,  /* whether to cut; no more frames come from this end */
    /* On channel 0. The agent repeats a result to each new owner until it is acknowledged. */
    MSG_FINISHED = 64, /* job_info */
    MSG_ACK = 65,      /* job id */
};

/* Deadlines are relative, so that the two ends need not agree on the time. */
struct lease {
    bool claimed;          /* serves a session, so outlives its owner; cannot be taken back */
    uint64_t freeze_in_ms; /* 0 freezes the workload now; any other value thaws it; or NEVER */
    uint64_t end_in_ms;
};

/* The answer to a lease. */
struct usage {
    uint64_t cpu_us;    /* that the workload has used so far */
    bool has_processes; /* false only if it has none, so that nothing can change until a new job */
    bool has_foreground_job;
};

struct gauge {
    uint64_t cpu_us;
    uint64_t memory_bytes, cache_bytes; /* 0 without a cgroup */
    uint64_t disk_bytes;
};

/* A mark names a state of the volume. The daemon chooses them, except for these two. */
#define MARK_UNTOUCHED 0        /* as the provider made it */
#define MARK_UNKNOWN UINT64_MAX /* no state: whatever is asked since this starts anew */

/* The agent knows two marks: the latest that it gave a whole stream for, and the one which that was
 * asked since. So a stream that the daemon could not store is not lost. Asked since any other mark,
 * it starts anew. If nothing has changed it sends no byte, and `mark` is not taken. */
struct changes_spec {
    uint64_t since, mark;
    /* A hold interrupts system calls, as a signal does. So no process is held, and the answer is
     * `unsteady` unless the stream is known to show the volume as it was at one moment. */
    bool gentle;
    bool thorough; /* scan everything, and trust no journal */
    /* NULL-terminated, or NULL; the same all through a sandbox's life. */
    const char *const *exclude;
};

/* Where a sandbox with a gate finds its way out, and what it must trust. */
#define GATE_PROXY_PORT 7079
#define GATE_FOLDER "/run/warmbox"
#define GATE_BUNDLE_PATH GATE_FOLDER "/ca-bundle.pem" /* roots, then extra */
#define GATE_EXTRA_PATH GATE_FOLDER "/ca-extra.pem"
/* It names the bundle, for which apt has no variable. */
#define GATE_APT_PATH GATE_FOLDER "/apt.conf"

/* The first one opens the proxy port. A later one replaces it, and leaves tunnels alone. */
struct gate_spec {
    bool stands_in;            /* answer DNS, and take ports 80 and 443 */
    const char *roots, *extra; /* PEM; a file that would be empty is not written */
};

enum job_kind {
    JOB_PROGRAM, /* argv */
    JOB_SHELL,   /* argv[0] is a script for bash, or for sh where there is none */
    JOB_FILES,   /* argv is a file operation: it dies with its channel, and leaves no result */
};

struct job_spec {
    uint64_t id; /* chosen by the daemon; ignored for JOB_FILES */
    enum job_kind kind;
    bool foreground;        /* usage tells of it while it runs */
    bool open_input;        /* otherwise it reads /dev/null */
    uint16_t columns, rows; /* of its terminal; 0 for none */
    uint64_t timeout_ms;    /* or NEVER */
    uint64_t output_limit;
    const char *cwd;         /* "" for the workspace */
    const char *const *argv; /* NULL-terminated, like env */
    const char *const *env;  /* may be NULL; a later entry overrides an earlier one */
    const char *note;        /* kept for the daemon while it runs; may be NULL */
};

enum { STREAM_OUT, STREAM_ERR, STREAM_COUNT };

enum view_mode {
    VIEW_NONE,    /* no output; done once the input, if any, has been taken */
    VIEW_SO_FAR,  /* the output that is kept now */
    VIEW_AT_EXIT, /* the output that is kept once the job has ended */
    VIEW_FOLLOW,  /* everything as it comes: the job waits for a slow reader */
};

/* What a channel wants of a job. */
struct view {
    enum view_mode mode;
    bool feeds; /* MSG_INPUT and MSG_INPUT_END will follow */
    uint64_t offsets[STREAM_COUNT];
};

/* The agent never says JOB_LOST: that is the daemon's word for a job whose agent has died. */
enum job_status { JOB_RUNNING, JOB_EXITED, JOB_TIMEOUT, JOB_OOM, JOB_KILLED, JOB_LOST };

struct job_info {
    uint64_t id;
    enum job_status status;
    uint8_t exit_code; /* meaningful once ended, if there is no signal */
    uint8_t signal;
    unsigned caps_hit; /* WB_CAP_BITs */
    uint64_t duration_us;
    uint64_t produced[STREAM_COUNT]; /* bytes so far, kept or not */
    uint32_t pid;                    /* as the sandbox sees it; 0 from an older agent */
    bool has_terminal;
};

void lease_put(struct buffer *out, const struct lease *lease);
struct lease lease_get(struct reader *in);
void usage_put(struct buffer *out, const struct usage *usage);
struct usage usage_get(struct reader *in);
void gauge_put(struct buffer *out, const struct gauge *gauge);
struct gauge gauge_get(struct reader *in);
void view_put(struct buffer *out, const struct view *view);
struct view view_get(struct reader *in);
void job_info_put(struct buffer *out, const struct job_info *info);
struct job_info job_info_get(struct reader *in);
void outcome_put(struct buffer *out, const struct wb_error *outcome);
struct wb_error outcome_get(struct reader *in);

void gate_spec_put(struct buffer *out, const struct gate_spec *spec);
/* The strings point into the frame. */
struct gate_spec gate_spec_get(struct reader *in);

void job_spec_put(struct buffer *out, const struct job_spec *spec);
/* The strings point into the frame. Release the result with job_spec_done, even if `in` failed. */
struct job_spec job_spec_get(struct reader *in);
void job_spec_done(struct job_spec *spec);

void changes_spec_put(struct buffer *out, const struct changes_spec *spec);
/* The result has its own copy of the strings. Release it even if `in` failed. */
struct changes_spec changes_spec_get(struct reader *in);
void changes_spec_done(struct changes_spec *spec);
