#include "providers/docker/inventory.h"

#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/purge.h"
#include "base/text.h"
#include "base/units.h"
#include "providers/host/sandbox_dir.h"

#define LIST_TIMEOUT_MS (5 * SECOND_MS)
#define REMOVAL_PATIENCE_MS (30 * SECOND_MS)
#define REMOVAL_PAUSE_US 50000

static int fetch_ours(const struct yard *yard, const char *start, json_t **reply,
                      struct wb_error *err) {
    AUTO_FREE char *path = xasprintf("%sfilters=%s", start, docker_api_own_filter(yard->api));
    struct docker_call call = { .method = "GET", .path = path, .timeout_ms = LIST_TIMEOUT_MS };
    return docker_api_call(yard->api, &call, reply, err);
}

static void add_ids(struct strings *ids, const json_t *parts, const char *after) {
    size_t i;
    const json_t *part;
    json_array_foreach(parts, i, part) {
        const json_t *labels = json_object_get(part, "Labels");
        const char *id = json_string_value(json_object_get(labels, DOCKER_SANDBOX_LABEL));
        if (id && sandbox_dir_name_is_valid(id) && strcmp(id, after) > 0)
            strings_push(ids, xstrdup(id));
    }
}

static int ask_engine(const struct yard *yard, const char *after, struct strings *ids,
                      struct wb_error *err) {
    json_auto_t *containers = NULL;
    json_auto_t *volumes = NULL;
    if (watch_renew(yard->watch, LIST_TIMEOUT_MS, err) < 0 ||
        fetch_ours(yard, "/containers/json?all=1&", &containers, err) < 0 ||
        fetch_ours(yard, "/volumes?", &volumes, err) < 0)
        return -1;
    add_ids(ids, containers, after);
    add_ids(ids, json_object_get(volumes, "Volumes"), after);
    return 0;
}

static int by_text(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* The page holds the first of the folders, and a cursor if there are more. */
static void merge(struct wb_listing *page, struct strings *ids) {
    bool more = *page->cursor;
    while (page->count > 0)
        strings_push(ids, xstrdup(page->ids[--page->count]));
    if (ids->count > 0)
        qsort(ids->items, ids->count, sizeof *ids->items, by_text);
    for (size_t i = 0; i < ids->count; i++) {
        if (i > 0 && text_equal(ids->items[i], ids->items[i - 1]))
            continue;
        if (page->count == COUNT_OF(page->ids))
            more = true;
        else
            text_copy(page->ids[page->count++], WB_SANDBOX_ID_SIZE, ids->items[i]);
    }
    TEXT_COPY(page->cursor, more ? page->ids[page->count - 1] : "");
}

int inventory_list(const struct yard *yard, struct wb_listing *page, struct wb_error *err) {
    AUTO_STRINGS struct strings ids = { 0 };
    if (ask_engine(yard, page->cursor, &ids, err) < 0) {
        bool is_lost = docker_api_is_absent(yard->api) && watch_expects_loss(yard->watch);
        err->code = is_lost ? WB_GONE : WB_UNAVAILABLE;
        return -1;
    }
    if (sandbox_dir_list(yard->sandboxes, page, err) < 0)
        return -1;
    merge(page, &ids);
    return 0;
}

/* A conflict is a removal that an earlier daemon began, or a container that is just ending. */
static int remove_at(const struct yard *yard, const char *path, struct wb_error *err) {
    uint64_t deadline_ms = clock_steady_ms() + REMOVAL_PATIENCE_MS;
    while (docker_api_ask(yard->api, "DELETE", NULL, NULL, err, "%s", path) < 0 &&
           err->code != WB_NOT_FOUND) {
        if (err->code != WB_CONFLICT || clock_steady_ms() > deadline_ms)
            return -1;
        (void)usleep(REMOVAL_PAUSE_US);
    }
    return 0;
}

static int remove_container(const struct yard *yard, const char *id, const char *suffix,
                            struct wb_error *err) {
    AUTO_FREE char *name = yard_name(yard, id);
    AUTO_FREE char *path = xasprintf("/containers/%s%s?force=1&v=1", name, suffix);
    return remove_at(yard, path, err);
}

static int remove_volume(const struct yard *yard, const char *name, struct wb_error *err) {
    AUTO_FREE char *path = xasprintf("/volumes/%s", name);
    return remove_at(yard, path, err);
}

int inventory_remove_scaffold(const struct yard *yard, const char *id, struct wb_error *err) {
    AUTO_FREE char *name = yard_name(yard, id);
    return remove_container(yard, id, USHER_SUFFIX, err) < 0 ? -1 : remove_volume(yard, name, err);
}

static int remove_volumes(const struct yard *yard, const char *id, struct wb_error *err) {
    AUTO_FREE char *filter =
        xasprintf("{\"label\":[\"" DOCKER_OWNER_LABEL "=%s\",\"" DOCKER_SANDBOX_LABEL "=%s\"]}",
                  docker_api_owner(yard->api), id);
    AUTO_FREE char *escaped = docker_api_escape(filter);
    json_auto_t *found = NULL;
    if (docker_api_ask(yard->api, "GET", NULL, &found, err, "/volumes?filters=%s", escaped) < 0)
        return -1;
    size_t i;
    const json_t *volume;
    json_array_foreach(json_object_get(found, "Volumes"), i, volume)
        if (remove_volume(yard, json_string_value(json_object_get(volume, "Name")) ?: "", err) < 0)
            return -1;
    return 0;
}

int inventory_remove(const struct yard *yard, const char *id, struct wb_error *err) {
    if (remove_container(yard, id, "", err) < 0 ||
        remove_container(yard, id, USHER_SUFFIX, err) < 0 || remove_volumes(yard, id, err) < 0)
        return -1;
    if (purge_tree(yard->sandboxes, id, NEVER) < 0)
        return wb_fail_errno(err, "remove the sandbox's folder");
    return 0;
}
