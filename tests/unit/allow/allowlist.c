#include <criterion/criterion.h>
#include <string.h>

#include "allow/allowlist.h"
#include "base/memory.h"

#define AUTO_LIST __attribute__((cleanup(allowlist_done)))

static struct wb_error err;

/* JSON is written with ' for ". */
static json_t *json_of(const char *text) {
    AUTO_FREE char *json = xstrdup(text);
    for (char *quote = json; (quote = strchr(quote, '\''));)
        *quote = '"';
    json_t *value = json_loads(json, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
    cr_assert(value, "%s", text);
    return value;
}

static struct allowlist list_from(json_t *entries) {
    struct allowlist list = { 0 };
    for (size_t i = 0; i < json_array_size(entries); i++)
        cr_assert_eq(allowlist_add(&list, json_array_get(entries, i), &err), 0, "%s", err.message);
    json_decref(entries);
    return list;
}

static struct allowlist list_of(const char *entries) {
    AUTO_FREE char *array = xasprintf("[%s]", entries);
    return list_from(json_of(array));
}

static struct place place_of(const char *text) {
    struct place place;
    cr_assert_eq(place_parse(text, 443, &place, &err), 0, "%s", err.message);
    return place;
}

Test(allowlist, an_entry_reaches_its_hosts_and_ports_and_no_other) {
    static const struct {
        const char *entries, *place;
        enum reach reach;
    } rows[] = {
        { "", "a.example", REACH_NONE },
        { "' A.Example. '", "a.example:80", REACH_ALL },
        { "'a.example'", "a.example:8080", REACH_NONE },
        { "'a.example'", "b.a.example", REACH_NONE },
        { "'a.example:5432'", "a.example", REACH_NONE },
        { "'a.example:*'", "a.example:22", REACH_ALL },
        { "'*.a.example'", "c.b.a.example", REACH_ALL },
        { "'*.a.example'", "a.example", REACH_NONE },
        { "'*.a.example'", "evila.example", REACH_NONE },
        { "'*'", "[2001:db8::7]", REACH_ALL },
        { "'*'", "a.example:22", REACH_NONE },
        { "'*:*'", "203.0.113.7:22", REACH_ALL },
        { "'[2001:DB8:0::7]:8443'", "[2001:db8::7]:8443", REACH_ALL },
        { "{'host': 'a.example', 'methods': ['GET']}", "a.example", REACH_SOME },
        { "{'host': 'a.example'}, {'host': '*', 'paths': ['/']}", "a.example", REACH_ALL },
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        AUTO_LIST struct allowlist list = list_of(rows[i].entries);
        struct place place = place_of(rows[i].place);
        cr_expect_eq(allowlist_reach(&list, &place), rows[i].reach, "row %zu", i);
    }
}

Test(allowlist, only_a_lone_star_is_open) {
    AUTO_LIST struct allowlist open = list_of("'a', '*:22'"), shut = list_of("'*.com:*'");
    cr_expect(allowlist_is_open(&open) && !allowlist_is_open(&shut));
}

Test(allowlist, what_people_mistype_is_explained_and_adds_nothing) {
    static const char *const rows[][2] = {
        { "'https://me:hunter2@a.example/'", "not a URL" },
        { "'a.example/v1'", "{host, paths}" },
        { "'10.0.0.0/8'", "range" },
        { "'.example.com'", "*.example.com" },
        { "'api.*.com'", "before the first dot" },
        { "'*example.com'", "before the first dot" },
        { "'*.1.2.3.4'", "not an address" },
        { "'*.113.7'", "IPv4" },
        { "'b\\u00fccher.example'", "punycode" },
        { "'a.example, b.example'", "of its own" },
        { "'2001:db8::7'", "brackets" },
        { "'a.example:80-90'", "one number" },
        { "''", "1 to 253" },
        { "'a.example\\u0000.evil'", "an entry is" },
        { "7", "an entry is" },
        { "{'paths': ['/']}", "an entry is" },
        { "{'host': 'a', 'path': ['/']}", "unknown key \"path\"" },
        { "{'host': 'a', 'methods': []}", "leave it out" },
        { "{'host': 'a', 'methods': null}", "leave it out" },
        { "{'host': 'a', 'methods': 'GET'}", "must be a list" },
        { "{'host': 'a', 'methods': ['GET,PUT']}", "one word" },
        { "{'host': 'a', 'paths': []}", "leave it out" },
        { "{'host': 'a', 'paths': [1]}", "only text" },
        { "{'host': 'a', 'paths': ['v1']}", "starts with a slash" },
        { "{'host': 'a', 'paths': ['/v1/*']}", "no star" },
        { "{'host': 'a', 'paths': ['/v1?a']}", "no query" },
        { "{'host': 'a', 'paths': ['/a b']}", "%20" },
        { "{'host': 'a', 'paths': ['/a/../b']}", "dot segment" },
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct allowlist list = { 0 };
        json_auto_t *entry = json_of(rows[i][0]);
        cr_assert_eq(allowlist_add(&list, entry, &err), -1, "%s", rows[i][0]);
        cr_expect(strstr(err.message, rows[i][1]), "%s", err.message);
        cr_expect(!strstr(err.message, "hunter2") && list.count == 0);
    }
}

static bool permits(const char *method, const char *target) {
    AUTO_LIST struct allowlist list =
        list_of("{'host': 'a', 'methods': ['get'], 'paths': ['/v1', '/dir/', '/p/g%2fr']},"
                "{'host': 'a', 'methods': ['PUT']}");
    struct place place = place_of("a");
    return allowlist_permits(&list, &place, method, target);
}

Test(allowlist, a_path_covers_whole_segments_beneath_it) {
    static const char *const targets[] = {
        "/v1",      "/v1/",    "/v1?x=/../\\", "/v1/a//b", "/v1/.git",   "/v1/a...b",  "/v1/@s%2fn",
        "/v1/100%", "/v1/a;b", "/dir/x",       "/p/g%2Fr", "/p/g%2fr/x", "/v1/%c3%a9",
    };
    for (size_t i = 0; i < COUNT_OF(targets); i++)
        cr_expect(permits("GET", targets[i]), "%s", targets[i]);
}

Test(allowlist, a_path_that_a_server_could_take_for_another_matches_none) {
    static const char *const targets[] = {
        "",
        "*",
        "/v10",
        "/V1",
        "/dir",
        "//v1",
        "/v1;x",
        "/v1%2fx",
        "http://a/v1",
        "/v1/..",
        "/v1/./x",
        "/v1/..?x",
        "/v1/%2e%2E/x",
        "/v1/.%2e/x",
        "/v1/..%2fx",
        "/v1/x%2f../..",
        "/v1/..;/x",
        "/v1/..%3b/x",
        "/v1/..%20/x",
        "/v1/..%00/x",
        "/v1/..\\x",
        "/v1/%5cx",
        "/v1/%255cx",
        "/v1/%252e%252e/x",
        "/v1/%%32%65./",
        "/v1/%c0%ae./x",
        "/v1/%u002e./x",
        "/v1/#/x",
        "/v1/.%09./x",
    };
    for (size_t i = 0; i < COUNT_OF(targets); i++) {
        cr_expect_not(permits("GET", targets[i]), "%s", targets[i]);
        cr_expect(permits("PUT", targets[i]), "a rule without paths takes any");
    }
}

Test(allowlist, a_method_matches_exactly) {
    cr_expect_not(permits("HEAD", "/v1") || permits("get", "/v1") || permits("POST", "/v1"));
}

Test(allowlist, a_copy_and_its_json_read_back_the_same) {
    AUTO_LIST struct allowlist list =
        list_of("'A.b.', '*.b:*', '[::1]:8', {'host': '*'}, {'host': 'c', 'methods': ['get']},"
                "{'host': 'c:1', 'paths': ['/%2f']}");
    AUTO_LIST struct allowlist copy = allowlist_copy(&list);
    AUTO_LIST struct allowlist again = list_from(allowlist_json(&copy));
    json_auto_t *written = allowlist_json(&again);
    json_auto_t *expected = json_of("['a.b', '*.b:*', '[::1]:8', '*', {'host': 'c', 'methods': "
                                    "['GET']}, {'host': 'c:1', 'paths': ['/%2F']}]");
    cr_expect(json_equal(written, expected));
}

Test(within, outer_rules_add_up) {
    AUTO_LIST struct allowlist outer =
        list_of("'a:80', '*:443', {'host': 'b', 'methods': ['GET']},"
                "{'host': 'b', 'methods': ['PUT'], 'paths': ['/x']}");
    AUTO_LIST struct allowlist narrow =
        list_of("'a', {'host': 'b', 'methods': ['GET', 'PUT'], 'paths': ['/x/y']}");
    AUTO_LIST struct allowlist wide = list_of("'a', {'host': 'b', 'methods': ['GET', 'PUT']}");
    cr_expect_eq(allowlist_check_within(&narrow, &outer, &err), 0, "%s", err.message);
    cr_assert_eq(allowlist_check_within(&wide, &outer, &err), -1);
    cr_expect_str_eq(err.message, "\"b\" goes too far: b:80 does not take PUT on every path");
}

static json_t *many_paths(size_t rule) {
    json_t *paths = json_array();
    for (size_t i = 0; i < ALLOW_MAX_PATHS; i++)
        json_array_append_new(paths, json_sprintf("/v1/%zu/%zu", rule, i));
    return paths;
}

Test(within, the_largest_list_is_within_itself_and_takes_no_more) {
    json_t *entries = json_array();
    for (size_t i = 0; i < ALLOW_MAX_RULES; i++)
        json_array_append_new(entries, json_pack("{ssso}", "host", "*.a", "paths", many_paths(i)));
    AUTO_LIST struct allowlist list = list_from(entries);
    cr_expect_eq(allowlist_check_within(&list, &list, &err), 0);
    json_auto_t *more = json_string("b");
    cr_assert_eq(allowlist_add(&list, more, &err), -1);
    cr_expect(strstr(err.message, "more than 1024"));
}

#define PICK(array) (array)[(size_t)rand() % COUNT_OF(array)]

static struct allowlist random_list(int count) {
    static const char *const hosts[] = { "*", "*.a", "*.b.a", "b.a", "a" };
    static const char *const ports[] = { "", "", ":*", ":80", ":443" };
    static const char *const methods[] = { "", "", ",'methods':['GET']", ",'methods':['PUT']",
                                           ",'methods':['GET','PUT']" };
    static const char *const paths[] = {
        "", "", ",'paths':['/']", ",'paths':['/x']", ",'paths':['/x/']", ",'paths':['/x/y','/xy']"
    };
    json_t *entries = json_array();
    for (int i = 0; i < count; i++) {
        AUTO_FREE char *entry =
            xasprintf("{'host':'%s%s'%s%s}", PICK(hosts), PICK(ports), PICK(methods), PICK(paths));
        json_array_append_new(entries, json_of(entry));
    }
    return list_from(entries);
}

/* These requests tell apart all that random_list can make. */
static bool leaks(const struct allowlist *inner, const struct allowlist *outer) {
    static const struct place hosts[] = { { "a" }, { "b.a" }, { "z.a" }, { "z.b.a" }, { "z" } };
    static const uint16_t ports[] = { 80, 443, 9 };
    static const char *const methods[] = { "GET", "PUT", "POST" };
    static const char *const targets[] = { "/z", "/x", "/x/z", "/x/y", "/xy", "/.." };
    for (size_t i = 0; i < 5 * 3 * 3 * 6; i++) {
        struct place place = hosts[i % 5];
        place.port = ports[i / 5 % 3];
        const char *method = methods[i / 15 % 3], *target = targets[i / 45];
        if (allowlist_permits(inner, &place, method, target) &&
            !allowlist_permits(outer, &place, method, target))
            return true;
    }
    return false;
}

Test(within, a_list_is_within_another_just_when_no_request_passes_it_alone) {
    unsigned within = 0;
    for (unsigned seed = 1; seed <= 1500; seed++) {
        srand(seed);
        AUTO_LIST struct allowlist inner = random_list(1 + rand() % 2);
        AUTO_LIST struct allowlist outer = random_list(rand() % 16);
        bool accepted = allowlist_check_within(&inner, &outer, &err) == 0;
        cr_assert_eq(accepted, !leaks(&inner, &outer), "seed %u", seed);
        within += accepted;
    }
    cr_expect(within > 150 && within < 1350, "both outcomes are common: %u", within);
}
