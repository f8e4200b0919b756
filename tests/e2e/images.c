/* Images and `setup` as an operator sees them: builds, reloads, failures and what is left. */
#include <fcntl.h>

#include "states.h"
#include "support/images.h"

/* Each run of it leaves another stamp. */
#define STAMP "'cat /proc/sys/kernel/random/uuid >/stamp'"
#define LAYERS "ls '%s'/providers/native/images/layers | wc -l"

static const char *write_image(const char *name, const char *motd) {
    AUTO_TEST_IMAGE struct test_image *image = test_image_busybox();
    test_image_env(image, "FROM_IMAGE=image");
    test_image_env(image, "SHARED=image");
    test_image_env(image, "HOME=/root");
    test_image_env(image, "http_proxy=http://elsewhere.test");
    TEST_LAYER(image, { "etc/motd", .text = motd });
    const char *folder = format("%s/%s", warmbox->folder, name);
    test_image_write_layout(image, folder, "v1");
    return folder;
}

static const char *on_image(const char *keys) {
    return format("image: ./image, " POOL_OF(1) ", %s", keys);
}

static const char *in_new_session(const char *script) {
    const struct session *session = create("{}");
    const char *output = run(session, script);
    destroy(session);
    return output;
}

static void await_builds(const char *result, double count) {
    WAIT_UNTIL(metric("warmbox_builds_total", format("result=%s", result)) >= count);
}

static long count_layers(void) {
    return strtol(on_host(format(LAYERS, warmbox->state_dir)), NULL, 10);
}

E2E(images, the_first_claim_waits_for_the_image_and_gets_its_env_beneath_the_templates) {
    write_image("image", "first");
    START(.template = on_image("env: {SHARED: template}, setup: 'echo $SHARED $(id -u) >/seen'"));
    const struct session *session = create("{'wait': 0}");
    cr_assert_str_eq(
        run(session, "cat /etc/motd /seen; echo $FROM_IMAGE $SHARED $HOME $http_proxy"),
        "firsttemplate 0\nimage template /home/user http://127.0.0.1:7079\n");
    run_saved(session, "! touch /seen && echo kept >file");
    crash(session);
    cr_assert_str_eq(run(session, "echo $FROM_IMAGE; cat file"), "image\nkept\n");
    EXPECT_JSON(pool_of("default"), "{'build': null, 'last_error': null}");
    EXPECT_TEXT(text_at(pool_of("default"), "image"), "sha256:");
}

E2E(images, setup_runs_once_for_templates_reloads_and_restarts_and_again_for_a_new_image) {
    write_image("image", "first");
    const char *twin = format("twin: {%s}", on_image("setup: [" STAMP "], limits: {pids: 99}"));
    SERVE(.template = on_image("setup: [" STAMP "]"), .templates = twin);
    const char *stamp = in_new_session("cat /stamp");
    cr_assert_str_eq(run(create("{'template': 'twin'}"), "cat /stamp"), stamp);

    change_template(on_image("setup: [" STAMP "], limits: {pids: 98}"));
    cr_assert_str_eq(in_new_session("cat /stamp"), stamp);
    cr_assert_eq(daemon_stop(warmbox, SIGTERM), 0);
    daemon_start(warmbox);
    cr_assert_str_eq(in_new_session("cat /stamp"), stamp);

    write_image("image", "second");
    signal_process(warmbox->pid, SIGHUP);
    await_builds("finished", 2);
    cr_assert_str_eq(in_new_session("cat /etc/motd"), "second");
    cr_assert_str_neq(in_new_session("cat /stamp"), stamp);
}

E2E(images, a_reload_that_changes_nothing_keeps_the_warm_sandboxes) {
    write_image("image", "first");
    SERVE(.template = on_image(""));
    const char *members = sandboxes();
    signal_process(warmbox->pid, SIGHUP);
    await_builds("finished", 2);
    EXPECT_TEXT(members, create("{}")->sandbox);
}

E2E(images, a_reload_during_a_setup_looks_the_image_up_again) {
    write_image("image", "first");
    START(.template = on_image("setup: ['grep -q second /etc/motd || sleep 3']"));
    WAIT_UNTIL(matches(pool_of("default"), "{'build': {'step': 1}}"));
    write_image("image", "second");
    signal_process(warmbox->pid, SIGHUP);
    WAIT_UNTIL(text_equal(in_new_session("cat /etc/motd"), "second"));
}

