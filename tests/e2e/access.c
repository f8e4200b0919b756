/* The token guards everything but health. */
#include <sys/stat.h>

#include "harness.h"

static struct call *with_header(const char *method, const char *path, const char *header) {
    struct endpoint anonymous = warmbox->api;
    anonymous.token[0] = '\0';
    return make_call(&anonymous,
                     &(struct request){ .method = method, .path = path, .headers = { header } });
}

E2E(access, the_first_start_writes_a_private_token) {
    SERVE(.template = NO_POOL);
    const char *token = state_line("token");
    cr_assert(strlen(token) == 64 && strspn(token, "0123456789abcdef") == 64);
    struct stat status;
    cr_assert_eq(stat(format("%s/token", warmbox->state_dir), &status), 0);
    cr_assert_eq(status.st_mode & 0777, 0600);
    destroy(create("{}"));
    cr_assert_null(strstr(daemon_log(), token));
}

E2E(access, only_the_whole_token_opens_a_route) {
    SERVE();
    const struct session *session = create("{}");
    const char *token = warmbox->api.token;
    const char *wrong[] = { NULL, "Authorization: Bearer",
                            format("Authorization: Bearer %.63s", token),
                            format("Authorization: Bearer %s0", token),
                            format("Authorization: Basic %s", token) };
    const char *paths[] = { "/v1/sessions", "/v1/pools",        "/v1/events",
                            "/metrics",     "/v1/openapi.json", under(session, "dir") };
    for (size_t i = 0; i < COUNT_OF(wrong); i++) {
        for (size_t j = 0; j < COUNT_OF(paths); j++)
            EXPECT_ERROR(with_header("GET", paths[j], wrong[i]), 401, "unauthorized", "");
        EXPECT_ERROR(with_header("POST", "/v1/sessions", wrong[i]), 401, "unauthorized", "");
        EXPECT_ERROR(with_header("DELETE", session->path, wrong[i]), 401, "unauthorized", "");
    }
    EXPECT(with_header("GET", "/v1/sessions", format("authorization: bearer %s", token)), 200,
           "{'sessions': [{'state': 'running'}]}");
}

E2E(access, health_needs_no_token) {
    SERVE(.template = NO_POOL);
    EXPECT(with_header("GET", "/healthz", NULL), 200, NULL);
    EXPECT(with_header("GET", "/readyz", NULL), 200, NULL);
}

E2E(access, a_token_file_may_end_as_editors_end_it) {
    const char *token = repeated("0a", 20);
    START(.template = NO_POOL,
          .yaml = format("token_file: '%s'", host_file("own-token", format("%s\r\n", token))));
    EXPECT(with_header("GET", "/v1/pools", format("Authorization: Bearer %s", token)), 200, NULL);
    cr_assert_neq(access(format("%s/token", warmbox->state_dir), F_OK), 0);
}

E2E(access, the_metrics_port_needs_no_token_and_serves_nothing_else) {
    int port = 0;
    AUTO_FD int reservation = net_reserve(&port);
    SERVE(.metrics_listen = format("127.0.0.1:%d", port));
    struct endpoint metrics = { 0 };
    TEXT_COPY(metrics.url, format("http://127.0.0.1:%d", port));
    const struct call *scrape = make_call(&metrics, &(struct request){ .path = "/metrics" });
    cr_assert_eq(metric_sum(buffer_text(&scrape->body), "warmbox_pool_ready", NULL), 1);

    TEXT_COPY(metrics.token, warmbox->api.token);
    EXPECT(make_call(&metrics, &(struct request){ .path = "/v1/sessions" }), 404, NULL);
}
