#include "image/bundle.h"

#include <fcntl.h>
#include <string.h>
#include <uthash.h>

#include "base/memory.h"
#include "base/text.h"
#include "image/bounds.h"
#include "image/tape.h"

struct member {
    char *path;
    char *target; /* of a link, or NULL */
    size_t position;
    uint64_t size;
    struct buffer document; /* its contents, if they look like JSON */
    UT_hash_handle hh;
};

struct bundle {
    int fd;
    const struct wb_fetch *fetch;
    struct member *members;
    size_t document_bytes;
    struct flow *file;
    struct tape tape;
    size_t position; /* of the member at hand, from 1 */
    struct flow lent;
};

/* Works out "." and "..", which stops at the top. These names never reach the file system. */
static char *normal_path(const char *path) {
    AUTO_FREE char *copy = xstrdup(path);
    char *normal = xcalloc(1, strlen(path) + 1), *end = normal;
    for (char *rest = copy, *part; (part = strsep(&rest, "/"));) {
        if (text_equal(part, ".."))
            *(end = strrchr(normal, '/') ?: normal) = '\0';
        else if (*part && !text_equal(part, "."))
            end = stpcpy(stpcpy(end, end == normal ? "" : "/"), part);
    }
    return normal;
}

static char *target_of(struct archive_entry *entry, const char *path) {
    const char *hard = archive_entry_hardlink(entry), *soft = archive_entry_symlink(entry);
    if (!hard && !soft)
        return NULL;
    AUTO_FREE char *joined = hard ? xasprintf("%.*s", BLOB_PATH_SIZE, hard)
                                  : xasprintf("%s/../%.*s", path, BLOB_PATH_SIZE, soft);
    return normal_path(joined);
}

static void member_free(struct member *member) {
    if (!member)
        return;
    free(member->path);
    free(member->target);
    buffer_done(&member->document);
    free(member);
}

static int rewind_tape(struct bundle *bundle, struct wb_error *err) {
    tape_done(&bundle->tape);
    flow_release(&bundle->file);
    int fd = fcntl(bundle->fd, F_DUPFD_CLOEXEC, 0);
    if (fd < 0)
        return wb_fail_errno(err, "cannot read it");
    bundle->file = flow_of_file(fd, bundle->fetch);
    bundle->position = 0;
    return tape_open(&bundle->tape, TAPE_PACKED_TAR, bundle->file, err);
}

/* One that is not kept is found again on the tape. */
static int keep_document(struct bundle *bundle, struct member *member, struct wb_error *err) {
    struct flow *contents = &bundle->tape.contents;
    const void *bytes;
    if (member->target || member->size > IMAGE_MAX_DOCUMENT ||
        bundle->document_bytes + member->size > BUNDLE_MAX_DOCUMENTS)
        return 0;
    ssize_t got = contents->read(contents, &bytes, err);
    if (got <= 0 || (*(const char *)bytes != '{' && *(const char *)bytes != '['))
        return got < 0 ? -1 : 0;
    buffer_append(&member->document, bytes, (size_t)got);
    bundle->document_bytes += member->size;
    return flow_collect(contents, IMAGE_MAX_DOCUMENT, &member->document, err);
}

static int add_member(struct bundle *bundle, struct archive_entry *entry, struct wb_error *err) {
    const char *path = archive_entry_pathname(entry);
    if (++bundle->position > BUNDLE_MAX_MEMBERS)
        return wb_fail(err, WB_TOO_LARGE,
                       "it has over %d members; if it is a root file system, unpack it",
                       BUNDLE_MAX_MEMBERS);
    if (!path || strlen(path) >= BLOB_PATH_SIZE || archive_entry_filetype(entry) == AE_IFDIR)
        return 0;
    struct member *member = NEW(struct member), *replaced;
    member->path = normal_path(path);
    member->target = target_of(entry, member->path);
    member->position = bundle->position;
    member->size = (uint64_t)archive_entry_size(entry);
    HASH_FIND_STR(bundle->members, member->path, replaced);
    if (replaced)
        HASH_DEL(bundle->members, replaced);
    member_free(replaced);
    HASH_ADD_KEYPTR(hh, bundle->members, member->path, strlen(member->path), member);
    return keep_document(bundle, member, err);
}

static int list_members(struct bundle *bundle, struct wb_error *err) {
    struct archive_entry *entry;
    int more = rewind_tape(bundle, err);
    while (more >= 0 && (more = tape_next(&bundle->tape, &entry, err)) > 0)
        more = add_member(bundle, entry, err);
    return more < 0 ? -1 : rewind_tape(bundle, err);
}

struct bundle *bundle_new(int fd, const struct wb_fetch *fetch, struct wb_error *err) {
    struct bundle *bundle = NEW(struct bundle);
    bundle->fd = fd;
    bundle->fetch = fetch;
    if (list_members(bundle, err) == 0)
        return bundle;
    bundle_free(bundle);
    return NULL;
}

void bundle_free(struct bundle *bundle) {
    if (!bundle)
        return;
    struct member *member = bundle->members;
    HASH_CLEAR(hh, bundle->members);
    for (struct member *next; member; member = next) {
        next = member->hh.next;
        member_free(member);
    }
    tape_done(&bundle->tape);
    flow_release(&bundle->file);
    free(bundle);
}

static const struct member *find(const struct bundle *bundle, const char *path) {
    AUTO_FREE char *normal = normal_path(path);
    const char *name = normal;
    for (int links = 0; links <= IMAGE_MAX_NESTING; links++) {
        struct member *member;
        HASH_FIND_STR(bundle->members, name, member);
        if (!member || !member->target)
            return member;
        name = member->target;
    }
    return NULL;
}

bool bundle_has(const struct bundle *bundle, const char *path) {
    return find(bundle, path);
}

void bundle_locate(const struct bundle *bundle, struct blob *blob) {
    const struct member *member = find(bundle, blob->path);
    blob->position = member ? member->position : 0;
    if (member && !*blob->digest.text)
        blob->size = member->size;
}

static int wind_to(struct bundle *bundle, size_t position, struct wb_error *err) {
    if (bundle->position >= position && rewind_tape(bundle, err) < 0)
        return -1;
    for (struct archive_entry *entry; bundle->position < position; bundle->position++) {
        int more = tape_next(&bundle->tape, &entry, err);
        if (more <= 0)
            return more < 0 ? -1 : wb_fail(err, WB_CONFLICT, "it changed while it was read");
    }
    return 0;
}

static ssize_t read_lent(struct flow *flow, const void **bytes, struct wb_error *err) {
    struct flow *contents = &CONTAINER_OF(flow, struct bundle, lent)->tape.contents;
    return contents->read(contents, bytes, err);
}

static void close_lent(struct flow *flow) {
    (void)flow;
}

struct flow *bundle_open(struct bundle *bundle, const char *path, struct wb_error *err) {
    const struct member *member = find(bundle, path);
    if (!member) {
        wb_fail(err, WB_NOT_FOUND, "it is missing from the archive");
        return NULL;
    }
    if (member->document.data)
        return flow_of_memory(member->document.data, member->document.size);
    bundle->lent = (struct flow){ .read = read_lent, .close = close_lent };
    return wind_to(bundle, member->position, err) < 0 ? NULL : &bundle->lent;
}
