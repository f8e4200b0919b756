#include "agent/cramped.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <unistd.h>

#define FIRST_TO_BE_KILLED "1000"

static int oom_score = -1;
static char own_score[16];
static int dismissal = -1;
static pid_t sitter; /* a thread that does nothing but take up the spare slot */

/* Only a process that can be traced may open the file. So a child could not, without laying the
 * agent's memory open to the workload. */
static int open_oom_score(void) {
    (void)prctl(PR_SET_DUMPABLE, 1);
    oom_score = open("/proc/self/oom_score_adj", O_RDWR);
    if (prctl(PR_SET_DUMPABLE, 0) < 0 || oom_score < 0)
        return -1;
    return read(oom_score, own_score, sizeof own_score - 1) < 0 ? -1 : 0;
}

int cramped_init(void) {
    if (open_oom_score() < 0 || (dismissal = eventfd(0, 0)) < 0)
        return -1;
    cramped_reserve();
    return 0;
}

static int sit(void *unused) {
    (void)unused;
    return eventfd_read(dismissal, &(eventfd_t){ 0 });
}

/* libc is not told of the thread, and so goes on without locks. */
void cramped_reserve(void) {
    _Alignas(16) static char stack[16 * 1024];
    const int thread = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD;
    if (dismissal >= 0 && sitter <= 0)
        sitter = clone(sit, stack + sizeof stack, thread, NULL);
}

static pid_t fork_into_spare_slot(void) {
    (void)eventfd_write(dismissal, 1);
    while (tgkill(getpid(), sitter, 0) == 0)
        (void)usleep(50);
    sitter = 0;
    return fork();
}

static void set_oom_score(const char *score) {
    int cause = errno;
    if (oom_score >= 0)
        (void)!pwrite(oom_score, score, strlen(score), 0);
    errno = cause;
}

pid_t cramped_fork(void) {
    set_oom_score(FIRST_TO_BE_KILLED);
    pid_t pid = fork();
    if (pid < 0 && errno == EAGAIN && sitter > 0)
        pid = fork_into_spare_slot();
    if (pid != 0)
        set_oom_score(own_score);
    return pid;
}
