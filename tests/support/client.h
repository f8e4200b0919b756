/* client.h: HTTP calls on kept-alive connections. Any number may be in flight, and all of them
 * advance while the caller waits for anything. For one thread only. */
#pragma once

#include <curl/curl.h>
#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "base/buffer.h"

struct endpoint {
    char url[64];    /* http://HOST:PORT */
    char token[256]; /* "" sends none */
};

struct request {
    const char *method; /* NULL: GET */
    const char *path;   /* with the query, already escaped */
    const char *body;   /* copied */
    size_t body_size;   /* 0: `body` is a C string */
    const char *headers[3];
    FILE *source;              /* read for a chunked body, in place of `body` */
    FILE *sink;                /* takes the reply's body, in place of the call */
    uint64_t bytes_per_second; /* reads the reply no faster */
};

#define ACCEPT_EVENTS "Accept: text/event-stream"

struct call {
    bool done;
    CURLcode result; /* once done: whether the whole reply arrived */
    long status;     /* once the reply's body has begun, or it is done */
    struct buffer body;
    json_t *json;   /* once done: the body, if it is JSON */
    json_t *events; /* of an event stream: [{event, id, data}] so far, with `data` parsed */

    CURL *easy; /* private from here */
    struct curl_slist *headers;
    json_t *partial_event;
};

struct call *call_start(const struct endpoint *endpoint, const struct request *request);
/* Returns `call` once it is done, whatever the result. */
struct call *call_wait(struct call *call);
/* Starts and waits, and fails unless a whole reply arrives. */
struct call *call_make(const struct endpoint *endpoint, const struct request *request);
/* Cuts the connection of a call in flight, and keeps what has arrived. */
void call_cut(struct call *call);
void call_free(struct call *call); /* accepts NULL */

/* A header of the reply, or NULL. Valid until the next use of this function. */
const char *call_header(const struct call *call, const char *name);

/* Advances the calls in flight for this long. */
void client_run(uint64_t duration_ms);
/* Closes the kept connections. Every call has been freed. */
void client_close(void);
