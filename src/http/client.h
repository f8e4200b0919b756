/* client.h: a blocking HTTP client, for the command line. One thread uses a client at a time. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include <warmbox/error.h>

#include "base/buffer.h"

#define HTTP_CLIENT_MAX_REPLY_MIB 1024

struct http_client;

struct http_call {
    const char *method;
    const char *path;            /* with its query, already escaped */
    const char *json;            /* the body, or NULL */
    const struct buffer *upload; /* or else these bytes are the body */
    const int *upload_fd;        /* or else it is read from here, to its end */
    bool wants_events;
    long timeout_ms; /* 0: none */
    /* These see only a 2xx reply. `receive` stops the call by failing. */
    void (*began)(void *data);
    int (*receive)(void *data, const char *bytes, size_t size, struct wb_error *err);
    void *data;

    long status;         /* out: 0 until the headers have come */
    struct buffer reply; /* out: whatever body `receive` did not get; the caller's to free */
};

/* `token` is sent as a bearer. A proxy from the environment is used only if allowed, and never for
 * a loopback address. Redirects are not followed. An https:// daemon is verified against the file
 * in WARMBOX_CA_FILE, or else the host's roots. */
struct http_client *http_client_new(const char *url, const char *token, bool may_use_proxy,
                                    struct wb_error *err);
/* One with the same settings and a connection of its own. */
struct http_client *http_client_clone(const struct http_client *client);
void http_client_free(struct http_client *client); /* accepts NULL */

static inline void http_client_release(struct http_client **client) {
    http_client_free(*client);
}
#define AUTO_CLIENT __attribute__((cleanup(http_client_release)))

/* From now on, calls fail as soon as `fd` is readable. -1 undoes it. */
void http_client_cancel_on(struct http_client *client, int fd);
/* Succeeds if a whole reply came, whatever its status. WB_UNAVAILABLE: nothing was sent. */
int http_client_send(struct http_client *client, struct http_call *call, struct wb_error *err);
/* A header of the current reply, or NULL. Valid until the next call into this module. */
const char *http_client_header(struct http_client *client, const char *name);
/* Appends `text`, percent-encoded. */
void http_client_escape(struct buffer *out, const char *text);
