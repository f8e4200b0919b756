/* Which names, ports, methods and paths pass. */
#include "egress/rig.h"

#define ALLOW "egress.allow"

NETWORK(allowlist, an_entry_allows_its_names_and_ports_and_no_others) {
    internet_name(internet, PUBLIC_ADDRESS,
                  "packages.example.com a.b.packages.example.com otherpackages.example.com " OPEN
                  ".test");
    SERVE_GATES(.allow = OPEN ", '*.packages.example.com', " API ":8443, '" GIT ":*', "
                              "'" PUBLIC_ADDRESS ":8080'");
    const struct session *session = create("{}");

    EXPECT_ALLOWED(session, "http://" OPEN);
    EXPECT_ALLOWED(session, "https://OPEN.Example.COM");
    EXPECT_UNREACHED(session, "https://" OPEN ":8443", OPEN, ALLOW);
    EXPECT_UNREACHED(session, "http://" OPEN ".test", OPEN ".test", ALLOW);

    EXPECT_ALLOWED(session, "https://" KEYED);
    EXPECT_ALLOWED(session, "http://a.b.packages.example.com");
    EXPECT_UNREACHED(session, "https://packages.example.com", "packages.example.com", ALLOW);
    EXPECT_UNREACHED(session, "https://otherpackages.example.com", "otherpackages", ALLOW);

    EXPECT_SENT(session, "https://" API ":8443", "Bearer " SECRET);
    EXPECT_UNREACHED(session, "https://" API, API, ALLOW);
    EXPECT_ALLOWED(session, "http://" GIT ":8080");

    EXPECT_ALLOWED(session, "http://" PUBLIC_ADDRESS ":8080");
    EXPECT_UNREACHED(session, "http://" PUBLIC_ADDRESS, PUBLIC_ADDRESS, ALLOW);
    EXPECT_UNREACHED(session, "http://" DENIED ":8080", DENIED, ALLOW);

    RELOAD_GATES(.allow = "'*'");
    EXPECT_ALLOWED(session, "https://" DENIED);
    EXPECT_UNREACHED(session, "https://" DENIED ":8443", DENIED, ALLOW);
    const struct outcome *checked = cli(ARGV("check-config", warmbox->config_path));
    EXPECT_EXIT(checked, 0);
    EXPECT_TEXT(buffer_text(&checked->err), "warning");
}

static void expect_only_gets_beneath_v1(const struct session *session, const char *curl) {
    static const char *const others[] = {
        "/",           "/v10",          "/V1",         "/v2?/v1",       "/v1/../admin",
        "/v1/./users", "/v1/%2e%2E/up", "/v1/..%2fup", "/v1/..\\admin", "/v1/..%5Cadmin",
    };
    EXPECT_ALLOWED(session, format("%s/v1", curl));
    EXPECT_JSON(EXPECT_ALLOWED(session, format("%s'/v1/a%%20b?up=../..'", curl)),
                "{'path': '/v1/a%20b?up=../..'}");
    EXPECT_DENIED(session, format(CURL "-d x %s/v1", curl), OPEN, ALLOW);
    for (size_t i = 0; i < COUNT_OF(others); i++)
        EXPECT_DENIED(session, format(CURL "--path-as-is %s'%s'", curl, others[i]), OPEN, ALLOW);

    const char *one_connection = format("curl -s -w '%%{http_code} ' -o /dev/null -o /dev/null "
                                        "%s/v1 %s/admin",
                                        curl, curl);
    cr_assert_str_eq(run(session, one_connection), "200 403 ");
    EXPECT_JSON(last_request(), "{'path': '/v1'}");
}

NETWORK(allowlist, methods_and_paths_hold_for_each_request_however_it_comes) {
    SERVE_GATES(.allow = "{host: " OPEN ", methods: [GET], paths: [/v1]}");
    const struct session *session = create("{}");
    expect_only_gets_beneath_v1(session, FEW_ROOTS "https://" OPEN);
    expect_only_gets_beneath_v1(session, "http://" OPEN);
    expect_only_gets_beneath_v1(session, "--proxytunnel http://" OPEN);
    expect_only_gets_beneath_v1(session, FEW_ROOTS "--noproxy '*' https://" OPEN);
}

