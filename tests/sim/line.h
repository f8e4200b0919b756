/* line.h: an ordered connection from the daemon to the store or to an agent. */
#pragma once

#include "schedule.h"

enum outcome { DONE, REFUSED, UNKNOWN };

/* Either function may be NULL. */
struct message {
    void (*serve)(struct message *message); /* at the far end, if it gets there */
    void (*done)(struct message *message);  /* once, and never inside line_send */
    void *data;
    enum outcome outcome; /* `serve` may refuse */
    uint64_t takes_ms;    /* `serve` may say so; it holds up the later answers too */

    struct line *line;
    bool over;
    struct message *prev, *next;
};

struct line {
    bool open;
    const bool *far_end_lives;
    uint64_t served_at, answered_at; /* of the latest message */
    struct message *pending;
};

void line_send(struct line *line, struct message request);
/* What is pending ends as UNKNOWN, whether or not it was served. */
void line_cut(struct line *line);
