/* signals.h: the signals that ask a program to stop, held so that it can first put things right. */
#pragma once

#include <warmbox/error.h>

/* Blocks SIGINT, SIGTERM, SIGQUIT and SIGHUP, also in later threads, and ignores SIGPIPE and
 * SIGTTIN. Returns a descriptor that is readable while one is pending. */
int signals_hold(struct wb_error *err);
/* The same, for every signal that would end the process, other than a fault's. */
int signals_hold_all(struct wb_error *err);
/* Blocks SIGWINCH in the same way, and returns a descriptor for it alone. */
int signals_hold_resize(struct wb_error *err);
/* Takes a pending signal and returns its number, or 0. */
int signals_take(int fd);
/* Unblocks them, so that a pending one ends the process now. */
void signals_release(void);
