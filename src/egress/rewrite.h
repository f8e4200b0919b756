/* rewrite.h: what the proxy makes of a message that it has read. Pure.
 *
 * Heads and framing are written anew, so the next hop cannot read them otherwise than we did. */
#pragma once

#include "allow/place.h"
#include "egress/mask.h"
#include "egress/message.h"

/* Where requests go. */
struct route {
    struct place place;
    bool secure;
};

/* What a request asks for. */
struct aim {
    struct route route;
    bool connect;   /* a tunnel, so nothing below is set */
    char *host;     /* the Host to send */
    char *target;   /* the path and query, or "*" */
    bool websocket; /* the one upgrade that passes: after others, requests could go unread */
};

void aim_done(struct aim *aim);

/* Reads an absolute http or https URL that has no fragment. */
int aim_at_url(struct aim *aim, const char *url, struct wb_error *err);
/* Checks a request's head. `tunnel` is what it came through, or NULL on the proxy port. It fails
 * with WB_FORBIDDEN if the head names two places, and otherwise WB_INVALID. `aim` starts zeroed,
 * and must be finished in any case. */
int request_vet(const struct message *request, const struct route *tunnel, struct aim *aim,
                struct wb_error *err);

/* Appends the head for the server. The fields in `set` replace the client's. They come last, once
 * `out` has stopped growing, so cleansing `out` leaves no copy of them. */
void request_write(const struct message *request, const struct aim *aim, const struct strings *set,
                   bool masked, struct buffer *out);
/* Appends what ends the body, with the trailers that `set` does not name. */
void request_write_end(const struct message *request, const struct strings *set,
                       struct buffer *out);

/* The headers of a reply that concern more than one hop. */
struct strings reply_fields(const struct message *reply);
/* Whether it is a WebSocket handshake. */
bool request_offers_websocket(const struct message *request);

/* Appends the head for the client, whose body will have `framing`. */
void reply_write(const struct message *reply, enum framing framing, bool closing, struct mask *mask,
                 struct buffer *out);
void reply_write_end(const struct message *reply, enum framing framing, struct mask *mask,
                     struct buffer *out);

/* Appends a piece of a body. */
void body_write(const struct buffer *piece, enum framing framing, struct buffer *out);

/* Appends a whole reply of the proxy's own, which ends the connection. The message is also its
 * reason phrase, since that is all that some tools show. */
void refusal_write(const struct wb_error *why, bool with_body, struct buffer *out);
