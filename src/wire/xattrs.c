#include "wire/xattrs.h"

#include <errno.h>
#include <linux/limits.h>
#include <string.h>
#include <sys/xattr.h>

#include "base/memory.h"
#include "base/strings.h"
#include "base/text.h"
#include "wire/frame.h"

static int by_name(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static int list(int fd, struct strings *names) {
    ssize_t size = flistxattr(fd, NULL, 0);
    if (size <= 0)
        return size == 0 || errno == ENOTSUP ? 0 : -1;
    AUTO_FREE char *all = xcalloc((size_t)size, 1);
    size = flistxattr(fd, all, (size_t)size);
    for (ssize_t at = 0; at < size; at += (ssize_t)strlen(all + at) + 1)
        if (text_starts(all + at, "user."))
            strings_push(names, xstrdup(all + at));
    if (names->count > 0)
        qsort(names->items, names->count, sizeof *names->items, by_name);
    return size < 0 ? -1 : 0;
}

int xattrs_read(int fd, struct buffer *out) {
    AUTO_STRINGS struct strings names = { 0 };
    if (list(fd, &names) < 0)
        return -1;
    AUTO_FREE char *value = names.count ? xrealloc(NULL, XATTR_SIZE_MAX) : NULL;
    for (size_t i = 0; i < names.count && out->size <= ENTRY_MAX_XATTRS; i++) {
        ssize_t size = fgetxattr(fd, names.items[i], value, XATTR_SIZE_MAX);
        if (size < 0)
            return -1;
        put_string(out, names.items[i]);
        put_number(out, (size_t)size, 4);
        buffer_append(out, value, (size_t)size);
    }
    return 0;
}

static int remove_all(int fd) {
    AUTO_STRINGS struct strings names = { 0 };
    int result = list(fd, &names);
    for (size_t i = 0; result == 0 && i < names.count; i++)
        result = fremovexattr(fd, names.items[i]);
    return result;
}

int xattrs_write(int fd, const struct entry *entry, bool is_new) {
    if (!is_new && remove_all(fd) < 0)
        return -1;
    for (struct reader in = { .at = entry->xattrs, .left = entry->xattrs_size }; in.left > 0;) {
        const char *name = get_string(&in);
        size_t size = get_number(&in, 4);
        if (in.failed || size > in.left || !text_starts(name, "user.")) {
            errno = EINVAL;
            return -1;
        }
        if (fsetxattr(fd, name, in.at, size, 0) < 0)
            return -1;
        in.at += size;
        in.left -= size;
    }
    return 0;
}
