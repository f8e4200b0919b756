#include "operation.h"

TestSuite(remove, .init = workspace_open, .fini = workspace_close, .timeout = 120);

Test(remove, a_link_goes_and_what_it_points_to_stays) {
    sh("cd ws; mkdir kept tree; touch kept/f; ln -s kept a; ln -s kept b; ln -s ../kept tree/c;"
       "ln -s nowhere d; ln -s . e");
    char *const paths[] = { "a", "b/", "tree", "d", "e" };
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        SUCCEEDS("remove", paths[i]);
    expect_output("find ws", "ws\nws/kept\nws/kept/f\n");
}

Test(remove, locked_folders_go_too) {
    sh("cd ws; mkdir -p a/b/c; touch a/b/c/f a/f; chmod 0 a/b/c; chmod 400 a/b; chmod 555 a");
    SUCCEEDS("remove", "a");
    expect_output("ls -A ws", "");
}

Test(remove, a_tree_deeper_than_any_path_goes) {
    int fd = open("ws", O_PATH);
    for (int depth = 0; depth < 3000; depth++) {
        AUTO_FD int parent = fd;
        fd = folder_open(parent, "deep", 0755);
    }
    cr_assert_eq(close(fd), 0);
    SUCCEEDS("remove", "deep");
    expect_output("ls -A ws", "");
}

Test(remove, the_workspace_and_what_holds_it_stay_however_they_are_spelled) {
    AUTO_FREE char *scratch = get_current_dir_name();
    sh("cd ws; mkdir d; ln -s .. up");
    char *const paths[] = { ".", "./", "..", "../ws", "d/..", "up/ws//", scratch };
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        FAILS(WB_INVALID, "the workspace", "remove", paths[i]);
    expect_output("ls ws", "d\nup\n");
}

Test(remove, what_cannot_go_is_not_emptied_first) {
    sh("cd ws; mkdir -p locked/d; touch locked/d/f; chmod 555 locked");
    FAILS(WB_FORBIDDEN, "locked/d: Permission denied", "remove", "locked/d");
    FAILS(WB_INVALID, "without a final", "remove", "locked/d/.");
    FAILS(WB_NOT_FOUND, "missing: No such file", "remove", "missing");
    expect_output("ls ws/locked/d", "f\n");
}
