/* S/fetch makes a call from the daemon, under the session's rules. */
#include "egress/rig.h"

static struct call *fetch(const struct session *session, const char *url, const char *fields) {
    return act(session, "fetch", format("{'url': '%s'%s%s}", url, *fields ? ", " : "", fields));
}

NETWORK(fetch, it_gives_the_servers_answer_and_wakes_no_sandbox) {
    SERVE_GATES();
    const struct session *session = create(WITH_USERS_SECRET);
    hibernate(session);

    EXPECT(fetch(session, "https://" API "/a?b=c", "'headers': {'authorization': 'mine'}"), 200,
           "{'status': 200, 'body': 'hello\\n', 'headers': {'content-length': '6'}}");
    EXPECT_JSON(last_request(),
                "{'method': 'GET', 'path': '/a?b=c', 'authorization': 'Bearer " SECRET "'}");
    await_event_of(session, "credential.used", "'credential': 'api', 'via': 'fetch', 'path': '/a'");
    EXPECT(fetch(session, "https://" GIT, ""), 200, "{'status': 200}");
    expect_authorization(HERE, last_request(), basic_for_git(USERS_SECRET));
    EXPECT(fetch(session, "http://" API, "'headers': {'X-Api-Key': 'mine'}"), 200, NULL);
    EXPECT_JSON(last_request(), "{'authorization': null, 'key': 'mine'}");

    const char *bytes = base64_of(every_byte(300 * KIB));
    EXPECT(fetch(session, "https://" OPEN "/mirror",
                 format("'method': 'PUT', 'encoding': 'base64', 'body': '%s'", bytes)),
           200, format("{'body': '%s'}", bytes));
    EXPECT(fetch(session, "https://" OPEN "/status/500", ""), 200,
           "{'status': 500, 'headers': {'x-twice': 'one, two'}, 'body': ''}");
    EXPECT(fetch(session, "https://" API "/redirect?https://" OPEN, ""), 200,
           "{'status': 302, 'headers': {'location': 'https://" OPEN "'}}");
    EXPECT_JSON(last_request(), "{'host': '" API "'}");

    const char *masked = format("Bearer %s", repeated("*", strlen(SECRET)));
    EXPECT(fetch(session, "https://" API "/echo", "'headers': {'Accept-Encoding': 'gzip'}"), 200,
           format("{'headers': {'x-echo': '%s'}, 'body': '%s\\n'}", masked, masked));
    EXPECT_JSON(get(session->path), "{'state': 'hibernated', 'generation': 1}");
}

NETWORK(fetch, it_refuses_what_the_proxy_would_and_says_why_a_call_failed) {
    static const char *const malformed[][2] = {
        { "ftp://" OPEN, "" },
        { "file:///dev/null", "" },
        { OPEN, "" },
        { "https://" OPEN, "'method': 'GET / HTTP/1.1'" },
        { "https://" OPEN, "'headers': {'X-One': 'a\\r\\nX-Two: b'}" },
    };
    add_forged_host("forged.example.com");
    internet_name(internet, "127.0.0.1", "loop.test");
    SERVE_GATES(.allow = OPEN ", " GIT ", {host: " API ", paths: [/v1]}, '*.test', "
                              "forged.example.com");
    const struct session *session = create("{}");

    for (size_t i = 0; i < COUNT_OF(malformed); i++)
        EXPECT_ERROR(fetch(session, malformed[i][0], malformed[i][1]), 400, "invalid", "");
    EXPECT_ERROR(fetch(session, "https://" DENIED, ""), 403, "forbidden", DENIED);
    EXPECT_ERROR(fetch(session, "https://" OPEN ":8443", ""), 403, "forbidden", "egress.allow");
    EXPECT_ERROR(fetch(session, "https://" API "/v1/../admin", ""), 403, "forbidden", API);
    EXPECT_ERROR(fetch(session, "https://" API "/v1", "'method': 'TRACE'"), 403, "forbidden", API);
    EXPECT_ERROR(fetch(session, "http://loop.test", ""), 403, "forbidden", "egress.private");
    cr_assert_geq(fetch(session, "https://" OPEN, "'headers': {'Host': '" DENIED "'}")->status,
                  400);
    EXPECT_ERROR(fetch(create("{'egress': ['" OPEN "']}"), "https://" GIT, ""), 403, "forbidden",
                 GIT);
    await_event_of(session, "egress.denied", "'host': '" DENIED "', 'via': 'fetch'");

    EXPECT_ERROR(fetch(session, "https://missing.test", ""), 502, "upstream_failed",
                 "missing.test");
    EXPECT_ERROR(fetch(session, "https://forged.example.com", ""), 502, "upstream_failed",
                 "forged");
    cr_assert_eq(count_received("{'kind': 'request'}"), 0);
    EXPECT_ERROR(fetch(session, "https://" OPEN "/trickle", "'timeout': 0.2"), 502,
                 "upstream_failed", "timed out");

    destroy(session);
    EXPECT_ERROR(fetch(session, "https://" OPEN, ""), 410, "ended", "deleted");
}

static struct call *mirror_once(const struct session *session, const char *key, const char *text) {
    const char *body =
        format("{'url': 'https://" OPEN "/mirror', 'method': 'POST', 'body': '%s'}", text);
    return CALL(.method = "POST", .path = under(session, "fetch"), .body = quoted(body),
                .headers = { format("Idempotency-Key: %s", key) });
}

NETWORK(fetch, a_repeat_with_the_same_key_calls_nothing) {
    SERVE_GATES();
    const struct session *session = create("{}");
    const char *large = repeated("x", 33 * KIB);

    EXPECT(mirror_once(session, "small", "text"), 200, "{'body': 'text'}");
    const struct call *repeat = mirror_once(session, "small", "text");
    EXPECT(repeat, 200, "{'status': 200, 'body': 'text'}");
    EXPECT_TEXT(call_header(repeat, "Idempotent-Replayed"), "true");
    EXPECT_ERROR(mirror_once(session, "small", "other"), 409, "conflict", "");

    EXPECT(mirror_once(session, "large", large), 200, "{'status': 200}");
    EXPECT_ERROR(mirror_once(session, "large", large), 409, "conflict", "");
    cr_assert_eq(count_received("{'kind': 'request'}"), 2);
}
