#include "ends.h"

#include <arpa/inet.h>

#include "base/fd.h"
#include "net/tcp.h"

#define PERIOD 251
#define BLOCK (PERIOD * 200)

uv_loop_t loop;
struct end left, right;

void ends_open(void) {
    struct sockaddr_in bound = { .sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
    struct sockaddr *address = (struct sockaddr *)&bound;
    socklen_t size = sizeof bound;
    AUTO_FD int listener = socket(AF_INET, SOCK_STREAM, 0);
    left.socket = socket(AF_INET, SOCK_STREAM, 0);
    cr_assert(bind(listener, address, size) == 0 && listen(listener, 1) == 0 &&
              getsockname(listener, address, &size) == 0 &&
              connect(left.socket, address, size) == 0 && uv_loop_init(&loop) == 0);
    right.socket = accept(listener, NULL, NULL);
    left.stream = tcp_adopt(&loop, left.socket);
    right.stream = tcp_adopt(&loop, right.socket);
}

void ends_close(void) {
    end_close(&left, true);
    end_close(&right, true);
    (void)uv_run(&loop, UV_RUN_DEFAULT);
    buffer_done(&left.received);
    buffer_done(&right.received);
    if (uv_loop_close(&loop) != 0)
        abort();
}

void settle(void) {
    for (int i = 0; i < 50; i++)
        (void)uv_run(&loop, UV_RUN_NOWAIT);
}

static struct end *hearing(void *data) {
    struct end *end = data;
    cr_assert(end->stream && !end->broken, "no event follows a close or `broken`");
    return end;
}

static void on_data(void *data, const char *bytes, size_t size) {
    struct end *end = hearing(data);
    cr_assert(size > 0 && !end->ended);
    buffer_append(&end->received, bytes, size);
    if (end->closes_on_data)
        end_close(end, false);
}

static void on_end(void *data) {
    cr_assert_eq(hearing(data)->ended++, 0);
}

static void on_drained(void *data) {
    hearing(data)->drained++;
}

static void on_broken(void *data, const struct wb_error *why) {
    struct end *end = hearing(data);
    end->why = *why;
    end->broken++;
}

void end_watch(struct end *end) {
    static const struct stream_events events = {
        .data = on_data, .end = on_end, .drained = on_drained, .broken = on_broken
    };
    stream_watch(end->stream, &events, end);
}

void end_close(struct end *end, bool cut) {
    stream_close(end->stream, cut);
    end->stream = NULL;
}

bool end_say(struct end *end, const char *text) {
    return stream_write(end->stream, text, strlen(text));
}

static bool write_block(struct end *end) {
    unsigned char block[BLOCK];
    for (size_t i = 0; i < sizeof block; i++)
        block[i] = (unsigned char)(i % PERIOD);
    end->written += sizeof block;
    return stream_write(end->stream, block, sizeof block);
}

void end_fill(struct end *end, size_t more) {
    while (write_block(end))
        cr_assert_lt(end->written, 256 * MIB, "it never asks the writer to wait");
    for (size_t goal = end->written + more; end->written < goal;)
        (void)write_block(end);
}

bool end_has_all(const struct end *end, const struct end *from) {
    for (size_t i = 0; i < end->received.size; i++)
        if ((unsigned char)end->received.data[i] != i % PERIOD)
            return false;
    return end->received.size == from->written;
}
