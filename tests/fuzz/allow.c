/* Places, patterns, lists and ranges. */
#include <arpa/inet.h>
#include <ctype.h>

#include "allow/address.h"
#include "allow/allowlist.h"
#include "fuzz/fuzz.h"

#define AUTO_ALLOWLIST __attribute__((cleanup(allowlist_done)))

/* A refusal reaches a status line, a log and a terminal. */
static bool refused_in_ascii(const struct wb_error *err) {
    for (const char *at = err->message; *at; at++)
        REQUIRE(isprint((unsigned char)*at));
    return refused(err);
}

bool fuzz_place(struct input input) {
    AUTO_FREE char *text = take_text(&input);
    struct place place, again;
    struct wb_error err = { 0 };
    if (place_parse(text, 443, &place, &err) < 0)
        return refused_in_ascii(&err);
    REQUIRE(!place.host[strspn(place.host, "abcdefghijklmnopqrstuvwxyz0123456789-_.:")]);
    REQUIRE(place_parse(place_format(&place).text, 0, &again, &err) == 0);
    REQUIRE(place_equal(&place, &again) && place.port > 0);
    /* The resolver takes no name of ours for an address. */
    REQUIRE(place_is_address(&place) || !inet_aton(place.host, &(struct in_addr){ 0 }));
    return true;
}

/* A pattern, and on the next line a place. */
bool fuzz_pattern(struct input input) {
    AUTO_FREE char *text = take_line(&input);
    AUTO_FREE char *asked = take_line(&input);
    struct pattern pattern, again;
    struct wb_error err = { 0 };
    if (pattern_parse(text, &pattern, &err) < 0)
        return refused_in_ascii(&err);
    REQUIRE(pattern_parse(pattern_format(&pattern).text, &again, &err) == 0);
    REQUIRE(text_equal(pattern.host, again.host) && pattern.port == again.port);

    struct place place;
    if (place_parse(asked, 443, &place, &err) == 0 && pattern_matches(&pattern, &place)) {
        REQUIRE(text_equal(pattern.host, "*") || text_equal(pattern.host, place.host) ||
                (!place_is_address(&place) && strstr(place.host + 1, pattern.host + 1)));
        REQUIRE(pattern.port == PORTS_ANY || pattern.port == place.port ||
                (pattern.port == PORTS_USUAL && (place.port == 80 || place.port == 443)));
    }
    free(pattern.host);
    free(again.host);
    return true;
}

static bool add_entries(struct allowlist *list, const json_t *entries) {
    struct wb_error err = { 0 };
    for (size_t i = 0; i < json_array_size(entries); i++)
        if (allowlist_add(list, json_array_get(entries, i), &err) < 0)
            return refused(&err);
    return json_is_array(entries);
}

static bool take_list(struct input *input, struct allowlist *list) {
    AUTO_FREE char *line = take_line(input);
    json_auto_t *entries = json_loads(line, JSON_ALLOW_NUL, NULL);
    if (!add_entries(list, entries))
        return false;
    AUTO_ALLOWLIST struct allowlist again = { 0 };
    json_auto_t *first = allowlist_json(list);
    REQUIRE(add_entries(&again, first));
    json_auto_t *second = allowlist_json(&again);
    struct wb_error err;
    REQUIRE(json_equal(first, second) && allowlist_check_within(&again, list, &err) == 0);
    return true;
}

static bool permits(const struct allowlist *list, const struct place *place, const char *method,
                    const char *target) {
    bool permitted = allowlist_permits(list, place, method, target);
    enum reach reach = allowlist_reach(list, place);
    REQUIRE(reach == REACH_SOME || permitted == (reach == REACH_ALL));
    return permitted;
}

/* A line each: a template's list, a session's, a place, a method and a target. Accepted if the
 * session's list is within the template's and permits the request. */
bool fuzz_allowlist(struct input input) {
    AUTO_ALLOWLIST struct allowlist outer = { 0 };
    AUTO_ALLOWLIST struct allowlist inner = { 0 };
    if (!take_list(&input, &outer) || !take_list(&input, &inner))
        return false;
    AUTO_FREE char *asked = take_line(&input);
    AUTO_FREE char *method = take_line(&input);
    AUTO_FREE char *target = take_line(&input);
    struct place place;
    struct wb_error err = { 0 };
    if (allowlist_check_within(&inner, &outer, &err) < 0 ||
        place_parse(asked, 443, &place, &err) < 0)
        return refused(&err);
    bool by_template = permits(&outer, &place, method, target);
    bool by_session = permits(&inner, &place, method, target);
    REQUIRE(by_template || !by_session);
    return by_session;
}

static struct address with_bit_flipped(struct address address, unsigned bit) {
    address.bytes[bit / 8] ^= (uint8_t)(0x80U >> bit % 8);
    return address;
}

bool fuzz_ranges(struct input input) {
    AUTO_FREE char *text = take_text(&input);
    struct ranges ranges = { 0 };
    struct wb_error err = { 0 };
    if (ranges_add(&ranges, text, &err) < 0)
        return refused_in_ascii(&err);
    const struct range range = ranges.items[0];
    struct address again;
    REQUIRE(address_parse(address_format(&range.first).text, &again));
    REQUIRE(address_equal(&again, &range.first) && ranges_contain(&ranges, &again));
    for (unsigned bit = 0; bit < 128; bit++) {
        struct address near = with_bit_flipped(range.first, bit), inner = address_unwrap(&near);
        REQUIRE(ranges_contain(&ranges, &near) == (bit >= range.bits));
        REQUIRE(!address_is_public(&near) ||
                (address_is_public(&inner) && !address_is_local(&inner)));
    }
    free(ranges.items);
    return true;
}
