/* Images and setups. Each image is made here, and fetched from an OCI layout. */
#include <fcntl.h>
#include <glob.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/memory.h"
#include "base/text.h"
#include "conformance/client.h"
#include "image/cache.h"
#include "support/images.h"
#include "support/process.h"

#define RECIPE "5e7095e7095e7095e7095e7095e7095e7095e7095e7095e7095e7095e7095e70"
#define OTHER_RECIPE "07e407e407e407e407e407e407e407e407e407e407e407e407e407e407e407e4"

static char *path_of(const char *name) {
    return xasprintf("%s/%s", rig.state_dir, name);
}

/* It becomes the image of the next sandboxes. The label keeps tests that share an engine apart. */
static void fetch(struct test_image *image, const char *recipe) {
    AUTO_FREE char *layout = path_of("layout");
    json_object_set_new(image->config, "author", json_string(rig.deployment));
    test_image_write_layout(image, layout, "v1");
    CHECK_OK(rig_fetch(layout, recipe));
}

static struct client *begin_setup(void) {
    rig.for_setup = true;
    struct client *client = client_new();
    rig.for_setup = false;
    return client;
}

static void keep_setup(struct client *client) {
    CHECK_OK(rig_commit(&client->sandbox, RECIPE));
    CHECK_OK(rig_destroy(client->sandbox.id));
    CHECK(rig.image.is_set_up);
}

/* Returns what it printed. */
static const char *run_job(struct client *client, enum job_kind kind, const char *const *argv) {
    static uint64_t last_id = 1000;
    const struct job_spec spec = { .id = ++last_id,
                                   .kind = kind,
                                   .argv = argv,
                                   .env = (const char *[]){ NULL },
                                   .cwd = "",
                                   .timeout_ms = NEVER,
                                   .output_limit = MIB };
    struct call *call = call_new();
    link_start(client->link, &spec, &(struct view){ .mode = VIEW_FOLLOW }, &call_events, call);
    CHECK_OK(call_wait(call)->error);
    cr_assert_eq(call->result.job.exit_code, 0, "%s: %s: %s", rig.config.name, argv[0],
                 call_text(call, STREAM_ERR));
    return call_text(call, STREAM_OUT);
}

Conformance(images, the_root_is_the_layers_in_order_and_read_only, IMAGES) {
    AUTO_TEST_IMAGE struct test_image *image = test_image_busybox();
    test_image_env(image, "GREETING=hello");
    TEST_LAYER(image, { "app/kept", .text = "first\n" }, { "app/changed", .text = "old\n" },
               { .path = "app/deleted" }, { .path = "app/emptied/old" },
               { "etc/ssl/cert.pem", .text = "its own\n" }, { "open/", .mode = 0777 });
    TEST_LAYER(image, { "app/changed", .text = "new\n" }, { .path = "app/.wh.deleted" },
               { .path = "app/emptied/.wh..wh..opq" }, { .path = "app/emptied/new" });
    fetch(image, NULL);
    CHECK(text_index("GREETING=hello", (const char *const *)rig.image.env.items) >= 0);
    struct client *client = client_new();
    CHECK_PRINTS(client, "cd /app; find . -type f | sort; cat kept changed /etc/ssl/cert.pem",
                 "./changed\n./emptied/new\n./kept\nfirst\nnew\nits own\n");
    CHECK_PRINTS(client, "touch /open/new /etc/passwd 2>&1 | grep -c Read-only", "2\n");
    CHECK_PRINTS(client, "touch new ~/new /tmp/new /dev/shm/new; test ! -e /usr/bin/python3", "");
}

Conformance(images, nothing_of_the_host_lies_on_its_root, IMAGES) {
    static const char script[] = "grep -c '^[^ ]* [^ ]* [^ ]* [^ ]* / ' /proc/self/mountinfo;"
                                 "[ \"$(ls -A /..)\" = \"$(ls -A /)\" ]";
    AUTO_TEST_IMAGE struct test_image *image = test_image_busybox();
    fetch(image, NULL);
    CHECK_PRINTS(client_new(), script, "1\n");
    CHECK_PRINTS(begin_setup(), script, "1\n");
}

