/* client.h: an owner of one sandbox, with the link's requests made synchronous. Clients and calls
 * last until the test has ended. */
#pragma once

#include "conformance/rig.h"
#include "link/link.h"

struct client {
    struct wb_sandbox sandbox;
    struct link *link; /* NULL while detached */
    bool broken;
    struct job_info finished; /* the latest that was announced */
    size_t finished_count;
};

/* One request and what has come of it. */
struct call {
    struct channel *channel;
    uint64_t job;
    bool opened, done;
    struct buffer output[STREAM_COUNT];
    struct channel_result result;
};

extern const struct channel_events call_events;
struct call *call_new(void);
const struct channel_result *call_wait(struct call *call);
const char *call_text(const struct call *call, int stream);
void call_await_text(struct call *call, const char *text);
void clients_done(void);

/* Creates a sandbox and owns it, at epoch 1, without claiming it. */
struct client *client_new(void);
/* The same, claimed, with deadlines that are far off. */
struct client *client_claim(void);
/* Another owner-to-be of the same sandbox, who knows only its id. */
struct client *client_rival(const struct client *client);
const struct channel_result *client_attach(struct client *client, uint64_t epoch);
void client_detach(struct client *client);
void client_lease(struct client *client, uint64_t freeze_in_ms, uint64_t end_in_ms);

/* Starts a script and follows it. What `spec` leaves at 0 gets a roomy default. */
struct call *client_start(struct client *client, const char *script, struct job_spec spec);
/* Runs a script to its end. */
struct call *client_run(struct client *client, const char *script);
struct call *client_view(struct client *client, uint64_t job, enum view_mode mode);
void client_signal(struct client *client, uint64_t job, int signal);

/* The script must exit 0, and print exactly that. */
#define CHECK_PRINTS(client, script, expected)                                                     \
    do {                                                                                           \
        const struct call *ran_ = client_run(client, script);                                      \
        const struct job_info *job_ = &ran_->result.job;                                           \
        cr_assert(job_->status == JOB_EXITED && job_->exit_code == 0 &&                            \
                      !strcmp(call_text(ran_, STREAM_OUT), expected),                              \
                  "%s: `%s` gave status %d and exit code %d, and printed:\n%s%s", rig.config.name, \
                  script, job_->status, job_->exit_code, call_text(ran_, STREAM_OUT),              \
                  call_text(ran_, STREAM_ERR));                                                    \
    } while (0)

/* A command that sleeps under a name that no other test's has. Scripts have it as $SLEEPER. */
#define SLEEPER "bash -c 'exec -a $SLEEPER sleep 900'"
#define COUNT_SLEEPERS "grep -las \"^$SLEEPER\" /proc/[0-9]*/cmdline | wc -l"
/* How many of them the sandbox sees. */
long client_sleepers(struct client *client);
