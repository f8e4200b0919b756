/* Holds a request's path against a route's. */
#include <string.h>

#include "api/call.h"
#include "base/text.h"

/* An id that is too long to be one becomes one that names nothing. */
static void take_id(struct call *call, const char *placeholder, const char *id, size_t length) {
    bool is_name = text_starts(placeholder, "{tenant}") || text_starts(placeholder, "{template}");
    char *field = is_name                                 ? call->name
                  : text_starts(placeholder, "{session}") ? call->session_id
                                                          : call->part_id;
    size_t room = is_name ? sizeof call->name : SESSION_ID_SIZE;
    text_copy(field, length < room ? length + 1 : room, length < room ? id : "(too long)");
}

bool call_matches(struct call *call, const char *pattern, bool takes) {
    const char *path = http_path(call->request);
    for (; *pattern; pattern++) {
        if (text_equal(pattern, "{rest}"))
            return !*path || *path == '/';
        size_t length = *pattern == '{' ? strcspn(path, "/") : *pattern == *path;
        if (length == 0)
            return false;
        if (*pattern == '{' && takes)
            take_id(call, pattern, path, length);
        pattern += *pattern == '{' ? strcspn(pattern, "}") : 0;
        path += length;
    }
    return !*path;
}
