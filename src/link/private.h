/* private.h: what link.c, channel.c and receive.c share. */
#pragma once

#include "link/link.h"

struct channel {
    struct link *link;
    uint32_t id;
    enum message_type request;
    enum view_mode mode;
    const struct channel_events *events; /* NULL once abandoned */
    void *data;
    struct wb_error refusal; /* set if the request was never sent */

    bool opened, paused;
    uint64_t next_offset[STREAM_COUNT];
    size_t owed; /* output taken, but not yet credited */

    struct buffer unsent;
    size_t in_flight; /* input sent, but not yet credited */
    bool end_due, close_input, wants_drained;

    struct channel *prev, *next;
};

struct link {
    uv_pipe_t pipe;
    uv_write_t write;
    const struct link_events *events;
    void *data;
    struct buffer in, out, writing;
    struct channel *channels;
    size_t channel_count;
    uint32_t last_channel;
    unsigned references; /* the handle, and each deferred call */
    bool flush_due, broken, closed;
};

/* Sends `out` before the loop next waits. */
void link_flush_soon(struct link *link);
/* Acts on one frame from the agent. Returns false if it breaks the protocol. */
bool link_receive(struct link *link, struct frame *frame);

/* Frees the channel, then tells its owner. */
void channel_finish(struct channel *channel, const struct channel_result *result);
void channel_take_credit(struct channel *channel, size_t bytes);
void channel_give_credit(struct channel *channel);
