/* Every save here also checks that the streams so far add up to the volume. */
#include <linux/capability.h>
#include <sys/syscall.h>
#include <sys/xattr.h>

#include "unit/volume/desk.h"

VolumeTest(changes, an_untouched_volume_needs_no_hold_and_no_journal, 2) {
    (void)sh("ls -R ..");
    cr_expect(changes_are_none(&desk.spec) && changes_journal() < 0);
    cr_assert_eq(setxattr("../tmp", "user.a", "", 0, 0) == 0 || chmod("../tmp", 0700) == 0, true);
    cr_expect(!changes_volume_is_untouched() && *desk_save());
}

VolumeTest(changes, only_what_has_changed_is_sent, WITH_A_JOURNAL) {
    (void)after("mkdir -p a/b c; echo 1 >a/b/f; echo 2 >a/g; echo 3 >c/h");
    EXPECT_PATHS(after("cat a/g"), "");
    EXPECT_PATHS(after("echo 4 >>a/b/f"), "workspace/a/b/f\n");
    EXPECT_PATHS(after("chmod 600 a/g; chmod 700 ../home/user"), "home/user\nworkspace/a/g\n");
    EXPECT_PATHS(after("rm -r c; touch a-"), "workspace\nworkspace/a-\n-workspace/c\n");
    EXPECT_PATHS(desk_take(), "");
    cr_expect(changes_are_none(&desk.spec));
    desk.spec.thorough = true;
    EXPECT_PATHS(desk_save(), "");
}

VolumeTest(changes, a_rewrite_within_one_tick_with_its_time_put_back_is_seen, ALWAYS) {
    const struct timespec times[2] = { { .tv_sec = 1 }, { .tv_sec = 1 } };
    for (int i = 0; i < 200; i++) {
        save("f", &i, sizeof i);
        cr_assert_eq(utimensat(AT_FDCWD, "f", times, 0), 0);
        (void)desk_save();
    }
}

VolumeTest(changes, folders_can_be_moved_replaced_and_exchanged, ALWAYS) {
    (void)after("mkdir -p a/in b/in c; echo a >a/in/f; echo b >b/in/f; echo x >b/x; echo f >f");
    cr_assert_eq(renameat2(AT_FDCWD, "a", AT_FDCWD, "b", RENAME_EXCHANGE), 0);
    (void)desk_save();
    (void)after("echo more >>a/in/f; mv -T b c");
    (void)after("mv c/in z; echo z >>z/f; mv a c/a; mv c/a a");
    (void)after("rm f; mkdir -p f/new; echo deep >f/new/f; rm -r a; echo file >a");
    (void)after("rm -r z f; mkdir f z; echo again >z/f");
    (void)after("echo still >>z/f; mv ../tmp ../gone; rmdir ../gone");
    (void)after("mkdir ../tmp; echo back >../tmp/f");
}

VolumeTest(changes, a_nameless_file_counts_once_it_is_linked, ALWAYS) {
    (void)after("touch other");
    AUTO_FD int fd = open(".", O_TMPFILE | O_WRONLY, 0644);
    AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", fd);
    cr_assert(write(fd, "a", 1) == 1 &&
              linkat(AT_FDCWD, path, AT_FDCWD, "f", AT_SYMLINK_FOLLOW) == 0);
    (void)desk_save();
    cr_assert_eq(write(fd, "b", 1), 1);
    (void)desk_save();
}

VolumeTest(changes, a_write_through_any_name_brings_all_names, ALWAYS) {
    desk.spec.exclude = (const char *[]){ "cache", NULL };
    (void)after("mkdir cache d; echo 1 >f; ln f d/g; ln f ../tmp/h; echo 1 >single");
    cr_expect(strstr(after("echo 2 >>d/g"), "tmp/h\n"));
    (void)after("ln single cache/x; echo 2 >>cache/x");
    (void)after("rm cache/x; mkdir new; ln single new/x; echo 3 >>new/x; rm -r new");
    (void)after("mv d cache/d");
    AUTO_FD int fd = open("f", O_WRONLY | O_APPEND);
    (void)after("rm f");
    cr_assert_eq(write(fd, "3", 1), 1);
    (void)desk_save();
}

VolumeTest(changes, attributes_alone_are_a_change, 1) {
    (void)after("mkdir d; touch f");
    cr_assert(setxattr("f", "user.b", "\0x", 2, 0) == 0 && setxattr("f", "user.a", "", 0, 0) == 0 &&
              setxattr("d", "user.c", "d", 1, 0) == 0);
    EXPECT_PATHS(desk_save(), "workspace/d\nworkspace/f\n");
    cr_expect(
        memmem(desk.stream.data, desk.stream.size, "user.a\0\0\0\0\0user.b\0\2\0\0\0\0x", 24));
}

