#include "volume/emit.h"

#include <errno.h>
#include <sys/param.h>
#include <unistd.h>
#include <utlist.h>

#include "base/fd.h"
#include "volume/cursor.h"
#include "volume/top.h"
#include "volume/unlock.h"
#include "wire/xattrs.h"

static struct cursor cursor;
static struct entry_writer writer;
static struct {
    uint32_t since;
    bool anew;
} asked;
/* The one whose pieces are being written. It has data from `offset` up to `data_end`. */
static struct {
    int fd;
    off_t offset, data_end, size;
} file = { .fd = -1 };

static int collect(void *out, const char *bytes, size_t size, struct wb_error *err) {
    (void)err;
    buffer_append(out, bytes, size);
    return 0;
}

static bool has_news(const struct node *node) {
    return asked.anew || node->newest > asked.since;
}

void emit_begin(uint32_t since, bool anew, struct buffer *out) {
    asked.since = anew ? 0 : since;
    asked.anew = anew;
    writer = (struct entry_writer){ .write = collect, .sink = out };
    cursor_start(&cursor, has_news);
}

void emit_end(void) {
    fd_release(&file.fd);
    entry_writer_done(&writer);
}

static int skip_hole(void) {
    off_t data = lseek(file.fd, file.offset, SEEK_DATA);
    if (data < 0 && errno != ENXIO)
        return -1;
    file.offset = data < 0 ? file.size : MIN(data, file.size);
    off_t hole = data < 0 ? file.size : lseek(file.fd, data, SEEK_HOLE);
    file.data_end = MIN(hole, file.size);
    return hole < 0 ? -1 : 0;
}

static int emit_piece(struct wb_error *err) {
    static char bytes[ENTRY_MAX_PIECE];
    if (file.offset == file.data_end && skip_hole() < 0)
        return top_fail(err, cursor.path);
    size_t wanted = MIN(sizeof bytes, (size_t)(file.data_end - file.offset));
    ssize_t got = pread(file.fd, bytes, wanted, file.offset);
    if (got < 0)
        return top_fail(err, cursor.path);
    struct entry_piece piece = { (uint64_t)file.offset, bytes, (size_t)got };
    file.offset += got;
    if (got == 0 || file.offset == file.size)
        fd_release(&file.fd);
    return entry_write_piece(&writer, piece, err);
}

static int emit_file_or_folder(struct entry entry, struct wb_error *err) {
    AUTO_FD int fd = top_read(entry.path);
    AUTO_BUFFER struct buffer xattrs = { 0 };
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0 || xattrs_read(fd, &xattrs) < 0)
        return top_fail(err, entry.path);
    entry.mtime_ns = entry_time_to_ns(status.st_mtim);
    entry.xattrs = xattrs.data;
    entry.xattrs_size = xattrs.size;
    if (entry.type == ENTRY_FILE && status.st_size > 0) {
        /* To look for holes costs two calls, and waits for any write that is under way. */
        bool read_whole = status.st_size <= status.st_blocks * S_BLKSIZE &&
                          (status.st_size <= 4 * 4096 || cursor.node->inode->has_writer);
        entry.size = (uint64_t)status.st_size;
        file.fd = fd_take(&fd);
        file.offset = 0;
        file.data_end = read_whole ? status.st_size : 0;
        file.size = status.st_size;
    }
    return entry_write(&writer, &entry, err);
}

static int emit_special(struct entry entry, struct wb_error *err) {
    char target[ENTRY_MAX_PATH + 1];
    struct stat status;
    if (top_stat(entry.path, &status) < 0)
        return top_fail(err, entry.path);
    entry.mtime_ns = entry_time_to_ns(status.st_mtim);
    if (entry.type == ENTRY_SYMLINK) {
        ssize_t length = readlinkat(top.fd, entry.path, target, ENTRY_MAX_PATH);
        if (length < 0)
            return top_fail(err, entry.path);
        target[length] = '\0';
        entry.target = target;
    }
    return entry_write(&writer, &entry, err);
}

/* The name under which an inode is written goes to the head of its list, for the links to find. */
static int emit_entry(struct node *node, struct wb_error *err) {
    struct inode *inode = node->inode;
    struct entry entry = { .path = cursor.path, .mode = inode->mode & ALLPERMS, .target = "" };
    char room[CURSOR_PATH_SIZE];
    if (inode->emitted_in == index_round && !node->is_folder) {
        entry.type = ENTRY_HARDLINK;
        entry.target = cursor_path_of(inode->names, room);
        return emit_special(entry, err);
    }
    inode->emitted_in = index_round;
    DL_DELETE2(inode->names, node, prev_name, next_name);
    DL_PREPEND2(inode->names, node, prev_name, next_name);
    if (node->is_folder || S_ISREG(inode->mode)) {
        entry.type = node->is_folder ? ENTRY_DIR : ENTRY_FILE;
        return emit_file_or_folder(entry, err);
    }
    entry.type = S_ISLNK(inode->mode) ? ENTRY_SYMLINK : ENTRY_FIFO;
    return emit_special(entry, err);
}

static int emit_node(struct node *node, struct wb_error *err) {
    const struct entry removal = { .type = ENTRY_REMOVED, .path = cursor.path, .target = "" };
    bool removed = asked.anew ? node->parent == index_top : node->removed_in > asked.since;
    if (removed && entry_write(&writer, &removal, err) < 0)
        return -1;
    if (!node->inode)
        return 0;
    unlock(node, cursor.path);
    return node->changed_in > asked.since ? emit_entry(node, err) : 0;
}

int emit_step(struct wb_error *err) {
    if (file.fd >= 0)
        return emit_piece(err) < 0 ? -1 : 1;
    if (!cursor_next(&cursor))
        return entry_write_end(&writer, err);
    return !cursor.leaving && emit_node(cursor.node, err) < 0 ? -1 : 1;
}
