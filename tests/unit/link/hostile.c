/* The link against an agent that the test plays, over a real socket. */
#include <criterion/criterion.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/fd.h"
#include "link/link.h"

static uv_loop_t loop;
static struct link *subject;
static int agent;
static struct buffer frames;
static struct {
    bool broken;
    size_t done, output_bytes;
    struct wb_error outcome;
} seen;

static void on_broken(void *data, const struct wb_error *why) {
    (void)data;
    seen.broken = true;
    link_close(subject, why);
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

static const struct channel_events events = { .output = on_output, .done = on_done };

static void begin(void) {
    static const struct link_events link_events = { .broken = on_broken };
    int ends[2];
    (void)signal(SIGPIPE, SIG_IGN);
    cr_assert(uv_loop_init(&loop) == 0 && socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    memset(&seen, 0, sizeof seen);
    agent = ends[1];
    subject = link_open(&loop, ends[0], &link_events, NULL);
}

static void end(void) {
    if (!seen.broken)
        link_close(subject, &(struct wb_error){ .code = WB_ENDED });
    uv_run(&loop, UV_RUN_DEFAULT);
    cr_assert_eq(uv_loop_close(&loop), 0);
    fd_release(&agent);
}

/* Sends the frames, and returns once the link has read them. */
static void speak(void) {
    cr_assert_eq(fd_write_all(agent, frames.data, frames.size), 0);
    buffer_done(&frames);
    uv_run(&loop, UV_RUN_NOWAIT);
}

static void say_opened(void) {
    size_t begun = frame_begin(&frames, 1, MSG_OPENED);
    job_info_put(&frames, &(struct job_info){ 0 });
    frame_end(&frames, begun);
    speak();
}

static void say_output(uint64_t offset, size_t size) {
    size_t begun = frame_begin(&frames, 1, MSG_OUTPUT);
    put_number(&frames, STREAM_OUT, 1);
    put_number(&frames, offset, 8);
    memset(buffer_reserve(&frames, size), 'x', size);
    buffer_commit(&frames, size);
    frame_end(&frames, begun);
    speak();
}

static struct channel *follow(void) {
    return link_attach(subject, 7, &(struct view){ .mode = VIEW_FOLLOW }, &events, NULL);
}

static void expect_cut_off(void) {
    cr_expect(seen.broken && seen.done == 1 && seen.outcome.code == WB_GONE);
    cr_expect(strstr(seen.outcome.message, "protocol"));
}

TestSuite(hostile, .init = begin, .fini = end);

Test(hostile, an_oversized_frame_is_refused_from_its_head_alone) {
    follow();
    put_number(&frames, FRAME_MAX_TO_DAEMON + 1, 4);
    put_number(&frames, 1, 5);
    speak();
    expect_cut_off();
}

Test(hostile, output_needs_an_opened_channel) {
    follow();
    say_output(0, 1);
    expect_cut_off();
}

Test(hostile, offsets_cannot_go_back) {
    follow();
    say_opened();
    say_output(10, 5);
    say_output(14, 1);
    expect_cut_off();
    cr_expect_eq(seen.output_bytes, 5);
}

Test(hostile, a_stream_of_changes_cannot_have_a_gap) {
    link_changes(subject, &(struct changes_spec){ 0 }, &events, NULL);
    say_output(0, 5);
    say_output(6, 1);
    expect_cut_off();
    cr_expect_eq(seen.output_bytes, 5);
}

Test(hostile, a_lay_has_no_output) {
    link_lay(subject, &(struct changes_spec){ 0 }, &events, NULL);
    say_output(0, 1);
    expect_cut_off();
}

Test(hostile, a_lease_must_be_answered_with_usage) {
    link_lease(subject, &(struct lease){ 0 }, &events, NULL);
    size_t begun = frame_begin(&frames, 1, MSG_DONE);
    outcome_put(&frames, &(struct wb_error){ 0 });
    frame_end(&frames, begun);
    speak();
    expect_cut_off();
}

Test(hostile, a_paused_channel_takes_one_window_and_no_more) {
    channel_pause(follow(), true);
    say_opened();
    for (uint64_t offset = 0; !seen.broken && offset <= WIRE_WINDOW; offset += 4096)
        say_output(offset, 4096);
    expect_cut_off();
    cr_expect_eq(seen.output_bytes, WIRE_WINDOW);
}

Test(hostile, credit_cannot_exceed_what_was_sent) {
    channel_write(follow(), "abc", 3);
    frame_put_number(&frames, 1, MSG_CREDIT, 4);
    speak();
    expect_cut_off();
}

Test(hostile, a_newer_wire_version_is_refused_by_name) {
    link_hello(subject, 1, &events, NULL);
    size_t begun = frame_begin(&frames, 1, MSG_DONE);
    outcome_put(&frames, &(struct wb_error){ 0 });
    put_number(&frames, WIRE_VERSION + 1, 4);
    put_number(&frames, true, 1);
    frame_end(&frames, begun);
    speak();
    cr_expect(seen.outcome.code == WB_UNSUPPORTED && strstr(seen.outcome.message, "newer"));
}

Test(hostile, a_silent_agent_holds_a_bounded_number_of_calls) {
    for (int i = 0; i < WIRE_MAX_CHANNELS + 3; i++)
        follow();
    uv_run(&loop, UV_RUN_NOWAIT);
    cr_expect(seen.done == 3 && seen.outcome.code == WB_THROTTLED);
}

Test(noise, whatever_an_agent_says_each_call_ends_exactly_once) {
    static const uint8_t types[] = {
        MSG_OPENED, MSG_OUTPUT, MSG_DONE, MSG_CREDIT, MSG_FINISHED, 0
    };
    for (unsigned seed = 1; seed <= 500; seed++) {
        unsigned random = seed;
        begin();
        follow();
        link_list(subject, &events, NULL);
        say_opened();
        for (int left = 8; left > 0 && !seen.broken; left--) {
            uint32_t channel = (uint32_t)rand_r(&random) % 4;
            size_t begun = frame_begin(&frames, channel, types[rand_r(&random) % 6]);
            for (int bytes = rand_r(&random) % 60; bytes > 0; bytes--)
                put_number(&frames, rand_r(&random) % 3 ? 0 : (unsigned)rand_r(&random) % 50, 1);
            frame_end(&frames, begun);
            speak();
        }
        end();
        cr_assert_eq(seen.done, 2, "seed %u", seed);
    }
}
