#include <sys/wait.h>

#include "operation.h"

TestSuite(pack, .init = workspace_open, .fini = workspace_close, .timeout = 120);

static void expect_listed(const char *sorted) {
    const char *lines = entries_put_out();
    save("lines", lines, strlen(lines));
    expect_output("sort lines", sorted);
}

Test(pack, a_listing_shows_every_link_as_a_link) {
    sh("cd ws; mkdir d; touch f d/inner; mkfifo p; ln -s f to-f; ln -s d to-d;"
       "ln -s missing to-none; ln -s to-self to-self");
    SUCCEEDS("list", ".");
    expect_listed("d d\nf f\np p\nto-d l d\nto-f l f\nto-none l missing\nto-self l to-self\n");
    SUCCEEDS("list", "to-d");
    expect_listed("inner f\n");
}

Test(pack, only_a_folder_can_be_listed_or_packed) {
    sh("mkfifo ws/p");
    FAILS(WB_INVALID, "p: Not a directory", "list", "p");
    FAILS(WB_INVALID, "p: Not a directory", "pack", "p");
    FAILS(WB_NOT_FOUND, "missing", "list", "missing");
    FAILS(WB_NOT_FOUND, "missing", "pack", "missing");
}

Test(pack, a_listing_is_refused_just_past_its_limit) {
    char first[32];
    char name[32];
    for (int i = 0; i < ENTRY_MAX_LISTED; i++) { /* links are quicker to make than files */
        (void)snprintf(first, sizeof first, "ws/%d", i - i % 1000);
        (void)snprintf(name, sizeof name, "ws/%d", i);
        if ((i % 1000 ? link(first, name) : mkfifo(name, 0600)) < 0)
            cr_assert_fail("cannot make %s", name);
    }
    SUCCEEDS("list", ".");
    sh("touch ws/more");
    FAILS(WB_TOO_LARGE, "100000", "list", ".");
}

Test(pack, a_tree_comes_in_order_with_shared_files_once_and_no_sockets) {
    sh("cd ws; mkdir a empty; echo text >a/f; ln a/f b; ln -s a c");
    cr_assert_eq(mknod("ws/socket", S_IFSOCK | 0600, 0), 0);
    SUCCEEDS("pack", ".");
    cr_expect_str_eq(entries_put_out(), "a d\na/f f\nb h a/f\nc l a\nempty d\n");
}

Test(pack, nothing_unreadable_is_left_out_in_silence) {
    sh("cd ws; mkdir -p a b/d c/d; touch a/f b/d/f c/d/f; chmod 0 a/f b/d; chmod 400 c/d");
    FAILS(WB_FORBIDDEN, "f: Permission denied", "pack", "a");
    FAILS(WB_FORBIDDEN, "d: Permission denied", "pack", "b");
    FAILS(WB_FORBIDDEN, "Permission denied", "pack", "c");
}

/* Runs a script while pack is held up, by a full pipe, in the middle of its first file. */
static void pack_during(const char *script) {
    int ends[2];
    int status = -1;
    char bytes[4096];
    AUTO_FD int out = creat("out", 0644);
    cr_assert_eq(pipe2(ends, O_CLOEXEC), 0);
    pid_t child = operation_start(WORDS("pack", "."), STDIN_FILENO, ends[1]);
    fd_release(&ends[1]);
    ssize_t got = read(ends[0], bytes, sizeof bytes);
    sh(script);
    for (; got > 0; got = read(ends[0], bytes, sizeof bytes))
        cr_assert_eq(fd_write_all(out, bytes, (size_t)got), 0);
    cr_assert(waitpid(child, &status, 0) == child && status == 0);
}

Test(pack, files_that_grow_shrink_or_vanish_meanwhile_leave_the_stream_whole) {
    sh("cd ws; truncate -s 2M a; touch b c");
    pack_during("truncate -s 3M ws/a");
    cr_expect_str_eq(entries_put_out(), "a f\nb f\nc f\n");
    pack_during("rm ws/b; truncate -s 0 ws/a");
    cr_expect_str_eq(entries_put_out(), "a f\nc f\n");
}

Test(pack, any_tree_unpacks_as_it_was_packed_also_over_itself) {
    for (unsigned seed = 1; seed <= 12; seed++) {
        unsigned state = seed;
        AUTO_FREE char *tree = xasprintf("../tree-%u", seed);
        AUTO_FREE char *copy = xasprintf("../copy-of-%u", seed);
        random_tree(&state, tree + strlen("../"), 3);
        SUCCEEDS("pack", tree);
        cr_assert_eq(rename("out", "in"), 0);
        for (int round = 0; round < 2; round++) {
            SUCCEEDS("unpack", copy);
            expect_same_trees(tree + strlen("../"), copy + strlen("../"));
        }
    }
}
