/* Frames, and the messages of both directions. */
#include "fuzz/fuzz.h"
#include "wire/message.h"

static bool copy_frames(struct input input, size_t step, struct buffer *out) {
    AUTO_BUFFER struct buffer in = { 0 };
    struct frame frame;
    while (input.size > 0) {
        struct input piece = take_bytes(&input, step);
        buffer_append(&in, piece.bytes, piece.size);
        for (long size; (size = frame_peek(&in, FRAME_MAX_TO_DAEMON, &frame)) != 0;) {
            if (size < 0)
                return false;
            size_t begun = frame_begin(out, frame.channel, frame.type);
            buffer_append(out, frame.payload.at, frame.payload.left);
            frame_end(out, begun);
            buffer_consume(&in, (size_t)size);
        }
    }
    return in.size == 0;
}

bool fuzz_frames(struct input input) {
    AUTO_BUFFER struct buffer copy = { 0 };
    bool whole = parse_in_any_pieces(copy_frames, input, &copy);
    REQUIRE(same_bytes(input_of(&copy), take_bytes(&input, copy.size)));
    REQUIRE(whole == (input.size == 0));
    return whole;
}

#define LATER_FIELDS_BYTES 5 /* that an older peer leaves out */
#define KEEP(value) (void)(value)
#define MESSAGES(X)                                                                                \
    X(lease, lease, KEEP)                                                                          \
    X(usage, usage, KEEP)                                                                          \
    X(view, view, KEEP)                                                                            \
    X(job_info, job_info, KEEP)                                                                    \
    X(outcome, wb_error, KEEP)                                                                     \
    X(gate_spec, gate_spec, KEEP)                                                                  \
    X(job_spec, job_spec, job_spec_done)                                                           \
    X(changes_spec, changes_spec, changes_spec_done)                                               \
    X(gauge, gauge, KEEP)

#define AS_COPIER(name, type, release)                                                             \
    static void copy_##name(struct reader *in, struct buffer *out) {                               \
        struct type value = name##_get(in);                                                        \
        name##_put(out, &value);                                                                   \
        release(&value);                                                                           \
    }
#define AS_ITEM(name, type, release) copy_##name,
MESSAGES(AS_COPIER)

/* The first byte chooses the message. */
bool fuzz_messages(struct input input) {
    static void (*const copiers[])(struct reader *, struct buffer *) = { MESSAGES(AS_ITEM) };
    size_t chosen = take_byte(&input) % COUNT_OF(copiers);
    AUTO_BUFFER struct buffer first = { 0 };
    AUTO_BUFFER struct buffer second = { 0 };
    struct reader in = { .at = input.bytes, .left = input.size };
    copiers[chosen](&in, &first);
    if (in.failed)
        return false;
    REQUIRE(in.at + in.left == input.bytes + input.size);
    REQUIRE(first.size <= input.size - in.left + LATER_FIELDS_BYTES);

    struct reader again = { .at = first.data, .left = first.size };
    copiers[chosen](&again, &second);
    REQUIRE(!again.failed && again.left == 0 && same_bytes(input_of(&first), input_of(&second)));
    return true;
}
