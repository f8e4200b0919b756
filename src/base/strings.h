/* strings.h: a list that owns its strings. A zeroed one is empty. */
#pragma once

#include <stddef.h>

struct strings {
    char **items; /* NULL-terminated, or NULL while empty */
    size_t count;
};

void strings_done(struct strings *list);
#define AUTO_STRINGS __attribute__((cleanup(strings_done)))

/* Takes `item`. */
void strings_push(struct strings *list, char *item);
/* Appends a copy of each of the NULL-terminated `items`, which may be NULL. */
void strings_extend(struct strings *list, char *const *items);
/* Moves the contents out and leaves the list empty. */
struct strings strings_take(struct strings *list);
/* In a list of "name=value": the value, or NULL. */
const char *strings_value(const struct strings *list, const char *name);
