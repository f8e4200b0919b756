#include "agent/job.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/hold.h"
#include "agent/sink.h"
#include "agent/spawn.h"
#include "base/clock.h"
#include "base/fd.h"
#include "base/memory.h"

/* How long a child that still holds the pipe, such as `tee`, may add to a finished command. */
#define DRAIN_MS 100
#define TERMINAL_LEAD 4096 /* over its slowest follower */
#define TERMINAL_BACKLOG (128 * 1024)

struct job *job_new(const struct job_spec *spec, struct wb_error *err) {
    struct job job = {
        .info = { .id = spec->id },

        .transient = spec->kind == JOB_FILES,
        .foreground = spec->foreground,
        .started_us = clock_steady_us(),
        .deadline_ms = clock_after(hold_free_ms(), spec->timeout_ms),
        .tally_before = box_tally(),
    };
    struct plumbing ends;
    if (spawn(spec, &job.tree, &ends, err) < 0)
        return NULL;
    job.info.pid = (uint32_t)job.tree.root;
    job.info.has_terminal = spec->columns;
    job.note = spec->note && *spec->note ? xstrndup(spec->note, WIRE_MAX_NOTE) : NULL;
    job.input.fd = ends.input;
    job.terminal = spec->columns ? dup(ends.input) : -1;
    for (int i = 0; i < STREAM_COUNT; i++)
        job.streams[i] = (struct stream){ .port.fd = ends.output[i],
                                          .capture.limit = MAX(spec->output_limit, 2),
                                          .hold = NEVER };
    struct job *started = NEW(struct job);
    *started = job;
    return started;
}

void job_free(struct job *job) {
    assert(job->phase == PHASE_ENDED);
    for (int i = 0; i < STREAM_COUNT; i++)
        capture_drop(&job->streams[i].capture);
    free(job);
}

static void wake_at_deadline(const struct job *job) {
    if (!hold_is_on())
        poller_wake_at(
            clock_after(clock_steady_ms(), clock_until(hold_free_ms(), job->deadline_ms)));
}

/* A person waits for all of it before they see the effect of Ctrl-C. */
static bool is_far_ahead(const struct job *job, const struct stream *stream) {
    return job->terminal >= 0 && clock_until(stream->hold, stream->capture.total) > TERMINAL_LEAD;
}

void job_watch(struct job *job) {
    if (job->phase == PHASE_RUNNING)
        wake_at_deadline(job);
    for (struct stream *stream = job->streams; stream < job->streams + STREAM_COUNT; stream++) {
        stream->port.ready = false;
        if (stream->port.fd < 0 || !capture_has_room(&stream->capture, stream->hold) ||
            is_far_ahead(job, stream))
            continue;
        poller_watch(&stream->port, POLLIN);
        wake_at_deadline(job);
    }
}

/* Returns false if there was nothing to read just now. */
static bool read_output(struct job *job, struct stream *stream) {
    struct span room = capture_room(&stream->capture, stream->hold);
    if (room.size == 0)
        return true;
    ssize_t got = read(stream->port.fd, room.bytes, room.size);
    if (got < 0 && errno == EAGAIN)
        return false;
    if (got <= 0) { /* a terminal ends with EIO */
        fd_release(&stream->port.fd);
        return true;
    }
    stream->capture.total += (size_t)got;
    stream->drain_left -= MIN(stream->drain_left, (size_t)got);
    if (stream->capture.total > stream->capture.capacity && stream->hold == NEVER)
        job->info.caps_hit |= WB_CAP_BIT(WB_CAP_OUTPUT);
    return true;
}

static void drain(struct job *job, uint64_t now_ms) {
    bool drained = true;
    for (struct stream *stream = job->streams; stream < job->streams + STREAM_COUNT; stream++) {
        if (stream->port.fd < 0)
            continue;
        bool exhausted = !read_output(job, stream) && now_ms >= job->deadline_ms;
        if (stream->port.fd >= 0 && (exhausted || stream->drain_left == 0))
            sink_add(fd_take(&stream->port.fd));
        drained &= stream->port.fd < 0;
    }
    if (drained)
        job->phase = PHASE_ENDED;
}

void job_advance(struct job *job, uint64_t now_ms) {
    if (job->phase == PHASE_DRAINING) {
        drain(job, now_ms);
        return;
    }
    for (struct stream *stream = job->streams; stream < job->streams + STREAM_COUNT; stream++)
        if (stream->port.ready)
            (void)read_output(job, stream);
    if (now_ms >= job->deadline_ms) {
        job->info.caps_hit |= WB_CAP_BIT(WB_CAP_COMMAND);
        job->deadline_ms = NEVER;
        tree_signal(&job->tree, SIGKILL);
    }
}