Conformance(images, commands_run_as_user_who_owns_the_files_of_uid_1000, IMAGES) {
    AUTO_TEST_IMAGE struct test_image *image = test_image_busybox();
    TEST_LAYER(image, { "etc/passwd", .text = "node:x:1000:1000::/home/node:/bin/sh\n" },
               { "home/node/", .mode = 0700, .uid = 1000, .gid = 1000 },
               { "home/node/own", .text = "mine\n", .mode = 0600, .uid = 1000, .gid = 1000 });
    fetch(image, NULL);
    CHECK_PRINTS(client_new(),
                 "id -un; id -gn; id -u node; pwd; echo ~; cat ~node/own;"
                 "grep ^user: /etc/passwd | cut -d: -f7",
                 "user\nuser\n1000\n/workspace\n/home/user\nmine\n/bin/sh\n");
}

/* Returns the path of a program that is linked against musl, and greets its user by name. */
static char *build_greeter(void) {
    AUTO_BUFFER struct buffer source = { 0 };
    buffer_puts(&source, "char *cuserid(char *); int printf(const char *, ...); char name[32];"
                         "int main(void) { printf(\"hello %s\\n\", cuserid(name)); }");
    char *program = path_of("greet");
    AUTO_OUTCOME struct outcome built =
        process_run(ARGV("musl-gcc", "-x", "c", "-", "-o", program), &source);
    cr_assert_eq(built.status, 0, "musl-gcc: %s", buffer_text(&built.err));
    return program;
}

Conformance(images, one_on_musl_with_no_shell_runs_programs_and_has_its_files_saved, IMAGES) {
    AUTO_FREE char *greeter = build_greeter();
    __attribute__((cleanup(globfree))) glob_t loader = { 0 };
    CHECK(glob("/lib/ld-musl-*.so.1", 0, NULL, &loader) == 0);
    AUTO_TEST_IMAGE struct test_image *image = test_image_new();
    TEST_LAYER(image, { "bin/greet", .source = greeter },
               { loader.gl_pathv[0] + 1, .source = loader.gl_pathv[0] });
    fetch(image, NULL);
    struct client *client = client_claim();
    CHECK(text_equal(run_job(client, JOB_PROGRAM, ARGV("greet")), "hello user\n"));
    run_job(client, JOB_FILES, ARGV("put", "/workspace/unusual-name", ""));
    struct call *save = call_new();
    link_changes(client->link, &(struct changes_spec){ .since = MARK_UNKNOWN, .mark = 1 },
                 &call_events, save);
    CHECK_OK(call_wait(save)->error);
    const struct buffer *saved = &save->output[STREAM_OUT];
    CHECK(memmem(saved->data, saved->size, "unusual-name", strlen("unusual-name")));
}

/* The links lead to a folder of dummies that the test makes. */
Conformance(images, no_link_leads_a_mount_or_a_read_to_the_host, IMAGES) {
    static const char *const places[] = { "etc", "workspace", "proc", "dev", "home", "run", "tmp" };
    AUTO_FREE char *bait = path_of("bait");
    AUTO_FD int folder = folder_open(AT_FDCWD, bait, 0777);
    CHECK(file_replace(folder, "passwd", "bait:x:7:7::/:/bin/sh\n", 0644) == 0);
    struct test_entry links[COUNT_OF(places) + 1] = { 0 };
    for (size_t i = 0; i < COUNT_OF(places); i++)
        links[i] = (struct test_entry){ places[i], .symlink = bait };
    AUTO_TEST_IMAGE struct test_image *image = test_image_busybox();
    test_image_add(image, links);
    fetch(image, NULL);
    struct client *client = client_rival(&(struct client){ .sandbox = rig_name() });
    struct wb_error outcome = rig_create(&client->sandbox);
    if (outcome.code == WB_OK || rig.provider->can.host_paths) { /* a runtime may refuse it */
        CHECK_OK(outcome);
        CHECK_OK(client_attach(client, 1)->error);
        CHECK_PRINTS(client, "touch new /tmp/new; cat /proc/1/comm; ! grep bait /etc/passwd",
                     "warmbox-agent\n");
    }
    CHECK(unlinkat(folder, "passwd", 0) == 0 && rmdir(bait) == 0);
}