VolumeTest(changes, an_agent_with_no_capability_reads_locked_files_and_locks_them_again, 1) {
    struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
    (void)sh("mkdir -p a/b; echo contents >a/b/f");
    cr_assert_eq(setxattr("a/b/f", "user.a", "value", 5, 0), 0);
    (void)sh("chmod 0 a/b/f a/b a");
    cr_assert_eq(syscall(SYS_capset, &header, (struct __user_cap_data_struct[2]){ 0 }), 0);
    AUTO_FREE char *before = xstrdup(sh("stat -c %z a"));
    cr_expect_not(desk_save_gently());
    expect_output("stat -c %z a", before);
    cr_expect(strstr(desk_take(), "workspace/a/b/f\n"));
    cr_expect(memmem(desk.stream.data, desk.stream.size, "contents", 8) &&
              memmem(desk.stream.data, desk.stream.size, "value", 5));
    EXPECT_PATHS(desk_take(), "");
    desk.spec.thorough = true;
    EXPECT_PATHS(desk_take(), "");
    expect_output("for p in a a/b a/b/f; do stat -c %a $p; chmod 700 $p; done", "0\n0\n0\n");
    (void)desk_save();
}

VolumeTest(changes, holes_cost_nothing, 2) {
    (void)after("truncate -s 9M f empty; echo x | dd of=f bs=1M seek=4 conv=notrunc status=none");
    cr_expect_lt(desk.stream.size, 3 * 1024 * 1024);
}

VolumeTest(changes, what_is_excluded_is_neither_sent_nor_walked, WITH_A_JOURNAL) {
    desk.spec.exclude = (const char *[]){ "node_modules", "*.log", NULL };
    (void)after("mkdir -p a/node_modules; touch a/x.log a/y");
    (void)desk_take();
    (void)sh("echo 1 >>a/x.log; mkdir -p a/node_modules/$(printf 'deep/%.0s' $(seq 900))");
    cr_expect(changes_are_none(&desk.spec));
    desk.spec.thorough = true;
    EXPECT_PATHS(desk_save(), "");
}

VolumeTest(changes, a_stream_that_was_not_stored_is_told_again, WITH_A_JOURNAL) {
    (void)after("touch a b");
    uint64_t stored = desk.spec.since;
    (void)after("rm a");
    for (int i = 0; i < 2; i++) {
        desk.spec.since = stored;
        EXPECT_PATHS(after("echo 1 >>b"), "workspace\n-workspace/a\nworkspace/b\n");
    }
    desk.spec.since = MARK_UNTOUCHED;
    EXPECT_PATHS(desk_save(),
                 "-home/user\nhome/user\n-tmp\ntmp\n-workspace\nworkspace\nworkspace/b\n");
}

VolumeTest(changes, a_path_that_is_too_long_fails_the_request_and_loses_nothing, ALWAYS) {
    (void)after("touch a z");
    (void)sh("echo 1 >a; echo 2 >z; mkdir -p $(printf 'deep/%.0s' $(seq 900))");
    for (int i = 0; i < 2; i++)
        cr_expect(!desk_ask(SIZE_MAX) && desk.error.code == WB_TOO_LARGE &&
                  strstr(desk.error.message, "longer than 4095 bytes"));
    (void)after("rm -r deep/deep");
}

VolumeTest(changes, an_overflow_of_the_journal_loses_nothing, WITH_A_JOURNAL) {
    (void)after("mkdir d; touch a b d/old");
    long capacity = strtol(sh("cat /proc/sys/fs/inotify/max_queued_events"), NULL, 10);
    AUTO_FD int a = open("a", O_WRONLY);
    AUTO_FD int b = open("b", O_WRONLY);
    for (long i = 0; i <= capacity; i++)
        if (pwrite(i % 2 ? a : b, "x", 1, 0) != 1)
            cr_assert_fail();
    (void)after("echo 1 >d/old; echo 2 >d/new");
    (void)after("echo 3 >d/new");
}

VolumeTest(changes, more_new_names_than_the_journal_keeps_are_all_found, 1) {
    (void)after("mkdir d; touch f");
    for (int i = 0; i < 2100; i++)
        if (link("f", "x") < 0 || unlink("x") < 0)
            cr_assert_fail();
    (void)after("touch d/new");
}
