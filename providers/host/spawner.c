#include "providers/host/spawner.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/memory.h"
#include "providers/host/launcher.h"
#include "providers/host/sandbox_dir.h"

enum { SOCKET_FD = 3, FOLDER_FD, FIRST_FREE_FD };

/* One errand, then its paths, each with its NUL; and the descriptor for its result. */
struct envelope {
    struct msghdr message;
    struct iovec body[2];
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
};

static void envelope_init(struct envelope *envelope, struct errand *errand, void *paths,
                          size_t size) {
    *envelope = (struct envelope){
        .message = { .msg_iov = envelope->body,
                     .msg_iovlen = 2,
                     .msg_control = envelope->control,
                     .msg_controllen = sizeof envelope->control },
        .body = { { errand, sizeof *errand }, { paths, size } },
    };
}

static void pack_paths(const struct errand *errand, struct buffer *paths) {
    for (const struct strings *list = errand->paths; list < errand->paths + PATHS_COUNT; list++)
        for (size_t i = 0; i < list->count; i++)
            buffer_append(paths, list->items[i], strlen(list->items[i]) + 1);
}

/* Of the lists as they arrived, only the counts mean anything. */
static void unpack_paths(struct errand *errand, const char *paths) {
    for (struct strings *list = errand->paths; list < errand->paths + PATHS_COUNT; list++) {
        size_t count = list->count;
        for (*list = (struct strings){ 0 }; list->count < count; paths += strlen(paths) + 1)
            strings_push(list, xstrdup(paths));
    }
}

static int send_errand(int socket, struct errand errand, const struct buffer *paths, int reply) {
    struct envelope envelope;
    envelope_init(&envelope, &errand, paths->data, paths->size);
    struct cmsghdr *rights = CMSG_FIRSTHDR(&envelope.message);
    rights->cmsg_len = CMSG_LEN(sizeof reply);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(rights), &reply, sizeof reply);
    return sendmsg(socket, &envelope.message, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 ? -1 : 0;
}

/* Returns the descriptor for the result, or -1 once the daemon has gone. */
static int receive_errand(struct errand *errand, char *paths) {
    struct envelope envelope;
    envelope_init(&envelope, errand, paths, ERRAND_MAX_PATH_BYTES);
    ssize_t size = TEMP_FAILURE_RETRY(recvmsg(SOCKET_FD, &envelope.message, MSG_CMSG_CLOEXEC));
    const struct cmsghdr *rights = CMSG_FIRSTHDR(&envelope.message);
    int reply = -1;
    if (size >= (ssize_t)sizeof *errand && rights)
        memcpy(&reply, CMSG_DATA(rights), sizeof reply);
    return reply;
}

/* The daemon's end. */

static void plan_descriptors(posix_spawn_file_actions_t *actions, int socket, int folder) {
    (void)posix_spawn_file_actions_init(actions);
    (void)posix_spawn_file_actions_adddup2(actions, socket, SOCKET_FD);
    (void)posix_spawn_file_actions_adddup2(actions, folder, FOLDER_FD);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        (void)posix_spawn_file_actions_addopen(actions, fd, "/dev/null", O_RDWR, 0);
    (void)posix_spawn_file_actions_addclosefrom_np(actions, FIRST_FREE_FD);
    (void)posix_spawn_file_actions_addchdir_np(actions, "/");
}

static void plan_signals(posix_spawnattr_t *attributes) {
    sigset_t all;
    sigset_t none;
    (void)sigfillset(&all);
    (void)sigemptyset(&none);
    (void)posix_spawnattr_init(attributes);
    (void)posix_spawnattr_setsigdefault(attributes, &all);
    (void)posix_spawnattr_setsigmask(attributes, &none);
    (void)posix_spawnattr_setflags(attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF |
                                                   POSIX_SPAWN_SETSIGMASK);
}

static int start(struct spawner *spawner) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return -1;
    AUTO_FD int ours = ends[0];
    AUTO_FD int theirs = ends[1];
    /* A copy that placing the socket cannot overwrite. */
    AUTO_FD int folder = fcntl(spawner->folder, F_DUPFD_CLOEXEC, FIRST_FREE_FD);
    if (folder < 0)
        return -1;
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    plan_descriptors(&actions, theirs, folder);
    plan_signals(&attributes);
    char *argv[] = { SPAWNER_NAME, (char *)spawner->type, NULL };
    char *env[] = { NULL };
    pid_t pid;
    int failure = posix_spawn(&pid, "/proc/self/exe", &actions, &attributes, argv, env);
    (void)posix_spawn_file_actions_destroy(&actions);
    (void)posix_spawnattr_destroy(&attributes);
    errno = failure;
    if (failure)
        return -1;
    spawner->pid = pid;
    spawner->socket = fd_take(&ours);
    return 0;
}

