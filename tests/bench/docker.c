/* Races warmbox on Docker against Docker by itself, on one engine and one image. */
#include "support/docker.h"

#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "calls.h"
#include "quiet.h"
#include "report.h"
#include "support/images.h"
#include "support/wait.h"

#define IMAGE "localhost:1/busybox:bench" /* the engine has it, so no registry is asked */
#define ON_DOCKER "providers: [docker], image: '" IMAGE "'"

enum { MAX_ROUNDS = 100, FIRST_TARGET = 40, LATER_TARGET = 20, FRAME_HEAD_SIZE = 8 };
enum { DOCKER_FIRST, WARM, COLD, DOCKER_LATER, LATER, ROWS };

static struct docker *engine;

struct track {
    const struct daemon *daemon;
    char *blueprint; /* of Docker's own containers */
    char *container; /* this and the session are for later commands */
    json_t *session;
};

static void free_engine(void) {
    docker_free(engine);
}

void docker_prepare(const struct daemon *daemon) {
    engine = docker_new();
    (void)atexit(free_engine);
    docker_start(engine);
    AUTO_TEST_IMAGE struct test_image *image = test_image_busybox();
    AUTO_FREE char *archive = xasprintf("%s/busybox.tar", daemon->folder);
    test_image_write_archive(image, archive, IMAGE);
    docker_send(engine->host, "POST", "/images/load", archive);
    daemon_configure(daemon, &(struct settings){ .engine = engine->host,
                                                 .template = ON_DOCKER,
                                                 .templates = TEMPLATE_COLD ": {" ON_DOCKER
                                                                            ", pool: {max: 0}}" });
}

/* It has the confinement and the caps of a member of the pool, but none of its mounts. */
static char *copy_blueprint(void) {
    static const char *const copied[] = { "NetworkMode", "ReadonlyRootfs", "CapDrop",
                                          "SecurityOpt", "LogConfig",      "CpuPeriod",
                                          "CpuQuota",    "Memory",         "MemorySwap",
                                          "PidsLimit" };
    json_auto_t *members = docker_ask(engine->host, "GET", NULL, "/containers/json");
    json_auto_t *member = docker_ask(engine->host, "GET", NULL, "/containers/%s/json",
                                     text_at(json_array_get(members, 0), "Id"));
    json_t *host = json_object();
    for (size_t i = 0; i < COUNT_OF(copied); i++)
        if (json_object_set(host, copied[i],
                            json_object_get(json_object_get(member, "HostConfig"), copied[i])) < 0)
            support_fail("a sandbox's container has no %s", copied[i]);
    json_auto_t *request = json_pack("{ss s[ss] ss so}", "Image", IMAGE, "Entrypoint", "sleep",
                                     "2147483647", "User", "1000:1000", "HostConfig", host);
    return json_dumps(request, 0);
}

static char *start_container(const struct track *track) {
    json_auto_t *made = docker_ask(engine->host, "POST", track->blueprint, "/containers/create");
    docker_ask(engine->host, "POST", NULL, "/containers/%s/start", text_at(made, "Id"));
    return xstrdup(text_at(made, "Id"));
}

/* It ends with the output. Docker would need a third call to tell the exit code. */
static void exec_echo(const char *container, const char *word) {
    AUTO_FREE char *request = xasprintf(
        "{\"Cmd\": [\"echo\", \"%s\"], \"AttachStdout\": true, \"AttachStderr\": true}", word);
    json_auto_t *exec = docker_ask(engine->host, "POST", request, "/containers/%s/exec", container);
    AUTO_FREE char *path = xasprintf("/exec/%s/start", text_at(exec, "Id"));
    AUTO_DOCKER_REPLY struct docker_reply reply = docker_try(engine->host, "POST", path, "{}");
    if (reply.size <= FRAME_HEAD_SIZE || !text_starts(reply.body + FRAME_HEAD_SIZE, word))
        support_fail("Docker's exec did not echo %s", word);
}

static uint64_t time_docker_first(void *track, const char *word) {
    uint64_t start_us = clock_steady_us();
    AUTO_FREE char *container = start_container(track);
    exec_echo(container, word);
    uint64_t elapsed_us = clock_steady_us() - start_us;
    docker_ask(engine->host, "DELETE", NULL, "/containers/%s?force=1", container);
    return elapsed_us;
}

static uint64_t time_docker_later(void *track, const char *word) {
    uint64_t start_us = clock_steady_us();
    exec_echo(((struct track *)track)->container, word);
    return clock_steady_us() - start_us;
}

static uint64_t time_warm(void *track, const char *word) {
    return time_claim_us(((struct track *)track)->daemon, TEMPLATE_WARM, word);
}

static uint64_t time_cold(void *track, const char *word) {
    return time_claim_us(((struct track *)track)->daemon, TEMPLATE_COLD, word);
}

static uint64_t time_later(void *data, const char *word) {
    const struct track *track = data;
    uint64_t start_us = clock_steady_us();
    json_auto_t *exec = echo(track->daemon, track->session, word);
    uint64_t elapsed_us = clock_steady_us() - start_us;
    expect_echoed(exec, word);
    return elapsed_us;
}

static double speedup(const struct series *theirs, const struct series *ours) {
    return series_ms(theirs, 50) / series_ms(ours, 50);
}

static bool report(const struct series *rows) {
    json_auto_t *version = docker_ask(engine->host, "GET", NULL, "/version");
    printf("Docker %s, with its data in memory.\n\n", text_at(version, "Version"));
    report_times(rows, DOCKER_LATER);
    report_times(rows + DOCKER_LATER, ROWS - DOCKER_LATER);
    bool met = report_minimum("Docker's create, start and exec / a warm claim and command",
                              speedup(&rows[DOCKER_FIRST], &rows[WARM]), FIRST_TARGET);
    met &= report_minimum("Docker's exec / a later command",
                          speedup(&rows[DOCKER_LATER], &rows[LATER]), LATER_TARGET);
    return met;
}

bool bench_docker(const struct bench *bench) {
    struct series rows[ROWS] = {
        [DOCKER_FIRST] = { .name = "Docker: create, start, exec", time_docker_first },
        [WARM] = { .name = "warmbox, warm", time_warm },
        [COLD] = { .name = "warmbox, cold", time_cold },
        [DOCKER_LATER] = { .name = "Docker: exec", time_docker_later },
        [LATER] = { .name = "warmbox, a later command", time_later },
    };
    struct track track = { .daemon = bench->daemon, .blueprint = copy_blueprint() };
    track.container = start_container(&track);
    track.session = ask(bench->daemon, "POST", "/v1/sessions", "{}");
    struct bench shorter = *bench;
    shorter.rounds = MIN(bench->rounds, MAX_ROUNDS);
    shorter.neighbour = engine->rig;
    race(&shorter, rows, ROWS, &track);

    bool met = report(rows);
    series_done(rows, ROWS);
    free(track.blueprint);
    free(track.container);
    json_decref(track.session);
    return met;
}