static unsigned caps_hit_since(const struct tally *before, bool failed) {
    struct tally now = box_tally();
    unsigned hit = failed && now.of[WB_CAP_DISK] ? WB_CAP_BIT(WB_CAP_DISK) : 0;
    for (int cap = 0; cap < WB_PROVIDER_CAPS; cap++)
        if (now.of[cap] > before->of[cap])
            hit |= WB_CAP_BIT(cap);
    return hit;
}

static enum job_status status_of(const struct job_info *info) {
    if (info->caps_hit & WB_CAP_BIT(WB_CAP_COMMAND))
        return JOB_TIMEOUT;
    /* A shell passes on the death of its child as 128 plus the signal. */
    bool sigkilled = info->signal == SIGKILL || info->exit_code == 128 + SIGKILL;
    if (sigkilled && info->caps_hit & WB_CAP_BIT(WB_CAP_MEMORY))
        return JOB_OOM;
    return info->signal ? JOB_KILLED : JOB_EXITED;
}

void job_exited(struct job *job, int wait_status) {
    struct job_info *info = &job->info;
    info->exit_code = WIFEXITED(wait_status) ? (uint8_t)WEXITSTATUS(wait_status) : 0;
    info->signal = WIFSIGNALED(wait_status) ? (uint8_t)WTERMSIG(wait_status) : 0;
    info->caps_hit |= caps_hit_since(&job->tally_before, wait_status != 0);
    info->status = status_of(info);
    info->duration_us = clock_steady_us() - job->started_us;

    job->phase = PHASE_DRAINING;
    job->deadline_ms = hold_free_ms() + DRAIN_MS;
    for (struct stream *stream = job->streams; stream < job->streams + STREAM_COUNT; stream++) {
        int pipe_size = stream->port.fd < 0 ? 0 : fcntl(stream->port.fd, F_GETPIPE_SZ);
        stream->drain_left = (size_t)MAX(pipe_size, TERMINAL_BACKLOG);
    }
    fd_release(&job->input.fd);
    fd_release(&job->terminal);
    tree_release(&job->tree);
    free(job->note);
    job->note = NULL;
}

struct job_info job_describe(const struct job *job) {
    struct job_info info = job->info;
    if (job->phase != PHASE_ENDED)
        info = (struct job_info){ .id = info.id,
                                  .caps_hit = info.caps_hit,
                                  .duration_us = clock_steady_us() - job->started_us,
                                  .pid = info.pid,
                                  .has_terminal = info.has_terminal };
    for (int i = 0; i < STREAM_COUNT; i++)
        info.produced[i] = job->streams[i].capture.total;
    return info;
}

int job_signal(struct job *job, int signal, struct wb_error *err) {
    if (job->phase != PHASE_RUNNING)
        return wb_fail(err, WB_CONFLICT, "the command has ended");
    tree_signal(&job->tree, signal);
    return 0;
}

int job_resize(struct job *job, uint16_t columns, uint16_t rows, struct wb_error *err) {
    struct winsize size = { .ws_col = columns, .ws_row = rows };
    if (job->phase != PHASE_RUNNING)
        return wb_fail(err, WB_CONFLICT, "the command has ended");
    if (ioctl(job->terminal, TIOCSWINSZ, &size) < 0)
        return wb_fail(err, WB_CONFLICT, "the command has no terminal: start it with `pty`");
    return 0;
}

/* A terminal that nobody has open gives no error: it fills up, and then polls ready for ever. */
static bool is_hung_up(int terminal) {
    struct pollfd state = { .fd = terminal };
    return terminal >= 0 && poll(&state, 1, 0) > 0;
}

size_t job_feed(struct job *job, const char *bytes, size_t size) {
    ssize_t taken = write(job->input.fd, bytes, size);
    if (taken > 0)
        job->mid_line = bytes[taken - 1] != '\n';
    else if (errno != EAGAIN || is_hung_up(job->terminal))
        fd_release(&job->input.fd);
    return taken < 0 ? 0 : (size_t)taken;
}

/* A terminal has no half to close, so Ctrl-D is typed. Within a line, the first only sends it. */
void job_close_input(struct job *job) {
    if (job->terminal >= 0)
        (void)job_feed(job, "\x04\x04", job->mid_line ? 2 : 1);
    else
        fd_release(&job->input.fd);
    job->mid_line = false;
}
