#include "cli/folder.h"

#include <archive.h>
#include <archive_entry.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/print.h"

#define BLOCK_BYTES 65536

struct copy {
    struct archive *from, *to;
    /* 1 to copy the entry, 0 to leave it out, or a failure. */
    int (*admit)(struct archive *from, struct archive_entry *entry, struct wb_error *err);
};

static int fail(struct archive *archive, const char *name, struct wb_error *err) {
    const char *text = archive_error_string(archive);
    int cause = archive_errno(archive);
    return wb_fail(err, WB_SYSTEM, "%.200s: %s%s%s", name, text ? text : "failed",
                   cause > 0 ? ": " : "", cause > 0 ? strerror(cause) : "");
}

static int copy_entry(const struct copy *copy, struct archive_entry *entry, struct wb_error *err) {
    const char *name = archive_entry_pathname(entry);
    if (archive_write_header(copy->to, entry) < ARCHIVE_WARN)
        return fail(copy->to, name, err);
    char block[BLOCK_BYTES];
    for (la_ssize_t size; archive_entry_size(entry) > 0 &&
                          (size = archive_read_data(copy->from, block, sizeof block)) != 0;) {
        if (size < 0)
            return fail(copy->from, name, err);
        if (archive_write_data(copy->to, block, (size_t)size) < 0)
            return fail(copy->to, name, err);
    }
    return archive_write_finish_entry(copy->to) < ARCHIVE_WARN ? fail(copy->to, name, err) : 0;
}

static int copy_entries(const struct copy *copy, struct wb_error *err) {
    struct archive_entry *entry;
    int result;
    /* A warning is about a name outside the locale, whose bytes are kept as they are. */
    while ((result = archive_read_next_header(copy->from, &entry)) == ARCHIVE_OK ||
           result == ARCHIVE_WARN) {
        int admitted = copy->admit(copy->from, entry, err);
        if (admitted < 0 || (admitted && copy_entry(copy, entry, err) < 0))
            return -1;
    }
    if (result != ARCHIVE_EOF)
        return fail(copy->from, "cannot read on", err);
    return archive_write_close(copy->to) < ARCHIVE_WARN ? fail(copy->to, "cannot finish", err) : 0;
}

static int copy_finish(const struct copy *copy, int result) {
    archive_read_free(copy->from);
    archive_write_free(copy->to);
    return result;
}

static bool is_plain(struct archive_entry *entry) {
    mode_t type = archive_entry_filetype(entry);
    return type == AE_IFREG || type == AE_IFDIR || type == AE_IFLNK;
}

static int admit_own(struct archive *from, struct archive_entry *entry, struct wb_error *err) {
    const char *name = archive_entry_pathname(entry);
    if (archive_read_disk_descend(from) != ARCHIVE_OK)
        return fail(from, name, err);
    if (!is_plain(entry))
        print_complaint("warning: left out %s, which is no file, folder or link", name);
    return is_plain(entry) && !text_equal(name, ".");
}

int folder_pack(const char *path, int tar_fd, struct wb_error *err) {
    if (chdir(path) < 0)
        return wb_fail_errno(err, "%s", path);
    struct copy copy = { archive_read_disk_new(), archive_write_new(), admit_own };
    archive_read_disk_set_behavior(copy.from, ARCHIVE_READDISK_NO_XATTR | ARCHIVE_READDISK_NO_ACL |
                                                  ARCHIVE_READDISK_NO_FFLAGS |
                                                  ARCHIVE_READDISK_NO_SPARSE);
    archive_write_set_format_gnutar(copy.to); /* whose names are bytes, of any length */
    if (archive_read_disk_open(copy.from, ".") != ARCHIVE_OK)
        return copy_finish(&copy, fail(copy.from, path, err));
    if (archive_write_open_fd(copy.to, tar_fd) != ARCHIVE_OK)
        return copy_finish(&copy, fail(copy.to, path, err));
    return copy_finish(&copy, copy_entries(&copy, err));
}

static int admit_hostile(struct archive *from, struct archive_entry *entry, struct wb_error *err) {
    (void)from;
    const char *name = archive_entry_pathname(entry);
    /* A hard link that carries bytes would write them into a file that was here before. */
    bool harmless = archive_entry_hardlink(entry)
                        ? archive_entry_size(entry) == 0
                        : is_plain(entry) || archive_entry_filetype(entry) == AE_IFIFO;
    if (name && harmless)
        return 1;
    return wb_fail(err, WB_INVALID, "%.200s: refused, as it is no file, folder or link",
                   name ? name : "an entry");
}

int folder_unpack(int tar_fd, const char *path, struct wb_error *err) {
    if (chdir(path) < 0)
        return wb_fail_errno(err, "%s", path);
    struct copy copy = { archive_read_new(), archive_write_disk_new(), admit_hostile };
    archive_read_support_format_tar(copy.from);
    /* Without ARCHIVE_EXTRACT_PERM, modes lose their set-id bits and follow the umask. */
    archive_write_disk_set_options(
        copy.to, ARCHIVE_EXTRACT_SECURE_SYMLINKS | ARCHIVE_EXTRACT_SECURE_NODOTDOT |
                     ARCHIVE_EXTRACT_SECURE_NOABSOLUTEPATHS | ARCHIVE_EXTRACT_TIME);
    if (archive_read_open_fd(copy.from, tar_fd, BLOCK_BYTES) != ARCHIVE_OK)
        return copy_finish(&copy, fail(copy.from, "the archive", err));
    return copy_finish(&copy, copy_entries(&copy, err));
}
