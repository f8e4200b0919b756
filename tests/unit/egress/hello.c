/* What is read of a tunnel's first bytes. */
#include "egress/hello.h"

#include <sys/param.h>

#include "egress/sniff.h"
#include "scene.h"
#include "unit/scratch.h"

#define RECORD_HEADER 5

static void append_record(struct buffer *out, const char *bytes, size_t size) {
    buffer_append(out, (char[]){ 22, 3, 1, (char)(size >> 8), (char)size }, RECORD_HEADER);
    buffer_append(out, bytes, size);
}

static enum hello_state state_of(const struct buffer *bytes) {
    struct hello hello = { 0 };
    enum hello_state state = hello_read(&hello, bytes->data, bytes->size);
    hello_done(&hello);
    return state;
}

Test(hello, the_name_is_found_however_records_and_reads_split_it) {
    AUTO_BUFFER struct buffer whole = real_hello("API.Example.com");
    for (unsigned round = 0; round < 200; round++) {
        unsigned seed = round;
        AUTO_BUFFER struct buffer records = { 0 };
        for (size_t at = RECORD_HEADER, size; at < whole.size; at += size) {
            size = 1 + below(&seed, 1 + round);
            size = MIN(size, whole.size - at);
            append_record(&records, whole.data + at, size);
        }
        struct hello hello = { 0 };
        for (size_t come = 0; come < records.size; come += 1 + below(&seed, 20))
            if (hello_read(&hello, records.data, come) != HELLO_PARTIAL)
                cr_assert_fail("seed %u ends early", round);
        cr_assert_eq(hello_read(&hello, records.data, records.size), HELLO_WHOLE, "seed %u", round);
        cr_assert(hello.size == records.size && strcmp(hello.name, "api.example.com") == 0);
        hello_done(&hello);
    }
}

/* The least hello that has these extensions, and then `extra` zeros in its record. */
static enum hello_state state_with(const char *extensions, size_t size, size_t extra) {
    char message[200] = { 1, 0, 0, (char)(40 + size), 3, 3, [43] = (char)size };
    memcpy(message + 44, extensions, size);
    AUTO_BUFFER struct buffer record = { 0 };
    append_record(&record, message, 44 + size + extra);
    return state_of(&record);
}

#define STATE_WITH(extensions) state_with(extensions, sizeof(extensions) - 1, 0)
#define NAME(letter) "\0\0\0\6\0\4\0\0\1" letter

Test(hello, one_that_could_be_read_in_two_ways_is_malformed) {
    cr_assert_eq(STATE_WITH(NAME("x")), HELLO_WHOLE);
    cr_assert_eq(STATE_WITH(NAME("x") NAME("y")), HELLO_MALFORMED);
    cr_assert_eq(STATE_WITH("\0\0\0\12\0\10\0\0\1x\0\0\1y"), HELLO_MALFORMED);
    cr_assert_eq(STATE_WITH(NAME("\0")), HELLO_MALFORMED);
    cr_assert_eq(STATE_WITH(NAME("x") "\0\7\0\11"), HELLO_MALFORMED);
    cr_assert_eq(state_with("", 0, 4), HELLO_MALFORMED, "a second message in its record");
}

Test(hello, one_that_never_ends_is_refused_at_the_limit) {
    static const char filler[1000] = { 1, 0x7f };
    AUTO_BUFFER struct buffer records = { 0 };
    while (records.size < HELLO_MAX_SIZE) {
        cr_assert(records.size == 0 || state_of(&records) == HELLO_PARTIAL);
        append_record(&records, filler, sizeof filler);
    }
    cr_assert_eq(state_of(&records), HELLO_MALFORMED);
}

Test(hello, only_an_address_needs_no_name) {
    const struct place name = { "example.com", 443 }, address = { "203.0.113.7", 443 };
    cr_assert(hello_names(&(struct hello){ .name = "example.com." }, &name));
    cr_assert_not(hello_names(&(struct hello){ .name = "example.com.org" }, &name));
    cr_assert_not(hello_names(&(struct hello){ .name = "" }, &name));
    cr_assert(hello_names(&(struct hello){ .name = "" }, &address));
    cr_assert_not(hello_names(&(struct hello){ .name = "example.com" }, &address));
}

Test(sniff, tells_the_same_at_once_and_a_byte_at_a_time) {
    static const struct {
        const char *bytes;
        enum protocol protocol;
    } cases[] = {
        { "GET /a?b HTTP/1.1", PROTOCOL_HTTP },
        { "\r\nM-SEARCH  *  HTTP/1.0", PROTOCOL_HTTP },
        { "\x16\3\1", PROTOCOL_TLS },
        { "\x15\3\3", PROTOCOL_TLS },
        { "GET key\r\n", PROTOCOL_OTHER },
        { "SET key value\r\n", PROTOCOL_OTHER },
        { "SSH-2.0-OpenSSH", PROTOCOL_OTHER },
        { "PRI * HTTP/2.0", PROTOCOL_OTHER },
        { "GET /index.html HTT", PROTOCOL_UNKNOWN },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *bytes = cases[i].bytes;
        struct sniff sniff = { 0 };
        enum protocol slowly = PROTOCOL_UNKNOWN;
        for (size_t size = 0; slowly == PROTOCOL_UNKNOWN && size <= strlen(bytes); size++)
            slowly = sniff_read(&sniff, bytes, size);
        cr_assert_eq(slowly, cases[i].protocol, "%s", bytes);
        cr_assert_eq(sniff_read(&(struct sniff){ 0 }, bytes, strlen(bytes)), slowly, "%s", bytes);
    }
}
