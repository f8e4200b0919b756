/* root.c: a root folder, as an image of one layer whose tar is made while it is read. */
#include <fcntl.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/memory.h"
#include "base/text.h"
#include "image/descent.h"
#include "image/origin.h"
#include "image/tape.h"

struct root {
    struct origin origin;
    int fd;
};

struct packing {
    struct flow flow;
    struct root *root;
    struct descent descent;
    struct recorder recorder;
    struct archive_entry_linkresolver *links;
    int file; /* whose contents come next, or -1 */
    bool ended;
    char piece[FLOW_PIECE];
};

/* Nobody can change a file and keep its ctime. What is mounted is no part of the image. */
static void note_entry(struct digester *digester, const struct descent *descent) {
    const struct statx *status = &descent->status;
    const uint64_t facts[] = { status->stx_ino, status->stx_size, status->stx_mode,
                               (uint64_t)status->stx_ctime.tv_sec, status->stx_ctime.tv_nsec };
    digester_add(digester, descent->path, strlen(descent->path) + 1);
    if (!descent_at_mount(descent))
        digester_add(digester, facts, sizeof facts);
}

static int survey(const struct root *root, struct digest *print, uint64_t *size,
                  struct wb_error *err) {
    AUTO_DIGESTER struct digester digester = { 0 };
    AUTO_DESCENT struct descent descent;
    int more = descent_begin(&descent, root->fd, err);
    for (size_t count = 0; more >= 0 && (more = descent_step(&descent, err)) > 0;) {
        if (descent.leaving)
            continue;
        if (++count > LAYER_MAX_ENTRIES)
            return wb_fail(err, WB_TOO_LARGE, "it has over %d entries", LAYER_MAX_ENTRIES);
        note_entry(&digester, &descent);
        *size += S_ISREG(descent.status.stx_mode) ? descent.status.stx_size : 0;
        more = fetch_go_on(root->origin.fetch, err);
    }
    *print = digester_finish(&digester);
    return more;
}

static struct archive_entry *header_of(const struct descent *descent) {
    const struct statx *status = &descent->status;
    struct archive_entry *header = archive_entry_new();
    AUTO_FREE char *path = xasprintf("./%s", descent->path); /* so no name passes for gzip's mark */
    archive_entry_set_pathname(header, path);
    archive_entry_set_mode(header, status->stx_mode);
    archive_entry_set_uid(header, status->stx_uid);
    archive_entry_set_gid(header, status->stx_gid);
    archive_entry_set_mtime(header, status->stx_mtime.tv_sec, 0);
    archive_entry_set_size(header, S_ISREG(status->stx_mode) ? (la_int64_t)status->stx_size : 0);
    archive_entry_set_dev(header, makedev(status->stx_dev_major, status->stx_dev_minor));
    archive_entry_set_ino64(header, (la_int64_t)(status->stx_ino & INT64_MAX));
    archive_entry_set_nlink(header, status->stx_nlink);
    return header;
}

