#include "agent/channel.h"

#include <signal.h>
#include <sys/param.h>
#include <utlist.h>

#include "base/clock.h"
#include "base/memory.h"

#define MAX_FEEDERS 16 /* of one job */

static struct job_channel {
    uint32_t id;
    struct job *job;
    struct view view; /* its offsets advance, and `feeds` holds until all input is dealt with */
    struct job_info snapshot; /* what VIEW_SO_FAR shows, so that status and output agree */
    uint64_t credit;
    struct buffer input;
    bool started_job, input_ended, close_input, input_lost;
    struct job_channel *prev, *next;
} * channels;

static void put_done(struct buffer *out, uint32_t id, const struct wb_error *outcome,
                     const struct job_info *info) {
    size_t begun = frame_begin(out, id, MSG_DONE);
    outcome_put(out, outcome);
    if (info && !outcome->code)
        job_info_put(out, info);
    frame_end(out, begun);
}

void channel_put_done(struct buffer *out, uint32_t id, const struct wb_error *outcome,
                      const struct job *job) {
    struct job_info info = job ? job_describe(job) : (struct job_info){ 0 };
    put_done(out, id, outcome, job ? &info : NULL);
}

void channel_put_verdict(struct buffer *out, uint32_t id, const struct wb_error *outcome,
                         bool yes) {
    size_t begun = frame_begin(out, id, MSG_DONE);
    outcome_put(out, outcome);
    put_number(out, yes, 1);
    frame_end(out, begun);
}

void channel_put_output(struct buffer *out, uint32_t id, int stream, uint64_t offset,
                        const char *bytes, size_t size) {
    size_t begun = frame_begin(out, id, MSG_OUTPUT);
    put_number(out, (unsigned)stream, 1);
    put_number(out, offset, 8);
    buffer_append(out, bytes, size);
    frame_end(out, begun);
}

static size_t count_feeders(const struct job *job) {
    size_t count = 0;
    const struct job_channel *channel;
    DL_FOREACH(channels, channel)
        count += channel->job == job && channel->view.feeds;
    return count;
}

void channel_open(struct buffer *out, const struct frame *request, struct job *job,
                  const struct view *view) {
    uint32_t id = request->channel;
    if (view->feeds && count_feeders(job) >= MAX_FEEDERS) {
        struct wb_error refusal;
        wb_fail(&refusal, WB_THROTTLED, "%d earlier writes still wait for the command to read",
                MAX_FEEDERS);
        put_done(out, id, &refusal, NULL);
        return;
    }
    struct job_channel *channel = NEW(struct job_channel);
    *channel = (struct job_channel){ .id = id,
                                     .job = job,
                                     .started_job = request->type == MSG_START,
                                     .view = *view,
                                     .snapshot = job_describe(job),
                                     .credit = WIRE_WINDOW };
    DL_APPEND(channels, channel);
    job->viewers++;
    size_t begun = frame_begin(out, id, MSG_OPENED);
    job_info_put(out, &channel->snapshot);
    frame_end(out, begun);
}

static void stop_feeding(struct job_channel *channel) {
    if (channel->job->feeder == channel)
        channel->job->feeder = NULL;
    if (channel->view.feeds && channel->close_input && channel->input.size == 0)
        job_close_input(channel->job);
    channel->view.feeds = false;
    buffer_done(&channel->input);
}

static void channel_free(struct job_channel *channel) {
    struct job *job = channel->job;
    /* A job that was started with its input must neither take half for the whole, nor wait for the
     * rest for ever. */
    bool starved = channel->started_job && channel->view.feeds && job->input.fd >= 0 &&
                   (!channel->input_ended || channel->input.size > 0);
    if ((job->transient || starved) && job->phase == PHASE_RUNNING)
        tree_signal(&job->tree, SIGKILL);
    stop_feeding(channel);
    job->viewers--;
    for (int i = 0; i < STREAM_COUNT; i++)
        job->streams[i].hold = NEVER; /* channels_advance sets it again for any other follower */
    DL_DELETE(channels, channel);
    free(channel);
}

