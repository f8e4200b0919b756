/* rig.h: checkpoints on a real embedded Redis, driven to their end by running the loop. */
#pragma once

#include <criterion/criterion.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"
#include "checkpoint/checkpoint.h"
#include "wire/entry.h"

extern struct rig {
    uv_loop_t loop;
    struct config config;
    struct redis *redis;
    struct checkpoints *checkpoints;
    const char *tenant;
    uint64_t quota_bytes;
} rig;

void rig_begin(void);
/* Also expects that, once all is let go, nothing is left in Redis. */
void rig_end(void);
void rig_limit(uint64_t max_bytes);
/* Runs redis-cli. The answer, less its last newline, lasts until the next call. */
__attribute__((format(printf, 1, 2))) const char *ask(const char *format, ...);
uint64_t used_bytes(void);
/* Runs the loop until Redis knows of just that many holds. */
void wait_for_holds(long count);
/* Runs the collector until nothing is due. */
void collect_all(void);

#define RUN_UNTIL(condition)                                                                       \
    while (!(condition))                                                                           \
    uv_run(&rig.loop, UV_RUN_ONCE)

/* The changes for the next save, which takes them. */
void put(struct entry entry);
void put_piece(uint64_t offset, const char *bytes, size_t size);
void put_bytes(const char *path, const char *bytes, size_t size);
void put_text(const char *path, const char *text);
void put_noise(const char *path, unsigned seed, size_t size);
#define PUT(kind, name, ...) put((struct entry){ .type = ENTRY_##kind, .path = name, __VA_ARGS__ })
/* Ends them, and gives them to the caller. */
struct buffer take_changes(void);
/* Bytes that do not compress. The caller frees them. */
char *noise(unsigned seed, size_t size);

/* These live until the test ends. */
struct saving {
    struct checkpoint_save *save;
    bool blocked, done;
    struct wb_error error;
    struct wb_tree tree;
    struct saving *next;
};

struct reading {
    struct checkpoint_read *read;
    bool done;
    struct wb_error error;
    struct buffer output, told;
    struct reading *next;
};

/* `parent` is NULL for an untouched volume. */
struct saving *save_begin(const struct saving *parent);
void save_feed(struct saving *saving, const char *bytes, size_t size);
struct saving *save_finish(struct saving *saving);
struct saving *try_save(const struct saving *parent);
struct saving *must_save(const struct saving *parent);
void let_go(struct saving *saving);
/* Takes or drops a reference, as a session's script does. False if there is no such tree. */
bool keep(const struct saving *saved, bool kept);

struct reading *read_begin(const struct saving *saved, enum checkpoint_view view, const char *path);
struct reading *read_finish(struct reading *reading);
/* The error's message, else a file's bytes, else a stream as `tell` gives it. */
const char *show(const struct saving *saved, enum checkpoint_view view, const char *path);
/* A line for each entry. Contents are shown if short, and otherwise by their hash. */
void tell(struct buffer *out, const struct buffer *stream);
void expect_contents(const struct saving *saved, const char *path, const char *bytes, size_t size);
void expect_noise(const struct saving *saved, const char *path, unsigned seed, size_t size);
