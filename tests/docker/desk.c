#include "docker/desk.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/purge.h"
#include "config/config.h"

struct desk desk;

static void fail_test(const char *message) {
    cr_assert_fail("%s", message);
}

void desk_begin(void) {
    support_on_failure = fail_test;
    text_random(desk.owner, 16);
    (void)snprintf(desk.folder, sizeof desk.folder, "%.60s/warmbox-%s", getenv("TMPDIR") ?: "/tmp",
                   desk.owner);
    cr_assert_eq(mkdir(desk.folder, 0755), 0);
}

void desk_end(void) {
    support_on_failure = NULL;
    docker_api_free(desk.api);
    harness_release();
    (void)purge_tree(AT_FDCWD, desk.folder, NEVER);
}

void desk_connect(const char *host) {
    docker_api_free(desk.api);
    desk.host = host;
    desk.api = docker_api_new(&(struct provider_config){ .host = (char *)host }, desk.owner);
}

static void release_json(void *json) {
    json_decref(json);
}

const json_t *engine_ask(const char *method, const char *path, const char *body) {
    return keep(docker_ask(desk.host, method, body ? dump(json_of(body)) : NULL, "%s", path),
                release_json);
}

bool engine_has_image(const char *name) {
    AUTO_DOCKER_REPLY struct docker_reply reply =
        docker_try(desk.host, "GET", format("/images/%s/json", name), NULL);
    cr_assert(reply.status == 200 || reply.status == 404, "%s", reply.body);
    return reply.status == 200;
}

size_t our_images(void) {
    return docker_count_images(desk.host, format(DOCKER_OWNER_LABEL "=%s", desk.owner));
}

size_t our_fittings(void) {
    return docker_count_containers(desk.host, format("warmbox.fitting=%s", desk.owner));
}

static void release_image(void *image) {
    test_image_release(&(struct test_image *){ image });
}

static struct test_image *made_unique(struct test_image *image) {
    char word[17];
    text_random(word, sizeof word - 1);
    TEST_LAYER(image, { "unique", .text = word });
    return keep(image, release_image);
}

struct test_image *small_image(void) {
    return made_unique(test_image_new());
}

struct test_image *busybox_image(void) {
    return made_unique(test_image_busybox());
}

const char *user_loads(const struct test_image *image) {
    const char *name = format("localhost:1/%s:latest", desk.owner); /* where nothing listens */
    const char *file = format("%s/users.tar", desk.folder);
    test_image_write_archive(image, file, name);
    docker_send(desk.host, "POST", "/images/load", file);
    return name;
}

static void release_result(void *image) {
    strings_done(&((struct wb_image *)image)->env);
    free(image);
}

int try_fetch(const char *name, struct wb_fetch *options, struct wb_image **image) {
    struct image_name *parsed = keep(NEW(struct image_name), free);
    if (name)
        EXPECT_OK(image_name_parse(name, desk.folder, parsed, &desk.err));
    options->name = parsed;
    struct wb_image *result = keep(NEW(struct wb_image), release_result);
    if (image)
        *image = result;
    return docker_image_fetch(desk.api, options, result, &desk.err);
}

struct wb_image *fetch_with(const char *name, struct wb_fetch *options) {
    struct wb_image *image;
    EXPECT_OK(try_fetch(name, options, &image));
    return image;
}

void collect_but(const char *const *ids) {
    AUTO_STRINGS struct strings kept = { 0 };
    strings_extend(&kept, (char *const *)ids);
    EXPECT_OK(docker_image_collect(desk.api, &kept, &desk.err));
}

const char *container_of(const char *image, const char *script, const char *settings) {
    const char *request = format("{'Image': '%s', 'Entrypoint': ['/bin/sh', '-ec', '%s'], "
                                 "'Tty': true, 'NetworkDisabled': true%s}",
                                 image, script, settings);
    return text_at(engine_ask("POST", "/containers/create", request), "Id");
}

const char *run_container(const char *id) {
    engine_ask("POST", format("/containers/%s/start", id), NULL);
    const json_t *end = engine_ask("POST", format("/containers/%s/wait", id), NULL);
    AUTO_DOCKER_REPLY struct docker_reply log =
        docker_try(desk.host, "GET", format("/containers/%s/logs?stdout=1", id), NULL);
    cr_assert_eq(number_at(end, "StatusCode"), 0, "%s", log.body);
    char *output = keep(xstrdup(log.body), free);
    for (char *at; (at = strchr(output, '\r'));)
        memmove(at, at + 1, strlen(at));
    return output;
}

const char *run_in(const char *image, const char *script) {
    const char *id = container_of(image, script, "");
    const char *output = run_container(id);
    engine_ask("DELETE", format("/containers/%s", id), NULL);
    return output;
}
