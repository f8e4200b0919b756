/* docker.h: a real Docker engine of the caller's own, run by tests/rigs/docker. For root only.
 *
 * It sees the host's files, but for /run, and has its own processes, so a pid that it reports means
 * nothing here. However the caller ends, nothing of the engine or its containers is left. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <sys/types.h>

struct docker {
    char *host;          /* unix://..., the same for every start */
    pid_t pid;           /* of dockerd; 0 while it is down */
    bool live_restore;   /* for the next start: containers outlive a stop, and are taken up again */
    const char *options; /* for the next start: more of dockerd's, between spaces; or NULL */

    pid_t rig; /* all its processes descend from this one */

    char *folder; /* private from here */
    int rig_fd;
};

/* Not yet started. Any number may run at once. */
struct docker *docker_new(void);
void docker_free(struct docker *docker); /* accepts NULL */

/* Returns once it serves. Its images, volumes and containers outlive a stop. Unless it has
 * `live_restore`, it first stops the containers that a kill has left running. */
void docker_start(struct docker *docker);
/* These return once dockerd is dead. After a kill its containers go on, and its socket refuses. */
void docker_kill(struct docker *docker);
void docker_stop(struct docker *docker);

/* The rest take the `host`, so that they also serve a process that has only been told that. */

/* Moves the calling thread, and whatever it starts later, into the engine's network, which has only
 * a loopback interface. The engine can then pull from a registry that the caller starts. */
void docker_share_network(const char *host);

struct docker_reply {
    long status; /* 0 if no whole reply came */
    char *body;  /* a NUL follows it */
    size_t size;
    json_t *json; /* the body, if it is JSON */
};

/* `path` has no version. `body` is JSON, or NULL. */
struct docker_reply docker_try(const char *host, const char *method, const char *path,
                               const char *body);
void docker_reply_done(struct docker_reply *reply);
#define AUTO_DOCKER_REPLY __attribute__((cleanup(docker_reply_done)))
/* Fails unless the status is 2xx. Returns the reply's JSON, or NULL. */
__attribute__((format(printf, 4, 5))) json_t *docker_ask(const char *host, const char *method,
                                                         const char *body, const char *format, ...);
/* Sends a tar file, as to /images/load or /images/create?fromSrc=-, and fails as docker_ask does.
 */
void docker_send(const char *host, const char *method, const char *path, const char *file);

/* `label` is "KEY" or "KEY=VALUE", or NULL for all. Stopped containers and untagged images count.
 */
size_t docker_count_containers(const char *host, const char *label);
size_t docker_count_volumes(const char *host, const char *label);
size_t docker_count_images(const char *host, const char *label);
