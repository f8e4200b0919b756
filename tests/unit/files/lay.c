/* What a lay refuses. tests/unit/volume checks that it makes an equal volume. */
#include "operation.h"

TestSuite(lay, .init = workspace_open, .fini = workspace_close, .timeout = 120);

Test(lay, nothing_is_written_outside_the_roots) {
    sh("mkdir outside; echo kept >outside/f; echo kept >ws/beside");
    FEED({ ENTRY_FILE, "tmp2/x" });
    FAILS(WB_INVALID, "tmp2/x: cannot be part of a volume", "lay", ".");
    FEED({ ENTRY_SYMLINK, "tmp", .target = "../outside" });
    FAILS(WB_INVALID, "tmp: cannot be part of a volume", "lay", ".");
    FEED({ ENTRY_HARDLINK, "tmp/h", .target = "beside" });
    FAILS(WB_INVALID, "tmp/h: cannot be part of a volume", "lay", ".");
    FEED({ ENTRY_SYMLINK, "tmp/up", .target = "../../outside" }, { ENTRY_FILE, "tmp/up/x" });
    FAILS(WB_SYSTEM, "tmp/up/x: ", "lay", ".");
    FEED({ ENTRY_SYMLINK, "tmp/f", .target = "../../outside/f" }, { ENTRY_FILE, "tmp/f" });
    FAILS(WB_CONFLICT, "tmp/f: ", "lay", ".");
    expect_output("ls outside; cat outside/f ws/beside", "f\nkept\nkept\n");
}

Test(lay, a_stream_that_is_cut_short_is_a_failure) {
    FEED({ ENTRY_FILE, "tmp/a" });
    sh("truncate -s -1 in");
    FAILS(WB_SYSTEM, "cut short", "lay", ".");
}
