/* stage.h: a link to an agent that the test plays, over a real socket. */
#pragma once

#include <criterion/criterion.h>
#include <string.h>

#include "link/link.h"
#include "wire/tunnel.h"

extern uv_loop_t loop;
extern struct link *subject;
extern struct buffer frames; /* what the agent is about to say */
extern const struct channel_events events;

extern struct seen {
    bool broken;
    size_t done, output_bytes, finished, tunnels;
    struct wb_error outcome;
    struct stream *streams[TUNNEL_MAX_OPEN]; /* by order of opening; those left are closed */
    char place[300];                         /* of the latest tunnel, as host:port */
} seen;

/* Set this, and each tunnel is closed as it comes. */
extern bool refusing;

void begin(void);
void end(void);

/* Sends the frames, and returns once the link has acted on them or is broken. */
void speak(void);
/* Appends a frame of `size` times 'x'. */
void put_filler(uint32_t channel, enum message_type type, size_t size);
void put_tunnel(uint32_t slot, const char *host);
/* The agent reads all that the link has for it. The result has a word for each frame on a tunnel,
 * as in "data:3 end:0 ", where the number is its size or its value. */
const char *listen_to_link(void);
