#include <locale.h>

#include "conversion.h"

TestSuite(tar, .init = loop_open, .fini = loop_close, .timeout = 120);

/* in.tar becomes entries and then out.tar, which GNU tar must unpack into `copy` without a word. */
static void round_trip(void) {
    struct wb_error there = convert(TAR_TO_ENTRIES, "in.tar", "entries");
    cr_assert_eq(there.code, WB_OK, "%s", there.message);
    struct wb_error back = convert(ENTRIES_TO_TAR, "entries", "out.tar");
    cr_assert_eq(back.code, WB_OK, "%s", back.message);
    expect_output("rm -rf copy; mkdir copy; tar -xpf out.tar -C copy"
                  " --delay-directory-restore --no-same-owner --warning=no-timestamp 2>&1 |"
                  " sed /hdrcharset/d",
                  "");
}

static void expect_refusal(const char *phrase) {
    struct wb_error outcome = convert(TAR_TO_ENTRIES, "in.tar", "entries");
    cr_expect(outcome.code == WB_INVALID && strstr(outcome.message, phrase), "%d: %s", outcome.code,
              outcome.message);
}

Test(tar, any_tree_survives_the_round_trip_in_any_locale) {
    for (unsigned seed = 1; seed <= 12; seed++) {
        unsigned state = seed;
        AUTO_FREE char *tree = xasprintf("tree-%u", seed);
        AUTO_FREE char *pack = xasprintf("tar --format=pax -cf in.tar -C %s .", tree);
        cr_assert(setlocale(LC_ALL, seed % 2 ? "C" : "C.UTF-8"));
        random_tree(&state, tree, 3);
        sh(pack);
        round_trip();
        expect_same_trees(tree, "copy");
        sh("chmod -R u+rwx copy");
    }
}

Test(tar, every_format_and_compression_is_read) {
    sh("mkdir -p tree/d; cd tree; seq 50000 >d/f; ln d/f hard; ln -s d soft;"
       "touch \"$(printf 'caf\\351')\"; find . -exec touch -hd @1000000000 {} +");
    const char *const options[] = { "-H v7", "-H ustar", "-H gnu", "-H oldgnu", "-z", "--zstd" };
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        AUTO_FREE char *pack = xasprintf("tar %s -cf in.tar -C tree .", options[i]);
        sh(pack);
        round_trip();
        expect_same_trees("tree", "copy");
    }
}

Test(tar, names_in_utf8_draw_no_warning_from_gnu_tar) {
    sh("mkdir tree; touch tree/caf\xc3\xa9; tar -cf in.tar -C tree .");
    round_trip();
    expect_output("tar --quoting-style=literal -tf out.tar 2>&1", "caf\xc3\xa9\n");
}

Test(tar, the_holes_of_a_sparse_member_cost_nothing_and_read_as_zeros) {
    sh("mkdir tree; cd tree; truncate -s 1M f; echo middle >>f; truncate -s 3M f hole;"
       "touch -d @1000000000 f hole");
    const char *const packs[] = { "tar -S -H gnu -cf in.tar -C tree .",
                                  "tar -S -H pax -cf in.tar -C tree ." };
    for (size_t i = 0; i < COUNT_OF(packs); i++) {
        sh(packs[i]);
        round_trip();
        expect_same_trees("tree", "copy");
        expect_output("find entries -size -100k", "entries\n");
    }
}

Test(tar, an_archive_of_nothing_is_whole) {
    sh("tar -cf in.tar -T /dev/null");
    round_trip();
    expect_output("ls -A copy", "");
}

Test(tar, what_is_not_a_tar_is_refused) {
    const char *const makers[] = { ": >in.tar", "seq 1000 >in.tar", "seq 1000 | gzip >in.tar" };
    for (size_t i = 0; i < COUNT_OF(makers); i++) {
        sh(makers[i]);
        expect_refusal("not a whole tar");
    }
}

Test(tar, an_upload_cut_anywhere_is_refused) {
    sh("seq 300 >a; touch b; tar -b1 -H pax -cf plain a b; gzip <plain >gz; zstd -q <plain >zst");
    const struct {
        const char *name;
        size_t step, trailer;
    } uploads[] = { { "plain", 64, 512 }, { "gz", 13, 8 }, { "zst", 13, 4 } };
    for (size_t i = 0; i < COUNT_OF(uploads); i++) {
        AUTO_BUFFER struct buffer whole = load(uploads[i].name);
        for (size_t size = 0; size < whole.size - uploads[i].trailer; size += uploads[i].step) {
            save("in.tar", whole.data, size);
            expect_refusal("not a whole tar");
        }
    }
}

Test(tar, devices_and_paths_that_climb_are_refused_by_name) {
    sh("tar -cf in.tar -C / dev/null");
    expect_refusal("dev/null: a device");
    sh("mkdir d; touch f; tar -P -cf in.tar -C d ../f");
    expect_refusal("../f: a path");
}

Test(tar, a_stream_cut_anywhere_gives_nothing_that_gnu_tar_takes_for_whole) {
    sh("mkdir d; echo text >a; head -c 512 /dev/zero >b; tar -cf in.tar d a b");
    round_trip();
    AUTO_BUFFER struct buffer whole = load("entries");
    for (size_t size = 0; size < whole.size; size += size < 150 ? 3 : 29) {
        save("cut", whole.data, size);
        cr_expect_eq(convert(ENTRIES_TO_TAR, "cut", "out.tar").code, WB_SYSTEM);
        expect_output("tar -xOf out.tar >/dev/null 2>&1 || echo refused", "refused\n");
    }
}
