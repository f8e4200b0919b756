/* What the daemon's front doors ask of an agent: a port, a job by its pid, and a gauge. */
#include <string.h>

#include "conformance/client.h"

#define SERVER                                                                                     \
    "python3 -uc 'import socket\n"                                                                 \
    "s = socket.create_server((\"127.0.0.1\", 0)); print(s.getsockname()[1])\n"                    \
    "print(s.accept()[0].makefile().read())'"

static const struct channel_result *dial(const struct client *client, uint16_t port) {
    struct call *call = call_new();
    link_dial(client->link, port, &call_events, call);
    return call_wait(call);
}

Conformance(ports, a_dial_reaches_a_server_for_as_long_as_it_listens, ANY) {
    struct client *client = client_claim();
    struct call *server = client_start(client, SERVER, (struct job_spec){ 0 });
    call_await_text(server, "\n");
    uint16_t port = (uint16_t)strtoul(call_text(server, STREAM_OUT), NULL, 10);
    const struct channel_result *dialled = dial(client, port);
    CHECK_OK(dialled->error);
    (void)stream_write(dialled->stream, "hello", strlen("hello"));
    stream_close(dialled->stream, false);
    call_await_text(server, "hello");

    const struct job_info *ended = &call_wait(server)->job;
    CHECK(call_wait(client_view(client, JOB_WITH_PID(ended->pid), VIEW_NONE))->job.id == ended->id);
    if (rig.provider->can.isolated) /* otherwise another test may have the port by now */
        CHECK_CODE(dial(client, port)->error, WB_UPSTREAM);
}

Conformance(ports, a_gauge_shows_what_the_workload_has_written, CAPPED(WB_CAP_DISK)) {
    struct client *client = client_claim();
    CHECK_PRINTS(client, "head -c 3M /dev/zero >file", "");
    struct call *call = call_new();
    link_gauge(client->link, &call_events, call);
    const struct gauge *gauge = &call_wait(call)->gauge;
    CHECK(gauge->disk_bytes >= 3 * MIB && gauge->cache_bytes + gauge->memory_bytes > 0);
}
