#include "claim.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "support/wait.h"
#include "usage.h"

enum { QUIET_WINDOW_MS = 10, QUIET_CPU_NS = 200000, QUIET_MAX_WINDOWS = 50 };

/* The slow pool outlasts 2 s of claims. Its `ready` waits on a lock that `start` holds, so that
 * members on their way put no load on other samples. */
static const char more_templates[] = TEMPLATE_COLD
    ": {pool: {min: 0}}, " TEMPLATE_SLOW ": {pool: {min: 24, max: 24, max_starting: 24},"
    " start: \"flock /tmp/lock sh -c 'sleep 2; touch /tmp/up'\","
    " ready: 'flock /tmp/lock test -e /tmp/up'}";

void claim_start_daemon(struct daemon *daemon) {
    daemon_configure(daemon, &(struct settings){ .template = "", .templates = more_templates });
    daemon_start(daemon);
}

static struct call *ask(const struct daemon *daemon, const char *method, const char *path,
                        const char *body, long status) {
    struct request request = { .method = method, .path = path, .body = body };
    struct call *call = call_make(&daemon->api, &request);
    if (call->status != status)
        support_fail("%s %s gave %ld: %s", method, path, call->status, buffer_text(&call->body));
    return call;
}

static const char *text_at(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static json_int_t number_at(const json_t *object, const char *key) {
    return json_integer_value(json_object_get(object, key));
}

static void check_replies(const struct call *claim, bool warm, const struct call *exec,
                          const char *word) {
    if (json_object_get(claim->json, "warm") != json_boolean(warm))
        support_fail("expected a %s claim: %s", warm ? "warm" : "cold", claim->body.data);
    AUTO_FREE char *line = xasprintf("%s\n", word);
    if (!text_equal(text_at(exec->json, "stdout"), line) ||
        !text_equal(text_at(exec->json, "status"), "exited") || number_at(exec->json, "exit_code"))
        support_fail("expected %s: %s", word, exec->body.data);
}

static void destroy(const struct daemon *daemon, const json_t *session) {
    AUTO_FREE char *path = xasprintf("/v1/sessions/%s", text_at(session, "id"));
    pid_t agent = (pid_t)number_at(json_object_get(session, "sandbox"), "pid");
    call_free(ask(daemon, "DELETE", path, NULL, 204));
    WAIT_UNTIL(!process_alive(agent));
}

uint64_t claim_time_us(const struct daemon *daemon, const char *template, bool warm,
                       const char *word) {
    AUTO_FREE char *claim_body = xasprintf("{\"template\": \"%s\"}", template);
    AUTO_FREE char *exec_body = xasprintf("{\"argv\": [\"echo\", \"%s\"]}", word);

    uint64_t start_us = clock_steady_us();
    struct call *claim = ask(daemon, "POST", "/v1/sessions", claim_body, 201);
    AUTO_FREE char *path = xasprintf("/v1/sessions/%s/exec", text_at(claim->json, "id"));
    struct call *exec = ask(daemon, "POST", path, exec_body, 200);
    uint64_t elapsed_us = clock_steady_us() - start_us;

    check_replies(claim, warm, exec, word);
    destroy(daemon, claim->json);
    call_free(claim);
    call_free(exec);
    return elapsed_us;
}

struct census {
    size_t ready;
    bool full;   /* every pool */
    bool usable; /* the slow pool has a member, and the others are full */
};

static struct census count_pools(const struct daemon *daemon) {
    struct call *call = ask(daemon, "GET", "/v1/pools", NULL, 200);
    struct census census = { .full = true, .usable = true };
    size_t index;
    json_t *pool;
    json_array_foreach(json_object_get(call->json, "pools"), index, pool) {
        if (text_equal(text_at(pool, "state"), "degraded"))
            support_fail("a pool is degraded: %s", text_at(pool, "last_error"));
        json_int_t ready = number_at(pool, "ready");
        bool full = ready == number_at(pool, "target") && number_at(pool, "terminating") == 0;
        census.ready += (size_t)ready;
        census.full &= full;
        census.usable &= text_equal(text_at(pool, "template"), TEMPLATE_SLOW) ? ready > 0 : full;
    }
    call_free(call);
    return census;
}

/* The API does not show the last steps of a destroy, nor the first of a slow refill; CPU use does.
 * The window is also the pause that every contender gets before its sample. */
static void await_idle_processes(const struct daemon *daemon) {
    struct usage before = usage_read(daemon->pid);
    for (int window = 0; window < QUIET_MAX_WINDOWS; window++) {
        client_run(QUIET_WINDOW_MS);
        struct usage after = usage_read(daemon->pid);
        if (after.processes == before.processes && after.all_ns - before.all_ns < QUIET_CPU_NS)
            return;
        before = after;
    }
}

void claim_await_quiet(const struct daemon *daemon) {
    WAIT_UNTIL(count_pools(daemon).usable);
    await_idle_processes(daemon);
}

size_t claim_await_full(const struct daemon *daemon) {
    WAIT_UNTIL(count_pools(daemon).full);
    await_idle_processes(daemon);
    return count_pools(daemon).ready;
}
