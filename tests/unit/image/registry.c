#include "support/registry.h"

#include "config/config.h"
#include "image/choice.h"
#include "unit/image/fixture.h"

#define OCI_INDEX "application/vnd.oci.image.index.v1+json"
#define DOCKER_MEDIA "application/vnd.docker."

static struct test_registry *registry;
static struct registry_config settings;

static void end(void) {
    test_registry_free(registry);
    fixture_end();
}

TestSuite(registry, .init = fixture_begin, .fini = end);

#define START(...) start((struct test_registry_options){ __VA_ARGS__ })

static void start(struct test_registry_options options) {
    AUTO_FREE char *here = realpath(".", NULL);
    registry = test_registry_start(here, options);
    request.registry = &settings;
    image->compression = TEST_GZIP;
    TEST_LAYER(image, { "f", .text = "first" });
}

static int pull(const char *name) {
    AUTO_FREE char *full = xasprintf("%s/%s", registry->host, name);
    return fetch(full);
}

static void must_pull(const char *name) {
    cr_assert_eq(pull(name), 0, "%s: %s", name, err.message);
    cr_expect_str_eq(text_at(in_layer(0, "f")), "first");
}

static void log_in(char *password) {
    settings.user = TEST_REGISTRY_USER;
    settings.password = password;
}

static void expect_cure(const char *setting) {
    AUTO_FREE char *cure = xasprintf("registries.%s.%s", registry->host, setting);
    cr_expect(strstr(err.message, cure) && !strstr(err.message, "horse"), "%s", err.message);
}

Test(registry, an_image_is_pulled_by_tag_or_digest) {
    START(0);
    image->compression = TEST_ZSTD;
    TEST_LAYER(image, { "g", .text = "second" });
    test_registry_push(registry, image, "app", "latest");
    request.registry = NULL;
    must_pull("app");
    cr_expect_str_eq(text_at(in_layer(1, "g")), "second");
    cr_expect_eq(request.total_bytes,
                 image->layers[0].blob.bytes.size + image->layers[1].blob.bytes.size);
    cr_expect_eq(request.done_bytes, request.total_bytes);
    AUTO_TEST_BLOB struct test_blob manifest = test_image_manifest(image);
    AUTO_FREE char *pinned = xasprintf("app:ignored@%s", manifest.digest);
    must_pull(pinned);
    cr_expect_eq(request.total_bytes, 0);
    EXPECT_ERROR(pull("app:v9"), WB_NOT_FOUND, "has no image app with the tag v9");
    EXPECT_ERROR(pull("other"), WB_NOT_FOUND, "has no image other");
}

Test(registry, a_cached_name_needs_the_registry_only_for_a_refresh) {
    START(0);
    test_registry_push(registry, image, "app", "v1");
    must_pull("app:v1");
    TEST_LAYER(image, { .path = "newer" });
    test_registry_push(registry, image, "app", "v1");
    must_pull("app:v1");
    cr_expect_eq(layer_count(), 1);
    request.refresh = true;
    must_pull("app:v1");
    test_registry_stop(registry);
    EXPECT_ERROR(pull("app:v1"), WB_UPSTREAM, registry->host);
    request.refresh = false;
    must_pull("app:v1");
    cr_expect_eq(layer_count(), 2);
}

Test(registry, whatever_is_corrupt_is_named_and_poisons_nothing) {
    START(0);
    test_registry_push(registry, image, "app", "v1");
    AUTO_TEST_BLOB struct test_blob config = test_image_config(image);
    const char *digests[] = { config.digest, image->layers[0].blob.digest };
    for (size_t i = 0; i < COUNT_OF(digests); i++) {
        AUTO_FREE char *path = test_registry_blob_path(registry, digests[i]);
        AUTO_FREE char *words = xasprintf("%s: it is corrupt", digests[i]);
        damage(path);
        EXPECT_ERROR(pull("app:v1"), WB_INVALID, words);
        cr_expect_str_eq(shell("find cache -mindepth 2 ! -name '*.lock'"), "");
        damage(path);
    }
    must_pull("app:v1");
}

static json_t *push_for(const char *os, const char *architecture, const char *variant) {
    AUTO_TEST_IMAGE struct test_image *other = test_image_new();
    TEST_LAYER(other, { "f", .text = "other" });
    test_registry_push(registry, other, "app", "other");
    AUTO_TEST_BLOB struct test_blob manifest = test_image_manifest(other);
    json_t *listed = test_blob_descriptor(&manifest);
    json_object_set_new(
        listed, "platform",
        json_pack("{ss ss ss*}", "os", os, "architecture", architecture, "variant", variant));
    return listed;
}