static int open_contents(struct packing *packing, struct archive_entry *header) {
    const struct descent *at = &packing->descent;
    if (S_ISLNK(at->status.stx_mode)) {
        char target[PATH_MAX] = "";
        if (readlinkat(at->folder, at->name, target, sizeof target - 1) < 0)
            return -1;
        archive_entry_set_symlink(header, target);
    } else if (archive_entry_size(header) > 0) {
        packing->file =
            openat(at->folder, at->name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
        return packing->file;
    }
    return 0;
}

static int pack_header(struct packing *packing, struct wb_error *err) {
    struct archive_entry *header = header_of(&packing->descent), *spare;
    if (S_ISREG(packing->descent.status.stx_mode))
        archive_entry_linkify(packing->links, &header, &spare);
    int result = 0;
    if (open_contents(packing, header) < 0)
        result = wb_fail_errno(err, "cannot read /%.300s", packing->descent.path);
    else if (archive_write_header(packing->recorder.archive, header) < ARCHIVE_WARN)
        result = wb_fail(err, WB_INVALID, "cannot pack /%.300s: %s", packing->descent.path,
                         archive_error_string(packing->recorder.archive));
    archive_entry_free(header);
    return result;
}

static int changed(struct wb_error *err) {
    return wb_fail(err, WB_CONFLICT, "it changed while it was read");
}

/* The recorder takes no more than the header promised. */
static int pack_contents(struct packing *packing, struct wb_error *err) {
    ssize_t got = fd_read_all(packing->file, packing->piece, FLOW_PIECE);
    if (got < 0)
        return wb_fail_errno(err, "cannot read /%.300s", packing->descent.path);
    if (got > 0)
        return archive_write_data(packing->recorder.archive, packing->piece, (size_t)got) == got
                   ? 0
                   : changed(err);
    bool whole = (uint64_t)lseek(packing->file, 0, SEEK_CUR) == packing->descent.status.stx_size;
    fd_release(&packing->file);
    return whole ? 0 : changed(err);
}

static int pack_end(struct packing *packing, struct wb_error *err) {
    struct digest print;
    packing->ended = true;
    (void)archive_write_close(packing->recorder.archive);
    if (survey(packing->root, &print, &(uint64_t){ 0 }, err) < 0)
        return -1;
    return text_equal(print.text, packing->root->origin.print.text) ? 0 : changed(err);
}

/* A mount point is an empty folder. Devices and sockets are left out. */
static bool is_packed(const struct descent *descent) {
    mode_t mode = descent->status.stx_mode;
    return S_ISDIR(mode) ||
           (!descent_at_mount(descent) && (S_ISREG(mode) || S_ISLNK(mode) || S_ISFIFO(mode)));
}

static int pack_more(struct packing *packing, struct wb_error *err) {
    if (packing->file >= 0)
        return pack_contents(packing, err);
    int more = descent_step(&packing->descent, err);
    if (more <= 0)
        return more < 0 ? -1 : pack_end(packing, err);
    return !packing->descent.leaving && is_packed(&packing->descent) ? pack_header(packing, err)
                                                                     : 0;
}

static ssize_t read_packing(struct flow *flow, const void **bytes, struct wb_error *err) {
    struct packing *packing = CONTAINER_OF(flow, struct packing, flow);
    struct buffer *out = &packing->recorder.out;
    buffer_consume(out, out->size);
    while (out->size == 0 && !packing->ended)
        if (pack_more(packing, err) < 0)
            return -1;
    *bytes = out->data;
    return (ssize_t)out->size;
}

static void close_packing(struct flow *flow) {
    struct packing *packing = CONTAINER_OF(flow, struct packing, flow);
    descent_done(&packing->descent);
    recorder_done(&packing->recorder);
    archive_entry_linkresolver_free(packing->links);
    fd_release(&packing->file);
    free(packing);
}

static struct flow *open_root(struct origin *origin, const struct blob *blob,
                              struct wb_error *err) {
    (void)blob;
    struct packing *packing = NEW(struct packing);
    struct flow *flow = &packing->flow;
    *flow = (struct flow){ .read = read_packing, .close = close_packing };
    packing->root = CONTAINER_OF(origin, struct root, origin);
    packing->file = -1;
    packing->links = archive_entry_linkresolver_new();
    archive_entry_linkresolver_set_strategy(packing->links, ARCHIVE_FORMAT_TAR_GNUTAR);
    recorder_init(&packing->recorder);
    if (descent_begin(&packing->descent, packing->root->fd, err) < 0)
        flow_release(&flow);
    return flow;
}

static int describe_root(struct origin *origin, struct wb_error *err) {
    (void)err;
    origin->blueprint.digest = origin->print;
    origin->blueprint.layer_count = 1;
    return 0;
}

static void free_root(struct origin *origin) {
    struct root *root = CONTAINER_OF(origin, struct root, origin);
    fd_release(&root->fd);
    free(root);
}

static bool is_same_folder(int fd, int parent, const char *name) {
    struct stat a, b;
    return fstat(fd, &a) == 0 && fstatat(parent, name, &b, 0) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

static bool contains(int folder, int inner) {
    AUTO_FD int at = openat(inner, ".", O_PATH | O_CLOEXEC);
    while (at >= 0 && !is_same_folder(folder, at, ".")) {
        AUTO_FD int below = at;
        at = is_same_folder(below, below, "..") ? -1 : openat(below, "..", O_PATH | O_CLOEXEC);
    }
    return at >= 0;
}

static int check_place(int fd, int cache_fd, struct wb_error *err) {
    if (is_same_folder(fd, AT_FDCWD, "/"))
        return wb_fail(err, WB_INVALID,
                       "the host's root cannot be an image; with no `image`, a sandbox has the "
                       "host's /usr");
    if (contains(fd, cache_fd))
        return wb_fail(err, WB_INVALID, "a root folder cannot contain the state_dir");
    return 0;
}

struct origin *root_origin(struct wb_fetch *fetch, int fd, int cache_fd, struct wb_error *err) {
    static const struct origin_kind kind = { describe_root, open_root, free_root };
    struct root *root = NEW(struct root);
    struct origin *origin = &root->origin;
    origin->kind = &kind;
    origin->fetch = fetch;
    root->fd = fd;
    if (check_place(fd, cache_fd, err) < 0 ||
        survey(root, &origin->print, &origin->blueprint.layers[0].blob.size, err) < 0)
        origin_release(&origin);
    return origin;
}
