/* The stream beneath the channels. */
#include <unistd.h>
#include <utlist.h>

#include "base/memory.h"
#include "base/units.h"
#include "link/private.h"
#include "loop/work.h"

/* An agent that lets this much pile up has stopped reading. */
#define MAX_BACKLOG (128 * MIB)

static void release(struct link *link) {
    if (--link->references > 0)
        return;
    buffer_done(&link->in);
    buffer_done(&link->out);
    buffer_done(&link->writing);
    free(link);
}

static void fail(struct link *link, const char *what) {
    if (link->broken || link->closed)
        return;
    link->broken = true;
    (void)uv_read_stop((uv_stream_t *)&link->pipe);
    struct wb_error why;
    wb_fail(&why, WB_GONE, "%s", what);
    link->events->broken(link->data, &why);
}

static void flush(struct link *link);

static void on_written(uv_write_t *write, int status) {
    struct link *link = CONTAINER_OF(write, struct link, write);
    buffer_done(&link->writing);
    if (status == 0)
        flush(link);
}

/* A failed write is not reported: the read that follows fails too, after the agent's last words. */
static void flush(struct link *link) {
    if (link->out.size > MAX_BACKLOG)
        fail(link, "the sandbox's agent has stopped reading");
    if (link->closed || link->broken || link->writing.size > 0 || link->out.size == 0)
        return;
    uv_stream_t *stream = (uv_stream_t *)&link->pipe;
    uv_buf_t bytes = { .base = link->out.data, .len = link->out.size };
    int sent = uv_try_write(stream, &bytes, 1);
    buffer_consume(&link->out, sent > 0 ? (size_t)sent : 0);
    link->writing = buffer_take(&link->out);
    bytes = (uv_buf_t){ .base = link->writing.data, .len = link->writing.size };
    if (bytes.len == 0 || uv_write(&link->write, stream, &bytes, 1, on_written) < 0)
        buffer_done(&link->writing);
}

static struct channel *first_refused(const struct link *link) {
    struct channel *channel;
    DL_FOREACH(link->channels, channel)
        if (channel->refusal.code)
            break;
    return channel;
}

static void on_flush_due(void *data) {
    struct link *link = data;
    link->flush_due = false;
    flush(link);
    for (struct channel *channel; (channel = first_refused(link));)
        channel_finish(channel, &(struct channel_result){ .error = channel->refusal });
    release(link);
}

void link_flush_soon(struct link *link) {
    if (link->flush_due)
        return;
    link->flush_due = true;
    link->references++;
    work_defer(link->pipe.loop, on_flush_due, link);
}

/* One buffer serves all links, so an idle one holds no memory. */
static void on_allocate(uv_handle_t *handle, size_t suggested, uv_buf_t *bytes) {
    static _Thread_local char shared[WIRE_MAX_DATA];
    (void)handle;
    (void)suggested;
    *bytes = (uv_buf_t){ .base = shared, .len = sizeof shared };
}

static void on_read(uv_stream_t *stream, ssize_t got, const uv_buf_t *bytes) {
    struct link *link = CONTAINER_OF(stream, struct link, pipe);
    if (got < 0) {
        fail(link, "the sandbox's agent has gone");
        return;
    }
    buffer_append(&link->in, bytes->base, (size_t)got);
    struct frame frame;
    long size;
    while (!link->closed && (size = frame_peek(&link->in, FRAME_MAX_TO_DAEMON, &frame)) != 0) {
        if (size < 0 || !link_receive(link, &frame)) {
            fail(link, "the sandbox's agent broke the protocol");
            return;
        }
        buffer_consume(&link->in, (size_t)size);
    }
    if (link->in.size == 0)
        buffer_done(&link->in);
}

static void on_unusable(void *data) {
    fail(data, "the stream to the sandbox's agent is unusable");
    release(data);
}

struct link *link_open(uv_loop_t *loop, int socket, const struct link_events *events, void *data) {
    struct link *link = NEW(struct link);
    *link = (struct link){ .events = events, .data = data, .references = 1 };
    (void)uv_pipe_init(loop, &link->pipe, 0);
    if (uv_pipe_open(&link->pipe, socket) < 0)
        (void)close(socket);
    if (uv_read_start((uv_stream_t *)&link->pipe, on_allocate, on_read) < 0) {
        link->references++;
        work_defer(loop, on_unusable, link);
    }
    return link;
}

static void on_closed(uv_handle_t *handle) {
    release(CONTAINER_OF(handle, struct link, pipe));
}

void link_close(struct link *link, const struct wb_error *why) {
    struct channel_result result = { .error = *why };
    link->closed = true;
    while (link->channels)
        channel_finish(link->channels, &result);
    uv_close((uv_handle_t *)&link->pipe, on_closed);
}
