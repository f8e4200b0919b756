/* What becomes of an image that the engine has: its fitting, its setup and their collection. */
#include <sys/stat.h>

#include "docker/desk.h"

#define RECIPE "1111111111111111111111111111111111111111111111111111111111111111"
#define OTHER_RECIPE "2222222222222222222222222222222222222222222222222222222222222222"

#define SHOW_OURS "stat -c \\\"%n %F %u %a\\\" /.warmbox /.warmbox/agent /home/user /tmp /workspace"
#define OURS                                                                                       \
    "/.warmbox directory 0 755\n/.warmbox/agent regular file 0 555\n"                              \
    "/home/user directory 1000 755\n/tmp directory 0 1777\n/workspace directory 1000 755\n"

static const char *id_of(const char *name) {
    return text_at(engine_ask("GET", format("/images/%s/json", name), NULL), "Id");
}

/* Returns the container, which has ended. */
static const char *set_up(struct wb_image *image, const char *recipe, const char *script) {
    const char *id = container_of(image->id, script,
                                  ", 'User': '0', 'Env': ['PROXY=x', 'A=setup'], "
                                  "'Labels': {'warmbox.sandbox': 'the-setup'}");
    run_container(id);
    EXPECT_OK(docker_image_commit(desk.api, id, recipe, image, &desk.err));
    return id;
}

static void remove_container(const char *id) {
    engine_ask("DELETE", format("/containers/%s", id), NULL);
}

DESK(fitting, an_image_that_the_engine_has_gains_the_agent_and_user_with_no_pull) {
    desk_connect(shared_engine());
    struct test_image *made = busybox_image();
    test_image_env(made, "GREETING=hello");
    TEST_LAYER(made, { "etc/passwd", .text = "node:x:1000:1000::/home/node:/bin/sh\n" });
    const char *name = user_loads(made);

    const struct wb_image *image = FETCH(name);
    cr_assert_str_eq(image->digest, id_of(name));
    cr_assert_geq(text_index("GREETING=hello", (const char *const *)image->env.items), 0);
    cr_assert_not(image->is_set_up);
    cr_assert_str_eq(run_in(image->id, SHOW_OURS "; id -un; cat /etc/passwd"),
                     OURS "user\nuser:*:1000:1000:user:/home/user:/bin/sh\n"
                          "node:x:1000:1000::/home/node:/bin/sh\n");
    cr_assert_eq(our_fittings(), 0);
}

DESK(fitting, it_is_done_once_for_each_image_under_a_name) {
    desk_connect(shared_engine());
    const char *name = user_loads(small_image());
    const char *first = FETCH(name)->id;
    cr_assert_str_eq(FETCH(name)->id, first);
    cr_assert_eq(our_images(), 1);

    cr_assert_str_neq(FETCH(user_loads(small_image()))->id, first);
}

DESK(fitting, links_at_our_paths_are_replaced_and_never_written_through) {
    desk_connect(shared_engine());
    const char *outside = format("%s/outside", desk.folder);
    on_host(format("mkdir %s; echo host > %s/group", outside, outside));
    struct test_image *made = busybox_image();
    TEST_LAYER(made, { ".warmbox", .symlink = outside }, { "home", .symlink = "/bin" },
               { "workspace", .symlink = format("../../../../../../../..%s", outside) },
               { "run", .text = "a file" }, { "tmp", .symlink = "/bin" },
               { "store/passwd", .text = "linked:x:7:7::/:\n" },
               { "store/link", .symlink = "/store/passwd" },
               { "etc/passwd", .symlink = "../store/link" },
               { "etc/group", .symlink = format("%s/group", outside) });

    cr_assert_str_eq(run_in(FETCH(user_loads(made))->id,
                            SHOW_OURS "; test ! -e /bin/user; cut -d: -f1 /store/passwd "
                                      "/etc/passwd /etc/group"),
                     OURS "linked\nuser\nlinked\nuser\nroot\nnogroup\n");
    cr_assert_str_eq(on_host(format("cd %s; grep -r ''", outside)), "group:host\n");
}

DESK(fitting, accounts_that_are_no_files_count_as_missing) {
    desk_connect(shared_engine());
    struct test_image *made = small_image();
    TEST_LAYER(made, { "etc/passwd", .type = S_IFIFO }, { "etc/group/inside", .text = "x" });
    FETCH(user_loads(made));
}

DESK(fitting, an_image_that_cannot_be_fitted_is_refused_and_leaves_nothing) {
    desk_connect(shared_engine());
    struct test_image *huge = small_image();
    TEST_LAYER(huge, { "etc/group", .text = repeated("g:x:1:\n", 200 * 1000) });
    EXPECT_FAILURE(try_fetch(user_loads(huge), &(struct wb_fetch){ 0 }, NULL), WB_TOO_LARGE,
                   "/etc/group: it is over 1024 KiB");

    struct test_image *looped = small_image();
    TEST_LAYER(looped, { "etc/passwd", .symlink = "passwd" });
    cr_assert_lt(try_fetch(user_loads(looped), &(struct wb_fetch){ 0 }, NULL), 0);
    EXPECT_TEXT(desk.err.message, "the image's /etc/passwd");

    struct test_image *covered = small_image();
    json_object_set(json_object_get(covered->config, "config"), "Volumes",
                    json_of("{'/etc/': {}}"));
    EXPECT_FAILURE(try_fetch(user_loads(covered), &(struct wb_fetch){ 0 }, NULL), WB_UNSUPPORTED,
                   "VOLUME at /etc/");
    cr_assert_eq(our_fittings() + our_images(), 0);
}

