/* Whatever an agent says, it loses its link before it costs much. */
#include "stage.h"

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

static void put_finished(void) {
    size_t begun = frame_begin(&frames, 0, MSG_FINISHED);
    job_info_put(&frames, &(struct job_info){ .status = JOB_EXITED });
    frame_end(&frames, begun);
}

static void greet(unsigned version, bool claimed) {
    link_hello(subject, 1, &events, NULL);
    size_t begun = frame_begin(&frames, 1, MSG_DONE);
    outcome_put(&frames, &(struct wb_error){ 0 });
    put_number(&frames, version, 4);
    put_number(&frames, claimed, 1);
    frame_end(&frames, begun);
    speak();
}

static void say_results(int count) {
    for (int i = 0; i < count; i++)
        put_finished();
    speak();
}

static void open_gate(void) {
    link_gate(subject, &(struct gate_spec){ 0 }, &events, NULL);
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
    greet(WIRE_VERSION + 1, true);
    cr_expect(seen.outcome.code == WB_UNSUPPORTED && strstr(seen.outcome.message, "newer"));
}

Test(hostile, a_silent_agent_holds_a_bounded_number_of_calls) {
    for (int i = 0; i < WIRE_MAX_CHANNELS + 3; i++)
        follow();
    uv_run(&loop, UV_RUN_NOWAIT);
    cr_expect(seen.done == 3 && seen.outcome.code == WB_THROTTLED);
}

Test(hostile, a_credit_of_nothing_is_refused) {
    follow();
    frame_put_number(&frames, 1, MSG_CREDIT, 0);
    speak();
    expect_cut_off();
}

Test(hostile, a_frame_needs_a_channel_that_was_opened) {
    follow();
    put_filler(2, MSG_OUTPUT, 0);
    speak();
    expect_cut_off();
}

Test(hostile, a_cancelled_channel_may_finish_its_window_but_not_go_on_for_ever) {
    channel_cancel(follow());
    follow();
    for (int i = 0; i < WIRE_WINDOW; i++) {
        put_filler(1, MSG_OUTPUT, 10);
        frame_put_number(&frames, 1, MSG_CREDIT, 1);
    }
    speak();
    cr_assert_not(seen.broken);
    for (int i = 0; i < 16; i++)
        put_filler(1, MSG_OUTPUT, FRAME_MAX_TO_DAEMON);
    speak();
    expect_cut_off();
}

Test(hostile, a_cancelled_channel_is_silent_once_a_later_request_is_answered) {
    channel_cancel(follow());
    open_gate();
    frame_put_number(&frames, 2, MSG_DONE, 0);
    speak();
    cr_assert(seen.done == 1 && !seen.broken);
    put_filler(1, MSG_OUTPUT, 10);
    speak();
    cr_assert(seen.broken);
}

Test(hostile, a_new_sandbox_has_one_result_for_each_start) {
    greet(WIRE_VERSION, false);
    link_start(subject, &(struct job_spec){ 0 }, &(struct view){ 0 }, &events, NULL);
    say_results(2);
    cr_expect(seen.broken && seen.finished == 1);
}

Test(hostile, an_adopted_sandbox_has_kept_a_bounded_number_of_results) {
    greet(WIRE_VERSION, true);
    say_results(10000);
    cr_expect(seen.broken && seen.finished == (size_t)2 * WIRE_MAX_CHANNELS);
}

static size_t most_in_a_turn;

static void on_turn(uv_check_t *check) {
    static size_t before;
    (void)check;
    if (seen.finished - before > most_in_a_turn)
        most_in_a_turn = seen.finished - before;
    before = seen.finished;
}

Test(hostile, a_flood_of_frames_is_spread_over_turns_of_the_loop) {
    static uv_check_t check;
    cr_assert(uv_check_init(&loop, &check) == 0 && uv_check_start(&check, on_turn) == 0);
    greet(WIRE_VERSION, true);
    say_results(2000);
    uv_close((uv_handle_t *)&check, NULL);
    cr_expect(seen.finished == 2000 && most_in_a_turn <= 512);
}

