#include <sys/wait.h>

#include "operation.h"

TestSuite(transfer, .init = workspace_open, .fini = workspace_close, .timeout = 120);

Test(transfer, every_byte_comes_back_as_it_was_put) {
    static unsigned char bytes[200 * 1024 + 1];
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (unsigned char)(i + i / 256);
    const size_t sizes[] = { sizeof bytes, 256, 0 };
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        save("in", bytes, sizes[i]);
        SUCCEEDS("put", "caf\xe9 \n", "");
        SUCCEEDS("get", "caf\xe9 \n");
        expect_output("cmp in out; cmp in ws/*", "");
    }
}

Test(transfer, put_makes_parents_and_sets_the_exact_mode) {
    sh("printf '#!/bin/sh\\necho ran' >in");
    SUCCEEDS("put", "a/b//run", "0777");
    SUCCEEDS("put", "a/new", "");
    expect_output("ws/a/b/run; stat -c %a ws/a ws/a/b/run ws/a/new", "ran\n755\n777\n644\n");
}

Test(transfer, put_without_a_mode_keeps_the_old_one) {
    sh("echo old >ws/f; chmod 751 ws/f; echo new >in");
    SUCCEEDS("put", "f", "");
    expect_output("cat ws/f; stat -c %a ws/f; ls -A ws", "new\n751\nf\n");
}

Test(transfer, put_writes_through_links_even_dangling_ones) {
    sh("echo new >in; cd ws; mkdir d; echo old >f; ln -s ../f d/near; ln -s d/near far;"
       "ln -s missing d/dangling");
    SUCCEEDS("put", "far", "");
    SUCCEEDS("put", "d/dangling", "");
    expect_output("cd ws; cat f d/missing; readlink far d/dangling", "new\nnew\nd/near\nmissing\n");
}

Test(transfer, a_put_that_is_killed_leaves_the_old_file_and_no_debris) {
    static const char half[1024 * 1024]; /* more than a pipe holds, so it has begun to write */
    int ends[2];
    sh("echo old >ws/f");
    cr_assert_eq(pipe(ends), 0);
    pid_t child = operation_start(WORDS("put", "f", ""), ends[0], STDOUT_FILENO);
    cr_assert_eq(fd_write_all(ends[1], half, sizeof half), 0);
    cr_assert(kill(child, SIGKILL) == 0 && waitpid(child, NULL, 0) == child);
    expect_output("cat ws/f; ls -A ws", "old\nf\n");
}

Test(transfer, put_refuses_what_cannot_become_a_file) {
    char long_name[300] = "";
    memset(long_name, 'n', sizeof long_name - 1);
    sh("cd ws; mkdir d locked; chmod 555 locked; touch f; mkfifo pipe; ln -s loop loop");
    FAILS(WB_INVALID, "d: is a folder", "put", "d", "");
    FAILS(WB_INVALID, "new/: Is a directory", "put", "new/", "");
    FAILS(WB_INVALID, "f/x: Not a directory", "put", "f/x", "");
    FAILS(WB_INVALID, "pipe: is a FIFO", "put", "pipe", "");
    FAILS(WB_INVALID, "loop: Too many levels", "put", "loop", "");
    FAILS(WB_INVALID, "too long", "put", long_name, "");
    FAILS(WB_INVALID, "not octal", "put", "x", "0688");
    FAILS(WB_INVALID, "not octal", "put", "x", "10000");
    FAILS(WB_INVALID, "empty", "put", "", "");
    FAILS(WB_FORBIDDEN, "locked/x: Permission denied", "put", "locked/x", "");
    expect_output("ls -A ws", "d\nf\nlocked\nloop\npipe\n");
}

Test(transfer, get_gives_only_regular_files_and_never_waits) {
    sh("cd ws; mkdir d; mkfifo pipe; touch secret; chmod 0 secret");
    FAILS(WB_NOT_FOUND, "missing: No such file", "get", "missing");
    FAILS(WB_INVALID, "d: is a folder", "get", "d");
    FAILS(WB_INVALID, "pipe: is a FIFO", "get", "pipe");
    FAILS(WB_INVALID, "/dev/null: is a FIFO, a socket or a device", "get", "/dev/null");
    FAILS(WB_FORBIDDEN, "secret: Permission denied", "get", "secret");
}

Test(transfer, a_write_without_room_is_reported_as_a_full_disk) {
    sh("echo text >ws/f; ln -s /dev/full out");
    FAILS(WB_DISK_FULL, "f: No space left", "get", "f");
}

Test(transfer, an_unknown_operation_is_refused) {
    FAILS(WB_UNSUPPORTED, "unknown", "rename", "a");
    FAILS(WB_UNSUPPORTED, "unknown", "put", "a");
}
