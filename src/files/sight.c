/* sight.c: stat, tree and mkdir, which tell what is there. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/memory.h"
#include "files/operations.h"
#include "files/walk.h"
#include "wire/xattrs.h"

#define FLUSH_BYTES ((size_t)64 * 1024)

struct name {
    char text[16];
};

/* The agent is static, so it cannot ask the name service. */
static struct name name_of(unsigned id, unsigned own) {
    struct name name;
    if (id == own || id == 0)
        (void)snprintf(name.text, sizeof name.text, "%s", id == own ? "user" : "root");
    else
        (void)snprintf(name.text, sizeof name.text, "%u", id);
    return name;
}

static void read_xattrs(const char *name, struct buffer *xattrs) {
    AUTO_FD int fd = open(name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd >= 0 && xattrs_read(fd, xattrs) < 0)
        buffer_done(xattrs);
}

int sight(struct buffer *out, enum occasion occasion, const char *name, const char *shown) {
    struct stat status, followed;
    char target[ENTRY_MAX_PATH + 1] = "";
    if (lstat(name, &status) < 0 ||
        (S_ISLNK(status.st_mode) && readlink(name, target, ENTRY_MAX_PATH) < 0))
        return -1;
    mode_t mode = *target && stat(name, &followed) == 0 ? followed.st_mode : status.st_mode;
    AUTO_BUFFER struct buffer xattrs = { 0 };
    if (S_ISREG(mode))
        read_xattrs(name, &xattrs);
    struct name owner = name_of(status.st_uid, getuid()), group = name_of(status.st_gid, getgid());
    glimpse_put(out, &(struct glimpse){ .occasion = occasion,
                                        .path = shown,
                                        .mode = mode,
                                        .size = (uint64_t)status.st_size,
                                        .mtime_ns = entry_time_to_ns(status.st_mtim),
                                        .owner = owner.text,
                                        .group = group.text,
                                        .target = target,
                                        .xattrs = { buffer_text(&xattrs), xattrs.size } });
    return 0;
}

int files_stat(const char *path, struct wb_error *err) {
    AUTO_BUFFER struct buffer out = { 0 };
    if (sight(&out, SEEN_AS_ASKED, path, "") == 0)
        return output_flush(&out, err);
    errno = errno == ENOTDIR ? ENOENT : errno;
    return path_fail(err, path);
}

struct survey {
    long depth;
    size_t count;
    struct buffer out;
};

static int survey_node(const FTSENT *node, void *data, struct wb_error *err) {
    struct survey *survey = data;
    if (node->fts_level == FTS_ROOTLEVEL || node->fts_info == FTS_DP)
        return 0;
    if (++survey->count > ENTRY_MAX_LISTED)
        return wb_fail(err, WB_TOO_LARGE, "there are more than the %d entries of a listing",
                       ENTRY_MAX_LISTED);
    const char *shown = node->fts_path + strlen("./");
    if (sight(&survey->out, SEEN_AS_ASKED, node->fts_accpath, shown) < 0 && errno != ENOENT)
        return path_fail(err, shown);
    if (survey->out.size >= FLUSH_BYTES && output_flush(&survey->out, err) < 0)
        return -1;
    bool enters = node->fts_level < survey->depth && access(node->fts_accpath, R_OK | X_OK) == 0;
    return enters ? 0 : WALK_AROUND;
}

int files_tree(const char *path, const char *depth, struct wb_error *err) {
    if (chdir(path) < 0)
        return path_fail(err, path);
    struct survey survey = { .depth = strtol(depth, NULL, 10) };
    int status = walk(".", 0, survey_node, &survey, err);
    AUTO_BUFFER struct buffer rest = buffer_take(&survey.out);
    return status < 0 ? -1 : output_flush(&rest, err);
}

int files_mkdir(const char *path, struct wb_error *err) {
    struct stat old;
    if (stat(path, &old) == 0)
        return S_ISDIR(old.st_mode) ? path_refuse(err, WB_CONFLICT, path, "the folder exists")
                                    : path_refuse(err, WB_INVALID, path, "is a file, not a folder");
    AUTO_FD int folder = folder_open(AT_FDCWD, path, FOLDER_MODE);
    return folder < 0 ? path_fail(err, path) : files_stat(path, err);
}
