/* A template on `docker` and then `native`, whose engine comes and goes. */
#include "e2e/states.h"
#include "support/images.h"

#define BOTH "providers: [docker, native], " POOL_OF(1)

static struct docker *engine;

static void start_engine(bool live_restore) {
    engine = own_engine();
    engine->live_restore = live_restore;
    docker_start(engine);
}

static void await_docker(bool up) {
    WAIT_UNTIL(metric("warmbox_provider_up", "provider=docker") == up);
}

static size_t containers_of(const struct session *session) {
    return docker_count_containers(engine->host, format("warmbox.sandbox=%s", session->sandbox));
}

E2E(failover, a_session_goes_on_with_its_files_on_native_and_no_container_is_left) {
    start_engine(false);
    AUTO_TEST_IMAGE struct test_image *image = test_image_busybox();
    test_image_write_layout(image, format("%s/image", warmbox->folder), "v1");
    const char *template =
        "providers: [docker, native], " NO_POOL ", image: ./image, setup: ['echo set up >/note']";
    SERVE(.engine = engine->host, .template = template);
    const struct session *session = create("{}");
    const struct session *frozen = create("{}");
    EXPECT_JSON(session->json, "{'provider': 'docker'}");
    run_saved(session, "echo work >file; ln -s file link; echo home >~/file");
    run_saved(frozen, "echo cold >file");
    suspend(frozen);

    docker_kill(engine);
    await_session(session, "{'state': 'running', 'provider': 'native', 'generation': 2}");
    cr_assert_str_eq(run(session, "cat link ~/file /note"), "work\nhome\nset up\n");
    await_state(frozen, "hibernated");
    cr_assert_str_eq(run(frozen, "cat file"), "cold\n");
    EXPECT_JSON(create("{}")->json, "{'provider': 'native'}");
    EXPECT_JSON(await_event("{'type': 'provider.down'}"), "{'provider': 'docker'}");

    docker_start(engine);
    await_event("{'type': 'provider.up'}");
    WAIT_UNTIL(docker_count_containers(engine->host, NULL) == 0);
    WAIT_UNTIL(docker_count_volumes(engine->host, NULL) == 0);
    EXPECT_JSON(create("{}")->json, "{'provider': 'docker'}");
    EXPECT_JSON(get(session->path), "{'provider': 'native', 'generation': 2}");
}

E2E(failover, a_daemon_starts_without_its_engine_and_turns_to_it_when_it_comes) {
    engine = own_engine();
    START(.engine = engine->host, .template = BOTH);
    EXPECT_JSON(create("{}")->json, "{'provider': 'native'}");
    await_docker(false);
    EXPECT_ERROR(api("POST", "/v1/sessions", "{'provider': 'docker'}"), 503, "start_failed",
                 "Docker");

    docker_start(engine);
    await_docker(true);
    await_full_pools();
    EXPECT_JSON(create("{}")->json, "{'provider': 'docker', 'warm': true}");
}

E2E(failover, with_nowhere_to_go_a_session_works_on_and_is_restored_after_the_restart) {
    start_engine(false);
    SERVE(.engine = engine->host, .template = "providers: [docker], " POOL_OF(1));
    const struct session *session = create("{}");
    docker_kill(engine);
    await_docker(false);
    run_saved(session, "echo meanwhile >file");

    docker_start(engine);
    await_session(session, "{'state': 'running', 'provider': 'docker', 'generation': 2}");
    cr_assert_str_eq(file_text(session, "file"), "meanwhile\n");
    WAIT_UNTIL(containers_of(session) == 0);
}

E2E(failover, with_live_restore_a_session_keeps_its_processes) {
    start_engine(true);
    SERVE(.engine = engine->host, .template = BOTH);
    const struct session *session = create("{}");
    run(session, "touch /run/mark");
    docker_stop(engine);
    await_docker(false);
    EXPECT_JSON(create("{}")->json, "{'provider': 'native'}");
    docker_start(engine);
    await_docker(true);
    run(session, "test -e /run/mark");
    EXPECT_JSON(get(session->path), "{'provider': 'docker', 'generation': 1}");
}

static void adopt_without_the_engine(const char *link) {
    start_engine(false);
    SERVE(.engine = engine->host, .docker = link, .template = BOTH);
    const struct session *session = create("{}");
    run_saved(session, "echo kept >file");
    cr_assert_eq(daemon_stop(warmbox, SIGTERM), 0);
    docker_kill(engine);
    EXPECT_TEXT(buffer_text(&cli(ARGV("doctor", "--config", warmbox->config_path))->out),
                "no Docker engine");

    daemon_start(warmbox);
    await_session(session, "{'state': 'running', 'provider': 'native'}");
    cr_assert_str_eq(file_text(session, "file"), "kept\n");
    cr_assert_eq(daemon_stop(warmbox, SIGTERM), 0);
    const struct outcome *purge = cli(ARGV("purge", "--config", warmbox->config_path));
    EXPECT_EXIT(purge, 1);
    EXPECT_TEXT(buffer_text(&purge->err), "provider docker: no Docker engine");
    docker_start(engine);
}

E2E(failover, a_daemon_that_finds_the_engine_dead_moves_its_sessions) {
    adopt_without_the_engine("link: socket");
}

E2E(failover, so_it_does_when_the_link_went_through_the_engine) {
    adopt_without_the_engine("link: exec");
}

E2E(failover, a_hung_engine_holds_up_no_claim_stop_or_start) {
    start_engine(false);
    SERVE(.engine = engine->host, .docker = "link: exec", .template = BOTH);
    const struct session *session = create("{}");
    await_full_pools();
    signal_process(engine->pid, SIGSTOP);
    WAIT_UNTIL(!*on_host(format("grep -L '^State:.T' /proc/%d/task/*/status; true", engine->pid)));
    EXPECT_JSON(create("{'limits': {'memory': '64MiB'}}")->json, "{'provider': 'native'}");
    cr_assert_eq(daemon_stop(warmbox, SIGTERM), 0);
    daemon_start(warmbox);
    cr_assert_null(strstr(daemon_log(), "silent for 60 s"));

    signal_process(engine->pid, SIGCONT);
    WAIT_UNTIL(exec(session, "true", "")->status == 200);
}

E2E(failover, a_full_provider_overflows_to_the_next) {
    start_engine(false);
    SERVE(.engine = engine->host, .docker = "max_sandboxes: 1", .template = BOTH);
    EXPECT_JSON(create("{}")->json, "{'provider': 'docker'}");
    EXPECT_JSON(create("{}")->json, "{'provider': 'native', 'warm': true}");
}