NETWORK(allowlist, an_allowed_name_is_no_cover_for_another_name_or_protocol) {
    static const char *const readable[] = { "https://" API, "http://" OPEN,
                                            "--proxytunnel http://" OPEN,
                                            "--noproxy '*' http://" OPEN };
    SERVE_GATES(.allow = OPEN ", " API ", " OPEN ":7000");
    const struct session *session = create("{}");

    const char *answer = run_client(session, "say " OPEN " 443 SSH-2.0-client");
    cr_assert_eq(count_received("{'kind': 'bytes'}"), 0, "the answer was %s", answer);
    await_event_of(session, "egress.denied", "'host': '" OPEN "', 'port': 443");
    cr_assert_str_eq(run_client(session, "say " OPEN " 7000 quiet"), "200\nready\nQUIET\r\n");

    EXPECT_DENIED(session, CURL "--connect-to ::" OPEN ": https://" DENIED, OPEN, "");
    const char *ended_by_the_proxy = CURL "-k --connect-to ::" API ": https://" DENIED;
    EXPECT_DENIED(session, ended_by_the_proxy, API, "");
    cr_assert_eq(count_received("{'kind': 'hello', 'name': '" DENIED "'}"), 0);
    for (size_t i = 0; i < COUNT_OF(readable); i++)
        EXPECT_DENIED(session, format(CURL "-H 'Host: " DENIED "' %s", readable[i]), DENIED,
                      "not allowed");
}

NETWORK(allowlist, a_session_may_narrow_its_templates_list_and_never_widen_it) {
    static const char *const wider[] = { "'" DENIED "'", "'*.example.com'", "'*'",
                                         "'" OPEN ":8443'", "'" API "'" };
    SERVE_GATES(.allow = OPEN ", '*.packages.example.com', {host: " API ", methods: [GET]}");
    const struct session *narrow = create("{'egress': ['" KEYED "']}");
    EXPECT_JSON(narrow->json, "{'warm': true, 'egress': {'allow': ['" KEYED "']}}");

    for (size_t i = 0; i < COUNT_OF(wider); i++) {
        const char *body = format("{'egress': {'allow': [%s]}}", wider[i]);
        EXPECT_ERROR(api("POST", "/v1/sessions", body), 400, "invalid", "egress");
        EXPECT_ERROR(api("PATCH", narrow->path, body), 400, "invalid", "egress");
    }
    EXPECT_ALLOWED(narrow, "https://" KEYED);
    EXPECT_UNREACHED(narrow, "https://" OPEN, OPEN, "egress");
    EXPECT_UNREACHED(create("{'egress': []}"), "https://" OPEN, OPEN, "egress");
    EXPECT_UNREACHED(fork_of(narrow, "{}"), "https://" OPEN, OPEN, "egress");
}

static void expect_cut(const char *download) {
    cr_assert_neq(number_at(await_exit(download), "exit_code"), 0);
}

NETWORK(allowlist, a_patch_or_a_reload_cuts_just_what_it_no_longer_allows) {
    SERVE_GATES();
    const struct session *session = create("{}");
    const char *tunnel = begin_trickle(session, "https://" OPEN);
    const char *plain = begin_trickle(session, "http://" OPEN);
    const char *with_credential = begin_trickle(session, "https://" API);
    const char *survivor = begin_trickle(session, "https://" KEYED);

    EXPECT(api("PATCH", session->path, "{'egress': ['" API "', '" KEYED "']}"), 200, NULL);
    expect_cut(tunnel);
    expect_cut(plain);
    EXPECT_UNREACHED(session, "https://" OPEN, OPEN, "egress");
    EXPECT_JSON(get(with_credential), "{'status': 'running'}");

    RELOAD_GATES(.allow = OPEN ", " KEYED);
    expect_cut(with_credential);
    EXPECT_UNREACHED(session, "https://" API, API, ALLOW);
    end_trickles();
    EXPECT_JSON(await_exit(survivor), "{'exit_code': 0, 'generation': 1}");

    hibernate(session);
    EXPECT_UNREACHED(session, "https://" API, API, ALLOW);
    EXPECT_UNREACHED(session, "https://" OPEN, OPEN, "egress");
    EXPECT(api("PATCH", session->path, "{'egress': ['" OPEN "']}"), 200, NULL);
    EXPECT_ALLOWED(session, "https://" OPEN);
}

NETWORK(allowlist, a_parent_proxy_gets_all_that_is_allowed_and_nothing_else) {
    SERVE_GATES(.egress = "parent_proxy: 'http://user:dummy-password@127.0.0.1:3128'");
    const struct session *session = create("{}");
    EXPECT_UNREACHED(session, "https://" DENIED, DENIED, ALLOW);
    EXPECT_UNREACHED(session, "http://" DENIED, DENIED, ALLOW);

    EXPECT_ALLOWED(session, "https://" OPEN);
    EXPECT_ALLOWED(session, "http://" OPEN);
    EXPECT_SENT(session, "https://" API, "Bearer " SECRET);
    EXPECT(act(session, "fetch", "{'url': 'https://" GIT "'}"), 200, "{'status': 200}");
    const char *signed_in =
        format("{'kind': 'parent', 'authorization': '%s'}", basic("user", "dummy-password"));
    cr_assert_eq(count_received(signed_in), 4);
    cr_assert_eq(count_received("{'source': '" PARENT_ADDRESS "'}"), 4);
    cr_assert_eq(count_received("{'kind': 'connection'}"), 4 + 4);
    cr_assert_null(strstr(daemon_log(), "dummy-password"));
}
