#include <criterion/criterion.h>
#include <string.h>

#include "allow/place.h"
#include "base/memory.h"

Test(place, each_has_one_spelling) {
    static const char *const rows[][2] = {
        { "API.Example.COM.", "api.example.com:443" },
        { "_srv.a-b.example:08080", "_srv.a-b.example:8080" },
        { "1.example:65535", "1.example:65535" },
        { "0xg", "0xg:443" },
        { "203.0.113.7.", "203.0.113.7:443" },
        { "[2001:DB8:0::7]:1", "[2001:db8::7]:1" },
        { "[::ffff:7f00:1]", "127.0.0.1:443" },
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct place place, again;
        struct wb_error err;
        cr_assert_eq(place_parse(rows[i][0], 443, &place, &err), 0, "%s", err.message);
        struct place_text text = place_format(&place);
        cr_expect_str_eq(text.text, rows[i][1]);
        cr_expect(place_parse(text.text, 0, &again, &err) == 0 && place_equal(&place, &again));
    }
}

Test(place, what_could_be_read_in_two_ways_or_in_none_is_refused) {
    static const char *const texts[] = {
        "",           ".",     "a..b",       "a.b..",     "0x7f.1",    "2130706433",
        "0X7F000001", "127.1", "0177.0.0.1", "a.0x",      "1.2.3.256", "1.2.3.4.5",
        "::1",        "[::1",  "[::1]80",    "[1.2.3.4]", "[]",        "[fe80::1%1]",
        "a:",         "a:0",   "a:65536",    "a:+1",      "a:1 ",      " a",
        "u@a",        "a/b",   "a%2eb",      "a\r\nb",    "*.a",       "a:18446744073709551696",
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        struct wb_error err;
        cr_assert_eq(place_parse(texts[i], 80, &(struct place){ 0 }, &err), -1, "%s", texts[i]);
        cr_expect(err.code == WB_INVALID && !strpbrk(err.message, "\r\n"));
    }
}

Test(place, a_port_is_needed_where_none_is_usual) {
    struct wb_error err;
    cr_assert_eq(place_parse("a.example", 0, &(struct place){ 0 }, &err), -1);
    cr_expect(strstr(err.message, "needs a port"));
}

static bool takes_name(size_t length, size_t label_length) {
    char name[300] = "";
    for (size_t i = 0; i < length; i++)
        name[i] = i % (label_length + 1) == label_length ? '.' : 'a';
    return place_parse(name, 80, &(struct place){ 0 }, &(struct wb_error){ 0 }) == 0;
}

Test(place, a_name_is_as_long_as_dns_allows) {
    cr_expect(takes_name(253, 63));
    cr_expect_not(takes_name(254, 63));
    cr_expect_not(takes_name(64, 64));
}