DESK(fitting, with_no_image_the_root_is_bare_and_runs_the_hosts_software) {
    desk_connect(shared_engine());
    const struct wb_image *image = FETCH(NULL);
    cr_assert_str_empty(image->digest);
    cr_assert_str_eq(FETCH(NULL)->id, image->id);
    const char *id = container_of(image->id, "getent passwd user",
                                  ", 'HostConfig': {'Binds': ['/usr:/usr:ro', '/bin:/bin:ro', "
                                  "'/lib:/lib:ro', '/usr/lib64:/lib64:ro']}");
    cr_assert_str_eq(run_container(id), "user:*:1000:1000:user:/home/user:/bin/bash\n");
}

DESK(fitting, a_setup_is_kept_for_its_recipe_without_its_containers_env_or_labels) {
    desk_connect(shared_engine());
    struct test_image *made = busybox_image();
    test_image_env(made, "A=base");
    const char *name = user_loads(made);
    struct wb_image *image = FETCH(name, .recipe = RECIPE);
    cr_assert_not(image->is_set_up);
    set_up(image, RECIPE, "echo made > /made; rm -r /.warmbox /etc/passwd");
    cr_assert(image->is_set_up);

    const struct wb_image *again = FETCH(name, .recipe = RECIPE);
    cr_assert(again->is_set_up);
    cr_assert_str_eq(again->id, image->id);
    cr_assert_str_eq(again->digest, id_of(name));
    cr_assert_eq(again->env.count, image->env.count);
    cr_assert_str_eq(run_in(again->id, SHOW_OURS "; echo $(cat /made) $A $PROXY $(id -un)"),
                     OURS "made base user\n");
    EXPECT_JSON(engine_ask("GET", format("/images/%s/json", again->id), NULL),
                "{'Config': {'Labels': {'warmbox.sandbox': ''}}}");
    cr_assert_not(FETCH(name, .recipe = OTHER_RECIPE)->is_set_up);
}

/* A new agent has the same effect: its fitting has another tag, which is not there yet. */
DESK(fitting, a_setup_outlives_the_fitting_that_was_made_of_it) {
    desk_connect(shared_engine());
    const char *name = user_loads(busybox_image());
    struct wb_image *image = FETCH(name);
    set_up(image, RECIPE, "touch /made");
    engine_ask("DELETE", format("/images/%s?noprune=1", image->id), NULL);

    const struct wb_image *refitted = FETCH(name, .recipe = RECIPE);
    cr_assert(refitted->is_set_up);
    cr_assert_str_eq(run_in(refitted->id, "ls /made | cat"), "/made\n");
}

DESK(collecting, what_is_kept_or_in_use_stays_with_all_that_it_was_made_from) {
    desk_connect(shared_engine());
    const char *name = user_loads(busybox_image());
    struct wb_image *kept = FETCH(name);
    struct wb_image *used = FETCH(name);
    remove_container(set_up(kept, RECIPE, "true"));
    remove_container(set_up(used, OTHER_RECIPE, "true"));
    const char *container = container_of(used->id, "true", "");

    collect_but(ARGV(kept->id));
    cr_assert_eq(our_images(), 5);
    cr_assert_str_eq(FETCH(name, .recipe = OTHER_RECIPE)->id, used->id);

    remove_container(container);
    collect_but(ARGV(kept->id));
    cr_assert_eq(our_images(), 3);
    cr_assert_str_eq(FETCH(name, .recipe = RECIPE)->id, kept->id);

    collect_but(NULL);
    cr_assert_eq(our_images(), 0);
    cr_assert(engine_has_image(name));
}

DESK(collecting, an_image_that_lost_its_tag_to_a_twin_goes_too) {
    desk_connect(shared_engine());
    const char *name = user_loads(busybox_image());
    struct wb_image *first = FETCH(name);
    struct wb_image *second = FETCH(name);
    remove_container(set_up(first, RECIPE, "touch /first"));
    remove_container(set_up(second, RECIPE, "touch /second"));

    collect_but(NULL);
    cr_assert_eq(our_images(), 0);
}

DESK(collecting, the_users_images_stay_even_if_untagged_or_built_on_ours) {
    desk_connect(shared_engine());
    const struct wb_image *old = FETCH(user_loads(small_image()));
    const struct wb_image *new = FETCH(user_loads(small_image()));
    const char *container = container_of(new->id, "true", "");
    const char *built =
        text_at(engine_ask("POST", format("/commit?container=%s", container), "{}"), "Id");
    remove_container(container);
    bool had_old = engine_has_image(old->digest);

    collect_but(NULL);
    cr_assert_not(engine_has_image(old->id));
    cr_assert(had_old && engine_has_image(old->digest));
    cr_assert(engine_has_image(built));
}

DESK(collecting, a_crashed_fittings_container_goes_but_no_sandbox_and_nothing_of_another_owner) {
    desk_connect(shared_engine());
    const char *name = user_loads(small_image());
    const struct wb_image *image = FETCH(name);
    container_of(image->id, "a sandbox", "");
    container_of(name, "", format(", 'Labels': {'warmbox.fitting': '%s'}", desk.owner));
    collect_but(NULL);
    cr_assert_eq(our_fittings(), 0);
    cr_assert_eq(docker_count_containers(desk.host, format(DOCKER_OWNER_LABEL "=%s", desk.owner)),
                 1);

    const struct wb_image *unused = FETCH(NULL);
    TEXT_COPY(desk.owner, format("%s-2", desk.owner));
    desk_connect(desk.host);
    collect_but(NULL);
    cr_assert(engine_has_image(unused->id));
}
