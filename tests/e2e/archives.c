/* Folders go in and out as tar archives. */
#include <archive.h>
#include <archive_entry.h>

#include "harness.h"

struct member {
    const char *name; /* NULL ends the list */
    const char *text; /* of a file */
    const char *link; /* of a symbolic link */
};

#define MEMBERS(...) ((const struct member[]){ __VA_ARGS__, { 0 } })

static la_ssize_t collect(struct archive *archive, void *tar, const void *bytes, size_t size) {
    (void)archive;
    buffer_append(tar, bytes, size);
    return (la_ssize_t)size;
}

static void add_member(struct archive *archive, const struct member *member) {
    struct archive_entry *entry = archive_entry_new();
    size_t size = member->text ? strlen(member->text) : 0;
    archive_entry_set_pathname(entry, member->name);
    archive_entry_set_mode(entry, (member->link ? AE_IFLNK : AE_IFREG) | 0644);
    archive_entry_set_symlink(entry, member->link);
    archive_entry_set_size(entry, (la_int64_t)size);
    cr_assert_eq(archive_write_header(archive, entry), ARCHIVE_OK);
    if (size > 0)
        archive_write_data(archive, member->text, size);
    archive_entry_free(entry);
}

static struct buffer *tar_of(int filter, const struct member *members) {
    struct buffer *tar = kept_buffer();
    struct archive *archive = archive_write_new();
    archive_write_set_format_pax_restricted(archive);
    archive_write_set_bytes_in_last_block(archive, 1);
    cr_assert_eq(archive_write_add_filter(archive, filter), ARCHIVE_OK);
    cr_assert_eq(archive_write_open(archive, tar, NULL, collect, NULL), ARCHIVE_OK);
    for (; members->name; members++)
        add_member(archive, members);
    archive_write_free(archive);
    return tar;
}

static struct call *put_archive(const struct session *session, const char *folder,
                                const struct buffer *tar) {
    return CALL(.method = "PUT", .path = format("%s/archive?path=%s", session->path, folder),
                .body = tar->data, .body_size = tar->size);
}

E2E(archives, a_tree_moves_between_sessions_with_its_modes_times_and_links) {
    const char *describe = "cd tree; find . -mindepth 1 -printf '%p %y %m %l\\n' | sort; "
                           "stat -c %Y bin/run; sha256sum bin/run data";
    SERVE();
    const struct session *source = create("{}");
    run(source, "mkdir -p tree/{bin,empty} && cd tree && echo true >bin/run && chmod 750 bin/run &&"
                " touch -d 2020-01-01 bin/run && head -c 3M /dev/urandom >data &&"
                " ln -s bin/run link && ln -s /missing dangling &&"
                " touch 'caf\u00e9 au lait' $(printf %0200d 1)");
    const struct call *packed = CALL(.path = under(source, "archive?path=tree"));
    EXPECT(packed, 200, NULL);
    const struct outcome *listed = kept_outcome(process_run(ARGV("tar", "-t"), &packed->body));
    EXPECT_TEXT(EXPECT_EXIT(listed, 0), "bin/run\n");

    const struct session *target = create("{}");
    EXPECT(put_archive(target, "tree", &packed->body), 200,
           format("{'size': %zu, 'sha256': '%s'}", packed->body.size,
                  sha256_of(packed->body.data, packed->body.size)));
    cr_assert_str_eq(run(target, describe), run(source, describe));
}

E2E(archives, an_upload_may_be_compressed_and_adds_to_what_is_there) {
    static const int filters[] = { ARCHIVE_FILTER_NONE, ARCHIVE_FILTER_GZIP, ARCHIVE_FILTER_ZSTD };
    SERVE();
    const struct session *session = create("{}");
    for (size_t i = 0; i < COUNT_OF(filters); i++) {
        const struct buffer *tar = tar_of(
            filters[i], MEMBERS({ .name = format("deep/%zu", i), .text = format("%zu", i) }));
        EXPECT(put_archive(session, "new/folder", tar), 200, NULL);
    }
    cr_assert_str_eq(run(session, "cat new/folder/deep/*"), "012");
}

E2E(archives, nothing_is_written_outside_the_folder) {
    const struct member *escapes[] = {
        MEMBERS({ .name = "../outside/dots", .text = "x" }),
        MEMBERS({ .name = "/workspace/outside/absolute", .text = "x" }),
        MEMBERS({ .name = "link", .link = "../outside" }, { .name = "link/through", .text = "x" }),
        MEMBERS({ .name = "over", .link = "../outside/over" }, { .name = "over", .text = "x" }),
    };
    SERVE();
    const struct session *session = create("{}");
    run(session, "mkdir outside");
    for (size_t i = 0; i < COUNT_OF(escapes); i++) {
        const struct buffer *tar = tar_of(ARCHIVE_FILTER_NONE, escapes[i]);
        cr_assert_lt(put_archive(session, "inside", tar)->status, 500);
        cr_assert_str_empty(run(session, "ls -A outside"), "%s escaped", escapes[i]->name);
    }
}

E2E(archives, what_is_not_a_whole_tar_is_refused) {
    SERVE();
    const struct session *session = create("{}");
    struct buffer *prose = kept_buffer();
    buffer_puts(prose, repeated("This is not an archive. ", 100));
    EXPECT_ERROR(put_archive(session, "in", prose), 400, "invalid", "");

    struct buffer half =
        *tar_of(ARCHIVE_FILTER_NONE, MEMBERS({ .name = "file", .text = repeated("x", 100 * KIB) }));
    half.size /= 2;
    EXPECT_ERROR(put_archive(session, "in", &half), 400, "invalid", "");
    EXPECT_ERROR(CALL(.path = under(session, "archive?path=missing")), 404, "not_found", "missing");
    expect_working(session);
}

E2E(archives, a_small_upload_that_unpacks_past_the_disk_cap_is_refused) {
    SERVE();
    const struct session *session = create("{'limits': {'disk': '8MiB'}}");
    const char *text = repeated(repeated("x", KIB), 32 * KIB);
    EXPECT_ERROR(
        put_archive(session, "in", tar_of(ARCHIVE_FILTER_GZIP, MEMBERS({ "big", text, NULL }))),
        507, "disk_full", "");
    expect_working(session);
}

E2E(archives, a_large_folder_is_streamed_in_flat_memory) {
    limit_quarantine();
    SERVE();
    const struct session *session = create("{'checkpoint': {'when': 'never'}}");
    run(session, "yes | head -c 100M >big");
    uint64_t peak_bytes = daemon_peak_bytes();
    const struct call *packed = CALL(.path = under(session, "archive"));
    EXPECT(put_archive(session, "copy", &packed->body), 200, NULL);
    cr_assert_lt(daemon_peak_bytes() - peak_bytes, 32 * MIB);
    run(session, "cmp big copy/big");
}
