/* Each cap holds, is reported as what it is, and leaves the session usable. */
#include "harness.h"

/* Checks two warm sessions: one whose template has the limits, and one whose claim has. */
static void with_limits(const char *limits, void (*check)(const struct session *session)) {
    SERVE(.templates = format("small: {%s, limits: {%s}}", POOL_OF(1), limits));
    const char *claims[] = { "{'template': 'small'}", format("{'limits': {%s}}", limits) };
    for (size_t i = 0; i < COUNT_OF(claims); i++) {
        const struct session *session = create(claims[i]);
        EXPECT_JSON(session->json, "{'warm': true}");
        check(session);
        expect_working(session);
        destroy(session);
    }
}

static const json_t *exceed(const struct session *session, const char *cap, const char *script) {
    const char *label = format("cap=%s", cap);
    double hits = metric("warmbox_cap_hits_total", label);
    const json_t *result = EXPECT(exec(session, script, ""), 200, NULL);
    cr_assert(hit(result, cap), "%s is not reported in %.2000s", cap, dump(result));
    WAIT_UNTIL(metric("warmbox_cap_hits_total", label) > hits);
    return result;
}

static void check_cpu(const struct session *session) {
    EXPECT_JSON(session->json, "{'limits': {'cpu': 0.1}}");
    const json_t *result =
        exceed(session, "cpu", "TIMEFORMAT=%P; time timeout 2 sh -c 'while :; do :; done'");
    char *end = NULL;
    double percent = strtod(text_at(result, "stderr"), &end);
    cr_assert(*end == '\n' && percent < 16, "a tenth of a core allowed %s", dump(result));
}

E2E(caps, cpu_is_throttled) {
    with_limits("'cpu': 0.1", check_cpu);
}

static void check_memory(const struct session *session) {
    uint64_t tmpfs_bytes = geteuid() == 0 ? 0 : 16 * MIB;
    cr_assert_eq(number_at(session->json, "limits.memory_bytes"), (double)(48 * MIB + tmpfs_bytes));
    run(session, "dd if=/dev/zero of=/dev/null bs=16M count=1");
    EXPECT_JSON(exceed(session, "memory", "exec dd if=/dev/zero of=/dev/null bs=128M count=1"),
                "{'status': 'oom', 'exit_code': null}");
}

E2E(caps, a_command_is_killed_at_the_memory_cap) {
    with_limits("'memory': '48MiB', 'disk': '16MiB'", check_memory);
}

/* sh gives up at the first fork that fails, where bash would keep trying. */
static void check_pids(const struct session *session) {
    EXPECT_JSON(session->json, "{'limits': {'pids': 12}}");
    const json_t *result = exceed(session, "pids",
                                  "exec sh -c 'trap \"kill \\$all; wait\" EXIT; "
                                  "for i in $(seq 40); do sleep 60 & all=\"$all $!\"; echo; done'");
    size_t started = count_lines(text_at(result, "stdout"));
    cr_assert(started >= 8 && started < 12, "%zu processes started", started);
}

E2E(caps, forks_fail_at_the_process_cap) {
    with_limits("'pids': 12", check_pids);
}

static void check_disk(const struct session *session) {
    EXPECT_JSON(session->json, "{'limits': {'disk_bytes': 16777216}}");
    EXPECT_JSON(exceed(session, "disk", "head -c 32M /dev/zero >big"),
                "{'status': 'exited', 'exit_code': 1}");
    uint64_t written = strtoull(run(session, "stat -c %s big"), NULL, 10);
    cr_assert(written > 8 * MIB && written <= 16 * MIB, "%ju bytes fit", (uintmax_t)written);
    EXPECT(exec(session, "head -c 1M /dev/zero >/tmp/more", ""), 200, "{'exit_code': 1}");
    run(session, "rm big && head -c 1M /dev/zero >/tmp/more");
}

E2E(caps, writes_fail_at_the_disk_cap) {
    with_limits("'disk': '16MiB'", check_disk);
}

static void check_output(const struct session *session) {
    const char *all = numbered_lines(10000);
    const json_t *result = exceed(session, "output", "seq 10000");
    EXPECT_JSON(result, format("{'status': 'exited', 'exit_code': 0, 'truncated': true,"
                               " 'dropped_bytes': %zu, 'stdout_offset': %zu}",
                               strlen(all) - 1024, strlen(all)));
    const char *kept = text_at(result, "stdout");
    cr_assert_eq(strlen(kept), 1024);
    cr_assert(text_starts(kept, "1\n2\n3\n"));
    EXPECT_TEXT(kept, "9999\n10000\n");
}

E2E(caps, output_past_the_cap_keeps_its_start_and_its_end) {
    with_limits("'output': '1KiB'", check_output);
}

static void check_command(const struct session *session) {
    const json_t *result = exceed(session, "command", "sleep 600");
    EXPECT_JSON(result, "{'status': 'timeout', 'exit_code': null}");
    cr_assert_geq(number_at(result, "duration_ms"), 2900);
    EXPECT_ERROR(exec(session, "true", "'timeout': 4"), 400, "invalid", "timeout");
}

E2E(caps, a_command_is_killed_at_its_time_cap) {
    with_limits("'command': '3s'", check_command);
}

E2E(caps, a_session_ends_at_its_lifetime_and_its_command_says_so) {
    SERVE();
    const struct session *session = create("{'limits': {'lifetime': '5s'}}");
    EXPECT_JSON(session->json, "{'warm': true, 'limits': {'lifetime_seconds': 5}}");
    const json_t *result = EXPECT(exec(session, "sleep 600", ""), 200,
                                  "{'status': 'killed', 'end_reason': 'expired'}");
    cr_assert(hit(result, "lifetime"));
    await_end(session, "expired");
    EXPECT_ERROR(exec(session, "true", ""), 410, "ended", "expired");
}

E2E(caps, lifetime_holds_with_the_daemon_killed) {
    SERVE(.template = POOL_OF(1) ", start: 'sleep 600'");
    uint64_t began_ms = clock_steady_ms();
    const struct session *session = create("{'expires_in': '4s'}");
    daemon_stop(warmbox, SIGKILL);

    WAIT_UNTIL(!process_alive(session->agent));
    cr_assert_geq(clock_steady_ms() - began_ms, 3900, "the sandbox died before its time");
    WAIT_UNTIL(!*processes_of(session->sandbox));

    daemon_start(warmbox);
    await_end(session, "expired");
    WAIT_UNTIL(!*traces_of(session->sandbox));
}

E2E(caps, a_claim_cannot_raise_one) {
    static const char *const raised[][2] = {
        { "cpu", "2" },         { "memory", "'2GiB'" }, { "pids", "513" },
        { "disk", "'3GiB'" },   { "lifetime", "'8d'" }, { "command", "'11m'" },
        { "output", "'5MiB'" },
    };
    SERVE();
    for (size_t i = 0; i < COUNT_OF(raised); i++) {
        const char *claim = format("{'limits': {'%s': %s}}", raised[i][0], raised[i][1]);
        EXPECT_ERROR(api("POST", "/v1/sessions", claim), 400, "invalid", raised[i][0]);
    }
    EXPECT_ERROR(api("POST", "/v1/sessions", "{'expires_in': '8d'}"), 400, "invalid", "expires_in");
    cr_assert_eq(metric("warmbox_sandbox_starts_total", NULL), 1, "a refusal used up a member");
    EXPECT_JSON(create("{}")->json, "{'warm': true}");
}
