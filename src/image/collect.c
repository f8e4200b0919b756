/* collect.c: removes what no kept image needs. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/memory.h"
#include "base/purge.h"
#include "base/text.h"
#include "image/disk.h"
#include "image/shelf.h"

struct collection {
    int folder;
    struct strings images, layers; /* that are needed, by their names in the folder */
};

/* Fails with -1 and errno. */
typedef int sweeper(const struct collection *collection, int part, const char *name);

static bool has(const struct strings *list, const char *name) {
    return list->count && text_index(name, (const char *const *)list->items) >= 0;
}

static int keep(struct collection *collection, const char *id, struct wb_error *err) {
    AUTO_SHELF_RECORD struct shelf_record record = { 0 };
    struct wb_error failure;
    if (shelf_read(collection->folder, id, &record, &failure) < 0)
        return failure.code == WB_NOT_FOUND ? 0 : wb_fail(err, failure.code, "%s", failure.message);
    strings_push(&collection->images, xstrdup(DIGEST_HEX(id)));
    if (digest_is_valid(record.base.text))
        strings_push(&collection->images, xstrdup(DIGEST_HEX(record.base.text)));
    strings_extend(&collection->layers, record.layers.items);
    return 0;
}

static int sweep_name(const struct collection *collection, int part, const char *name) {
    struct digest id = { "" };
    struct wb_error failure;
    if (shelf_look_up(collection->folder, name, &id, &failure) < 0 && failure.code != WB_NOT_FOUND)
        return -1;
    return has(&collection->images, DIGEST_HEX(id.text)) ? 0 : unlinkat(part, name, 0);
}

static int sweep_image(const struct collection *collection, int part, const char *name) {
    return has(&collection->images, name) ? 0 : unlinkat(part, name, 0);
}

/* It loses its name first, so that a crash leaves no half of a layer under it. */
static int sweep_layer(const struct collection *collection, int part, const char *name) {
    if (has(&collection->layers, name))
        return 0;
    return renameat(part, name, collection->folder, shelf_scratch().text) < 0 ? -1 : fsync(part);
}

static int sweep_work(const struct collection *collection, int part, const char *name) {
    (void)collection;
    return purge_tree(part, name, NEVER);
}

/* One entry that cannot be removed does not spare the others. */
static int sweep(const struct collection *collection, const char *part, sweeper *sweep_one,
                 struct wb_error *err) {
    AUTO_FD int fd = openat(collection->folder, part, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct dirent **entries;
    int count = fd < 0 ? -1 : scandirat(fd, ".", &entries, NULL, NULL), result = 0;
    if (count < 0)
        return disk_fail(err, "list the cache of images");
    for (int i = 0; i < count; i++) {
        AUTO_FREE struct dirent *entry = entries[i];
        if (*entry->d_name != '.' && sweep_one(collection, fd, entry->d_name) < 0)
            result = wb_fail_errno(err, "cannot remove %s/%s from the cache of images", part,
                                   entry->d_name);
    }
    free(entries);
    return result;
}

static int collect(struct collection *collection, const struct strings *kept,
                   struct wb_error *err) {
    for (size_t i = 0; i < kept->count; i++)
        if (keep(collection, kept->items[i], err) < 0)
            return -1;
    int result = sweep(collection, SHELF_NAMES, sweep_name, err);
    result |= sweep(collection, SHELF_IMAGES, sweep_image, err);
    result |= sweep(collection, IMAGE_LAYERS, sweep_layer, err);
    return result | sweep(collection, SHELF_WORK, sweep_work, err);
}

void image_cache_recover(int parent, const char *name) {
    AUTO_FD int folder = openat(parent, name, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0)
        (void)purge_tree(folder, SHELF_WORK, NEVER);
}

int image_cache_collect(const struct image_cache *cache, const struct strings *kept,
                        struct wb_error *err) {
    struct collection collection = { .folder = cache->folder };
    int result = shelf_prepare(cache->folder, err) < 0 ? -1 : collect(&collection, kept, err);
    strings_done(&collection.images);
    strings_done(&collection.layers);
    return result;
}
