#include "agent/laying.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/param.h>

#include "agent/channel.h"
#include "agent/hold.h"
#include "agent/jobs.h"
#include "agent/lease.h"
#include "agent/slack.h"
#include "agent/workload.h"
#include "base/clock.h"
#include "volume/changes.h"

/* Each step returns 1 when the next is due, 0 to wait, or -1. */
enum phase { IDLE, SETTLING, CLEARING, WRITING, INDEXING, FINISHED };

static struct laying {
    enum phase phase;
    uint32_t channel;
    struct changes_spec spec;
    struct buffer input;
    struct job *job;
    bool input_ended, stopped_workload;
} laying;

void laying_open(struct buffer *out, struct frame *request) {
    struct changes_spec spec = changes_spec_get(&request->payload);
    struct wb_error refusal = { 0 };
    if (request->payload.failed || hold_check_free(&refusal) < 0 ||
        lease_check_thawed(&refusal) < 0) {
        changes_spec_done(&spec);
        channel_put_done(out, request->channel, &refusal, NULL);
        return;
    }
    laying = (struct laying){ .phase = SETTLING, .channel = request->channel, .spec = spec };
    hold_begin();
}

void laying_close(void) {
    if (laying.phase == IDLE)
        return;
    if (laying.job && laying.job->phase == PHASE_RUNNING)
        tree_signal(&laying.job->tree, SIGKILL);
    if (laying.job)
        laying.job->viewers--;
    if (laying.phase >= INDEXING)
        changes_end(laying.phase == FINISHED);
    slack_take_back();
    hold_end();
    changes_spec_done(&laying.spec);
    buffer_done(&laying.input);
    laying.phase = IDLE;
    poller_wake_at(0); /* for the job to be forgotten */
}

bool laying_receive(struct frame *frame) {
    struct reader *in = &frame->payload;
    if (laying.phase == IDLE || frame->channel != laying.channel)
        return false;
    hold_renew();
    if (frame->type == MSG_CANCEL)
        laying_close();
    else if (frame->type == MSG_INPUT_END)
        laying.input_ended = true;
    else if (frame->type == MSG_INPUT && laying.input.size + in->left <= WIRE_WINDOW)
        buffer_append(&laying.input, in->at, in->left);
    else
        in->failed = true;
    return true;
}

void laying_watch(void) {
    if (laying.phase == WRITING && laying.input.size > 0)
        poller_watch(&laying.job->input, POLLOUT);
}

static int start_writer(struct wb_error *err) {
    const struct job_spec spec = { .kind = JOB_FILES,
                                   .open_input = true,
                                   .timeout_ms = NEVER,
                                   .output_limit = 2 * sizeof err->message,
                                   .cwd = "",
                                   .argv = (const char *[]){ "lay", changes_top(), NULL },
                                   .env = (const char *[]){ NULL } };
    slack_lend();
    hold_exempt(true);
    laying.job = jobs_start(&spec, err);
    hold_exempt(false);
    if (!laying.job)
        return -1;
    laying.job->viewers++;
    (void)fcntl(laying.job->input.fd, F_SETPIPE_SZ, WIRE_WINDOW);
    return 1;
}

static int clear(struct wb_error *err) {
    laying.stopped_workload = laying.stopped_workload || !changes_volume_is_untouched();
    if (!laying.stopped_workload || !workload_has_processes())
        return start_writer(err);
    workload_kill();
    return hold_wait(err);
}

static int check_writer(const struct job *job, struct wb_error *err) {
    const struct job_info *info = &job->info;
    if (info->status == JOB_OOM)
        return wb_fail(err, WB_DISK_FULL, "the files do not fit in the sandbox's memory");
    if (info->status != JOB_EXITED || info->exit_code >= WB_CODE_COUNT)
        return wb_fail(err, WB_SYSTEM, "the process that lays the files was killed");
    if (info->exit_code == WB_OK)
        return 0;
    const struct capture *errors = &job->streams[STREAM_ERR].capture;
    struct span said = capture_read(errors, &(uint64_t){ 0 }, errors->total);
    return wb_fail(err, info->exit_code, "%.*s", (int)said.size, said.size ? said.bytes : "");
}

static int feed_writer(struct buffer *out, struct wb_error *err) {
    struct job *job = laying.job;
    if (job->phase == PHASE_ENDED && check_writer(job, err) < 0)
        return -1;
    if (job->phase == PHASE_ENDED) {
        /* No process can have the new files open. */
        changes_begin(&laying.spec, (struct changes_conditions){ false, box_max_watches() }, NULL);
        return 1;
    }
    size_t taken = laying.input.size && job->input.fd >= 0
                       ? job_feed(job, laying.input.data, laying.input.size)
                       : 0;
    buffer_consume(&laying.input, taken);
    if (taken > 0)
        frame_put_number(out, laying.channel, MSG_CREDIT, taken);
    if (laying.input.size > 0)
        return 0;
    if (!laying.input_ended)
        return hold_check_patience(err);
    job_close_input(job);
    return 0;
}

static int index_volume(struct wb_error *err) {
    int more = changes_work(0, CHANGES_TURN_US, err);
    poller_wake_at(0);
    return more < 0 ? -1 : !more;
}

static int step(struct buffer *out, struct wb_error *err) {
    switch (laying.phase) {
    case SETTLING:
        return hold_settle(err);
    case CLEARING:
        return clear(err);
    case WRITING:
        return feed_writer(out, err);
    case INDEXING:
        return index_volume(err);
    default:
        return 0;
    }
}

void laying_advance(struct buffer *out) {
    struct wb_error outcome = { 0 };
    while (step(out, &outcome) > 0)
        laying.phase++;
    if (laying.phase != FINISHED && !outcome.code)
        return;
    channel_put_verdict(out, laying.channel, &outcome, laying.stopped_workload);
    laying_close();
}
