/* ends.h: both ends of a connection over loopback, each noting the events of its stream. */
#pragma once

#include <criterion/criterion.h>
#include <string.h>
#include <uv.h>

#include "base/buffer.h"
#include "base/units.h"
#include "loop/stream.h"

#define TURN_UNTIL(condition)                                                                      \
    while (!(condition))                                                                           \
    (void)uv_run(&loop, UV_RUN_ONCE)

struct end {
    struct stream *stream; /* NULL once it is closed */
    int socket;
    struct buffer received;
    size_t written; /* by end_fill */
    unsigned ended, drained, broken;
    struct wb_error why;
    bool closes_on_data;
};

extern uv_loop_t loop;
extern struct end left, right;

/* Their streams are TCP, and not yet watched. */
void ends_open(void);
/* Fails unless closing them leaves the loop empty. */
void ends_close(void);
/* Turns the loop often enough for whatever is due to happen. */
void settle(void);

void end_watch(struct end *end);
void end_close(struct end *end, bool cut);
bool end_say(struct end *end, const char *text);
/* Writes a known sequence until the stream has no room, and then `more` bytes of it. */
void end_fill(struct end *end, size_t more);
/* Whether `end` has received all of that sequence from `from`, and nothing else. */
bool end_has_all(const struct end *end, const struct end *from);
