#include <criterion/criterion.h>
#include <stdio.h>
#include <string.h>

#include "agent/dns.h"
#include "agent/stand_ins.h"
#include "base/memory.h"
#include "base/text.h"

#define HEAD "\x12\x34\x01\0\0\x01\0\0\0\0\0\0"
#define NAME "\003API\007example\0"
#define TYPE_A "\0\x01\0\x01"
#define TYPE_AAAA "\0\x1c\0\x01"
#define ANSWER(query) answer(query, sizeof(query) - 1)
#define EXPECT_REPLY(query, expected)                                                              \
    cr_assert(ANSWER(query) == sizeof(expected) - 1 &&                                             \
              !memcmp(reply, expected, sizeof(expected) - 1))

static uint8_t reply[DNS_MAX_PACKET];
static char asked[DNS_MAX_NAME + 2];

static uint32_t lookup(const char *name) {
    TEXT_COPY(asked, name);
    return 0x7f800001;
}

/* The copy has no slack, so ASan sees any byte that is read past the end. */
static size_t answer(const char *query, size_t size) {
    AUTO_FREE uint8_t *exact = memcpy(xcalloc(size ? size : 1, 1), query, size);
    *asked = '\0';
    return dns_answer(exact, size, lookup, reply);
}

static int verdict(size_t size) {
    return size > 0 ? reply[3] & 15 : -1;
}

Test(dns, an_address_query_gets_one_record_and_its_question_back_in_its_own_case) {
    EXPECT_REPLY(HEAD NAME TYPE_A, "\x12\x34\x85\x80\0\x01\0\x01\0\0\0\0" NAME TYPE_A
                                   "\xc0\x0c" TYPE_A "\0\0\0\x3c\0\x04\x7f\x80\0\x01");
    cr_assert_str_eq(asked, "api.example");
}

Test(dns, another_type_gets_no_record_and_no_error_whatever_follows_the_question) {
    EXPECT_REPLY(HEAD NAME TYPE_AAAA "\0\0\x29\x10\0\0\0\0\0\0\0",
                 "\x12\x34\x85\x80\0\x01\0\0\0\0\0\0" NAME TYPE_AAAA);
    cr_assert_str_empty(asked);
}

Test(dns, a_name_that_no_host_can_have_does_not_exist) {
    cr_assert_eq(verdict(ANSWER(HEAD "\003a.b\0" TYPE_A)), 3);
    cr_assert_eq(verdict(ANSWER(HEAD "\003a\0b\0" TYPE_A)), 3);
    cr_assert_eq(verdict(ANSWER(HEAD "\003a\r\n\0" TYPE_A)), 3);
    cr_assert_eq(verdict(ANSWER(HEAD "\0" TYPE_A)), 3);
}

Test(dns, what_is_no_plain_query_is_refused_and_a_reply_is_never_answered) {
    cr_assert_eq(verdict(ANSWER(HEAD "\xc0\x0c" TYPE_A)), 1);
    cr_assert_eq(verdict(ANSWER("\x12\x34\x01\0\0\x02\0\0\0\0\0\0" NAME TYPE_A)), 1);
    cr_assert_eq(verdict(ANSWER("\x12\x34\x28\0\0\x01\0\0\0\0\0\0" NAME TYPE_A)), 4);
    cr_assert_eq(verdict(ANSWER("\x12\x34\x81\0\0\x01\0\0\0\0\0\0" NAME TYPE_A)), -1);
    for (size_t size = 0; size < sizeof(HEAD NAME TYPE_A) - 1; size++)
        cr_assert_eq(verdict(answer(HEAD NAME TYPE_A, size)), size < 12 ? -1 : 1);
}

Test(dns, a_name_has_at_most_253_bytes) {
    for (int last = 61; last <= 62; last++) {
        char query[DNS_MAX_PACKET] = HEAD;
        int length = sprintf(query + 12, "?%063d?%063d?%063d%c%0*d", 0, 0, 0, last, last, 0);
        memcpy(query + 13 + length, TYPE_A, sizeof TYPE_A);
        cr_assert_eq(verdict(answer(query, sizeof query)), last == 61 ? 0 : 1);
        cr_assert_eq(strlen(asked), last == 61 ? DNS_MAX_NAME : 0);
    }
}

Test(stand_ins, a_name_keeps_its_address_through_a_flood_while_it_is_in_use) {
    uint32_t used = stand_in_for("used"), unused = stand_in_for("unused");
    for (int i = 0; i < 3 * STAND_INS_MAX; i++) {
        AUTO_FREE char *name = xasprintf("name-%d", i);
        uint32_t address = stand_in_for(name);
        cr_assert(address >> 23 == 0x7f800000 >> 23 && address != used && address != unused);
        cr_assert_str_eq(stand_in_name(address), name);
        if (i % 1000 == 0)
            cr_assert_str_eq(stand_in_name(used), "used");
    }
    cr_assert_eq(stand_in_for("used"), used);
    cr_assert_null(stand_in_name(unused));
    cr_assert_neq(stand_in_for("unused"), unused);
}

Test(stand_ins, localhost_stays_inside) {
    cr_assert_eq(stand_in_for("localhost"), 0x7f000001);
    cr_assert_eq(stand_in_for("app.localhost"), 0x7f000001);
    cr_assert_null(stand_in_name(0x7f000001));
    cr_assert_not_null(stand_in_name(stand_in_for("localhost.example")));
}
