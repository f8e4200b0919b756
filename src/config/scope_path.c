#include "config/scope_path.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"

#define MAX_LINKS 40 /* as in the kernel */

const char *scope_path_after(const char *folder, const char *path) {
    size_t length = text_equal(folder, "/") ? 0 : strlen(folder);
    return strncmp(folder, path, length) == 0 && strchr("/", path[length]) ? path + length : NULL;
}

static bool leads_to(const char *path, const struct stat *inode) {
    struct stat found;
    return stat(path, &found) == 0 && found.st_dev == inode->st_dev &&
           found.st_ino == inode->st_ino;
}

bool scope_path_holds(const char *outer, const char *inner) {
    struct stat inode;
    if (scope_path_after(outer, inner))
        return true;
    if (stat(outer, &inode) < 0)
        return false;
    AUTO_FREE char *copy = xstrdup(inner);
    char *above = copy;
    while (strlen(above) > 1 && !leads_to(above, &inode))
        above = dirname(above);
    return leads_to(above, &inode);
}

bool scope_path_any_holds(const struct strings *outers, const char *inner) {
    for (size_t i = 0; i < outers->count; i++)
        if (scope_path_holds(outers->items[i], inner))
            return true;
    return false;
}

struct trail {
    char *behind; /* resolved; "" for the root */
    char *ahead;
};

static void replace(char **text, char *by) {
    free(*text);
    *text = by;
}

/* Takes the next name from what is ahead. A link puts its target there instead. */
static void advance(struct trail *trail, struct strings *links) {
    size_t length = strcspn(trail->ahead, "/");
    AUTO_FREE char *name = xstrndup(trail->ahead, length);
    replace(&trail->ahead, xstrdup(trail->ahead + length + (trail->ahead[length] == '/')));
    if (text_equal(name, "..") && *trail->behind)
        *strrchr(trail->behind, '/') = '\0';
    if (!*name || text_equal(name, ".") || text_equal(name, ".."))
        return;
    char *next = xasprintf("%s/%s", trail->behind, name);
    char target[PATH_MAX] = "";
    if (readlink(next, target, sizeof target - 1) < 0) {
        replace(&trail->behind, next);
        return;
    }
    strings_push(links, next);
    replace(&trail->ahead, xasprintf("%s/%s", target, trail->ahead));
    if (*target == '/')
        *trail->behind = '\0';
}

char *scope_path_resolve(const char *path, struct strings *links) {
    const size_t most = links->count + MAX_LINKS;
    struct trail trail = { xstrdup(""),
                           xasprintf("%s/%s", *path == '/' ? "" : "/proc/self/cwd", path) };
    while (*trail.ahead && links->count <= most)
        advance(&trail, links);
    char *resolved = links->count > most ? NULL : xstrdup(*trail.behind ? trail.behind : "/");
    free(trail.behind);
    free(trail.ahead);
    errno = ELOOP;
    return resolved;
}
