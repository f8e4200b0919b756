/* upload.h: stores and holds the objects of a save, in batches. */
#pragma once

#include "checkpoint/depot.h"

/* Set the first field and zero the rest. */
struct upload {
    struct depot *depot;
    bool may_use_reserve; /* the part of the store that is kept for saves that remove files */
    struct buffer batch;  /* of struct staged */
    struct buffer bytes;  /* their bodies and children */
    size_t weight;
    struct exchange put; /* of the batch before, while the next is gathered */
    bool awaits_put;
};

void upload_done(struct upload *upload);

/* `children` is the hex of each object that it refers to, which is stored or was added before. */
int upload_add(struct upload *upload, unsigned kind, const char *body, size_t size,
               const char *children, struct object_id *id, struct wb_error *err);
/* Returns once all is stored and `root` is held. */
int upload_finish(struct upload *upload, const struct object_id *root, struct wb_error *err);
