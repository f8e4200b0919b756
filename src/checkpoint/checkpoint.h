/* checkpoint.h: trees of files in Redis. docs/checkpoints.md gives the format.
 *
 * An object exists only while all that it refers to exists, so whoever holds a root holds its whole
 * tree. Sessions hold theirs through the store's scripts. This module knows nothing of sessions.
 *
 * Events run on the loop, never inside a call into this module. Arguments are copied. Whatever is
 * heavy runs on other threads, in memory that does not grow with a tree or a file.
 *
 * Errors: WB_STORE_FULL at a quota, `store.max_bytes` or Redis's own limit; WB_CHECKPOINT_LOST only
 * if Redis has answered that an object is missing, or has given a wrong one; WB_UNAVAILABLE for any
 * other trouble with Redis. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <uv.h>

#include <warmbox/checkpoint.h>
#include <warmbox/error.h>

#include "config/config.h"
#include "store/redis.h"

struct checkpoints;

/* These two may run the loop. `redis` is up, and outlives the result. Every save and read must have
 * been freed before the close, which accepts NULL. */
struct checkpoints *checkpoints_open(uv_loop_t *loop, struct redis *redis,
                                     const struct config *config, struct wb_error *err);
void checkpoints_close(struct checkpoints *checkpoints);
/* After a reload. */
void checkpoints_configure(struct checkpoints *checkpoints, const struct config *config);

/* Something may have been let go: soon, and in small batches, removes all that nothing holds. Cheap
 * to call often. The holds of a daemon that has died lapse by themselves. */
void checkpoints_collect(struct checkpoints *checkpoints);

struct checkpoints_usage {
    uint64_t bytes, max_bytes; /* as of the latest save or collection */
};

struct checkpoints_usage checkpoints_usage(const struct checkpoints *checkpoints);

/* Saving: a stream of changes (wire/entry.h), which is not trusted, is applied to a tree. */

struct checkpoint_save;

struct checkpoint_save_events {
    void (*drained)(void *data); /* after checkpoint_save_write returned false */
    /* Success waits for checkpoint_save_end and for every object to be stored, and the tree is then
     * held until the save is freed. A failure may come at any time. */
    void (*done)(void *data, const struct wb_error *outcome, const struct wb_tree *tree);
};

/* With too many at once it waits for its turn. Equal files give an equal root. `quota_bytes` is for
 * all of the tenant's objects, or NEVER. */
struct checkpoint_save *checkpoint_save_new(struct checkpoints *checkpoints, const char *tenant,
                                            uint64_t quota_bytes, const struct wb_tree *parent,
                                            const struct checkpoint_save_events *events,
                                            void *data);
/* Always takes a copy of the bytes. False asks the caller to wait for `drained`. */
bool checkpoint_save_write(struct checkpoint_save *save, const void *bytes, size_t size);
void checkpoint_save_end(struct checkpoint_save *save);
/* At any time, from an event too. No event follows. Accepts NULL. */
void checkpoint_save_free(struct checkpoint_save *save);

/* Reading. Every object is checked against its hash before a byte of it is passed on. */

enum checkpoint_view {
    CHECKPOINT_VOLUME, /* all of it, as the entry stream that the agent lays; `path` is unused */
    /* What the operations of files/files.h write, with their errors. `path` is absolute or starts
     * at /workspace, and links are followed. Outside the volume it is WB_NOT_FOUND, and says so. */
    CHECKPOINT_GET,
    CHECKPOINT_LIST,
    CHECKPOINT_PACK,
};

struct checkpoint_read;

struct checkpoint_read_events {
    void (*output)(void *data, const char *bytes, size_t size);
    void (*done)(void *data, const struct wb_error *outcome); /* success comes after all output */
};

/* With too many at once, CHECKPOINT_VOLUME waits for its turn, and the others end with
 * WB_THROTTLED. Those others hold the tree while they last; a volume's is held by its session. */
struct checkpoint_read *checkpoint_read_new(struct checkpoints *checkpoints, const char *tenant,
                                            const struct wb_tree *tree, enum checkpoint_view view,
                                            const char *path,
                                            const struct checkpoint_read_events *events,
                                            void *data);
/* While paused, neither `output` nor a successful `done` runs. */
void checkpoint_read_pause(struct checkpoint_read *read, bool paused);
/* At any time, from an event too. No event follows. Accepts NULL. */
void checkpoint_read_free(struct checkpoint_read *read);
