#include "agent/capture.h"

#include <sys/param.h>

#include "base/clock.h"
#include "base/memory.h"

#define FIRST_CAPACITY 1024

static size_t head_size(const struct capture *capture) {
    return capture->capacity / 2;
}

static size_t ring_size(const struct capture *capture) {
    return capture->capacity - head_size(capture);
}

/* Until the ring wraps this is the offset itself, which is why growing needs no rearranging. */
static size_t position(const struct capture *capture, uint64_t offset) {
    size_t head = head_size(capture);
    return offset < head ? offset : head + (offset - head) % ring_size(capture);
}

static bool must_grow(const struct capture *capture) {
    return capture->total == capture->capacity && capture->capacity < capture->limit;
}

static uint64_t spare(const struct capture *capture, uint64_t hold) {
    if (hold == NEVER)
        return NEVER;
    return clock_until(capture->total,
                       clock_after(MAX(hold, head_size(capture)), ring_size(capture)));
}

bool capture_has_room(const struct capture *capture, uint64_t hold) {
    return must_grow(capture) || spare(capture, hold) > 0;
}

struct span capture_room(struct capture *capture, uint64_t hold) {
    if (must_grow(capture)) {
        capture->capacity = MIN(MAX(capture->capacity * 4, FIRST_CAPACITY), capture->limit);
        capture->bytes = xrealloc(capture->bytes, capture->capacity);
    }
    size_t at = position(capture, capture->total);
    return (struct span){ capture->bytes + at, MIN(capture->capacity - at, spare(capture, hold)) };
}

struct span capture_read(const struct capture *capture, uint64_t *offset, uint64_t end) {
    size_t head = head_size(capture);
    if (*offset >= head && capture->total > capture->capacity)
        *offset = MAX(*offset, capture->total - ring_size(capture));
    if (*offset >= end)
        return (struct span){ 0 };
    size_t at = position(capture, *offset);
    size_t stop = at < head && capture->total > capture->capacity ? head : capture->capacity;
    return (struct span){ capture->bytes + at, MIN(stop - at, end - *offset) };
}

void capture_drop(struct capture *capture) {
    free(capture->bytes);
    capture->bytes = NULL;
    capture->capacity = 0;
}
