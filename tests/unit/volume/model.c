#include "unit/volume/model.h"

#include <criterion/criterion.h>
#include <fcntl.h>
#include <fts.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>
#include <utlist.h>

#include "base/exclude.h"
#include "base/fd.h"
#include "base/memory.h"
#include "base/text.h"
#include "wire/xattrs.h"

static struct item {
    struct entry entry;
    struct buffer contents;
    ino_t seen_as;
    struct item *prev, *next;
} * items;

static struct item *find(const char *path) {
    struct item *item;
    DL_FOREACH(items, item)
        if (text_equal(item->entry.path, path))
            break;
    return item;
}

static void remove_at(const char *path, bool and_beneath) {
    struct item *item, *next;
    DL_FOREACH_SAFE(items, item, next) {
        const char *rest = item->entry.path + strlen(path);
        if (!text_starts(item->entry.path, path) || (*rest && (*rest != '/' || !and_beneath)))
            continue;
        DL_DELETE(items, item);
        free((char *)item->entry.path);
        free((char *)item->entry.target);
        free((char *)item->entry.xattrs);
        buffer_done(&item->contents);
        free(item);
    }
}

static void add(struct entry_reader *reader, struct entry entry) {
    struct item *item = NEW(struct item);
    char *xattrs = xcalloc(entry.xattrs_size + 1, 1);
    if (entry.xattrs_size > 0)
        memcpy(xattrs, entry.xattrs, entry.xattrs_size);
    item->entry = entry;
    item->entry.path = xstrdup(entry.path);
    item->entry.target = xstrdup(entry.target);
    item->entry.xattrs = xattrs;
    memset(buffer_reserve(&item->contents, entry.size), 0, entry.size);
    buffer_commit(&item->contents, entry.size);
    struct entry_piece piece;
    while (entry_read_piece(reader, &piece, &(struct wb_error){ 0 }) > 0)
        memcpy(item->contents.data + piece.offset, piece.bytes, piece.size);
    DL_APPEND(items, item);
}

static ssize_t take(void *source, char *bytes, size_t size, struct wb_error *err) {
    struct buffer *rest = source;
    (void)err;
    size = MIN(size, rest->size);
    memcpy(bytes, rest->data, size);
    rest->data += size;
    rest->size -= size;
    return (ssize_t)size;
}

static int by_path(const struct item *a, const struct item *b) {
    return entry_path_compare(a->entry.path, b->entry.path);
}

void model_apply(const struct buffer *stream, struct buffer *paths) {
    struct buffer rest = *stream;
    AUTO_ENTRY_READER struct entry_reader reader = { take, &rest, .of_changes = true };
    char last[ENTRY_MAX_PATH + 1] = "";
    struct wb_error err;
    struct entry entry;
    int more = stream->size > 0;
    for (bool removal = false; more && (more = entry_read(&reader, &entry, &err)) > 0;) {
        cr_assert(entry_path_compare(last, entry.path) < removal, "%s is late", entry.path);
        AUTO_FREE char *line = xasprintf("\n%s\n", entry.target);
        cr_assert(entry.type != ENTRY_HARDLINK || strstr(buffer_text(paths), line));
        removal = entry.type == ENTRY_REMOVED;
        remove_at(entry.path, entry.type != ENTRY_DIR);
        if (!removal)
            add(&reader, entry);
        TEXT_COPY(last, entry.path);
        buffer_printf(paths, "%s%s%s\n", paths->size ? "" : "\n", removal ? "-" : "", entry.path);
    }
    cr_assert_eq(more, 0, "%s", err.message);
    DL_SORT(items, by_path);
}

static int append(void *stream, const char *bytes, size_t size, struct wb_error *err) {
    (void)err;
    buffer_append(stream, bytes, size);
    return 0;
}

