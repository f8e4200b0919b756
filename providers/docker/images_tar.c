/* Files into and out of the engine. It resolves every path within the container's root. */
#include <archive.h>
#include <archive_entry.h>
#include <assert.h>
#include <string.h>
#include <sys/mman.h>

#include "base/fd.h"
#include "base/memory.h"
#include "image/accounts.h"
#include "providers/docker/images_private.h"

#define MAX_TAR_BYTES (2 * ACCOUNTS_MAX_BYTES)
#define MAX_LINKS 8

static la_ssize_t on_output(struct archive *archive, void *tar, const void *bytes, size_t size) {
    (void)archive;
    buffer_append(tar, bytes, size);
    return (la_ssize_t)size;
}

static void pack_entry(struct archive *archive, const struct images_entry *entry) {
    struct archive_entry *header = archive_entry_new();
    archive_entry_set_pathname(header, entry->path);
    archive_entry_set_mode(header, entry->link    ? AE_IFLNK | 0777
                                   : entry->bytes ? AE_IFREG | entry->mode
                                                  : AE_IFDIR | entry->mode);
    archive_entry_set_uid(header, entry->owner);
    archive_entry_set_gid(header, entry->owner);
    archive_entry_set_size(header, (la_int64_t)entry->size);
    archive_entry_set_symlink(header, entry->link);
    int status = archive_write_header(archive, header);
    assert(status == ARCHIVE_OK);
    if (entry->bytes)
        (void)archive_write_data(archive, entry->bytes, entry->size);
    archive_entry_free(header);
}

void images_pack(struct buffer *tar, const struct images_entry *entries) {
    struct archive *archive = archive_write_new();
    (void)archive_write_set_format_ustar(archive);
    (void)archive_write_open(archive, tar, NULL, on_output, NULL);
    for (; entries->path; entries++)
        pack_entry(archive, entries);
    (void)archive_write_free(archive);
}

int images_send(const struct images *images, const char *method, const char *path,
                const struct buffer *tar, struct wb_error *err) {
    AUTO_FD int fd = memfd_create("layer", MFD_CLOEXEC);
    if (fd < 0 || fd_write_all(fd, tar->data, tar->size) < 0)
        return wb_fail_errno(err, "make a file in memory");
    struct docker_call call = {
        .method = method, .path = path, .tar_fd = &fd, .abandoned = images->abandoned
    };
    return docker_api_call(images->api, &call, NULL, err);
}

static int fail_as_too_large(struct wb_error *err) {
    return wb_fail(err, WB_TOO_LARGE, "it is over %zu KiB", ACCOUNTS_MAX_BYTES / 1024);
}

static int on_input(void *data, const char *bytes, size_t size, struct wb_error *err) {
    struct buffer *tar = data;
    buffer_append(tar, bytes, size);
    return tar->size > MAX_TAR_BYTES ? fail_as_too_large(err) : 0;
}

/* Appends nothing if the path is not there. */
static int download(const struct images *images, const char *container, const char *path,
                    struct buffer *tar, struct wb_error *err) {
    AUTO_FREE char *escaped = docker_api_escape(path);
    AUTO_FREE char *url = xasprintf("/containers/%s/archive?path=%s", container, escaped);
    struct docker_call call = { .method = "GET",
                                .path = url,
                                .abandoned = images->abandoned,
                                .receive = on_input,
                                .data = tar };
    return docker_api_call(images->api, &call, NULL, err) < 0 && call.status != 404 ? -1 : 0;
}

static int read_contents(struct archive *archive, struct buffer *out, struct wb_error *err) {
    size_t room = ACCOUNTS_MAX_BYTES + 1;
    la_ssize_t got = archive_read_data(archive, buffer_reserve(out, room), room);
    if (got < 0)
        return wb_fail(err, WB_SYSTEM, "%s", archive_error_string(archive));
    buffer_commit(out, (size_t)got);
    return (size_t)got == room ? fail_as_too_large(err) : 0;
}

/* Of the first entry: a file's contents go to `out`, and a link's target to `*target`. */
static int unpack(const struct buffer *tar, struct buffer *out, char **target,
                  struct wb_error *err) {
    struct archive *archive = archive_read_new();
    struct archive_entry *entry = NULL;
    int result = 0;
    (void)archive_read_support_format_tar(archive);
    if (archive_read_open_memory(archive, tar->data, tar->size) != ARCHIVE_OK ||
        archive_read_next_header(archive, &entry) < ARCHIVE_WARN || !entry)
        result = wb_fail(err, WB_SYSTEM, "the Docker engine sent no archive");
    else if (archive_entry_filetype(entry) == AE_IFREG)
        result = read_contents(archive, out, err);
    else if (archive_entry_symlink(entry))
        *target = xstrdup(archive_entry_symlink(entry));
    (void)archive_read_free(archive);
    return result;
}

static char *follow(const char *link, const char *target) {
    int kept = *target == '/' ? 0 : (int)(strrchr(link, '/') - link) + 1;
    return xasprintf("%.*s%s", kept, link, target);
}

int images_read_file(const struct images *images, const char *container, const char *path,
                     struct buffer *out, struct wb_error *err) {
    AUTO_FREE char *place = xstrdup(path);
    for (int links = 0; links <= MAX_LINKS; links++) {
        AUTO_BUFFER struct buffer tar = { 0 };
        AUTO_FREE char *target = NULL;
        if (download(images, container, place, &tar, err) < 0 ||
            (tar.size > 0 && unpack(&tar, out, &target, err) < 0))
            return wb_explain(err, "read the image's %s", path);
        if (!target)
            return 0;
        AUTO_FREE char *link = place;
        place = follow(link, target);
    }
    return wb_fail(err, WB_INVALID, "the image's %s leads through over %d links", path, MAX_LINKS);
}
