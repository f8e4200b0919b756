/* Paths and entries, as envd has them. */
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "api/e2b/data.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"
#include "loop/json.h"
#include "wire/glimpse.h"

char *e2b_path_resolve(const char *path, struct wb_error *err) {
    bool has_tilde = *path == '~' && (!path[1] || path[1] == '/');
    AUTO_FREE char *whole = xasprintf("%s/%s", *path == '/' ? "" : HOME, path + has_tilde);
    AUTO_FREE char *clean = xcalloc(strlen(whole) + 2, 1);
    char *end = clean;
    for (char *rest = whole, *name; (name = strsep(&rest, "/"));) {
        if (text_equal(name, ".."))
            end = memrchr(clean, '/', (size_t)(end - clean)) ?: clean;
        else if (*name && !text_equal(name, "."))
            end = stpcpy(stpcpy(end, "/"), name);
    }
    if (end - clean < PATH_MAX)
        return end > clean ? xstrndup(clean, (size_t)(end - clean)) : xstrdup("/");
    wb_fail(err, WB_INVALID, "a path is longer than %d bytes", PATH_MAX - 1);
    return NULL;
}

char *e2b_read_path(const json_t *message, const char *name, struct wb_error *err) {
    const char *path = "";
    return field_text(message, name, &path, err) < 0 ? NULL : e2b_path_resolve(path, err);
}

static json_t *permissions_json(const struct glimpse *glimpse) {
    char text[] = "-rwxrwxrwx";
    text[0] = (char)(*glimpse->target ? 'L' : S_ISDIR(glimpse->mode) ? 'd' : '-');
    for (int bit = 0; bit < 9; bit++)
        if (!*glimpse->target && !(glimpse->mode & (S_IRUSR >> bit)))
            text[1 + bit] = '-';
    return json_string(text);
}

static json_t *metadata_json(struct reader xattrs) {
    json_t *metadata = json_object();
    while (xattrs.left > 0) {
        const char *name = get_string(&xattrs);
        size_t size = get_number(&xattrs, 4);
        if (xattrs.failed || size > xattrs.left)
            break;
        if (text_starts(name, METADATA_XATTR))
            json_object_set_new(metadata, name + strlen(METADATA_XATTR),
                                json_bytes(xattrs.at, size));
        xattrs.at += size;
        xattrs.left -= size;
    }
    return metadata;
}

static json_t *target_json(const char *path, const char *target) {
    int folder_length = *target == '/' ? 0 : (int)(strrchr(path, '/') - path);
    AUTO_FREE char *joined = xasprintf("%.*s/%s", folder_length, path, target);
    AUTO_FREE char *resolved = e2b_path_resolve(joined, &(struct wb_error){ 0 });
    return json_text(resolved ? resolved : target);
}

json_t *e2b_entry_json(const char *base, const struct glimpse *glimpse) {
    bool has_slash = !*glimpse->path || text_equal(base, "/");
    AUTO_FREE char *path = xasprintf("%s%s%s", base, has_slash ? "" : "/", glimpse->path);
    const char *name = strrchr(path, '/') + 1;
    uint64_t modified_ms = glimpse->mtime_ns > 0 ? (uint64_t)glimpse->mtime_ns / 1000000 : 0;
    /* clang-format off */
    return json_pack("{so so ss sI si so so so ss sb so* so}",
        "name", json_text(*name ? name : path),
        "path", json_text(path),
        "type", S_ISDIR(glimpse->mode)   ? "FILE_TYPE_DIRECTORY"
                : S_ISLNK(glimpse->mode) ? "FILE_TYPE_SYMLINK" : "FILE_TYPE_FILE",
        "size", (json_int_t)glimpse->size,
        "mode", (int)(glimpse->mode & ACCESSPERMS),
        "permissions", permissions_json(glimpse),
        "owner", json_text(glimpse->owner),
        "group", json_text(glimpse->group),
        "modifiedTime", unit_format_time(modified_ms).text,
        "isSymlink", *glimpse->target != 0,
        "symlinkTarget", *glimpse->target ? target_json(path, glimpse->target) : NULL,
        "metadata", metadata_json(glimpse->xattrs));
    /* clang-format on */
}
