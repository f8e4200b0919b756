/* Every frame from an agent is checked here against what its channel allows at that moment. */
#include "base/memory.h"
#include "link/private.h"
#include "wire/tunnel.h"

/* More than an agent can have kept for a new owner. Only a claimed one has had an earlier owner. */
#define MAX_OLD_RESULTS (2 * WIRE_MAX_CHANNELS)

/* Its channel may have been cancelled while it was on its way. */
static bool receive_stale(struct link *link, const struct frame *frame) {
    size_t size = FRAME_HEAD_SIZE + frame->payload.left;
    if (size > link->stale_allowed)
        return false;
    link->stale_allowed -= size;
    return true;
}

static bool receive_finished(struct link *link, struct reader *in) {
    struct job_info info = job_info_get(in);
    if (in->failed || info.status == JOB_RUNNING || link->results_allowed == 0)
        return false;
    link->results_allowed--;
    frame_put_number(&link->out, 0, MSG_ACK, info.id);
    link_flush_soon(link);
    if (link->events->finished)
        link->events->finished(link->data, &info);
    return true;
}

static bool receive_opened(struct channel *channel, struct reader *in) {
    struct job_info info = job_info_get(in);
    if (in->failed || channel->opened ||
        (channel->request != MSG_START && channel->request != MSG_ATTACH))
        return false;
    channel->opened = true;
    if (channel->events && channel->events->opened)
        channel->events->opened(channel->data, &info);
    return true;
}

static bool expects_output(const struct channel *channel, int stream, uint64_t offset) {
    if (channel->request == MSG_CHANGES)
        return stream == STREAM_OUT && offset == channel->next_offset[stream];
    return channel->opened && channel->mode != VIEW_NONE && offset >= channel->next_offset[stream];
}

static bool receive_output(struct channel *channel, struct reader *in) {
    int stream = (int)get_choice(in, STREAM_COUNT - 1);
    uint64_t offset = get_number(in, 8);
    if (in->failed || in->left == 0 || !expects_output(channel, stream, offset) ||
        offset > INT64_MAX / 4 || channel->owed + in->left > WIRE_WINDOW)
        return false;
    channel->next_offset[stream] = offset + in->left;
    channel->owed += in->left;
    channel_give_credit(channel);
    if (channel->events && channel->events->output)
        channel->events->output(channel->data, stream, offset, in->at, in->left);
    return true;
}

static bool receive_credit(struct channel *channel, struct reader *in) {
    uint64_t bytes = get_number(in, 8);
    if (bytes == 0 || bytes > channel->in_flight)
        return false;
    channel_take_credit(channel, bytes);
    return true;
}

static void read_welcome(struct reader *in, struct channel_result *result) {
    uint64_t version = get_number(in, 4);
    result->claimed = get_choice(in, 1);
    if (version > WIRE_VERSION)
        wb_fail(&result->error, WB_UNSUPPORTED,
                "the sandbox was started by a newer warmbox (wire version %lu)", version);
}

static bool receive_done(struct channel *channel, struct reader *in) {
    struct channel_result result = { .error = outcome_get(in) };
    AUTO_BUFFER struct buffer jobs = { 0 };
    if (result.error.code || channel->request == MSG_GATE) {
        /* nothing follows */
    } else if (channel->request == MSG_CHANGES) {
        result.unsteady = get_choice(in, 1);
    } else if (channel->request == MSG_LEASE) {
        result.usage = usage_get(in);
    } else if (channel->request == MSG_LAY) {
        result.stopped_workload = get_choice(in, 1);
    } else if (channel->request == MSG_NOTE) {
        result.note = get_string(in);
    } else if (channel->request == MSG_GAUGE) {
        result.gauge = gauge_get(in);
    } else if (channel->request == MSG_DIAL) {
        result.stream = tunnel_hear_dialled(channel->link, in);
    } else if (channel->request == MSG_HELLO) {
        read_welcome(in, &result);
        channel->link->results_allowed += result.claimed ? MAX_OLD_RESULTS : 0;
    } else if (channel->request == MSG_LIST) {
        for (; in->left > 0 && !in->failed; result.job_count++) {
            struct job_info info = job_info_get(in);
            buffer_append(&jobs, &info, sizeof info);
        }
        result.jobs = (const void *)jobs.data;
    } else {
        result.job = job_info_get(in);
        in->failed |= !channel->opened && channel->request <= MSG_ATTACH;
    }
    if (in->failed)
        return false;
    if (channel->cancels_before == channel->link->cancels) /* the agent has seen them all */
        channel->link->stale_allowed = 0;
    channel_finish(channel, &result);
    return true;
}

bool link_receive(struct link *link, struct frame *frame) {
    if (frame->channel == 0)
        return frame->type == MSG_FINISHED && receive_finished(link, &frame->payload);
    if (frame->channel >= TUNNEL_FIRST_CHANNEL)
        return tunnels_receive(link, frame);
    struct channel *channel;
    HASH_FIND(hh, link->channels, &frame->channel, sizeof frame->channel, channel);
    if (!channel)
        return receive_stale(link, frame);
    switch (frame->type) {
    case MSG_OPENED:
        return receive_opened(channel, &frame->payload);
    case MSG_OUTPUT:
        return receive_output(channel, &frame->payload);
    case MSG_CREDIT:
        return receive_credit(channel, &frame->payload);
    case MSG_DONE:
        return receive_done(channel, &frame->payload);
    default:
        return false;
    }
}
