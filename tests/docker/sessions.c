/* Sessions on Docker, through the daemon. */
#include "docker/engine.h"
#include "e2e/states.h"
#include "support/images.h"

#define ON_DOCKER "providers: [docker], " POOL_OF(1)
#define COUNTER "setsid sh -c 'while :; do echo >>/run/ticks; sleep 0.01; done' >/dev/null 2>&1 &"

static size_t containers_with(const char *label) {
    return docker_count_containers(shared_engine(), label);
}

static const char *of_sandbox(const char *id) {
    return format("warmbox.sandbox=%s", id);
}

static const char *of_daemon(void) {
    return format("warmbox.owner=%s-docker", state_line("deployment"));
}

static const char *on_busybox(const char *keys) {
    AUTO_TEST_IMAGE struct test_image *image = test_image_busybox();
    test_image_env(image, "FROM_IMAGE=yes");
    test_image_write_layout(image, format("%s/image", warmbox->folder), "v1");
    return format(ON_DOCKER ", image: ./image, %s", keys);
}

static void live_through_every_state(const char *keys) {
    SERVE(.engine = shared_engine(), .docker = keys, .template = ON_DOCKER);
    const struct session *session = create("{'limits': {'pids': 50}}");
    EXPECT_JSON(session->json, "{'provider': 'docker', 'warm': true}");
    run_saved(session, "echo kept | tee file ~/file /tmp/file; " COUNTER);
    suspend(session);
    run(session, ": >>/run/ticks; before=$(wc -l </run/ticks); until [ $(wc -l </run/ticks) != "
                 "$before ]; do :; done");
    hibernate(session);
    cr_assert_str_eq(run(session, "cat file ~/file /tmp/file; ls /run/ticks || :"),
                     "kept\nkept\nkept\n");

    const char *sandbox = text_at(get(session->path), "sandbox.id");
    docker_ask(shared_engine(), "POST", NULL, "/containers/warmbox-%s-docker.%s/kill",
               state_line("deployment"), sandbox);
    await_session(session, "{'state': 'running', 'generation': 3}");
    cr_assert_str_eq(file_text(session, "file"), "kept\n");
    WAIT_UNTIL(containers_with(of_sandbox(sandbox)) == 0);
}

E2E(sessions, one_is_frozen_hibernated_and_restored_after_its_container_is_killed) {
    live_through_every_state("link: socket");
}

E2E(sessions, so_it_is_when_the_link_goes_through_the_engine) {
    live_through_every_state("link: exec");
}

E2E(sessions, a_later_daemon_adopts_a_session_and_removes_the_other_containers) {
    SERVE(.engine = shared_engine(), .template = ON_DOCKER);
    const struct session *session = create("{}");
    run(session, "touch /run/mark");
    await_full_pools();
    cr_assert_eq(containers_with(of_daemon()), 2);
    (void)daemon_stop(warmbox, SIGKILL);

    START(.engine = shared_engine(), .template = "providers: [docker], " NO_POOL);
    run(session, "test -e /run/mark");
    WAIT_UNTIL(containers_with(of_daemon()) == 1);
    cr_assert_eq(daemon_stop(warmbox, SIGTERM), 0);
    EXPECT_EXIT(cli(ARGV("purge", "--config", warmbox->config_path)), 0);
    cr_assert_eq(containers_with(of_sandbox(session->sandbox)), 0);
}

E2E(sessions, setup_runs_once_and_a_failed_one_leaves_the_previous_pool_serving) {
    const char *stamped = on_busybox("setup: ['cat /proc/sys/kernel/random/uuid >/stamp']");
    SERVE(.engine = shared_engine(), .template = stamped);
    const char *stamp = run(create("{}"), "! touch /stamp && echo $FROM_IMAGE $(cat /stamp)");
    EXPECT_TEXT(stamp, "yes ");
    cr_assert_eq(daemon_stop(warmbox, SIGTERM), 0);
    daemon_start(warmbox);
    await_full_pools();

    RELOAD(.engine = shared_engine(), .template = on_busybox("setup: ['echo no luck; exit 3']"));
    EXPECT_TEXT(text_at(await_event("{'type': 'build.failed'}"), "error"), "no luck");
    cr_assert_str_eq(run(create("{}"), "echo $FROM_IMAGE $(cat /stamp)"), stamp);
}

E2E(sessions, host_paths_are_refused) {
    CONFIGURE(.engine = shared_engine(), .template = ON_DOCKER ", read: [/usr/share]");
    EXPECT_REFUSAL(cli(ARGV("serve", "--config", warmbox->config_path)),
                   "provider docker cannot enforce read or write");
}
