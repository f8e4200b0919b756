#include "line.h"

#include <sys/param.h>
#include <utlist.h>

#include "faults.h"

static uint64_t next_turn(uint64_t *latest, uint64_t takes_ms) {
    uint64_t latency = strikes(FAULT_SLOW_REPLY) ? between(50, 4000) : between(0, 3);
    *latest = MAX(*latest, now.steady + takes_ms + latency);
    return *latest - now.steady;
}

static void finish(void *data) {
    struct message *message = data;
    if (message->over)
        return;
    message->over = true;
    DL_DELETE(message->line->pending, message);
    if (message->done)
        message->done(message);
}

static void arrive(void *data) {
    struct message *message = data;
    if (message->over || !*message->line->far_end_lives)
        return;
    if (message->serve)
        message->serve(message);
    daemon_after(next_turn(&message->line->answered_at, message->takes_ms), finish, message);
}

void line_send(struct line *line, struct message request) {
    struct message *message = MAKE(struct message);
    *message = request;
    message->line = line;
    message->outcome = line->open ? DONE : REFUSED;
    DL_APPEND(line->pending, message);
    if (line->open)
        daemon_after(next_turn(&line->served_at, 0), arrive, message);
    else
        daemon_after(0, finish, message);
}

void line_cut(struct line *line) {
    if (!line->open)
        return;
    line->open = false;
    line->served_at = line->answered_at = 0;
    while (line->pending) {
        line->pending->outcome = UNKNOWN;
        finish(line->pending);
    }
}
