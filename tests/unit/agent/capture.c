#include <criterion/criterion.h>
#include <sys/param.h>

#include "agent/capture.h"
#include "base/clock.h"

static char byte_at(uint64_t offset) {
    return (char)(offset * 2654435761U >> 13);
}

/* Returns how many bytes there was room for. */
static size_t produce(struct capture *capture, size_t wanted, uint64_t hold) {
    struct span room = capture_room(capture, hold);
    size_t size = MIN(wanted, room.size);
    for (size_t i = 0; i < size; i++)
        room.bytes[i] = byte_at(capture->total++);
    return size;
}

/* Reads up to `most` bytes, checks them, and returns how many there were. */
static size_t consume(const struct capture *capture, uint64_t *offset, size_t most) {
    struct span kept = capture_read(capture, offset, capture->total);
    size_t size = MIN(most, kept.size);
    for (size_t i = 0; i < size; i++)
        if (kept.bytes[i] != byte_at((*offset)++))
            cr_assert_fail("wrong byte before offset %lu", *offset);
    return size;
}

Test(capture, past_its_limit_it_keeps_the_start_and_the_end) {
    struct capture capture = { .limit = 5000 };
    while (capture.total < 12345)
        produce(&capture, 12345 - capture.total, NEVER);
    uint64_t offset = 0;
    cr_expect_eq(consume(&capture, &offset, SIZE_MAX), 2500);
    size_t tail = 0;
    for (size_t got; (got = consume(&capture, &offset, SIZE_MAX)) > 0;)
        tail += got;
    cr_expect(tail == 2500 && offset == 12345);
    capture_drop(&capture);
}

Test(capture, a_follower_misses_nothing_whatever_the_limit_and_its_pace) {
    unsigned seed = 4;
    for (int round = 0; round < 200; round++) {
        struct capture capture = { .limit = 2 + (unsigned)rand_r(&seed) % 6000 };
        uint64_t offset = 0, received = 0;
        while (received < 20000) {
            bool had_room = capture_has_room(&capture, offset);
            size_t taken = produce(&capture, 1 + (unsigned)rand_r(&seed) % 900, offset);
            received += consume(&capture, &offset, (unsigned)rand_r(&seed) % 500);
            if (had_room != (taken > 0) || offset != received)
                cr_assert_fail("round %d, offset %lu", round, offset);
        }
        cr_assert_leq(capture.capacity, capture.limit);
        capture_drop(&capture);
    }
}

Test(capture, dropped_output_is_one_gap) {
    struct capture capture = { .limit = 100 };
    produce(&capture, 10, NEVER);
    capture_drop(&capture);
    uint64_t offset = 0;
    cr_expect(consume(&capture, &offset, SIZE_MAX) == 0 && offset == 10);
}