Conformance(images, host_paths_are_shown_and_masked_among_its_files, IMAGES | ON_THIS_HOST) {
    AUTO_FREE char *keys = path_of("data/project/.ssh/keys");
    AUTO_FD int folder = folder_open(AT_FDCWD, keys, 0755);
    AUTO_TEST_IMAGE struct test_image *image = test_image_busybox();
    TEST_LAYER(image, { .path = "sys/stray" }, { "var", .symlink = "/bin" });
    fetch(image, NULL);
    strings_push(&rig.write, path_of("data"));
    AUTO_FREE char *script = xasprintf("cd %s/data; touch new; find . | sort", rig.state_dir);
    CHECK(folder >= 0);
    CHECK_PRINTS(client_new(), script, ".\n./new\n./project\n./project/.ssh\n");
}

Conformance(images, a_setup_runs_as_root_and_is_found_again_by_its_recipe, IMAGES) {
    AUTO_TEST_IMAGE struct test_image *image = test_image_busybox();
    TEST_LAYER(image, { .path = "opt/old/file" });
    fetch(image, RECIPE);
    const struct wb_image base = rig.image;
    struct client *setup = begin_setup();
    CHECK_PRINTS(setup,
                 "set -e; id -u; echo ~; echo app:x:1234:0::/:/bin/sh >>/etc/passwd;"
                 "chroot / true; rm /bin/vi;"
                 "rm -r /opt/old; mkdir /opt/old; echo made >/opt/new; chown app /opt/new;"
                 "su app -c 'touch /tmp/scratch'; sleep 900 >>/opt/new &",
                 "0\n/root\n");
    keep_setup(setup);
    const struct wb_image made = rig.image;
    CHECK(!base.is_set_up && !text_equal(made.id, base.id) && text_equal(made.digest, base.digest));
    fetch(image, RECIPE);
    CHECK(rig.image.is_set_up && text_equal(rig.image.id, made.id));
    struct client *client = client_new();
    CHECK_PRINTS(client, "id -un; id -u app; cat /opt/new; ls /opt/old; test ! -e /bin/vi",
                 "user\n1234\nmade\n");
    CHECK_PRINTS(client, "stat -c %U /opt/new; ls /tmp", geteuid() == 0 ? "app\n" : "user\n");
    fetch(image, OTHER_RECIPE);
    CHECK(!rig.image.is_set_up && text_equal(rig.image.id, base.id));
}

Conformance(images, a_setup_is_confined_and_leaves_nothing_unless_committed, IMAGES) {
    AUTO_TEST_IMAGE struct test_image *image = test_image_busybox();
    fetch(image, RECIPE);
    struct client *setup = begin_setup();
    CHECK_PRINTS(setup,
                 "touch /made; echo >/etc/passwd; ! mount -t tmpfs none /tmp && "
                 "! mknod /zero c 1 5 && ! cat /proc/1/environ && tail -n +2 /proc/net/route",
                 "");
    CHECK_OK(rig_destroy(setup->sandbox.id));
    fetch(image, RECIPE);
    CHECK(!rig.image.is_set_up);
    CHECK_PRINTS(client_new(), "test ! -e /made && id -u root", "0\n");
}

Conformance(images, the_tallest_one_can_be_set_up, IMAGES | ON_THIS_HOST) {
    AUTO_TEST_IMAGE struct test_image *image = test_image_busybox();
    while (image->layer_count < IMAGE_MAX_LAYERS) {
        AUTO_FREE char *path = xasprintf("floors/%zu", image->layer_count);
        TEST_LAYER(image, { .path = path });
    }
    fetch(image, RECIPE);
    struct client *setup = begin_setup();
    CHECK_PRINTS(setup, "touch /floors/roof", "");
    keep_setup(setup);
    CHECK_PRINTS(client_new(), "ls /floors | wc -l", "128\n");
}

Conformance(images, collection_spares_only_what_is_kept_or_in_use, IMAGES) {
    AUTO_TEST_IMAGE struct test_image *image = test_image_busybox();
    fetch(image, NULL);
    CHECK_OK(rig_collect(rig.image.id));
    struct client *adopted = client_claim();
    rig_close();
    const struct wb_image used = rig.image;
    CHECK_OK(rig_open());
    CHECK_OK(rig_collect(NULL));
    TEXT_COPY(rig.image.id, used.id);
    CHECK_PRINTS(adopted, "cat /etc/group | grep -c root", "1\n");
    CHECK_OK(rig_destroy(client_new()->sandbox.id));
    CHECK_OK(rig_destroy(adopted->sandbox.id));
    CHECK_OK(rig_collect(NULL));
    struct wb_sandbox late = rig_name();
    CHECK_CODE(rig_create(&late), WB_NOT_FOUND);
}
