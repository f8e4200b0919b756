/* POST /v1/verdicts says what the gates would do, and does nothing. */
#include "tenant_words.h"

#define SECRET "s3cret-value-1234"

static void serve_gates(void) {
    host_file("secret", SECRET "\n");
    SERVE(.yaml = "credentials: {api: {hosts: [api.example.com], secret_file: secret},"
                  " own: {hosts: [git.example.com]}}",
          .template = NO_POOL ", credentials: [api, own], egress: [git.example.com, 10.1.2.3,"
                              " {host: api.example.com, methods: [GET], paths: [/v1]}]");
}

static const json_t *verdict(const char *json) {
    return EXPECT(api("POST", "/v1/verdicts", json), 200, NULL);
}

static void expect_denial(const char *json, const char *gate, const char *words) {
    const json_t *given = EXPECT_JSON(verdict(json), "{'allowed': false}");
    EXPECT_TEXT(text_at(given, format("%s.reason", gate)), words);
    cr_assert_null(strstr(dump(given), SECRET));
}

E2E(verdicts, a_template_is_judged_by_its_hosts_methods_paths_and_credentials) {
    serve_gates();
    EXPECT_JSON(verdict("{'command': 'curl https://api.example.com/v1/x|jq; curl localhost;"
                        " curl http://localhost:80/; git clone HTTPS://me:$PW@git.example.com&',"
                        " 'credentials': ['api'], 'egress': ['git.example.com:80']}"),
                "{'allowed': true, 'credential': {'reason': null}, 'egress': {'checks': ["
                "{'subject': 'git.example.com:80', 'credentials': []},"
                "{'subject': 'https://api.example.com/v1/x', 'credentials': ['api']},"
                "{'subject': 'HTTPS://git.example.com', 'allowed': true}]}}");
    expect_denial("{'command': 'curl https://other.example/'}", "egress",
                  "other.example:443 is not allowed: add it to templates.default.egress.allow");
    expect_denial("{'egress': [{'url': 'https://api.example.com/v1', 'method': 'post'}]}", "egress",
                  "for POST /v1");
    expect_denial("{'command': 'curl http://localhost&@other.example'}", "egress", "other.example");
    expect_denial("{'egress': ['10.1.2.3']}", "egress", "egress.private");
    expect_denial("{'command': 'curl https://$HOST/'}", "egress", "$HOST");
    expect_denial("{'credentials': ['aws']}", "credential", "templates.default.credentials");
    expect_denial("{'credentials': ['own']}", "credential", "has no secret");
    expect_denial("{'command': 'curl https://git.example.com/" SECRET "'}", "credential",
                  "command: it holds a credential's secret");
    expect_denial("{'env': {'A': '" SECRET "'}}", "credential", "env.A");

    EXPECT_ERROR(api("POST", "/v1/verdicts", "{'template': 'x'}"), 400, "invalid", "template");
    EXPECT_ERROR(api("POST", "/v1/verdicts", "{'egress': [{}]}"), 400, "invalid", "egress[0]");
    EXPECT_ERROR(
        api("POST", "/v1/verdicts", format("{'command': '%s'}", repeated("http://a ", 257))), 413,
        "too_large", "256");
}

E2E(verdicts, a_session_is_judged_as_it_was_narrowed_and_sleeps_on) {
    serve_gates();
    const struct session *session = create("{'egress': ['git.example.com'], 'credentials': ['own'],"
                                           " 'secrets': {'own': 'an-end-users-token'}}");
    hibernate(session);
    const char *of = format("'session': '%s'", session->id);
    EXPECT_JSON(verdict(format("{%s, 'credentials': ['own'], 'egress': ['git.example.com']}", of)),
                "{'allowed': true, 'egress': {'checks': [{'credentials': ['own']}]}}");
    expect_denial(format("{%s, 'egress': ['api.example.com']}", of), "egress", "session's egress");
    expect_denial(format("{%s, 'credentials': ['api']}", of), "credential", "created without");
    expect_denial(format("{%s, 'command': 'echo an-end-users-token'}", of), "credential", "secret");
    EXPECT_STATE(session, "hibernated");
    cr_assert_eq(metric("warmbox_egress_requests_total", NULL), 0);

    const char *stranger = new_member("acme", "{'templates': []}");
    EXPECT(api_as(stranger, "POST", "/v1/verdicts", format("{%s}", of)), 404, NULL);
    EXPECT(api_as(stranger, "POST", "/v1/verdicts", "{}"), 403, NULL);
}
