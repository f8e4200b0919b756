/* E2B's own SDK, old and current, and its command line. */
#include "e2e/tenant_words.h"
#include "sdk.h"

#define OTHER "other: {" NO_POOL ", limits: {command: 1s, disk: 64MiB}}"

#define WITH_BOTH_SDKS(name, script)                                                               \
    static void name##_with(const char *package) {                                                 \
        SERVE(.templates = OTHER);                                                                 \
        NODE("tests/sdk/" script, package);                                                        \
    }                                                                                              \
    E2E(e2b, name##_with_the_current_sdk) {                                                        \
        name##_with("e2b");                                                                        \
    }                                                                                              \
    E2E(e2b, name##_with_the_old_sdk) {                                                            \
        name##_with("e2b-2.45");                                                                   \
    }

WITH_BOTH_SDKS(sandboxes_live_pause_fork_and_end, "e2b_lifecycle.mjs")
WITH_BOTH_SDKS(commands_terminals_and_git_work, "e2b_processes.mjs")
WITH_BOTH_SDKS(every_file_call_works, "e2b_files.mjs")

E2E(e2b, keys_pauses_and_snapshots_outlive_the_daemon_and_snapshots_expire) {
    SERVE();
    const json_t *sandbox = EXPECT(api("POST", "/sandboxes", "{'timeout': 600}"), 201, NULL);
    const char *id = text_at(sandbox, "sandboxID"), *path = format("/sandboxes/%s", id);
    const struct request health = {
        .path = "/health",
        .headers = { format("E2b-Sandbox-Id: %s", id),
                     format("X-Access-Token: %s", text_at(sandbox, "envdAccessToken")) },
    };
    EXPECT(api("PUT", format("/v1/sessions/s-%s/files?path=file", id), "text"), 200, NULL);
    EXPECT(api("POST", format("%s/snapshots", path), "{'name': 'kept'}"), 201, NULL);
    EXPECT(api("POST", format("%s/pause", path), "{}"), 204, NULL);
    daemon_stop(warmbox, SIGTERM);
    START(.yaml = "keep_snapshots: 1s\nreap_interval: 0.1");

    EXPECT(make_call(&warmbox->api, &health), 502, NULL);
    EXPECT(api("POST", format("%s/connect", path), "{'timeout': 600}"), 201, NULL);
    EXPECT(make_call(&warmbox->api, &health), 204, NULL);
    EXPECT(api("POST", format("%s/snapshots", path), "{}"), 201, NULL);
    WAIT_UNTIL(matches(get("/snapshots"), "[{'snapshotID': 'kept:default'}]"));
    EXPECT(api("DELETE", path, NULL), 204, NULL);
    EXPECT(api("DELETE", "/templates/kept", NULL), 204, NULL);
    await_empty_store();
}

E2E(e2b, a_pause_is_undone_neither_by_a_failed_wake_nor_by_a_request_under_way) {
    SERVE(.native = "max_sandboxes: 1", .template = NO_POOL, .yaml = "queue: {wait: 0}");
    const json_t *sandbox = EXPECT(api("POST", "/v2/sandboxes", "{}"), 201, NULL);
    const char *id = text_at(sandbox, "sandboxID"), *path = format("/sandboxes/%s", id);
    const char *headers = format("E2b-Sandbox-Id: %s\r\nX-Access-Token: %s\r\nConnection: close\r\n"
                                 "Content-Type: application/json\r\n",
                                 id, text_at(sandbox, "envdAccessToken"));
    int straddling = raw_send(raw_head("POST", "/filesystem.Filesystem/Stat", 2, headers));
    EXPECT(api("POST", format("%s/pause", path), "{'memory': false}"), 204, NULL);
    cr_assert_eq(write(straddling, "{}", 2), 2);
    EXPECT_TEXT(last_words(straddling), "502");

    WAIT_UNTIL(api("POST", "/v1/sessions", "{}")->status == 201);
    EXPECT(api("POST", format("%s/connect", path), "{'timeout': 60}"), 503, NULL);
    EXPECT_JSON(get(path), "{'state': 'paused'}");
}

E2E(e2b, a_tenant_has_only_so_many_snapshots_and_visitors_leave_its_rate_alone) {
    SERVE();
    const char *token = new_member("acme", "{}");
    const char *id =
        text_at(EXPECT(api_as(token, "POST", "/v2/sandboxes", "{}"), 201, NULL), "sandboxID");
    const char *path = format("/sandboxes/%s/snapshots", id);
    const json_t *named = EXPECT(api("POST", path, "{'name': 'its-own'}"), 201, NULL);
    for (int made = 1; made < 256; made++)
        EXPECT(api("POST", path, "{}"), 201, NULL);
    EXPECT(api("POST", path, "{}"), 429, NULL);
    EXPECT(api("DELETE", format("/templates/%s", text_at(named, "snapshotID")), NULL), 204, NULL);
    EXPECT(api("POST", path, "{}"), 201, NULL);

    put_tenant("acme", "{'max_rate': 1}");
    for (int visits = 0; visits < 5; visits++)
        EXPECT(CALL(.path = "/", .headers = { format("Host: 8000-%s.localhost", id) }), 502, NULL);
}
