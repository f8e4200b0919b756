/* vetting.h: refuses a change that breaks the rules of wire/entry.h, or would leave no tree. */
#pragma once

#include "checkpoint/cursor.h"

/* Open `parent` on the tree that the changes apply to, and zero the rest. */
struct vetting {
    struct cursor parent;
    char previous[ENTRY_MAX_PATH + 1];
    bool previous_was_removal;
    char folder[ENTRY_MAX_PATH + 1];  /* is known to be one, as then are all above it */
    char cleared[ENTRY_MAX_PATH + 1]; /* nothing of the parent is left here or beneath */
};

int vet_change(struct vetting *vetting, const struct entry *change, struct wb_error *err);
