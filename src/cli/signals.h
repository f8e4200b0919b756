/* signals.h: the signals that ask a program to stop, held so that it can first put things right. */
#pragma once

#include <warmbox/error.h>

/* Blocks SIGINT, SIGTERM, SIGQUIT and SIGHUP, also in later threads, and ignores SIGPIPE and
 * SIGTTIN. Returns a descriptor that is readable while one is pending. */
int signals_hold(struct wb_error *err);
/* Takes a pending signal and returns its number, or 0. */
int signals_take(int fd);
/* Unblocks them, so that a pending one ends the process now. */
void signals_release(void);
