#include "cli/signals.h"

#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/memory.h"

/* A blocked signal is queued even if it is ignored, which would undo nohup. */
static void add_unless_ignored(sigset_t *set, int number) {
    struct sigaction action;
    if (sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_IGN)
        sigaddset(set, number);
}

static sigset_t held_signals(void) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGINT);
    sigaddset(&set, SIGTERM);
    sigaddset(&set, SIGQUIT);
    add_unless_ignored(&set, SIGHUP);
    return set;
}

static int hold(sigset_t set, struct wb_error *err) {
    signal(SIGPIPE, SIG_IGN);
    signal(SIGTTIN, SIG_IGN); /* a background job gets EIO from its terminal, and does not stop */
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    int fd = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
    return fd < 0 ? wb_fail_errno(err, "cannot watch for signals") : fd;
}

int signals_hold(struct wb_error *err) {
    return hold(held_signals(), err);
}

int signals_hold_all(struct wb_error *err) {
    static const int others[] = { SIGABRT, SIGALRM, SIGIO,     SIGPROF, SIGPWR, SIGSTKFLT,
                                  SIGUSR1, SIGUSR2, SIGVTALRM, SIGXCPU, SIGXFSZ };
    sigset_t set = held_signals();
    for (size_t i = 0; i < COUNT_OF(others); i++)
        add_unless_ignored(&set, others[i]);
    for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
        add_unless_ignored(&set, number);
    return hold(set, err);
}

int signals_hold_resize(struct wb_error *err) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGWINCH);
    return hold(set, err);
}

int signals_take(int fd) {
    struct signalfd_siginfo info;
    return read(fd, &info, sizeof info) == sizeof info ? (int)info.ssi_signo : 0;
}

void signals_release(void) {
    sigset_t set = held_signals();
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
}