E2E(images, what_a_crash_left_of_a_layer_is_removed_even_while_an_image_is_missing) {
    START(.template = on_image(""));
    await_builds("failed", 1);
    (void)daemon_stop(warmbox, SIGKILL);
    const char *debris = format("%s/providers/native/images/work/half", warmbox->state_dir);
    on_host(format("mkdir -p '%s/bin'", debris));
    daemon_start(warmbox);
    cr_assert_neq(access(debris, F_OK), 0);
}

E2E(images, a_failed_setup_shows_its_output_and_leaves_the_previous_pool_serving) {
    write_image("image", "first");
    SERVE(.template = on_image("setup: ['echo old >/version']"));
    const char *digest = text_at(pool_of("default"), "template_digest");
    RELOAD(.template = on_image(
               "setup: ['echo new >/version', 'seq 500; echo no such package >&2; exit 3']"));
    EXPECT_TEXT(text_at(await_event("{'type': 'build.failed'}"), "error"), "exit status 3");

    const json_t *pool =
        EXPECT_JSON(pool_of("default"), "{'build': {'state': 'failed', 'step': 2}}");
    cr_assert_str_eq(text_at(pool, "template_digest"), digest);
    EXPECT_TEXT(text_at(pool, "last_error"), "`setup` command 2 (seq 500;");
    EXPECT_TEXT(text_at(pool, "build.output"), "1\n2\n3\n");
    EXPECT_TEXT(EXPECT_EXIT(cli((const char *[]){ "pools", NULL }), 0), "    no such package\n");
    cr_assert_str_eq(in_new_session("cat /version"), "old\n");
    await_full_pools();
    EXPECT_JSON(create("{}")->json, format("{'warm': true, 'template_digest': '%s'}", digest));

    change_template(on_image("setup: ['echo mended >/version']"));
    cr_assert_str_eq(in_new_session("cat /version"), "mended\n");
    EXPECT_JSON(pool_of("default"), "{'build': null, 'last_error': null}");
}

E2E(images, the_previous_pool_does_not_serve_a_host_path_that_was_taken_away) {
    write_image("image", "first");
    const char *shared = first_line(on_host("mktemp -d"));
    SERVE(.template = on_image(format("read: ['%s']", shared)));
    RELOAD(.template = on_image("setup: [exit 1]"));
    await_builds("failed", 1);
    cr_assert_eq(rmdir(shared), 0);
    EXPECT_ERROR(api("POST", "/v1/sessions", "{}"), 503, "start_failed", "exit status 1");
}

E2E(images, a_missing_image_is_named_and_is_found_once_it_is_there) {
    START(.template = on_image(""));
    EXPECT_ERROR(api("POST", "/v1/sessions", "{}"), 503, "start_failed", "image ./image: ");
    cr_assert_eq(rename(write_image("draft", "late"), format("%s/image", warmbox->folder)), 0);
    await_builds("finished", 1);
    cr_assert_str_eq(in_new_session("cat /etc/motd"), "late");
}

E2E(images, an_endless_setup_holds_up_no_claim_reload_or_stop_for_ever) {
    write_image("image", "first");
    START(.template = on_image("setup: [sleep 900], start_timeout: 100ms"));
    WAIT_UNTIL(matches(pool_of("default"), "{'state': 'building', 'build': {'step': 1}}"));
    EXPECT_ERROR(api("POST", "/v1/sessions", "{'wait': 0}"), 503, "unavailable", "still being");
    RELOAD(.template = on_image("setup: [sleep 901], setup_timeout: 100ms"));
    EXPECT_TEXT(text_at(await_event("{'type': 'build.failed'}"), "error"), "setup_timeout");
    RELOAD(.template = on_image("setup: [sleep 902]"));
    WAIT_UNTIL(matches(pool_of("default"), "{'state': 'building', 'build': {'step': 1}}"));
    cr_assert_eq(daemon_stop(warmbox, SIGTERM), 0);
    cr_assert_str_empty(sandboxes());
}

E2E(images, an_image_is_removed_once_its_last_session_has_left_it) {
    write_image("image", "first");
    SERVE(.template = on_image("setup: [" STAMP "]"), .yaml = "reap_interval: 50ms");
    const struct session *session = create("{}");
    cr_assert_eq(count_layers(), 3);
    write_image("other", "second");
    RELOAD(.template = "image: ./other, " POOL_OF(1), .yaml = "reap_interval: 50ms");
    await_builds("finished", 2);
    await_full_pools();
    cr_assert_str_eq(run(session, "cat /etc/motd; test -s /stamp"), "first");
    hibernate(session);
    WAIT_UNTIL(count_layers() == 2);
    cr_assert_str_eq(run(session, "cat /etc/motd"), "second");
}
