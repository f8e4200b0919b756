/* redis.h: a redis-server of the caller's own, and questions to any Redis on a Unix socket. */
#pragma once

#include <sys/types.h>

#include "support/process.h"

struct redis {
    char *folder;
    char *socket;
    int port, port_fd; /* on 127.0.0.1, and reserved while the server is down */
    pid_t pid;         /* 0 while it is down */
};

/* Not yet started. Its files go into `folder`, which exists and which the caller removes. */
struct redis *redis_new(const char *folder);
void redis_free(struct redis *redis); /* accepts NULL */

/* Returns once it answers. `settings` are lines of redis.conf. Its data outlives a stop. */
void redis_start(struct redis *redis, const char *settings);
void redis_stop(struct redis *redis);

/* Runs redis-cli with these arguments. The output has a line for each value. */
struct outcome redis_ask(const char *socket, const char *const *arguments);