static void push_index(const char *tag, const char *type, json_t *manifests) {
    json_auto_t *index =
        json_pack("{si ss sO}", "schemaVersion", 2, "mediaType", type, "manifests", manifests);
    AUTO_TEST_BLOB struct test_blob blob = test_blob_of_json(index, type);
    test_registry_push_manifest(registry, &blob, "app", tag);
}

Test(registry, an_index_gives_this_hosts_platform_or_names_the_others) {
    START(0);
    test_registry_push(registry, image, "app", "ours");
    json_auto_t *manifests =
        json_pack("[ooo]", push_for("unknown", "unknown", NULL), push_for("linux", "arm", "v7"),
                  push_for("windows", HOST_ARCHITECTURE, NULL));
    push_index("foreign", OCI_INDEX, manifests);
    EXPECT_ERROR(pull("app:foreign"), WB_NOT_FOUND,
                 "only for: linux/arm/v7, windows/" HOST_ARCHITECTURE);
    AUTO_TEST_BLOB struct test_blob manifest = test_image_manifest(image);
    json_t *ours = test_blob_descriptor(&manifest);
    json_object_set_new(ours, "platform",
                        json_pack("{ss ss}", "os", "linux", "architecture", HOST_ARCHITECTURE));
    json_array_append_new(manifests, push_for("linux", HOST_ARCHITECTURE, "v99"));
    json_array_append_new(manifests, ours);
    push_index("oci", OCI_INDEX, manifests);
    push_index("docker", DOCKER_MEDIA "distribution.manifest.list.v2+json", manifests);
    must_pull("app:oci");
    must_pull("app:docker");
}

Test(registry, dockers_own_manifest_is_read) {
    START(0);
    test_registry_push(registry, image, "app", "oci");
    AUTO_TEST_BLOB struct test_blob config = test_image_config(image);
    const char *type = DOCKER_MEDIA "distribution.manifest.v2+json";
    config.media_type = DOCKER_MEDIA "container.image.v1+json";
    image->layers[0].blob.media_type = DOCKER_MEDIA "image.rootfs.diff.tar.gzip";
    json_auto_t *manifest = json_pack("{si ss so s[o]}", "schemaVersion", 2, "mediaType", type,
                                      "config", test_blob_descriptor(&config), "layers",
                                      test_blob_descriptor(&image->layers[0].blob));
    AUTO_TEST_BLOB struct test_blob blob = test_blob_of_json(manifest, type);
    test_registry_push_manifest(registry, &blob, "app", "docker");
    must_pull("app:docker");
}

Test(registry, basic_auth_names_a_missing_or_wrong_password) {
    START(.auth = TEST_REGISTRY_HTPASSWD);
    test_registry_push(registry, image, "app", "v1");
    EXPECT_ERROR(pull("app:v1"), WB_UNAUTHORIZED, "wants a password");
    expect_cure("user and password_file");
    log_in("wrong horse");
    EXPECT_ERROR(pull("app:v1"), WB_UNAUTHORIZED, "refused the password of alice");
    expect_cure("user and password_file");
    log_in(TEST_REGISTRY_PASSWORD);
    must_pull("app:v1");
}

Test(registry, a_token_is_got_once_with_or_without_a_password) {
    START(.auth = TEST_REGISTRY_TOKEN, .tls = true);
    settings.ca_file = registry->ca_file;
    test_registry_push(registry, image, "public/app", "v1");
    test_registry_push(registry, image, "team/app", "v1");
    shell(": >issued");
    must_pull("public/app:v1");
    cr_expect_str_eq(text_at("issued"), "-\n");
    EXPECT_ERROR(pull("team/app:v1"), WB_UNAUTHORIZED, "wants a password");
    log_in("wrong horse");
    EXPECT_ERROR(pull("team/app:v1"), WB_UNAUTHORIZED, "refused the password of alice");
    expect_cure("user and password_file");
    log_in(TEST_REGISTRY_PASSWORD);
    EXPECT_ERROR(pull("others/app:v1"), WB_FORBIDDEN, "does not let alice pull it");
    must_pull("team/app:v1");
}

Test(registry, tls_is_never_given_up_for_a_certificate_or_a_realm) {
    START(.auth = TEST_REGISTRY_TOKEN, .tls = true, .plain_realm = true);
    EXPECT_ERROR(pull("team/app:v1"), WB_UPSTREAM, "certificate");
    expect_cure("ca_file");
    settings.ca_file = registry->ca_file;
    log_in(TEST_REGISTRY_PASSWORD);
    EXPECT_ERROR(pull("team/app:v1"), WB_UPSTREAM, "in the clear");
    cr_expect_str_eq(text_at("issued"), "");
}
