#include <criterion/criterion.h>
#include <string.h>

#include "base/text.h"

#define BAD "\xEF\xBF\xBD"

static void repairs(const char *bytes, const char *expected) {
    AUTO_BUFFER struct buffer out = { 0 };
    text_repair(&out, bytes, strlen(bytes));
    cr_expect_str_eq(buffer_text(&out), expected);
}

Test(text, each_invalid_sequence_becomes_one_replacement_character) {
    repairs("caf\xC3\xA9 \xF0\x9F\x93\xA6", "caf\xC3\xA9 \xF0\x9F\x93\xA6");
    repairs("caf\xE9!", "caf" BAD "!");
    repairs("\xF0\x9F\x93", BAD);
    repairs("\xC0\xAF", BAD BAD);                 /* overlong */
    repairs("\xED\xA0\x80", BAD BAD BAD);         /* a surrogate */
    repairs("\xF4\x90\x80\x80", BAD BAD BAD BAD); /* past U+10FFFF */
}

Test(text, repairing_in_pieces_gives_the_same_as_repairing_the_whole) {
    static const char alphabet[] = "a\xC3\xA9\xE2\x82\xAC\xF0\x9F\x93\xA6\xED\xFF";
    unsigned seed = 2;
    for (int round = 0; round < 2000; round++) {
        char bytes[24];
        for (size_t i = 0; i < sizeof bytes; i++)
            bytes[i] = alphabet[(size_t)rand_r(&seed) % (sizeof alphabet - 1)];
        size_t cut = (size_t)rand_r(&seed) % sizeof bytes;
        cut -= text_unfinished(bytes, cut);
        AUTO_BUFFER struct buffer whole = { 0 };
        AUTO_BUFFER struct buffer pieces = { 0 };
        text_repair(&whole, bytes, sizeof bytes);
        text_repair(&pieces, bytes, cut);
        text_repair(&pieces, bytes + cut, sizeof bytes - cut);
        cr_assert_str_eq(pieces.data, whole.data, "round %d", round);
    }
}

Test(text, the_nearest_spelling_ignores_letter_case) {
    const char *const names[] = { "memory", "pids", "disk", NULL };
    cr_expect_str_eq(text_nearest("MEMROY", names), "memory");
    cr_expect_str_eq(text_nearest("pid", names), "pids");
    cr_expect_null(text_nearest("pid", names + 3));
}

Test(buffer, bytes_leave_in_the_order_they_came_and_room_is_reused) {
    AUTO_BUFFER struct buffer queue = { 0 };
    unsigned seed = 3;
    unsigned char next_in = 0, next_out = 0;
    for (int round = 0; round < 20000; round++) {
        for (int left = rand_r(&seed) % 100; left > 0 && queue.size < 1000; left--, next_in++)
            buffer_append(&queue, &next_in, 1);
        size_t taken = (size_t)rand_r(&seed) % (queue.size + 1);
        if (taken > 0 && (unsigned char)queue.data[0] != next_out)
            cr_assert_fail("round %d", round);
        next_out += taken;
        buffer_consume(&queue, taken);
    }
    cr_expect_lt(queue.capacity, 4000);
}
