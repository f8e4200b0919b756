/* The daemon's end of a link, with one request of each kind open, hears the input from an agent. */
#include <sys/socket.h>

#include "base/fd.h"
#include "fuzz/fuzz.h"
#include "link/link.h"
#include "wire/tunnel.h"

enum { HELLO, GATE, LEASE, START, ATTACH, SIGNAL, LIST, CHANGES, LAY, CALLS }; /* from channel 1 */

struct call {
    bool opened, done;
    uint64_t next_offset[STREAM_COUNT];
};

struct tunnel {
    struct stream *stream;
    bool ended, broken;
    struct tunnel *next;
};

struct scene {
    struct link *link;
    struct call calls[CALLS];
    struct tunnel *tunnels;
    bool broken, misbehaved;
};

static void on_opened(void *data, const struct job_info *info) {
    struct call *call = data;
    REQUIRE(!call->opened && !call->done && info->status != JOB_LOST);
    call->opened = true;
}

static void on_output(void *data, int stream, uint64_t offset, const char *bytes, size_t size) {
    struct call *call = data;
    REQUIRE(!call->done && stream >= 0 && stream < STREAM_COUNT && bytes && size > 0);
    REQUIRE(offset >= call->next_offset[stream] && offset + size < INT64_MAX);
    call->next_offset[stream] = offset + size;
}

static void on_done(void *data, const struct channel_result *result) {
    struct call *call = data;
    REQUIRE(!call->done && result->error.code < WB_CODE_COUNT);
    for (size_t i = 0; i < result->job_count; i++)
        REQUIRE(result->jobs[i].status != JOB_LOST);
    call->done = true;
}

static void on_tunnel_data(void *data, const char *bytes, size_t size) {
    struct tunnel *tunnel = data;
    REQUIRE(!tunnel->ended && !tunnel->broken);
    (void)stream_write(tunnel->stream, bytes, size);
}

static void on_tunnel_end(void *data) {
    struct tunnel *tunnel = data;
    REQUIRE(!tunnel->ended && !tunnel->broken);
    tunnel->ended = true;
    stream_end(tunnel->stream);
}

static void on_tunnel_drained(void *data) {
    REQUIRE(!((struct tunnel *)data)->broken);
}

static void on_tunnel_broken(void *data, const struct wb_error *why) {
    struct tunnel *tunnel = data;
    REQUIRE(!tunnel->broken && !refused(why));
    tunnel->broken = true;
}

static void on_tunnel(void *data, struct stream *stream, const char *host, uint16_t port) {
    static const struct stream_events events = { on_tunnel_data, on_tunnel_end, on_tunnel_drained,
                                                 on_tunnel_broken };
    struct scene *scene = data;
    REQUIRE(!scene->broken && strlen(host) <= TUNNEL_MAX_HOST);
    struct tunnel *tunnel = NEW(struct tunnel);
    *tunnel = (struct tunnel){ .stream = stream, .next = scene->tunnels };
    scene->tunnels = tunnel;
    if (port != 0) /* the others stay paused */
        stream_watch(stream, &events, tunnel);
}

static void on_broken(void *data, const struct wb_error *why) {
    struct scene *scene = data;
    REQUIRE(!scene->broken && !refused(why));
    scene->broken = true;
    scene->misbehaved = strstr(why->message, "protocol");
    link_close(scene->link, why);
}

static void ask_everything(struct link *link, struct call *calls) {
    static const struct channel_events events = { .opened = on_opened,
                                                  .output = on_output,
                                                  .done = on_done };
    const struct job_spec job = { .id = 1, .argv = (const char *const[]){ "cat", NULL } };
    const struct view feeding = { .mode = VIEW_FOLLOW, .feeds = true };
    const struct view at_exit = { .mode = VIEW_AT_EXIT };
    link_hello(link, 1, &events, &calls[HELLO]);
    link_gate(link, &(struct gate_spec){ .roots = "", .extra = "" }, &events, &calls[GATE]);
    link_lease(link, &(struct lease){ 0 }, &events, &calls[LEASE]);
    (void)channel_write(link_start(link, &job, &feeding, &events, &calls[START]), "input", 5);
    channel_pause(link_attach(link, 1, &at_exit, &events, &calls[ATTACH]), true);
    link_signal(link, 1, 0, &events, &calls[SIGNAL]);
    link_list(link, &events, &calls[LIST]);
    link_changes(link, &(struct changes_spec){ 0 }, &events, &calls[CHANGES]);
    link_lay(link, &(struct changes_spec){ 0 }, &events, &calls[LAY]);
}

static void close_tunnels(struct scene *scene) {
    for (struct tunnel *tunnel; (tunnel = scene->tunnels);) {
        REQUIRE(tunnel->broken || !tunnel->stream->events);
        stream_close(tunnel->stream, false);
        scene->tunnels = tunnel->next;
        free(tunnel);
    }
}

bool fuzz_link(struct input input) {
    static const struct link_events events = { .tunnel = on_tunnel, .broken = on_broken };
    uv_loop_t loop;
    int ends[2];
    REQUIRE(uv_loop_init(&loop) == 0 && socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    AUTO_FD int agent = ends[1];
    struct scene scene = { 0 };
    scene.link = link_open(&loop, ends[0], &events, &scene);
    ask_everything(scene.link, scene.calls);

    struct input said = take_bytes(&input, SOCKET_HOLDS);
    REQUIRE(fd_write_all(agent, said.bytes, said.size) == 0 && shutdown(agent, SHUT_WR) == 0);
    (void)uv_run(&loop, UV_RUN_DEFAULT);
    REQUIRE(scene.broken);
    for (int i = 0; i < CALLS; i++)
        REQUIRE(scene.calls[i].done);
    close_tunnels(&scene);
    (void)uv_run(&loop, UV_RUN_DEFAULT);
    REQUIRE(uv_loop_close(&loop) == 0);
    return !scene.misbehaved;
}
