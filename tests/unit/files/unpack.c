#include "operation.h"

TestSuite(unpack, .init = workspace_open, .fini = workspace_close, .timeout = 120);

Test(unpack, missing_folders_are_made_and_prefixes_are_dropped) {
    FEED({ ENTRY_DIR, "./", .mode = 0500 }, { ENTRY_FILE, "./a/b//c" }, { ENTRY_FILE, "/rooted" },
         { ENTRY_HARDLINK, "./d", .target = "./a/b/c" });
    SUCCEEDS("unpack", "new/place");
    expect_output("cd ws/new/place; cat a/b/c rooted d; stat -c ' %a' .",
                  "./a/b//c/rooted./a/b//c 755\n");
}

Test(unpack, nothing_is_written_outside_the_folder) {
    sh("mkdir outside; echo kept >outside/f; ln -s \"$PWD/outside\" ws/old");
    FEED({ ENTRY_FILE, "a/../../outside/x" });
    FAILS(WB_INVALID, "may not hold \"..\"", "unpack", ".");
    FEED({ ENTRY_SYMLINK, "up", .target = "../outside" }, { ENTRY_FILE, "up/x" });
    FAILS(WB_INVALID, "up/x: leads out", "unpack", ".");
    FEED({ ENTRY_DIR, "old/new/x" });
    FAILS(WB_INVALID, "old/new/x: leads out", "unpack", ".");
    FEED({ ENTRY_HARDLINK, "h", .target = "old/f" });
    FAILS(WB_INVALID, "h: leads out", "unpack", ".");
    FEED({ ENTRY_HARDLINK, "h", .target = "../outside/f" });
    FAILS(WB_INVALID, "may not hold \"..\"", "unpack", ".");
    expect_output("ls outside; stat -c %h outside/f", "f\n1\n");
}

Test(unpack, a_name_is_replaced_and_never_written_through) {
    sh("mkdir outside; echo kept >outside/f; cd ws; ln -s ../outside/f soft; ln ../outside/f hard;"
       "ln -s ../outside dir; mkdir empty kept");
    FEED({ ENTRY_FILE, "soft" }, { ENTRY_FILE, "hard" }, { ENTRY_DIR, "dir", .mode = 0700 },
         { ENTRY_FILE, "empty" }, { ENTRY_DIR, "turned", .mode = 0700 },
         { ENTRY_SYMLINK, "turned", .target = "kept" });
    SUCCEEDS("unpack", ".");
    expect_output("cat outside/f ws/soft ws/hard ws/empty; stat -c ' %a' outside ws/dir ws/kept",
                  "kept\nsofthardempty 755\n 700\n 755\n");
}

Test(unpack, a_link_that_stays_inside_is_followed) {
    sh("cd ws; mkdir real; ln -s real alias");
    FEED({ ENTRY_FILE, "alias/f" });
    SUCCEEDS("unpack", ".");
    expect_output("cat ws/real/f", "alias/f");
}

Test(unpack, locked_folders_take_files_and_end_up_locked) {
    sh("cd ws; mkdir -p old/in; chmod 0 old/in; chmod 500 old");
    FEED({ ENTRY_FILE, "old/in/more/f" }, { ENTRY_DIR, "new", .mode = 0400 },
         { ENTRY_DIR, "new/in", .mode = 0500 }, { ENTRY_FILE, "new/in/f" });
    SUCCEEDS("unpack", ".");
    expect_output("cd ws; stat -c %a old old/in new; chmod u+rx old/in new; stat -c %a new/in;"
                  "cat old/in/more/f new/in/f",
                  "500\n0\n400\n500\nold/in/more/fnew/in/f");
}

Test(unpack, a_file_linked_to_itself_survives) {
    FEED({ ENTRY_FILE, "f" }, { ENTRY_HARDLINK, "f", .target = "f" });
    SUCCEEDS("unpack", ".");
    expect_output("cat ws/f", "f");
}

Test(unpack, an_entry_that_cannot_be_laid_is_named_and_loses_nothing) {
    sh("mkdir ws/full; touch ws/full/f");
    FEED({ ENTRY_FILE, "full" });
    FAILS(WB_INVALID, "full: would replace a folder", "unpack", ".");
    FEED({ ENTRY_HARDLINK, "full/f", .target = "missing" });
    FAILS(WB_INVALID, "full/f: is a hard link to a missing file", "unpack", ".");
    FEED({ ENTRY_OTHER, "disk" });
    FAILS(WB_INVALID, "disk: a device", "unpack", ".");
    expect_output("find ws", "ws\nws/full\nws/full/f\n");
}

Test(unpack, a_stream_cut_anywhere_fails_and_leaves_the_old_file) {
    sh("echo old >ws/file");
    FEED({ ENTRY_FILE, "file" });
    AUTO_BUFFER struct buffer whole = load("in");
    for (size_t size = 0; size < whole.size; size++) {
        save("in", whole.data, size);
        FAILS(WB_SYSTEM, "cut short", "unpack", ".");
    }
    expect_output("cat ws/file; ls -A ws", "old\nfile\n");
}
