#include "conformance/client.h"

#include <string.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"

static struct client clients[8];
static size_t client_count;
static struct call **calls;
static size_t call_count;

static void on_opened(void *data, const struct job_info *info) {
    (void)info;
    ((struct call *)data)->opened = true;
}

static void on_output(void *data, int stream, uint64_t offset, const char *bytes, size_t size) {
    (void)offset;
    buffer_append(&((struct call *)data)->output[stream], bytes, size);
}

static void on_done(void *data, const struct channel_result *result) {
    struct call *call = data;
    call->result = *result;
    call->result.jobs = NULL; /* only lent */
    call->done = true;
}

const struct channel_events call_events = { .opened = on_opened,
                                            .output = on_output,
                                            .done = on_done };

struct call *call_new(void) {
    calls = xrealloc(calls, (call_count + 1) * sizeof *calls);
    return calls[call_count++] = NEW(struct call);
}

const struct channel_result *call_wait(struct call *call) {
    AWAIT(call->done);
    return &call->result;
}

const char *call_text(const struct call *call, int stream) {
    return buffer_text(&call->output[stream]);
}

void call_await_text(struct call *call, const char *text) {
    AWAIT(call->done || strstr(call_text(call, STREAM_OUT), text));
    cr_assert(strstr(call_text(call, STREAM_OUT), text), "%s: no \"%s\" in:\n%s%s%s",
              rig.config.name, text, call_text(call, STREAM_OUT), call_text(call, STREAM_ERR),
              call->result.error.message);
}

void clients_done(void) {
    while (client_count)
        client_detach(&clients[--client_count]);
    while (call_count) {
        struct call *call = calls[--call_count];
        for (int stream = 0; stream < STREAM_COUNT; stream++)
            buffer_done(&call->output[stream]);
        free(call);
    }
}

static void on_finished(void *data, const struct job_info *info) {
    struct client *client = data;
    client->finished = *info;
    client->finished_count++;
}

static void on_broken(void *data, const struct wb_error *why) {
    (void)why;
    ((struct client *)data)->broken = true;
}

const struct channel_result *client_attach(struct client *client, uint64_t epoch) {
    static const struct link_events events = { .finished = on_finished, .broken = on_broken };
    int stream;
    client_detach(client);
    CHECK_OK(rig_attach(&client->sandbox, &stream));
    client->broken = false;
    client->finished_count = 0;
    client->link = link_open(&rig.loop, stream, &events, client);
    struct call *call = call_new();
    link_hello(client->link, epoch, &call_events, call);
    return call_wait(call);
}

void client_detach(struct client *client) {
    if (client->link)
        link_close(client->link, &(struct wb_error){ .code = WB_OUTCOME_UNKNOWN });
    client->link = NULL;
}

static struct client *add_client(void) {
    CHECK(client_count < COUNT_OF(clients));
    return &clients[client_count++];
}

struct client *client_new(void) {
    struct client *client = add_client();
    client->sandbox = rig_name();
    CHECK_OK(rig_create(&client->sandbox));
    CHECK_OK(client_attach(client, 1)->error);
    return client;
}

/* Even if the test crashes, the sandbox ends by itself. */
struct client *client_claim(void) {
    struct client *client = client_new();
    client_lease(client, NEVER, 15 * MINUTE_MS);
    return client;
}

struct client *client_rival(const struct client *client) {
    struct client *rival = add_client();
    TEXT_COPY(rival->sandbox.id, client->sandbox.id);
    return rival;
}

void client_lease(struct client *client, uint64_t freeze_in_ms, uint64_t end_in_ms) {
    struct call *call = call_new();
    link_lease(client->link, &(struct lease){ true, freeze_in_ms, end_in_ms }, &call_events, call);
    CHECK_OK(call_wait(call)->error);
}

struct call *client_start(struct client *client, const char *script, struct job_spec spec) {
    AUTO_FREE char *sleeper = xasprintf("SLEEPER=sleeper-%s", rig.deployment);
    struct call *call = call_new();
    spec.id = call->job = call_count;
    spec.kind = JOB_SHELL;
    spec.argv = (const char *[]){ script, NULL };
    spec.env = (const char *[]){ sleeper, NULL };
    spec.cwd = "";
    spec.timeout_ms = spec.timeout_ms ? spec.timeout_ms : NEVER;
    spec.output_limit = spec.output_limit ? spec.output_limit : MIB;
    const struct view view = { .mode = VIEW_FOLLOW, .feeds = spec.open_input };
    call->channel = link_start(client->link, &spec, &view, &call_events, call);
    AWAIT(call->opened || call->done);
    return call;
}

struct call *client_run(struct client *client, const char *script) {
    struct call *call = client_start(client, script, (struct job_spec){ 0 });
    CHECK_OK(call_wait(call)->error);
    return call;
}

struct call *client_view(struct client *client, uint64_t job, enum view_mode mode) {
    struct call *call = call_new();
    call->channel =
        link_attach(client->link, job, &(struct view){ .mode = mode }, &call_events, call);
    CHECK_OK(call_wait(call)->error);
    return call;
}

void client_signal(struct client *client, uint64_t job, int signal) {
    struct call *call = call_new();
    link_signal(client->link, job, signal, &call_events, call);
    CHECK_OK(call_wait(call)->error);
}

long client_sleepers(struct client *client) {
    return strtol(call_text(client_run(client, COUNT_SLEEPERS), STREAM_OUT), NULL, 10);
}
