/* relay.h: a connection whose requests the proxy reads, judges and sends on, one at a time.
 *
 * relay.c has the client and the stages, request.c the way out, and reply.c the way back. Each
 * event ends in relay_settle, which alone frees a relay, so nothing else need fear that. */
#pragma once

#include "egress/upstream.h"
#include "loop/timer.h"

enum relay_stage {
    RELAY_READING,    /* the next request's head */
    RELAY_CONNECTING, /* it is allowed, and waits for its server */
    RELAY_EXCHANGING, /* its body goes out, and its reply comes back */
    RELAY_UPGRADED,   /* WebSocket */
    /* The last reply is written. A client that is still sending is heard out, since closing on it
     * would be a reset, which could overtake that reply. */
    RELAY_PARTING,
    RELAY_CLOSED,
};

/* One request and its reply. */
struct exchange {
    struct message request, reply;
    struct aim aim;
    struct grant grant;
    bool reported;        /* as allowed */
    bool may_repeat;      /* if its connection turns out to have been closed while it was idle */
    bool replying;        /* the client has been sent the final head */
    bool closing;         /* and told that it is the last */
    enum framing framing; /* of the reply, as the client gets it */
};

struct relay {
    struct passage passage;
    enum relay_stage stage;
    struct stream *client;
    bool client_ended, client_full;
    struct upstream *upstream; /* or NULL */
    struct buffer from_client, from_server;
    struct timer *timer;
    bool in_tunnel;
    struct route tunnel;
    struct wb_error refusal;       /* the tunnel's, if it has a code */
    struct relay_outcome *outcome; /* or NULL */
    struct exchange exchange;
};

extern const struct upstream_events relay_upstream_events;

/* relay.c */

/* Does all that can be done now, and then waits for what it needs. It may free the relay. */
void relay_settle(struct relay *relay);
void relay_write(struct relay *relay, const struct buffer *bytes);
void relay_drop_upstream(struct relay *relay, bool cut);
void relay_report(struct relay *relay, const struct wb_error *outcome);
/* Reports it, and tells the client: with a reply of our own if that is still possible. */
void relay_fail(struct relay *relay, const struct wb_error *why);
/* The reply has been written in full. */
void relay_finish(struct relay *relay);

/* request.c */

/* Reads what the stage allows of the client's bytes. False once there is nothing more to do. */
bool request_advance(struct relay *relay);
/* Finds or opens a connection for the request. */
void request_connect(struct relay *relay);
