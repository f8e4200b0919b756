/* Both providers pull from a real registry, and name what is wrong with it. */
#include "docker/engine.h"
#include "e2e/states.h"
#include "support/registry.h"

static struct test_registry *registry;
static struct test_image *image;
static char word[17]; /* the engine's cache is shared, so each test has a layer of its own */

static void stop_registry(void *unused) {
    (void)unused;
    test_registry_free(registry);
    test_image_release(&image);
}

static void publish(enum test_registry_auth auth) {
    (void)shared_engine();
    registry = keep(test_registry_start(format("%s/registry", warmbox->folder),
                                        (struct test_registry_options){ .auth = auth }),
                    stop_registry);
    image = test_image_busybox();
    image->compression = TEST_GZIP;
    text_random(word, sizeof word - 1);
    TEST_LAYER(image, { "word", .text = word });
    test_registry_push(registry, image, "team/app", "v1");
}

/* `password` may be NULL. */
static void configure(const char *tag, const char *password) {
    const char *login =
        password ? format("registries: {'%s': {user: " TEST_REGISTRY_USER ", password_file: '%s'}}",
                          registry->host, host_file("password", format("%s\n", password)))
                 : NULL;
    CONFIGURE(.engine = shared_engine(), .yaml = login,
              .template = format("providers: [docker, native], " NO_POOL ", image: %s/team/app:%s",
                                 registry->host, tag));
}

static void expect_failures(const char *words) {
    daemon_start(warmbox);
    for (const char *const *name = ARGV("docker", "native"); *name; name++) {
        const struct call *call = api("POST", "/v1/sessions", format("{'provider': '%s'}", *name));
        EXPECT_ERROR(call, 503, "start_failed", format("image %s/team/app:", registry->host));
        EXPECT_ERROR(call, 503, "start_failed", words);
    }
    cr_assert_null(strstr(daemon_log(), "horse"));
    cr_assert_eq(daemon_stop(warmbox, SIGTERM), 0);
}

static void expect_success(void) {
    daemon_start(warmbox);
    for (const char *const *name = ARGV("docker", "native"); *name; name++)
        cr_assert_str_eq(run(create(format("{'provider': '%s'}", *name)), "cat /word"), word);
}

E2E(pulls, a_missing_image_is_named) {
    publish(TEST_REGISTRY_OPEN);
    configure("v2", NULL);
    expect_failures("tag");
    test_registry_push(registry, image, "team/app", "v2");
    expect_success();
}

E2E(pulls, a_corrupt_layer_is_named_and_poisons_no_cache) {
    publish(TEST_REGISTRY_OPEN);
    const struct test_blob *blob = &image->layers[1].blob;
    AUTO_FREE char *path = test_registry_blob_path(registry, blob->digest);
    on_host(
        format("cp '%1$s' '%1$s.good'; printf x | dd of='%1$s' bs=1 seek=30 conv=notrunc", path));
    configure("v1", NULL);
    expect_failures("corrupt");
    on_host(format("mv '%1$s.good' '%1$s'", path));
    expect_success();
}

static void check_passwords(enum test_registry_auth auth) {
    publish(auth);
    configure("v1", NULL);
    expect_failures("password_file");
    configure("v1", "wrong horse");
    expect_failures("refused the");
    configure("v1", TEST_REGISTRY_PASSWORD);
    expect_success();
}

E2E(pulls, a_wrong_password_is_named) {
    check_passwords(TEST_REGISTRY_HTPASSWD);
}

E2E(pulls, so_it_is_where_it_buys_a_token) {
    check_passwords(TEST_REGISTRY_TOKEN);
}
