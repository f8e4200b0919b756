#include <criterion/criterion.h>
#include <string.h>

#include "base/buffer.h"
#include "base/exclude.h"

#define PATHS(...) ((const char *const[]){ __VA_ARGS__, NULL })

static void sorts(const char *pattern, const char *const *left_out, const char *const *kept) {
    struct wb_error err = { 0 };
    cr_assert_eq(exclude_check(pattern, &err), 0, "%s", err.message);
    for (; *left_out; left_out++)
        cr_expect(exclude_matches(PATHS(pattern), *left_out), "%s keeps %s", pattern, *left_out);
    for (; *kept; kept++)
        cr_expect_not(exclude_matches(PATHS(pattern), *kept), "%s leaves out %s", pattern, *kept);
}

static void refused(const char *pattern, const char *cause) {
    struct wb_error err = { 0 };
    cr_assert_eq(exclude_check(pattern, &err), -1, "accepted: %s", pattern);
    cr_expect(err.code == WB_INVALID && strstr(err.message, cause), "%s", err.message);
}

Test(exclude, a_name_matches_at_any_depth_in_every_saved_folder) {
    for (const char *const *pattern = PATHS(".cache", ".cache/", "**/.cache"); *pattern; pattern++)
        sorts(*pattern, PATHS("workspace/.cache", "home/user/.cache", "tmp/a/b/.cache"),
              PATHS("workspace/.cached", "workspace/a.cache", "workspace/.CACHE"));
    sorts("*.log", PATHS("workspace/a.log", "tmp/a/.log", "tmp/caf\xE9.log"),
          PATHS("workspace/a.logs"));
    sorts("\\[id\\]", PATHS("workspace/[id]"), PATHS("workspace/i"));
    sorts("~$*", PATHS("workspace/~$a.docx"), PATHS("workspace/a"));
}

Test(exclude, a_relative_path_starts_at_the_workspace) {
    sorts("./dist", PATHS("workspace/dist"), PATHS("workspace/a/dist", "tmp/dist"));
    sorts("build//cache/", PATHS("workspace/build/cache"),
          PATHS("workspace/build", "workspace/a/build/cache", "home/user/build/cache"));
    sorts("*/out", PATHS("workspace/a/out"), PATHS("workspace/out", "workspace/a/b/out"));
}

Test(exclude, two_stars_span_any_number_of_folders) {
    sorts(".cache/**", PATHS("workspace/.cache/a", "workspace/.cache/a/b"),
          PATHS("workspace/.cache"));
    sorts("src/**/*.o", PATHS("workspace/src/a.o", "workspace/src/a/b/c.o"),
          PATHS("workspace/a.o", "workspace/src/a/b.c"));
    sorts("**/a/b", PATHS("tmp/a/b", "workspace/a/a/b"), PATHS("workspace/a/x/b"));
    sorts("/**/x", PATHS("home/user/a/x"), PATHS("home/user/a"));
}

Test(exclude, an_absolute_path_matches_only_there) {
    sorts("/home/user/.npm", PATHS("home/user/.npm"), PATHS("workspace/home/user/.npm"));
    sorts("/home/*/.npm", PATHS("home/user/.npm"), PATHS("home/user/a/.npm"));
    sorts("/tmp/*", PATHS("tmp/a", "tmp/.a"), PATHS("tmp", "workspace/tmp/a"));
}

Test(exclude, a_saved_folder_is_emptied_only_by_its_absolute_path_and_never_left_out) {
    sorts("/tmp", PATHS("tmp/a"), PATHS("tmp", "workspace/tmp"));
    sorts("/home/", PATHS("home/user/a"), PATHS("home", "home/user"));
    sorts("user", PATHS("workspace/user"), PATHS("home/user", "home/user/a"));
    sorts("**/tmp/*", PATHS("workspace/tmp/a"), PATHS("tmp/a"));
    sorts("*", PATHS("tmp/a"), PATHS("workspace", "home", "home/user", "tmp", ""));
}

Test(exclude, any_pattern_of_a_list_is_enough) {
    cr_expect(exclude_matches(PATHS("a", "b"), "workspace/b"));
    cr_expect_not(exclude_matches(PATHS("a", "b"), "workspace/c"));
    cr_expect_not(exclude_matches(NULL, "workspace/c"));
}

Test(exclude, a_pattern_that_would_not_do_what_it_seems_to_is_refused_with_the_cause) {
    refused("", "1 to 255 bytes");
    refused("!keep", "bring back");
    refused("~/.npm", "start it with /home/user");
    refused("$HOME/.npm", "start it with /home/user");
    refused("$TMPDIR/a", "not expanded");
    refused("/var/cache", "outside /workspace");
    refused("/dist", "starts with ./");
    refused("/home/ubuntu/.npm", "outside /workspace");
    refused("/", "names nothing");
    refused("./", "names nothing");
    refused("..", "write the path in full");
    refused("/tmp/../etc", "write the path in full");
    refused("a/./b", "write the path in full");
    refused("src/**.o", "within a name");
    refused("*.{log,tmp}", "braces");
    refused("build\\cache", "backslash");
    refused("build\\", "backslash");
    refused("dist\r", "line break");
    refused("dist ", "ends with a space");
}

Test(exclude, the_longest_pattern_is_matched_without_exponential_search) {
    AUTO_BUFFER struct buffer spans = { 0 }, stars = { 0 }, path = { 0 };
    buffer_puts(&path, "tmp/");
    for (int i = 0; i < 50; i++) {
        buffer_puts(&spans, "**/a/");
        buffer_puts(&stars, "*a");
        buffer_puts(&path, "a/a/");
    }
    for (int i = 0; i < 255; i++)
        buffer_puts(&path, "a");
    buffer_puts(&spans, "other");
    buffer_puts(&stars, "b");
    sorts(spans.data, PATHS(NULL), PATHS(path.data));
    sorts(stars.data, PATHS(NULL), PATHS(path.data));
    buffer_puts(&spans, "s");
    refused(spans.data, "1 to 255 bytes");
}
