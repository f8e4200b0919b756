#include "fuzz/fuzz.h"

#include <stdio.h>
#include <sys/param.h>

fuzz_target *fuzz_find(const char *name) {
#define AS_NAME(target) #target,
#define AS_FUNCTION(target) fuzz_##target,
    static const char *const names[] = { FUZZ_TARGETS(AS_NAME) NULL };
    static fuzz_target *const targets[] = { FUZZ_TARGETS(AS_FUNCTION) };
    int index = text_index(name, names);
    return index < 0 ? NULL : targets[index];
}

void fuzz_fail(const char *file, int line, const char *property) {
    (void)fprintf(stderr, "%s:%d: this does not hold: %s\n", file, line, property);
    abort();
}

bool refused(const struct wb_error *err) {
    REQUIRE(err->code > WB_OK && err->code < WB_CODE_COUNT);
    REQUIRE(*err->message && memchr(err->message, '\0', sizeof err->message));
    return false;
}

struct input take_bytes(struct input *input, size_t most) {
    struct input taken = { input->bytes, MIN(most, input->size) };
    input->bytes += taken.size;
    input->size -= taken.size;
    return taken;
}

uint8_t take_byte(struct input *input) {
    return input->size > 0 ? (uint8_t)*take_bytes(input, 1).bytes : 0;
}

char *take_text(struct input *input) {
    struct input rest = take_bytes(input, SIZE_MAX);
    return xstrndup(rest.bytes, rest.size);
}

char *take_line(struct input *input) {
    const char *end = memchr(input->bytes, '\n', input->size);
    struct input line = take_bytes(input, end ? (size_t)(end - input->bytes) : SIZE_MAX);
    (void)take_byte(input);
    return take_text(&line);
}

struct input input_of(const struct buffer *buffer) {
    return (struct input){ buffer_text(buffer), buffer->size };
}

bool same_bytes(struct input a, struct input b) {
    return a.size == b.size && memcmp(a.bytes, b.bytes, a.size) == 0;
}

bool parse_in_any_pieces(piecewise_parser *parse, struct input input, struct buffer *findings) {
    AUTO_BUFFER struct buffer whole = { 0 };
    bool accepted = parse(input, SIZE_MAX, &whole);
    const size_t steps[] = { 1, 2 + input.size % 61 };
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        AUTO_BUFFER struct buffer split = { 0 };
        REQUIRE(parse(input, steps[i], &split) == accepted);
        REQUIRE(same_bytes(input_of(&split), input_of(&whole)));
    }
    if (findings)
        *findings = buffer_take(&whole);
    return accepted;
}
