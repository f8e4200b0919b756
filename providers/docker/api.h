/* api.h: calls to a Docker engine. They block, and any number of threads may make them at once.
 *
 * The version of the API is agreed at the first call, and again once the engine has been away. */
#pragma once

#include <jansson.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include <warmbox/error.h>

#include "base/buffer.h"

/* Every container, volume and image of ours has this label, whose value is the `owner`. */
#define DOCKER_OWNER_LABEL "warmbox.owner"

struct docker_api;
struct provider_config;

struct docker_call {
    const char *method;
    const char *path;    /* with no version; its query is already escaped */
    const json_t *json;  /* the body, or NULL */
    const int *tar_fd;   /* or else this file is, from its start */
    const char *header;  /* one more, or NULL */
    uint64_t timeout_ms; /* of silence; 0 is a minute */
    const atomic_bool *abandoned;
    /* If set, it gets the body of a 2xx reply, and stops the call by failing. */
    int (*receive)(void *data, const char *bytes, size_t size, struct wb_error *err);
    void *data;

    long status; /* out: 0 if no reply came */
};

/* It does not connect. `owner` is DEPLOYMENT-PROVIDER. */
struct docker_api *docker_api_new(const struct provider_config *config, const char *owner);
void docker_api_free(struct docker_api *api); /* accepts NULL */
const char *docker_api_owner(const struct docker_api *api);
void docker_api_abandon(struct docker_api *api); /* every call, from now on */

/* Succeeds on 2xx and 304, and then sets `*reply`, unless that is NULL, to the parsed body or to
 * NULL. Otherwise the error has the engine's message: WB_INVALID for 400, WB_NOT_FOUND for 404,
 * WB_CONFLICT for 409 and WB_SYSTEM for any other status; WB_UNAVAILABLE if no engine listens, so
 * that nothing was done, or if the call was abandoned; WB_OUTCOME_UNKNOWN if it broke off or fell
 * silent; WB_FORBIDDEN if the socket is closed to us; WB_UNSUPPORTED if the engine is too old. */
int docker_api_call(struct docker_api *api, struct docker_call *call, json_t **reply,
                    struct wb_error *err);
/* The same with a path to be formatted. Takes `body`, which may be NULL. */
__attribute__((format(printf, 6, 7))) int docker_api_ask(struct docker_api *api, const char *method,
                                                         json_t *body, json_t **reply,
                                                         struct wb_error *err, const char *format,
                                                         ...);
/* Makes a call whose connection goes on as a raw stream, as that of an exec or of /events does.
 * Returns the socket, which blocks, with the reply's head read and nothing more. Nothing on it is
 * chunked. */
int docker_api_hijack(struct docker_api *api, const struct docker_call *call, struct wb_error *err);

/* Whether nothing listens at the socket, as opposed to something that is slow or refuses us. */
bool docker_api_is_absent(const struct docker_api *api);

/* The value of a `filters` query that selects what is ours, escaped. */
const char *docker_api_own_filter(const struct docker_api *api);
/* Escapes a value for a query. The caller frees it. */
char *docker_api_escape(const char *text);
