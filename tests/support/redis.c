#include "support/redis.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>

#include "base/fd.h"
#include "base/memory.h"
#include "support/net.h"
#include "support/wait.h"

struct redis *redis_new(const char *folder) {
    struct redis *redis = NEW(struct redis);
    redis->folder = xstrdup(folder);
    redis->socket = xasprintf("%s/own-redis.sock", folder);
    redis->port_fd = net_reserve(&redis->port);
    return redis;
}

void redis_free(struct redis *redis) {
    if (!redis)
        return;
    if (redis->pid)
        redis_stop(redis);
    fd_release(&redis->port_fd);
    free(redis->folder);
    free(redis->socket);
    free(redis);
}

static bool answers(const struct redis *redis) {
    if (!process_alive(redis->pid))
        support_fail("redis-server did not start");
    AUTO_OUTCOME struct outcome ping = redis_ask(redis->socket, ARGV("PING"));
    return strstr(buffer_text(&ping.out), "PONG") || strstr(buffer_text(&ping.out), "NOAUTH");
}

void redis_start(struct redis *redis, const char *settings) {
    AUTO_FREE char *text = xasprintf("bind 127.0.0.1\nport %d\nunixsocket \"%s\"\ndir \"%s\"\n"
                                     "save \"\"\nappendonly yes\n%s\n",
                                     redis->port, redis->socket, redis->folder, settings);
    AUTO_FD int folder_fd = folder_open(AT_FDCWD, redis->folder, 0700);
    if (folder_fd < 0 || file_replace(folder_fd, "own-redis.conf", text, 0600) < 0)
        support_fail("write Redis's settings: %s", strerror(errno));
    AUTO_FREE char *path = xasprintf("%s/own-redis.conf", redis->folder);
    redis->pid = process_start(ARGV("redis-server", path), -1, -1, -1);
    WAIT_UNTIL(answers(redis));
}

void redis_stop(struct redis *redis) {
    (void)kill(redis->pid, SIGTERM);
    (void)kill(redis->pid, SIGCONT);
    (void)process_wait(redis->pid);
    redis->pid = 0;
}

struct outcome redis_ask(const char *socket, const char *const *arguments) {
    return process_run_with(ARGV("redis-cli", "-s", socket), arguments, NULL);
}
