#include "stage.h"

#include <linux/sockios.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/fd.h"

uv_loop_t loop;
struct link *subject;
struct buffer frames;
struct seen seen;
bool refusing;

static int agent;
static struct buffer words;

static void on_broken(void *data, const struct wb_error *why) {
    (void)data;
    seen.broken = true;
    link_close(subject, why);
}

static void on_finished(void *data, const struct job_info *info) {
    (void)data, (void)info;
    seen.finished++;
}

static void on_tunnel(void *data, struct stream *stream, const char *host, uint16_t port) {
    (void)data;
    (void)snprintf(seen.place, sizeof seen.place, "%s:%d", host, port);
    if (refusing)
        stream_close(stream, true);
    else
        seen.streams[seen.tunnels % TUNNEL_MAX_OPEN] = stream;
    seen.tunnels++;
}

static void on_output(void *data, int stream, uint64_t offset, const char *bytes, size_t size) {
    (void)data, (void)stream, (void)offset, (void)bytes;
    seen.output_bytes += size;
}

static void on_done(void *data, const struct channel_result *result) {
    (void)data;
    seen.done++;
    seen.outcome = result->error;
}

const struct channel_events events = { .output = on_output, .done = on_done };

void begin(void) {
    static const struct link_events link_events = { .finished = on_finished,
                                                    .tunnel = on_tunnel,
                                                    .broken = on_broken };
    int ends[2];
    (void)signal(SIGPIPE, SIG_IGN);
    cr_assert_eq(uv_loop_init(&loop), 0);
    cr_assert_eq(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
    memset(&seen, 0, sizeof seen);
    agent = ends[1];
    subject = link_open(&loop, ends[0], &link_events, NULL);
}

void end(void) {
    if (!seen.broken)
        link_close(subject, &(struct wb_error){ .code = WB_ENDED });
    for (size_t i = 0; i < TUNNEL_MAX_OPEN; i++)
        stream_close(seen.streams[i], false);
    uv_run(&loop, UV_RUN_DEFAULT);
    cr_assert_eq(uv_loop_close(&loop), 0);
    fd_release(&agent);
    buffer_done(&words);
}

static bool link_has_unread_bytes(void) {
    int unread = 0;
    return !seen.broken && ioctl(agent, SIOCOUTQ, &unread) == 0 && unread > 0;
}

/* The loop would not wait while a deferred call is due. */
static void settle(void) {
    do
        uv_run(&loop, UV_RUN_NOWAIT);
    while (link_has_unread_bytes() || (uv_loop_alive(&loop) && uv_backend_timeout(&loop) == 0));
}

void speak(void) {
    do {
        ssize_t sent = write(agent, frames.data, frames.size);
        buffer_consume(&frames, sent > 0 ? (size_t)sent : 0);
        settle();
    } while (frames.size > 0 && !seen.broken);
    buffer_done(&frames);
}

void put_filler(uint32_t channel, enum message_type type, size_t size) {
    frame_put_head(&frames, channel, type, size);
    memset(buffer_reserve(&frames, size), 'x', size);
    buffer_commit(&frames, size);
}

void put_tunnel(uint32_t slot, const char *host) {
    size_t begun = frame_begin(&frames, TUNNEL_FIRST_CHANNEL + slot, MSG_TUNNEL);
    put_string(&frames, host);
    put_number(&frames, 443, 2);
    frame_end(&frames, begun);
}

const char *listen_to_link(void) {
    static const char *const names[] = {
        [MSG_CREDIT] = "credit", [MSG_DATA] = "data", [MSG_END] = "end", [MSG_CLOSE] = "close"
    };
    AUTO_BUFFER struct buffer in = { 0 };
    for (ssize_t got; settle(), (got = read(agent, buffer_reserve(&in, MIB), MIB)) > 0;)
        buffer_commit(&in, (size_t)got);
    buffer_done(&words);
    struct frame frame;
    for (long size; (size = frame_peek(&in, MIB, &frame)) > 0; buffer_consume(&in, (size_t)size))
        if (frame.channel >= TUNNEL_FIRST_CHANNEL)
            buffer_printf(&words, "%s:%lu ", names[frame.type],
                          frame.type == MSG_DATA ? frame.payload.left
                                                 : get_number(&frame.payload, 8));
    return buffer_text(&words);
}
