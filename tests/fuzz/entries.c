/* Trees of files: as entry streams, with their attributes, and as tar archives. */
#include <fcntl.h>

#include "archive/listing.h"
#include "archive/tar.h"
#include "base/fd.h"
#include "fuzz/drip.h"
#include "wire/xattrs.h"

static bool stays_inside(const char *path) {
    AUTO_FREE char *framed = xasprintf("/%s/", path);
    return strlen(path) <= ENTRY_MAX_PATH && !strstr(framed, "//") && !strstr(framed, "/./") &&
           !strstr(framed, "/../");
}

static int copy_entry(struct entry_reader *reader, const struct entry *entry,
                      struct entry_writer *writer, struct wb_error *err) {
    REQUIRE(stays_inside(entry->path) && entry->mode <= 07777);
    REQUIRE(entry->type != ENTRY_HARDLINK || stays_inside(entry->target));
    int more = entry_write(writer, entry, err);
    struct entry_piece piece;
    for (uint64_t end = 0; more == 0 && (more = entry_read_piece(reader, &piece, err)) > 0;) {
        REQUIRE(entry->type == ENTRY_FILE && piece.offset >= end);
        end = piece.offset + piece.size;
        REQUIRE(end > piece.offset && end <= entry->size);
        more = entry_write_piece(writer, piece, err);
    }
    return more;
}

static bool copy_entries(struct input input, size_t step, struct buffer *out) {
    struct drip drip = { input, step, out };
    AUTO_ENTRY_READER struct entry_reader reader = { .read = drip_read, .source = &drip };
    AUTO_ENTRY_WRITER struct entry_writer writer = { .write = drip_write, .sink = &drip };
    struct wb_error err = { 0 };
    struct entry entry;
    int more;
    while ((more = entry_read(&reader, &entry, &err)) > 0)
        if (copy_entry(&reader, &entry, &writer, &err) < 0)
            return refused(&err);
    return (more == 0 && entry_write_end(&writer, &err) == 0) || refused(&err);
}

static bool convert(int (*conversion)(const struct conduit *, struct wb_error *),
                    struct input input, struct buffer *out) {
    struct drip drip = { input, SIZE_MAX, out };
    struct wb_error err = { 0 };
    return conversion(&(struct conduit){ drip_read, drip_write, &drip }, &err) == 0 ||
           refused(&err);
}

static size_t count_listed(struct input entries) {
    struct wb_error err;
    json_auto_t *listing = listing_to_json(entries.bytes, entries.size, &err);
    REQUIRE(listing);
    AUTO_FREE char *text = json_dumps(listing, 0);
    REQUIRE(text);
    return json_array_size(listing);
}

/* An archive that we write, we read back with as many members. One that failed is never whole. */
static void check_as_tar(struct input entries, bool whole) {
    AUTO_BUFFER struct buffer tar = { 0 };
    AUTO_BUFFER struct buffer back = { 0 };
    bool written = convert(entries_to_tar, entries, &tar);
    REQUIRE(whole || !written);
    if (tar.size > DRIP_MAX_OUTPUT / 2)
        return;
    REQUIRE(convert(tar_to_entries, input_of(&tar), &back) == written);
    REQUIRE(!written || count_listed(input_of(&back)) == count_listed(entries));
}

bool fuzz_entries(struct input input) {
    AUTO_BUFFER struct buffer first = { 0 };
    AUTO_BUFFER struct buffer second = { 0 };
    bool whole = parse_in_any_pieces(copy_entries, input, &first);
    if (whole) {
        REQUIRE(copy_entries(input_of(&first), SIZE_MAX, &second));
        REQUIRE(same_bytes(input_of(&first), input_of(&second)));
    }
    check_as_tar(input, whole);
    return whole;
}

/* Whatever the archive holds, the reader of the stream lets no path out of the tree. */
bool fuzz_tar(struct input input) {
    AUTO_BUFFER struct buffer entries = { 0 };
    AUTO_BUFFER struct buffer copy = { 0 };
    bool converted = convert(tar_to_entries, input, &entries);
    bool whole = copy_entries(input_of(&entries), SIZE_MAX, &copy);
    REQUIRE(converted || !whole);
    return whole;
}

static bool set_and_get(int fd, struct input xattrs, struct buffer *found) {
    const struct entry entry = { .xattrs = xattrs.bytes, .xattrs_size = xattrs.size };
    bool written = xattrs_write(fd, &entry, false) == 0;
    REQUIRE(xattrs_read(fd, found) == 0);
    return written;
}

bool fuzz_xattrs(struct input input) {
    AUTO_BUFFER struct buffer first = { 0 };
    AUTO_BUFFER struct buffer second = { 0 };
    AUTO_FD int fd = open("/var/tmp", O_TMPFILE | O_RDWR, 0600); /* an older tmpfs has none */
    REQUIRE(fd >= 0);
    if (!set_and_get(fd, input, &first))
        return false;
    REQUIRE(first.size <= input.size && (first.size > 0) == (input.size > 0));
    REQUIRE(set_and_get(fd, input_of(&first), &second));
    REQUIRE(same_bytes(input_of(&first), input_of(&second)));
    return true;
}
