#include "base/strings.h"

#include <string.h>

#include "base/memory.h"

void strings_done(struct strings *list) {
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
    *list = (struct strings){ 0 };
}

void strings_push(struct strings *list, char *item) {
    /* The room doubles whenever the count reaches a power of two. */
    if ((list->count & (list->count - 1)) == 0)
        list->items = xrealloc(list->items, (list->count * 2 + 2) * sizeof *list->items);
    list->items[list->count++] = item;
    list->items[list->count] = NULL;
}

void strings_extend(struct strings *list, char *const *items) {
    for (; items && *items; items++)
        strings_push(list, xstrdup(*items));
}

struct strings strings_take(struct strings *list) {
    struct strings taken = *list;
    *list = (struct strings){ 0 };
    return taken;
}

const char *strings_value(const struct strings *list, const char *name) {
    size_t length = strlen(name);
    for (char **pair = list->items; pair && *pair; pair++)
        if (strncmp(*pair, name, length) == 0 && (*pair)[length] == '=')
            return *pair + length + 1;
    return NULL;
}
