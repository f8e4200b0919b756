/* path.c: taking paths apart, and blaming them. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "files/operations.h"

static enum wb_code code_of(int cause) {
    switch (cause) {
    case ENOENT:
        return WB_NOT_FOUND;
    case EACCES:
    case EPERM:
    case EROFS:
        return WB_FORBIDDEN;
    case ENOSPC:
    case EDQUOT:
        return WB_DISK_FULL;
    case EISDIR:
    case ENOTDIR:
    case ELOOP:
    case ENAMETOOLONG:
    case EINVAL:
        return WB_INVALID;
    case EEXIST:
    case ENOTEMPTY:
    case EBUSY:
        return WB_CONFLICT;
    case EFBIG:
    case EMLINK:
        return WB_TOO_LARGE;
    case EOPNOTSUPP:
        return WB_UNSUPPORTED;
    default:
        return WB_SYSTEM;
    }
}

int path_fail(struct wb_error *err, const char *path) {
    int cause = errno;
    return path_refuse(err, code_of(cause), path, strerror(cause));
}

int path_refuse(struct wb_error *err, enum wb_code code, const char *path, const char *reason) {
    enum { SHOWN = 300 }; /* leaves room for the reason */
    return wb_fail(err, code, "%.*s%s: %s", SHOWN, path, strlen(path) > SHOWN ? "..." : "", reason);
}

const char *path_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

char *path_parent(const char *path) {
    const char *slash = strrchr(path, '/');
    if (!slash)
        return xstrdup(".");
    return xstrndup(path, slash == path ? 1 : (size_t)(slash - path));
}

struct fd_path path_of_fd(int fd) {
    struct fd_path path;
    (void)snprintf(path.text, sizeof path.text, "/proc/self/fd/%d", fd);
    return path;
}