void spawner_stop(struct spawner *spawner) {
    if (!spawner->pid)
        return;
    (void)kill(spawner->pid, SIGKILL); /* it keeps nothing, and so the wait is short */
    (void)TEMP_FAILURE_RETRY(waitpid(spawner->pid, NULL, 0));
    fd_release(&spawner->socket);
    spawner->pid = 0;
}

static int deliver(struct spawner *spawner, const struct errand *errand, const struct buffer *paths,
                   int reply) {
    if (spawner->pid && send_errand(spawner->socket, *errand, paths, reply) == 0)
        return 0;
    spawner_stop(spawner);
    return start(spawner) < 0 ? -1 : send_errand(spawner->socket, *errand, paths, reply);
}

int spawner_send(struct spawner *spawner, const struct errand *errand, struct wb_error *err) {
    AUTO_BUFFER struct buffer paths = { 0 };
    pack_paths(errand, &paths);
    if (paths.size > ERRAND_MAX_PATH_BYTES)
        return wb_fail(err, WB_TOO_LARGE,
                       "the templates' host paths are longer than %zu bytes in all; name fewer",
                       ERRAND_MAX_PATH_BYTES);
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return wb_fail_errno(err, "make a pipe");
    AUTO_FD int result = ends[0];
    AUTO_FD int reply = ends[1];
    if (deliver(spawner, errand, &paths, reply) < 0)
        return wb_fail_errno(err, "start the spawner");
    return fd_take(&result);
}

/* The process's end. */

static int set_up(const struct spawner_role *role, struct workshop *shop, struct wb_error *err) {
    (void)umask(022);
    (void)prctl(PR_SET_NAME, SPAWNER_NAME);
    (void)signal(SIGCHLD, SIG_IGN); /* the kernel then reaps whatever falls to us */
    if (prctl(PR_SET_CHILD_SUBREAPER, 1) < 0 || fcntl(FOLDER_FD, F_SETFD, FD_CLOEXEC) < 0)
        return wb_fail_errno(err, "set up the spawner");
    shop->folder = FOLDER_FD;
    shop->sandboxes = openat(FOLDER_FD, SANDBOX_DIRS, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (shop->sandboxes < 0)
        return wb_fail_errno(err, "open the sandboxes' folder");
    shop->agent = shop->static_agent = launcher_load_static_agent(err);
#ifdef WARMBOX_SANITIZE
    shop->agent = launcher_load_agent(err);
#endif
    if (shop->agent < 0 || shop->static_agent < 0)
        return -1;
    return role->prepare ? role->prepare(&shop->prepared, err) : 0;
}

static void answer(int reply, const struct errand *errand, const struct wb_error *error) {
    struct errand_result result = { .error = *error, .sandbox = errand->sandbox };
    (void)fd_write_all(reply, &result, sizeof result); /* under PIPE_BUF, so it arrives whole */
}

static _Noreturn void be_builder(const struct spawner_role *role, const struct workshop *shop,
                                 struct errand *errand, const char *paths, int reply) {
    (void)close(SOCKET_FD);
    (void)signal(SIGCHLD, SIG_DFL);
    (void)alarm(ERRAND_TIMEOUT_S);
    unpack_paths(errand, paths);
    struct wb_error error = { 0 };
    bool failed = role->run(shop, errand, &error) < 0;
    answer(reply, errand, failed ? &error : &(struct wb_error){ 0 });
    _exit(0);
}

_Noreturn void spawner_serve(const struct spawner_role *role) {
    struct workshop shop = { 0 };
    struct wb_error error = { 0 };
    bool ready = set_up(role, &shop, &error) == 0;
    static char paths[ERRAND_MAX_PATH_BYTES];
    struct errand errand;
    for (int reply; (reply = receive_errand(&errand, paths)) >= 0; (void)close(reply)) {
        pid_t builder = ready ? fork() : -1;
        if (builder == 0)
            be_builder(role, &shop, &errand, paths, reply);
        if (builder < 0 && ready)
            wb_fail_errno(&error, "start a builder");
        if (builder < 0)
            answer(reply, &errand, &error);
        if (!ready) /* the next errand gets a new spawner, which may have better luck */
            break;
    }
    _exit(0);
}