Test(hostile, a_tunnel_needs_a_gate) {
    follow();
    put_tunnel(0, "");
    speak();
    expect_cut_off();
}

Test(hostile, no_more_tunnels_are_open_than_there_are_slots) {
    open_gate();
    for (uint32_t slot = 0; slot <= TUNNEL_MAX_OPEN; slot++)
        put_tunnel(slot, "");
    speak();
    expect_cut_off();
    cr_expect_eq(seen.tunnels, TUNNEL_MAX_OPEN);
}

Test(hostile, tunnels_cannot_be_opened_and_closed_without_rest) {
    refusing = true;
    open_gate();
    for (int i = 0; i < 200000; i++) {
        put_tunnel(0, "");
        frame_put_number(&frames, TUNNEL_FIRST_CHANNEL, MSG_CLOSE, true);
    }
    speak();
    expect_cut_off();
    cr_expect_geq(seen.tunnels, TUNNEL_OPENS_PER_SECOND + TUNNEL_MAX_OPEN);
}

Test(hostile, a_tunnel_cannot_name_a_host_that_is_too_long) {
    char host[TUNNEL_MAX_HOST + 2] = "";
    open_gate();
    put_tunnel(0, memset(host, 'x', sizeof host - 1));
    speak();
    expect_cut_off();
}

Test(misuse, a_tunnel_takes_no_frame_that_is_out_of_turn_or_does_nothing) {
    /* The first frame is in order, and the second is not. The number is a size, or a value. */
    static const struct step {
        enum message_type type;
        uint64_t number;
    } cases[][2] = {
        { { MSG_DATA, 1 }, { MSG_DATA, 0 } },
        { { MSG_DATA, TUNNEL_FIRST_WINDOW }, { MSG_DATA, 1 } },
        { { MSG_CREDIT, 1 }, { MSG_CREDIT, 0 } },
        { { MSG_CREDIT, TUNNEL_MAX_WINDOW - TUNNEL_FIRST_WINDOW }, { MSG_CREDIT, 1 } },
        { { MSG_END, 0 }, { MSG_END, 0 } },
        { { MSG_END, 0 }, { MSG_DATA, 1 } },
        { { MSG_END, 0 }, { MSG_DONE, 0 } },
        { { MSG_CLOSE, 1 }, { MSG_CREDIT, 1 } },
        { { MSG_CLOSE, 1 }, { MSG_TUNNEL, 0 } },
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        begin();
        open_gate();
        put_tunnel(0, "");
        for (const struct step *step = cases[i]; step < cases[i] + 2; step++) {
            cr_assert_not(seen.broken, "case %zu", i);
            if (step->type == MSG_DATA)
                put_filler(TUNNEL_FIRST_CHANNEL, MSG_DATA, step->number);
            else
                frame_put_number(&frames, TUNNEL_FIRST_CHANNEL, step->type, step->number);
            speak();
        }
        cr_assert(seen.broken, "case %zu", i);
        end();
    }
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

static void answer_dial(uint32_t channel, uint32_t slot) {
    link_dial(subject, 80, &events, NULL);
    size_t begun = frame_begin(&frames, channel, MSG_DONE);
    outcome_put(&frames, &(struct wb_error){ 0 });
    put_number(&frames, TUNNEL_FIRST_CHANNEL + slot, 4);
    frame_end(&frames, begun);
    speak();
}

Test(hostile, a_dial_is_not_answered_with_a_slot_of_the_workload) {
    answer_dial(1, TUNNEL_MAX_OPEN - 1);
    cr_assert(seen.broken);
}

Test(hostile, a_dial_is_not_answered_with_a_slot_past_the_last) {
    answer_dial(1, TUNNEL_SLOTS);
    cr_assert(seen.broken);
}
