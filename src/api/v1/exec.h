/* exec.h: a call about one command. exec_requests.c reads what is asked, exec.c asks the agent, and
 * exec_output.c shows what comes back. */
#pragma once

#include "api/call.h"
#include "loop/timer.h"

struct exec {
    struct call *call;
    uint64_t id;
    struct view view;
    bool base64, streaming;

    /* What is asked. `act` opens the channel, and is skipped for a repeat of an idempotency key. */
    struct channel *(*act)(struct exec *exec, struct link *link, struct wb_error *err);
    bool starts, background, restart;
    struct job_spec spec;
    struct strings argv, env;
    uint64_t if_generation;
    struct buffer input;
    bool close_input;
    int signal;

    /* How it goes. */
    struct channel *channel;
    char key_subject[40]; /* the id, and what tells this request from a repeat; "" if not taken */
    bool repeated, opened, output_unknown;
    bool unmarked;           /* its signal has stopped it from being restarted */
    struct timer *heartbeat; /* set once an event stream has begun */
    struct job_info info;
    enum end_reason cut_short_by;
    struct exec_stream {
        struct buffer bytes; /* all so far; in a stream, only half a character */
        uint64_t next;       /* the offset after them */
    } streams[STREAM_COUNT];
    uint64_t dropped, generation, began_us;
    json_t *denials;
    struct buffer reply;
};

extern const struct channel_events exec_events;
extern const char *const stream_names[STREAM_COUNT];

/* It lives as long as the call. */
struct exec *exec_new(struct call *call);
/* Carries out what was read, and ends the call. */
void exec_perform(struct exec *exec);

/* Ends the call with an error. */
void exec_refuse(struct exec *exec, const struct wb_error *why);

/* Whether a repeat of the request may ask for its result. Then the call outlasts its client. */
bool exec_is_kept(const struct exec *exec);
void exec_keep_result(const struct exec *exec);
/* Ends the call with what is known of a command that no agent has. */
void exec_recall(struct exec *exec);

void exec_begin_stream(struct exec *exec);
void exec_show_output(struct exec *exec, int index, uint64_t offset, const char *bytes,
                      size_t size);
/* Shows `info` with whatever output was collected, and ends the call. */
void exec_show_result(struct exec *exec);
/* An Exec with empty output. Takes `denials`. */
json_t *exec_summary(const struct job_info *info, uint64_t generation, json_t *denials);
