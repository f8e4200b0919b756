/* spawner.h: the process that sandboxes descend from.
 *
 * It is this program run again with no environment, so it holds none of the daemon's secrets, and
 * it is small, so it forks quickly. For each errand it forks a builder, which may block and may
 * enter namespaces. It reaps the agents. It exits when the daemon does, and the agents live on. */
#pragma once

#include <warmbox/provider.h>

#include "base/buffer.h"

#define SPAWNER_NAME "warmbox-spawner" /* its argv[0]; argv[1] is the provider's type */
#define ERRAND_TIMEOUT_S 60
#define ERRAND_MAX_PATH_BYTES ((size_t)128 * 1024) /* all its lists together */

enum { PATHS_READ, PATHS_WRITE, PATHS_CHANGEABLE, PATHS_COUNT }; /* as in wb_sandbox_spec */

struct errand {
    enum { ERRAND_CREATE, ERRAND_NARROW } kind;
    struct wb_sandbox sandbox;
    struct wb_limits limits;
    bool on_disk, for_setup;
    char image[WB_DIGEST_SIZE];
    struct strings paths[PATHS_COUNT]; /* borrowed from the sender */
};

struct errand_result {
    struct wb_error error;
    struct wb_sandbox sandbox;
};

/* What every builder inherits. */
struct workshop {
    int folder;       /* the provider's */
    int sandboxes;    /* the parent of their folders */
    int agent;        /* its program */
    int static_agent; /* the same, for a root that lacks the host's libraries */
    struct buffer prepared;
};

struct spawner_role {
    int (*prepare)(struct buffer *prepared, struct wb_error *err); /* once; may be NULL */
    int (*run)(const struct workshop *shop, struct errand *errand, struct wb_error *err);
};

/* The daemon's end. The process is started for the first errand, and again if it has died. */
struct spawner {
    const char *type;
    int folder; /* borrowed */
    int socket;
    pid_t pid; /* 0 while there is no process, and so no socket */
};

/* Never waits. Returns a pipe that will give one errand_result, or end if the builder dies. */
int spawner_send(struct spawner *spawner, const struct errand *errand, struct wb_error *err);
void spawner_stop(struct spawner *spawner);

/* The process's end. */
_Noreturn void spawner_serve(const struct spawner_role *role);
