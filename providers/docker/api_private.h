/* api_private.h: the two ways in which a request travels.
 *
 * Each has a new connection. A kept one could be dead, and a failure on it would not tell whether
 * the engine had heard the request. */
#pragma once

#include "providers/docker/api.h"

#define DOCKER_POLL_MS 100 /* between looks at `abandoned` */

struct docker_exchange {
    struct docker_call *call;
    const char *socket_path;
    const atomic_bool *all_abandoned;
    char *url_path;     /* with the version */
    int socket;         /* left by docker_exchange_head; it does not block */
    uint64_t heard_ms;  /* when bytes last moved */
    struct buffer body; /* of the reply, unless the call receives it */
    bool is_json;
};

/* Each succeeds once it has the reply, whatever its status. */
int docker_exchange_whole(struct docker_exchange *exchange, struct wb_error *err);
/* It leaves the body of a successful reply in the socket. */
int docker_exchange_head(struct docker_exchange *exchange, struct wb_error *err);

/* Fails once the call has been abandoned, or the engine has been silent for too long. */
int docker_exchange_check(const struct docker_exchange *exchange, struct wb_error *err);
/* These fail: with the errno of a connect, and with what happened after one. */
int docker_exchange_refused(const struct docker_exchange *exchange, int number,
                            struct wb_error *err);
int docker_exchange_broke(const struct docker_exchange *exchange, const char *reason,
                          struct wb_error *err);

static inline bool docker_status_is_success(long status) {
    return status / 100 == 2 || status == 304 || status == 101;
}
