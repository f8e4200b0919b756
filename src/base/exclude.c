/* Patterns and paths are walked a part at a time: a part is what stands between slashes. */
#include "base/exclude.h"

#include <ctype.h>
#include <fnmatch.h>
#include <limits.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"

static const char *const saved_folders[] = { "workspace/", "home/user/", "tmp/" };

static size_t part_length(const char *part) {
    return strcspn(part, "/");
}

static const char *next_part(const char *part) {
    const char *end = part + part_length(part);
    return end + strspn(end, "/");
}

static bool part_is(const char *part, const char *word) {
    return part_length(part) == strlen(word) && text_starts(part, word);
}

/* At the end of a pattern, two stars are no different from one. */
static bool spans_folders(const char *part) {
    return part_is(part, "**") && *next_part(part);
}

static bool part_matches(const char *pattern, const char *path) {
    char glob[EXCLUDE_MAX_LENGTH + 1], name[NAME_MAX + 1];
    size_t glob_length = part_length(pattern), name_length = part_length(path);
    if (glob_length >= sizeof glob || name_length >= sizeof name)
        return false;
    *(char *)mempcpy(glob, pattern, glob_length) = '\0';
    *(char *)mempcpy(name, path, name_length) = '\0';
    return fnmatch(glob, name, 0) == 0;
}

/* Whether the pattern matches the path or one of its parents. Only the latest span is ever
 * widened, which is enough, and keeps the time from growing exponentially. */
static bool leads(const char *pattern, const char *path) {
    const char *after_span = NULL, *span_end = NULL;
    while (*pattern && *path) {
        if (spans_folders(pattern)) {
            pattern = after_span = next_part(pattern);
            span_end = path;
        } else if (part_matches(pattern, path)) {
            pattern = next_part(pattern);
            path = next_part(path);
        } else if (after_span) {
            pattern = after_span;
            path = span_end = next_part(span_end);
        } else {
            return false;
        }
    }
    return !*pattern;
}

/* `inside` is the rest of `path`, after its saved folder. */
static bool matches(const char *pattern, const char *path, const char *inside) {
    if (*pattern == '/')
        return leads(next_part(pattern), path);
    if (!*next_part(pattern))
        return part_matches(pattern, strrchr(path, '/') + 1);
    if (spans_folders(pattern))
        return leads(pattern, inside);
    return part_is(path, "workspace") &&
           leads(part_is(pattern, ".") ? next_part(pattern) : pattern, inside);
}

static const char *inside_saved_folder(const char *path) {
    for (size_t i = 0; i < COUNT_OF(saved_folders); i++)
        if (text_starts(path, saved_folders[i]))
            return path + strlen(saved_folders[i]);
    return NULL;
}

bool exclude_matches(const char *const *patterns, const char *path) {
    const char *inside = patterns ? inside_saved_folder(path) : NULL;
    for (; inside && *patterns; patterns++)
        if (matches(*patterns, path, inside))
            return true;
    return false;
}

static bool can_reach(const char *pattern, const char *folder) {
    for (; *pattern && *folder && !spans_folders(pattern); pattern = next_part(pattern)) {
        if (!part_matches(pattern, folder))
            return false;
        folder = next_part(folder);
    }
    return true;
}

static bool can_reach_a_saved_folder(const char *pattern) {
    for (size_t i = 0; i < COUNT_OF(saved_folders); i++)
        if (can_reach(next_part(pattern), saved_folders[i]))
            return true;
    return false;
}

/* Each of these gives the rest of a sentence about the pattern, or NULL. */

static const char *fault_in_start(const char *pattern) {
    if (*pattern == '!')
        return "starts with '!', but no pattern can bring back what another leaves out";
    if (part_is(pattern, "~") || part_is(pattern, "$HOME") || part_is(pattern, "${HOME}"))
        return "is not expanded; start it with /home/user";
    if (*pattern == '$' && *next_part(pattern))
        return "is not expanded; write the path in full";
    if ((*pattern == '/' || part_is(pattern, ".")) && !*next_part(pattern))
        return "names nothing; to save no files, set checkpoint.when to never";
    if (*pattern == '/' && !can_reach_a_saved_folder(pattern))
        return "is outside /workspace, /home/user and /tmp, which are all that is saved; a path "
               "from /workspace starts with ./";
    return NULL;
}

static const char *fault_in_parts(const char *pattern) {
    for (const char *part = pattern; *part; part = next_part(part)) {
        if (part_is(part, "..") || (part != pattern && part_is(part, ".")))
            return "goes through . or ..; write the path in full";
        if (*next_part(pattern) && memmem(part, part_length(part), "**", 2) && !part_is(part, "**"))
            return "has ** within a name; it spans folders only on its own, as in src/**/*.o";
    }
    return NULL;
}

static const char *fault_in_characters(const char *pattern) {
    if (*pattern == ' ')
        return "starts with a space";
    for (const char *at = pattern; *at; at++) {
        if (*at == ' ' && !at[1])
            return "ends with a space";
        if (*at == '{' && at[strcspn(at, ",}")] == ',' && strchr(at, '}'))
            return "has braces, which are not expanded; give a pattern for each choice";
        if (*at == '\\' && (!*++at || *at == '/' || isalnum((unsigned char)*at)))
            return "has a backslash that escapes nothing; folders are separated by /";
    }
    return NULL;
}

int exclude_check(const char *pattern, struct wb_error *err) {
    if (!*pattern || strlen(pattern) > EXCLUDE_MAX_LENGTH)
        return wb_fail(err, WB_INVALID, "a pattern has 1 to %d bytes", EXCLUDE_MAX_LENGTH);
    for (const char *at = pattern; *at; at++)
        if (iscntrl((unsigned char)*at))
            return wb_fail(err, WB_INVALID,
                           "a pattern has a line break or another control character; give the "
                           "patterns as a list");
    const char *fault = fault_in_start(pattern);
    fault = fault ? fault : fault_in_parts(pattern);
    fault = fault ? fault : fault_in_characters(pattern);
    return fault ? wb_fail(err, WB_INVALID, "\"%s\" %s", pattern, fault) : 0;
}
