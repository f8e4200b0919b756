/* journal.h: inotify, which tells the index where to look.
 *
 * Every inode has a watch of its own. A folder's would miss a write through a hard link that lies
 * in an excluded folder, or that is gone again before anyone looks. An inode that gets no watch is
 * simply examined by every scan. */
#pragma once

#include <stddef.h>

#include "volume/index.h"

/* Takes an inotify instance. With -1, one is made when the first watch is needed. */
void journal_init(int fd);
void journal_limit(size_t max_watches);
/* Readable when there is something to drain; or -1. */
int journal_fd(void);

/* Returns whether the inode has had the same watch all along. */
bool journal_watch(struct inode *inode, const char *path);
void journal_forget(struct inode *inode);

/* Notes in the index all that has happened before this call. */
void journal_drain(void);
/* While the workload is held, whoever opens a file is the agent itself. */
void journal_set_held(bool held);
/* Drains, and takes every open of this inode for the agent's own. */
void journal_excuse_open(const struct inode *inode);
/* Before the index is asked what is stirred. */
void journal_catch_up(void);
/* Since it caught up, as far as it has been drained. */
bool journal_has_heard_a_change(void);