void model_write(struct buffer *stream) {
    AUTO_ENTRY_WRITER struct entry_writer writer = { .write = append, .sink = stream };
    struct wb_error err;
    const struct item *item;
    DL_FOREACH(items, item) {
        struct entry_piece whole = { 0, item->contents.data, item->contents.size };
        cr_assert(entry_write(&writer, &item->entry, &err) == 0 &&
                  entry_write_piece(&writer, whole, &err) == 0);
    }
    cr_assert_eq(entry_write_end(&writer, &err), 0);
}

static bool same_bytes(const struct buffer *bytes, const char *expected, size_t size) {
    return bytes->size == size && (size == 0 || memcmp(bytes->data, expected, size) == 0);
}

/* It leaves access times alone, which count on tmpfs. */
static void check_insides(const struct item *item, const char *path) {
    AUTO_BUFFER struct buffer bytes = { 0 };
    AUTO_BUFFER struct buffer xattrs = { 0 };
    AUTO_FD int fd = open(path, O_RDONLY | O_NOATIME);
    if (fd < 0 && geteuid() != 0) /* the tests of unreadable files look for themselves */
        return;
    size_t room = item->contents.size + 1;
    if (item->entry.type == ENTRY_FILE)
        buffer_commit(&bytes, (size_t)fd_read_all(fd, buffer_reserve(&bytes, room), room));
    cr_assert(same_bytes(&bytes, item->contents.data, item->contents.size), "%s differs", path);
    cr_assert(xattrs_read(fd, &xattrs) == 0 &&
                  same_bytes(&xattrs, item->entry.xattrs, item->entry.xattrs_size),
              "%s has other attributes", path);
}

static void check_item(struct item *item, const FTSENT *node) {
    static const mode_t types[] = { [ENTRY_FILE] = S_IFREG,
                                    [ENTRY_DIR] = S_IFDIR,
                                    [ENTRY_SYMLINK] = S_IFLNK,
                                    [ENTRY_FIFO] = S_IFIFO };
    const struct stat *status = node->fts_statp;
    const char *path = node->fts_path;
    const struct item *other;
    if (item->entry.type == ENTRY_HARDLINK) {
        other = find(item->entry.target);
        cr_assert(other && other->seen_as == status->st_ino, "%s is not that link", path);
        return;
    }
    DL_FOREACH(items, other)
        if (other->seen_as == status->st_ino)
            cr_assert_fail("%s is a hard link", path);
    item->seen_as = status->st_ino;
    cr_assert_eq(status->st_mode, types[item->entry.type] | item->entry.mode, "%s: mode", path);
    cr_assert_eq(entry_time_to_ns(status->st_mtim), item->entry.mtime_ns, "%s: time", path);
    char target[ENTRY_MAX_PATH + 1] = "";
    if (S_ISREG(status->st_mode) || S_ISDIR(status->st_mode))
        check_insides(item, path);
    else if (readlink(path, target, ENTRY_MAX_PATH) > 0)
        cr_assert_str_eq(target, item->entry.target);
}

static int by_name(const FTSENT **a, const FTSENT **b) {
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

void model_check(const char *top, const char *const *exclude) {
    struct item *item;
    DL_FOREACH(items, item)
        item->seen_as = 0;
    item = items;
    FTS *walk = fts_open((char *[]){ (char *)top, NULL }, FTS_PHYSICAL | FTS_NOCHDIR, by_name);
    for (FTSENT *node; (node = fts_read(walk));) {
        const char *path = node->fts_path + strlen(top) + 1;
        if (node->fts_level == 0 || node->fts_info == FTS_DP || text_equal(path, "home") ||
            S_ISSOCK(node->fts_statp->st_mode))
            continue;
        if (exclude_matches(exclude, path)) {
            (void)fts_set(walk, node, FTS_SKIP);
            continue;
        }
        cr_assert(item && text_equal(item->entry.path, path), "the volume has %s, the model %s",
                  path, item ? item->entry.path : "no more");
        check_item(item, node);
        item = item->next;
    }
    (void)fts_close(walk);
    cr_assert_null(item, "%s is not on the volume", item ? item->entry.path : "");
}
