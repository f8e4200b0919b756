#include <poll.h>

#include "ends.h"
#include "net/tcp.h"

TestSuite(tcp, .init = ends_open, .fini = ends_close, .timeout = 120);

static void await_socket(const struct end *end, short events) {
    cr_assert_eq(poll(&(struct pollfd){ .fd = end->socket, .events = events }, 1, -1), 1);
}

Test(tcp, a_pause_holds_data_and_the_end_back) {
    end_watch(&right);
    stream_pause(right.stream, true);
    cr_expect(end_say(&left, "hello"));
    stream_end(left.stream);
    await_socket(&right, POLLRDHUP);
    settle();
    cr_expect(right.received.size == 0 && !right.ended);
    stream_pause(right.stream, false);
    cr_expect_eq(right.received.size, 0, "no event runs inside a call");
    TURN_UNTIL(right.ended);
    cr_expect_str_eq(right.received.data, "hello");
}

Test(tcp, a_writer_waits_for_its_reader_who_can_answer_after_the_end) {
    end_watch(&left);
    end_fill(&left, MIB);
    stream_end(left.stream);
    end_watch(&right);
    TURN_UNTIL(right.ended);
    cr_expect(end_has_all(&right, &left) && left.drained == 1);
    end_say(&right, "thanks");
    end_close(&right, false);
    TURN_UNTIL(left.ended);
    cr_expect_str_eq(left.received.data, "thanks");
}

Test(tcp, a_close_delivers_its_reply_to_a_peer_that_is_still_sending) {
    end_fill(&right, MIB);
    end_fill(&left, MIB);
    end_close(&left, false);
    end_watch(&right);
    TURN_UNTIL(right.ended || right.broken);
    cr_expect(right.ended && end_has_all(&right, &left));
}

Test(tcp, a_cut_is_never_taken_for_an_end) {
    end_watch(&right);
    end_close(&left, true);
    TURN_UNTIL(right.broken);
    cr_expect(!right.ended && strstr(right.why.message, "reset"), "%s", right.why.message);
    cr_expect(end_say(&right, "dropped"));
    settle();
}

Test(tcp, what_came_before_a_reset_outlasts_a_failed_write_and_a_pause) {
    end_watch(&right);
    stream_pause(right.stream, true);
    end_say(&left, "413");
    await_socket(&right, POLLIN);
    end_close(&left, true);
    await_socket(&right, POLLHUP);
    end_say(&right, "more of the upload");
    settle();
    cr_expect_not(right.broken);
    stream_pause(right.stream, false);
    TURN_UNTIL(right.broken);
    cr_expect(strcmp(buffer_text(&right.received), "413") == 0 && !right.ended);
}

Test(tcp, a_paused_writer_learns_of_a_reset) {
    end_watch(&left);
    stream_pause(left.stream, true);
    end_fill(&left, 16 * MIB);
    end_close(&right, true);
    TURN_UNTIL(left.broken);
    cr_expect_eq(left.why.code, WB_UPSTREAM);
}

Test(tcp, it_can_be_closed_from_an_event) {
    right.closes_on_data = true;
    end_watch(&left);
    end_watch(&right);
    end_fill(&left, MIB);
    TURN_UNTIL(left.ended);
    cr_expect_null(right.stream);
}

Test(tcp, a_close_does_not_wait_for_ever_for_a_silent_peer) {
    end_say(&left, "bye");
    end_close(&left, false);
    (void)uv_run(&loop, UV_RUN_DEFAULT);
    end_watch(&right);
    TURN_UNTIL(right.ended);
    cr_expect_str_eq(right.received.data, "bye");
}

Test(tcp, abandoning_frees_the_loop_and_resets_what_was_not_delivered) {
    end_fill(&left, 16 * MIB);
    end_close(&left, false);
    tcp_abandon_closed();
    settle();
    cr_expect_not(uv_loop_alive(&loop));
    end_watch(&right);
    TURN_UNTIL(right.broken);
    cr_expect_not(right.ended);
}
