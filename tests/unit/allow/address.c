#include <criterion/criterion.h>
#include <stdio.h>
#include <string.h>

#include "allow/address.h"
#include "base/memory.h"

static struct address address(const char *text) {
    struct address parsed;
    cr_assert(address_parse(text, &parsed), "%s", text);
    return parsed;
}

static bool is_public(const char *text) {
    struct address parsed = address(text);
    return address_is_public(&parsed);
}

static void expect_in_every_form(uint32_t v4, bool public) {
    static const char *const forms[][2] = {
        { "::ffff:", "" }, { "64:ff9b::", "" }, { "2002:", "::1" }, { "2600::200:5efe:", "" }
    };
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        AUTO_FREE char *text =
            xasprintf("%s%x:%x%s", forms[i][0], v4 >> 16, v4 & 0xffff, forms[i][1]);
        cr_expect_eq(is_public(text), public, "%s", text);
    }
}

static uint32_t number_of(const char *text) {
    struct address parsed = address(text);
    const uint8_t *b = parsed.bytes + 12;
    return (uint32_t)b[0] << 24 | (uint32_t)b[1] << 16 | (uint32_t)b[2] << 8 | b[3];
}

Test(address, special_ipv4_ranges_end_exactly_where_they_should_in_every_form) {
    static const char *const spans[][2] = {
        { "10.0.0.0", "10.255.255.255" },     { "100.64.0.0", "100.127.255.255" },
        { "127.0.0.0", "127.255.255.255" },   { "168.63.129.16", "168.63.129.16" },
        { "169.254.0.0", "169.254.255.255" }, { "172.16.0.0", "172.31.255.255" },
        { "192.0.0.0", "192.0.0.255" },       { "192.0.2.0", "192.0.2.255" },
        { "192.88.99.0", "192.88.99.255" },   { "192.168.0.0", "192.168.255.255" },
        { "198.18.0.0", "198.19.255.255" },   { "198.51.100.0", "198.51.100.255" },
        { "203.0.113.0", "203.0.113.255" },   { "224.0.0.0", "0.255.255.255" }, /* around the end */
    };
    for (size_t i = 0; i < COUNT_OF(spans); i++) {
        uint32_t first = number_of(spans[i][0]), last = number_of(spans[i][1]);
        expect_in_every_form(first - 1, true);
        expect_in_every_form(first, false);
        expect_in_every_form(last, false);
        expect_in_every_form(last + 1, true);
    }
    expect_in_every_form(UINT32_MAX, false);
}

Test(address, only_ordinary_global_ipv6_is_public) {
    static const char *const special[] = {
        "::",
        "::1",
        "::8.8.8.8",
        "::ffff:0:8.8.8.8",
        "64:ff9b:1::808:808",
        "100::1",
        "2001::1",
        "2001:2::1",
        "2001:1ff::1",
        "2001:db8::1",
        "3fff:fff::1",
        "5f00::1",
        "fc00::1",
        "fd00:ec2::254",
        "fe80::1",
        "fec0::1",
        "ff02::1",
        "2001:db8::5efe:8.8.8.8",
        "fe80::5efe:8.8.8.8",
    };
    for (size_t i = 0; i < COUNT_OF(special); i++)
        cr_expect_not(is_public(special[i]), "%s", special[i]);
    cr_expect(is_public("2001:200::1") && is_public("2001:db9::1") && is_public("2a00::1"));
}

Test(address, it_comes_back_from_a_socket_address_of_its_own_family) {
    struct sockaddr_storage storage;
    struct address v4 = address("::ffff:192.0.2.1"), v6 = address("2001:db8::1");
    cr_expect_eq(address_to_socket(&v4, 1, &storage), sizeof(struct sockaddr_in));
    struct address back = address_of((struct sockaddr *)&storage);
    cr_expect(address_equal(&back, &v4));
    cr_expect_eq(address_to_socket(&v6, 1, &storage), sizeof(struct sockaddr_in6));
    back = address_of((struct sockaddr *)&storage);
    cr_expect(address_equal(&back, &v6));
}

Test(ranges, one_holds_just_the_addresses_that_share_its_prefix) {
    struct address first = { .bytes = { 0x80 } };
    for (unsigned bits = 1; bits <= 128; bits++) {
        struct ranges ranges = { 0 };
        AUTO_FREE char *text = xasprintf("8000::/%u", bits);
        cr_assert_eq(ranges_add(&ranges, text, &(struct wb_error){ 0 }), 0);
        for (unsigned flipped = 0; flipped < 128; flipped++) {
            struct address other = first;
            other.bytes[flipped / 8] ^= (uint8_t)(0x80 >> flipped % 8);
            cr_assert_eq(ranges_contain(&ranges, &other), flipped >= bits);
        }
        free(ranges.items);
    }
}

Test(ranges, all_of_ipv4_holds_nothing_of_ipv6) {
    struct ranges ranges = { 0 };
    struct address v4 = address("10.1.2.3"), v6 = address("::1");
    cr_assert_eq(ranges_add(&ranges, "0.0.0.0/0", &(struct wb_error){ 0 }), 0);
    cr_expect(ranges_contain(&ranges, &v4) && !ranges_contain(&ranges, &v6));
    free(ranges.items);
}

Test(ranges, a_bad_one_is_explained) {
    static const char *const rows[][2] = {
        { "intranet", "such as 10.0.0.0/8" },
        { "10/8", "such as" },
        { "10.0.0.0/", "0 to 32" },
        { "10.0.0.0/33", "0 to 32" },
        { "10.0.0.0/255.0.0.0", "0 to 32" },
        { "fd00::/129", "0 to 128" },
        { "10.1.2.3/8", "starts at 10.0.0.0" },
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct ranges ranges = { 0 };
        struct wb_error err;
        cr_assert_eq(ranges_add(&ranges, rows[i][0], &err), -1);
        cr_expect(strstr(err.message, rows[i][1]) && ranges.count == 0, "%s", err.message);
    }
}
