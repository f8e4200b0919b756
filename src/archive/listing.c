#include "archive/listing.h"

#include <string.h>
#include <sys/param.h>

#include "base/memory.h"
#include "loop/json.h"
#include "wire/entry.h"

struct listed {
    char *name; /* as bytes, which decide the order */
    json_t *json;
};

struct listing {
    struct listed *items;
    size_t count, capacity;
};

struct unread {
    const char *bytes;
    size_t size;
};

static ssize_t read_memory(void *source, char *bytes, size_t size, struct wb_error *err) {
    (void)err;
    struct unread *unread = source;
    size_t taken = MIN(size, unread->size);
    if (taken > 0) {
        memcpy(bytes, unread->bytes, taken);
        unread->bytes += taken;
        unread->size -= taken;
    }
    return (ssize_t)taken;
}

static const char *type_name(enum entry_type type) {
    switch (type) {
    case ENTRY_FILE:
        return "file";
    case ENTRY_DIR:
        return "dir";
    case ENTRY_SYMLINK:
        return "symlink";
    default:
        return "other";
    }
}

/* Not json_time: a file may well date from 1970 exactly, or from before. */
static json_t *time_to_json(int64_t ns) {
    struct timespec time = entry_time_from_ns(ns);
    char seconds[sizeof "1970-01-01T00:00:00"] = "";
    struct tm parts;
    (void)strftime(seconds, sizeof seconds, "%FT%T", gmtime_r(&time.tv_sec, &parts));
    return json_sprintf("%s.%03ldZ", seconds, time.tv_nsec / 1000000);
}

static json_t *entry_to_json(const struct entry *entry) {
    json_t *json = json_object();
    json_object_set_new(json, "name", json_text(entry->path));
    json_object_set_new(json, "type", json_string(type_name(entry->type)));
    json_object_set_new(json, "size", json_integer((json_int_t)entry->size));
    json_object_set_new(json, "mode", json_sprintf("%04o", entry->mode));
    json_object_set_new(json, "modified_at", time_to_json(entry->mtime_ns));
    json_object_set_new(json, "target", json_text(entry->target));
    return json;
}

static int collect(struct listing *listing, struct unread unread, struct wb_error *err) {
    AUTO_ENTRY_READER struct entry_reader reader = { .read = read_memory, .source = &unread };
    struct entry entry;
    int more;
    while ((more = entry_read(&reader, &entry, err)) > 0) {
        if (listing->count == ENTRY_MAX_LISTED)
            return wb_fail(err, WB_TOO_LARGE, "a listing may have at most %d entries",
                           ENTRY_MAX_LISTED);
        if (listing->count == listing->capacity) {
            listing->capacity = 2 * listing->capacity + 16;
            listing->items = xrealloc(listing->items, listing->capacity * sizeof *listing->items);
        }
        listing->items[listing->count++] =
            (struct listed){ .name = xstrdup(entry.path), .json = entry_to_json(&entry) };
    }
    return more;
}

static int by_name(const void *a, const void *b) {
    return strcmp(((const struct listed *)a)->name, ((const struct listed *)b)->name);
}

json_t *listing_to_json(const char *bytes, size_t size, struct wb_error *err) {
    struct listing listing = { 0 };
    int result = collect(&listing, (struct unread){ .bytes = bytes, .size = size }, err);
    if (listing.count > 0)
        qsort(listing.items, listing.count, sizeof *listing.items, by_name);
    json_auto_t *entries = json_array();
    for (size_t i = 0; i < listing.count; i++) {
        json_array_append_new(entries, listing.items[i].json);
        free(listing.items[i].name);
    }
    free(listing.items);
    return result < 0 ? NULL : json_incref(entries);
}
