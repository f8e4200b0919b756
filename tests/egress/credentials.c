/* A secret reaches its own hosts, over verified TLS, and goes nowhere else. */
#include "egress/rig.h"

#define BEARER "Bearer " SECRET
#define NEXT_SECRET "dummy-after-rotation-90ab"

NETWORK(credentials, each_kind_is_set_for_its_own_hosts_in_place_of_the_clients) {
    SERVE_GATES();
    const struct session *session = create(WITH_USERS_SECRET);
    EXPECT_JSON(session->json, "{'warm': true, 'secrets_given': ['git']}");

    EXPECT_JSON(EXPECT_ALLOWED(session, "https://" API),
                "{'authorization': '" BEARER "', 'key': null}");
    EXPECT_JSON(
        EXPECT_ALLOWED(session, "-H 'x-api-key: mine' -H 'Authorization: own' https://" KEYED),
        "{'authorization': 'own', 'key': 'key=" KEY "'}");
    EXPECT_SENT(session, "https://" GIT, basic_for_git(USERS_SECRET));
    EXPECT_SENT(session, "--noproxy '*' https://" API, BEARER);
    EXPECT_SENT(session, "-H 'authorization: one' -H 'Authorization: two' https://" API, BEARER);
    EXPECT_SENT(session, "-H 'Connection: Authorization' https://" API, BEARER);

    const char *placeholder = run(session, "printf %s \"$API_TOKEN\"");
    cr_assert_str_not_empty(placeholder);
    cr_assert_null(strstr(placeholder, SECRET));
    EXPECT_SENT(session, "-H \"Authorization: $API_TOKEN\" https://" API, BEARER);
    EXPECT_SENT(session, "-H \"Authorization: $API_TOKEN\" https://" OPEN, placeholder);

    const struct session *picky = create("{'credentials': ['key']}");
    EXPECT_SENT(picky, "https://" API, NULL);
    EXPECT_JSON(EXPECT_ALLOWED(picky, "https://" KEYED), "{'key': 'key=" KEY "'}");
    EXPECT_SENT(create("{}"), "https://" GIT, NULL);
    EXPECT_UNREACHED(create("{'egress': ['" OPEN "']}"), "https://" API, API, "egress");
    EXPECT_ERROR(api("POST", "/v1/sessions", "{'credentials': ['other']}"), 400, "invalid",
                 "other");
}

static void expect_unverified(const struct session *session, const char *host) {
    const char *curl =
        format("curl -sk -o /dev/null -w '%%{http_connect} %%{http_code}' https://%s;"
               "true",
               host);
    EXPECT_TEXT(run(session, curl), "502");
    await_event_of(session, "egress.failed", format("'host': '%s'", host));
    cr_assert_gt(count_received(format("{'kind': 'hello', 'name': '%s'}", host)), 0);
    cr_assert_eq(count_received("{'kind': 'request'}"), 0);
}

NETWORK(credentials, none_goes_to_an_unverified_server_over_plain_http_or_after_a_redirect) {
    add_forged_host("forged.example.com");
    internet_name(internet, PUBLIC_ADDRESS, "misnamed.test");
    SERVE_GATES(.allow = OPEN ", '" API ":*', forged.example.com, misnamed.test",
                .api_hosts = API ", forged.example.com, misnamed.test");
    const struct session *session = create("{}");
    expect_unverified(session, "forged.example.com");
    expect_unverified(session, "misnamed.test");
    EXPECT_DENIED(session, CURL "-X TRACE https://" API, API, "TRACE");

    EXPECT_SENT(session, "http://" API, NULL);
    EXPECT_SENT(session, "--proxytunnel http://" API ":8080", NULL);
    EXPECT_SENT(session, "--noproxy '*' http://" API, NULL);

    EXPECT_SENT(session, "--location-trusted https://" API "/redirect?https://" OPEN, NULL);
    EXPECT_SENT(session, "--location-trusted https://" API "/redirect?http://" API, NULL);
    EXPECT_SENT(session, "-L https://" API "/redirect?/moved", BEARER);
    const json_t *astray =
        exec(session, CURL "-L https://" API "/redirect?https://" DENIED, "")->json;
    EXPECT_TEXT(text_at(astray, "egress_denied.0"), DENIED);
    cr_assert_eq(count_received("{'host': '" DENIED "'}"), 0);
    cr_assert_eq(count_received("{'tls': false, 'authorization': '" BEARER "'}"), 0);
}

/* A secret that is split within its first 3 bytes shows those. */
#define MASK_THREE_BYTES " | sed 's/ .../ ***/'"

static const char *stars(const char *secret) {
    return repeated("*", strlen(secret));
}

