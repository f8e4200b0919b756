#include "base/memory.h"
#include "support.h"

SUITE_WITH_FILES(images);

#define HEX "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

Test(images, a_name_means_what_it_does_to_docker) {
    static const char *const cases[][2] = {
        { "python", IMAGE_DEFAULT_HOST "/library/python:latest" },
        { "python:3.12-slim", IMAGE_DEFAULT_HOST "/library/python:3.12-slim" },
        { "docker://index." IMAGE_DEFAULT_HOST "/python",
          IMAGE_DEFAULT_HOST "/library/python:latest" },
        { "team/app_v2", IMAGE_DEFAULT_HOST "/team/app_v2:latest" },
        { "Images.Example.com/a/b/c:V1", "images.example.com/a/b/c:V1" },
        { "localhost/app", "localhost/app:latest" },
        { "127.0.0.1:5000/app", "127.0.0.1:5000/app:latest" },
        { "[::1]:5000/app@sha256:" HEX, "[::1]:5000/app@sha256:" HEX },
        { "host:5000/app:1@sha256:" HEX, "host:5000/app:1@sha256:" HEX },
        { "/srv/a:b.tar", "/srv/a:b.tar" },
        { "./app.tar", "/etc/warmbox/app.tar" },
        { "oci:layout:v1", "/etc/warmbox/layout:v1" },
        { "docker-archive:/srv/all.tar:app:1", "/srv/all.tar:app:1" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct image_name name;
        struct wb_error err;
        cr_assert_eq(image_name_parse(cases[i][0], "/etc/warmbox", &name, &err), 0, "%s: %s",
                     cases[i][0], err.message);
        AUTO_FREE char *spelled = image_name_spell(&name);
        cr_expect_str_eq(spelled, cases[i][1]);
    }
}

Test(images, a_bad_name_says_what_is_wrong) {
    refused(TEMPLATE("image: Python"), "1: templates.t.image: expected [HOST/]NAME[:TAG]");
    refused(TEMPLATE("image: 'python:'"), "expected a tag");
    refused(TEMPLATE("image: 'a/../b'"), "expected [HOST/]NAME");
    refused(TEMPLATE("image: 'python@sha256:abc'"), "64 hex digits");
    refused(TEMPLATE("image: 'https://example.com/a'"), "no scheme");
    refused(TEMPLATE("image: '~/a.tar'"), "not expanded");
    refused(TEMPLATE("image: 'oci:'"), "expected a path");
}

Test(images, setup_needs_an_image_and_an_image_needs_isolation) {
    refused(TEMPLATE("setup: [a]"), "templates.t.setup: needs an image");
    refused("providers: {local: }\n" TEMPLATE("image: a"), "runs no image");
    refused(TEMPLATE("image: a, setup: [{echo a: b}]"), "quote one");
    warned(TEMPLATE("image: a, setup_egress: [example.com]"), "no effect without");
}

Test(images, a_root_folder_may_hold_none_of_the_daemons_secrets) {
    refused(format("registries: {a.test: {user: ci, password_file: %s}}\n" TEMPLATE("image: %s"),
                   file_of("password", "sesame"), path_of("")),
            "t.image: sandboxes would get all of this folder: it is or contains");
    refused("state_dir: /srv/state\n" TEMPLATE("image: /srv/state/redis"),
            "inside the state folder");
}

static void compare(const char *one, const char *other, bool same_digest, bool same_recipe) {
    struct config *a = load(format(TEMPLATE("%s"), one)), *b = load(format(TEMPLATE("%s"), other));
    cr_expect_eq(!strcmp(a->templates->digest, b->templates->digest), same_digest, "%s", other);
    cr_expect_eq(!strcmp(a->templates->recipe, b->templates->recipe), same_recipe, "%s", other);
    config_free(a);
    config_free(b);
}

Test(images, only_what_setup_sees_runs_it_again) {
    const char *usual = "image: a, setup: [x, y]";
    compare(usual, "image: 'library/a:latest', setup: [x, y], setup_egress: [a.test]", true, true);
    compare(usual, "image: a, setup: [x, y], limits: {cpu: 2}, start: z", false, true);
    compare(usual, "image: b, setup: [x, y]", false, true);
    compare(usual, "image: a, setup: [\"x\\ny\"]", false, false);
    compare(usual, "image: a, setup: [x, y], env: {A: b}", false, false);
}

Test(images, a_registrys_password_is_read_as_people_save_it) {
    struct config *config =
        load(format("registries: {'Images.test:5000': {user: ci, password_file: %s}}",
                    file_of("password", "\xEF\xBB\xBFopen sesame\r\n")));
    cr_assert_str_eq(config_registry(config, "images.test:5000")->password, "open sesame");
    config_free(config);
    refused("registries: {a.test: {user: ci}}", "needs both");
    refused("registries: {a.test: {user: ci, password: b}}", "never written here");
    refused("registries: {'https://a.test': {}}", "no scheme");
    refused("registries: {a.test: , A.test: }", "listed twice");
}

Test(images, docker_needs_only_its_name_and_a_runtime_chooses_the_link) {
    struct config *config = load("providers: {docker: , native: ,"
                                 " safe: {type: docker, host: /run/d.sock, runtime: runsc}}");
    cr_expect_eq(config_provider(config, "docker")->link, LINK_SOCKET);
    cr_expect_eq(config_provider(config, "safe")->link, LINK_EXEC);
    cr_expect_str_eq(config_provider(config, "safe")->host, "unix:///run/d.sock");
    config_free(config);
    refused("providers: {docker: {host: 'tcp://a:2375'}}", "forward its socket");
    warned("providers: {native: {runtime: runsc}}", "has no effect on the type native");
}

Test(images, the_examples_load) {
    static const char *const names[] = { "python-data", "node", "web-server" };
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        AUTO_FREE char *path = source_path(format("deploy/%s.yaml", names[i]));
        struct wb_error err;
        struct config *config = config_load(path, &err);
        cr_assert_not_null(config, "%s", err.message);
        cr_expect_eq(config->templates->image.kind, IMAGE_REGISTRY);
        config_free(config);
    }
}
