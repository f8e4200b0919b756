/* tunnel.h: the rules of a tunnel, which are the same at both of its ends. */
#pragma once

#include "base/units.h"
#include "wire/frame.h"

/* Of each kind: those that the workload makes take the first slots, and dialled ones the rest. */
#define TUNNEL_MAX_OPEN 256
#define TUNNEL_SLOTS (2 * TUNNEL_MAX_OPEN)
/* The agent opens the channels from here up, and the daemon those below. */
#define TUNNEL_FIRST_CHANNEL UINT32_C(0x80000000)
#define TUNNEL_MAX_HOST 253
/* The agent opens no more in a second, and no more at once after a rest. */
#define TUNNEL_OPENS_PER_SECOND 1000

/* A window grows as data is taken, from an allowance that all tunnels of a link share. So a few
 * are fast, and many still hold little memory. */
#define TUNNEL_FIRST_WINDOW (64 * KIB)
#define TUNNEL_MAX_WINDOW MIB
#define TUNNEL_SHARED_GROWTH (8 * MIB)

struct flow {
    uint32_t channel;
    size_t credit;  /* what this end may still send */
    size_t window;  /* what the other end may have sent and not had credit for */
    size_t arrived; /* how much of that it has sent */
    size_t taken;   /* how much of that has been passed on */
    size_t *growth; /* of all the link's windows */
};

struct flow flow_begin(uint32_t channel, size_t *growth);
/* Gives back what the window has grown by. */
void flow_end(struct flow *flow);

/* These take the payload of MSG_CREDIT and MSG_DATA. False if it breaks the rules. */
bool flow_hear_credit(struct flow *flow, struct reader *in);
bool flow_hear_data(struct flow *flow, const struct reader *in);
/* Notes that data has been passed on. Returns whether it has appended MSG_CREDIT to `out`. */
bool flow_take(struct flow *flow, size_t size, struct buffer *out);