void channel_receive(struct frame *frame) {
    struct job_channel *channel;
    DL_SEARCH_SCALAR(channels, channel, id, frame->channel);
    if (!channel)
        return;
    struct reader *in = &frame->payload;
    if (frame->type == MSG_CANCEL) {
        channel_free(channel);
    } else if (frame->type == MSG_CREDIT) {
        channel->credit += get_number(in, 8);
    } else if (frame->type == MSG_INPUT_END) {
        channel->input_ended = true;
        channel->close_input = get_number(in, 8) != 0;
    } else if (channel->view.feeds && channel->input.size + in->left <= WIRE_WINDOW) {
        buffer_append(&channel->input, in->at, in->left);
    } else {
        in->failed = true;
    }
}

void channels_watch(void) {
    struct job_channel *channel;
    DL_FOREACH(channels, channel)
        if (channel->job->feeder == channel && channel->input.size > 0)
            poller_watch(&channel->job->input, POLLOUT);
}

/* Channels feed a job one at a time, in the order of their opening, so their bytes never mix. */
static void feed(struct buffer *out, struct job_channel *channel) {
    struct job *job = channel->job;
    if (!channel->view.feeds || (job->feeder && job->feeder != channel))
        return;
    job->feeder = channel;
    size_t taken = 0;
    if (channel->input.size > 0 && job->input.fd >= 0)
        taken = job_feed(job, channel->input.data, channel->input.size);
    if (channel->input.size > taken && job->input.fd < 0) {
        channel->input_lost = true;
        taken = channel->input.size;
    }
    buffer_consume(&channel->input, taken);
    if (taken > 0)
        frame_put_number(out, channel->id, MSG_CREDIT, taken);
    if (channel->input_ended && channel->input.size == 0)
        stop_feeding(channel);
}

/* Returns whether everything before `end` has been sent. */
static bool send_output(struct buffer *out, struct job_channel *channel, int stream, uint64_t end) {
    uint64_t *offset = &channel->view.offsets[stream];
    for (;;) {
        struct span kept = capture_read(&channel->job->streams[stream].capture, offset, end);
        size_t size = MIN(MIN(kept.size, WIRE_MAX_DATA), channel->credit);
        if (size == 0)
            return kept.size == 0;
        channel_put_output(out, channel->id, stream, *offset, kept.bytes, size);
        *offset += size;
        channel->credit -= size;
    }
}

/* Returns whether the view has shown all that it is for. */
static bool show(struct buffer *out, struct job_channel *channel, const struct job_info *info) {
    enum view_mode mode = channel->view.mode;
    bool ended = info->status != JOB_RUNNING;
    if (mode == VIEW_NONE)
        return !channel->view.feeds || channel->input_lost;
    if (mode == VIEW_AT_EXIT && !ended)
        return false;
    /* A flood of output must not starve errors of credit. */
    bool flood = clock_until(channel->view.offsets[STREAM_OUT], info->produced[STREAM_OUT]) >=
                 channel->credit;
    int first = flood ? STREAM_ERR : STREAM_OUT, second = flood ? STREAM_OUT : STREAM_ERR;
    bool sent = send_output(out, channel, first, info->produced[first]);
    sent &= send_output(out, channel, second, info->produced[second]);
    return sent && (ended || mode == VIEW_SO_FAR);
}

static void advance(struct buffer *out, struct job_channel *channel) {
    feed(out, channel);
    enum view_mode mode = channel->view.mode;
    struct job_info info = mode == VIEW_SO_FAR ? channel->snapshot : job_describe(channel->job);
    if (!show(out, channel, &info))
        return;
    struct wb_error outcome = { 0 };
    if (mode == VIEW_NONE && channel->input_lost)
        wb_fail(&outcome, WB_CONFLICT,
                "the command's input is not open: it has ended, has closed it, or was started "
                "without `\"stdin\": true`");
    put_done(out, channel->id, &outcome, &info);
    channel_free(channel);
}

static void hold_output_for_followers(void) {
    struct job_channel *channel;
    DL_FOREACH(channels, channel)
        for (int i = 0; i < STREAM_COUNT; i++)
            channel->job->streams[i].hold = NEVER;
    DL_FOREACH(channels, channel)
        for (int i = 0; i < STREAM_COUNT && channel->view.mode == VIEW_FOLLOW; i++) {
            uint64_t *hold = &channel->job->streams[i].hold;
            *hold = MIN(*hold, channel->view.offsets[i]);
        }
}

void channels_advance(struct buffer *out) {
    struct job_channel *channel, *next;
    DL_FOREACH_SAFE(channels, channel, next)
        advance(out, channel);
    hold_output_for_followers();
}

void channels_close(void) {
    while (channels)
        channel_free(channels);
}
