#include "allow/path.h"

#include <ctype.h>
#include <string.h>

#include "allow/allowlist.h"
#include "base/memory.h"
#include "base/text.h"

static bool is_escape(const char *text) {
    return text[0] == '%' && isxdigit((unsigned char)text[1]) && isxdigit((unsigned char)text[2]);
}

/* As a chain of servers might: until no escape is left. It takes one pass, since a byte can
 * complete only an escape that ends with it. */
static size_t decode_fully(const char *path, char *out) {
    size_t size = 0;
    for (; *path; path++) {
        out[size++] = *path;
        while (size >= 3 && is_escape(out + size - 3)) {
            char digits[] = { out[size - 2], out[size - 1], '\0' };
            size -= 2;
            out[size - 1] = (char)strtoul(digits, NULL, 16);
        }
    }
    out[size] = '\0';
    return size;
}

/* Some servers drop a segment's parameters or final blanks before they look at it. */
static bool is_dot_segment(const char *segment) {
    size_t length = strspn(segment, ". ");
    return memchr(segment, '.', length) && strchr("/;?#", segment[length]);
}

/* 0xc0 and 0xc1 begin the overlong forms of ASCII, and %u00 is an old way to escape it. */
static bool is_disguise(const char *text) {
    unsigned char c = (unsigned char)*text;
    return c < ' ' || c == '\\' || c == 0xc0 || c == 0xc1 || strncasecmp(text, "%u00", 4) == 0;
}

static bool is_plain(const char *path) {
    if (path[0] != '/' || path[1] == '/' || strchr(path, '#'))
        return false;
    AUTO_FREE char *decoded = xstrdup(path);
    size_t size = decode_fully(path, decoded);
    for (size_t i = 0; i < size; i++)
        if (is_disguise(decoded + i) || (decoded[i] == '/' && is_dot_segment(decoded + i + 1)))
            return false;
    return true;
}

char *path_of_target(const char *target) {
    AUTO_FREE char *path = xstrndup(target, strcspn(target, "?"));
    for (char *c = path; *c; c++) {
        if (is_escape(c)) {
            c[1] = (char)toupper((unsigned char)c[1]);
            c[2] = (char)toupper((unsigned char)c[2]);
        }
    }
    return is_plain(path) ? xstrdup(path) : NULL;
}

static int check_spelling(const char *text, struct wb_error *err) {
    if (text[0] != '/')
        return wb_fail(err, WB_INVALID, "a path starts with a slash");
    if (strlen(text) > ALLOW_MAX_PATH_LENGTH)
        return wb_fail(err, WB_INVALID, "a path has at most %d bytes", ALLOW_MAX_PATH_LENGTH);
    if (strchr(text, '*'))
        return wb_fail(err, WB_INVALID, "a path takes no star: it covers all that is beneath it");
    if (strpbrk(text, "?#"))
        return wb_fail(err, WB_INVALID, "a path takes no query or fragment");
    for (; *text; text++)
        if (*text <= ' ' || *text > '~' || (*text == '%' && !is_escape(text)))
            return wb_fail(err, WB_INVALID,
                           "write blanks, '%%' and all but ASCII as escapes, such as %%20");
    return 0;
}

char *path_of_rule(const char *text, struct wb_error *err) {
    if (check_spelling(text, err) < 0)
        return NULL;
    char *path = path_of_target(text);
    if (!path)
        (void)wb_fail(err, WB_INVALID,
                      "no request matches a path with a dot segment, a backslash, a control "
                      "character or two slashes at its start");
    return path;
}

bool path_breaks_at(const char *path, size_t length) {
    return path[length - 1] == '/' || path[length] == '/' || path[length] == '\0';
}

bool path_is_beneath(const char *path, const char *prefix) {
    return text_starts(path, prefix) && path_breaks_at(path, strlen(prefix));
}
