/* What the E2B door reads by itself: uploads, and an agent's glimpses of files. */
#include "api/e2b/data.h"
#include "api/e2b/parts.h"
#include "base/units.h"
#include "fuzz/fuzz.h"
#include "wire/glimpse.h"

#define MAX_FINDINGS (4 * MIB) /* gzip makes much of little */

static enum part_step note_steps(struct parts *parts, struct buffer *findings,
                                 struct wb_error *err) {
    enum part_step step;
    while ((step = parts_read(parts, err)) > PART_MORE && step < PARTS_END) {
        if (step == PART_BEGIN)
            buffer_printf(findings, "<%s>", parts->name ? parts->name : "");
        buffer_append(findings, parts->data.data, parts->data.size);
        if (findings->size > MAX_FINDINGS)
            return wb_fail(err, WB_TOO_LARGE, "enough");
    }
    return step;
}

/* The first two lines are Content-Type and Content-Encoding. */
static bool read_parts(struct input input, size_t most, struct buffer *findings) {
    AUTO_FREE char *type = take_line(&input), *encoding = take_line(&input);
    __attribute__((cleanup(parts_done))) struct parts parts;
    struct wb_error err = { 0 };
    enum part_step step = parts_init(&parts, type, encoding, &err) < 0 ? PART_BAD : PART_MORE;
    while (step == PART_MORE) {
        REQUIRE(!parts.input_ended);
        struct input piece = take_bytes(&input, most);
        buffer_append(&parts.input, piece.bytes, piece.size);
        parts.input_ended = input.size == 0;
        step = note_steps(&parts, findings, &err);
    }
    if (step == PARTS_END)
        return true;
    buffer_done(findings); /* how much came before the flaw depends on the pieces */
    return refused(&err);
}

bool fuzz_parts(struct input input) {
    return parse_in_any_pieces(read_parts, input, NULL);
}

bool fuzz_glimpses(struct input input) {
    AUTO_BUFFER struct buffer bytes = { 0 };
    buffer_append(&bytes, input.bytes, input.size);
    struct glimpse glimpse;
    for (long size; (size = glimpse_peek(&bytes, &glimpse)) > 0;
         buffer_consume(&bytes, (size_t)size)) {
        json_auto_t *entry = glimpse.mode ? e2b_entry_json("/base", &glimpse) : json_object();
        REQUIRE(entry != NULL);
    }
    return bytes.size == 0;
}