NETWORK(credentials, one_that_a_server_echoes_is_masked) {
    SERVE_GATES();
    const struct session *session = create(WITH_USERS_SECRET);
    const char *masked = format("Bearer %s\n", stars(SECRET));

    cr_assert_str_eq(run(session, CURL "https://" API "/echo"), masked);
    EXPECT_TEXT(run(session, CURL "-i https://" API "/echo"),
                format("X-Echo: Bearer %s\r\n", stars(SECRET)));
    cr_assert_str_eq(run(session, CURL "-N https://" API "/echo/halves |"
                                       "{ dd bs=1 count=6 status=none; " CURL "https://" OPEN
                                       "/acknowledge; cat; }"),
                     masked);
    cr_assert_str_eq(run(session, CURL "https://" API "/echo/split" MASK_THREE_BYTES), masked);
    cr_assert_str_eq(run(session, CURL "--compressed https://" API "/echo"), masked);
    cr_assert_str_eq(run(session, CURL "https://" API "/echo/often" MASK_THREE_BYTES " | uniq -c"),
                     format("  20000 %s", masked));
    cr_assert_str_eq(run(session, CURL "https://" KEYED "/echo"), format("key=%s\n", stars(KEY)));

    const char *encoded = basic_for_git(USERS_SECRET) + strlen("Basic ");
    cr_assert_str_eq(run(session, CURL "https://" GIT "/echo"),
                     format("Basic %s\n", stars(encoded)));
    cr_assert_str_eq(run(session, CURL "https://" GIT "/echo/decoded"),
                     format("x-access-token:%s\n", stars(USERS_SECRET)));

    cr_assert_str_eq(run(session, CURL "-d 'ends as dummy-from' https://" API "/mirror"),
                     "ends as dummy-from", "the mere start of a secret must pass");
}

NETWORK(credentials, a_reload_or_a_patch_rotates_a_secret_in_the_same_sandbox) {
    SERVE_GATES();
    const struct session *session = create(WITH_USERS_SECRET);
    const struct session *neighbour = create("{'secrets': {'api': 'dummy-of-a-neighbour'}}");
    EXPECT_SENT(session, "https://" API, BEARER);

    host_file("api-secret", NEXT_SECRET "\r\n");
    RELOAD_GATES();
    EXPECT_SENT(session, "https://" API, "Bearer " NEXT_SECRET);
    EXPECT_SENT(neighbour, "https://" API, "Bearer dummy-of-a-neighbour");
    EXPECT_SENT(neighbour, "https://" GIT, NULL);

    EXPECT(api("PATCH", session->path, "{'secrets': {'git': 'dummy-renewed'}}"), 200, NULL);
    EXPECT_SENT(session, "https://" GIT, basic_for_git("dummy-renewed"));
    EXPECT(api("PATCH", session->path, "{'secrets': {}}"), 200, "{'secrets_given': []}");
    EXPECT_SENT(session, "https://" GIT, NULL);

    RELOAD_GATES(.api_hosts = OPEN);
    EXPECT_SENT(session, "https://" API, NULL);
    EXPECT_SENT(session, "https://" OPEN, "Bearer " NEXT_SECRET);
    EXPECT_JSON(get(session->path), "{'generation': 1}");
}

NETWORK(credentials, start_has_the_templates_egress_and_no_credential) {
    SERVE_GATES(.template = "ready: 'test -e /run/done', start: '" CURL "https://" DENIED "; " CURL
                            "https://" API "/start && touch /run/done'");
    cr_assert_eq(count_received("{'kind': 'request'}"), 1);
    EXPECT_JSON(last_request(), "{'path': '/start', 'authorization': null}");

    const struct session *session = create("{}");
    EXPECT_JSON(session->json, "{'warm': true}");
    run(session, CURL "https://" API "/claimed");
    cr_assert_eq(count_received("{'path': '/claimed', 'authorization': '" BEARER "'}"), 1);
}

static void expect_env_refused(const struct call *call, const char *secret) {
    EXPECT_ERROR(call, 400, "invalid", "TOKEN");
    cr_assert_null(strstr(buffer_text(&call->body), secret));
}

NETWORK(credentials, a_secret_is_refused_as_env) {
    static const char *const secrets[] = { SECRET, KEY, USERS_SECRET };
    SERVE_GATES();
    const struct session *session = create(WITH_USERS_SECRET);
    for (size_t i = 0; i < COUNT_OF(secrets); i++) {
        const char *env = format("'env': {'TOKEN': 'Bearer %s'}", secrets[i]);
        const char *both = format("{%s, 'secrets': {'git': '" USERS_SECRET "'}}", env);
        expect_env_refused(api("POST", "/v1/sessions", both), secrets[i]);
        expect_env_refused(exec(session, "touch ran", env), secrets[i]);
        expect_env_refused(act(session, "fork", format("{%s}", env)), secrets[i]);
    }
    run(session, "test ! -e ran");
    cr_assert_eq(count_at(get("/v1/sessions"), "sessions"), 1);
}
