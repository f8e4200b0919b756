/* writers.h: who can change a file with no event: by asynchronous I/O, or through a mapping, which
 * need not even change its times. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"
#include "volume/index.h"

/* `list` appends the pid_t of each of the workload's processes. */
void writers_init(void (*list)(struct buffer *pids));
/* Forgets what it has learnt of them. */
void writers_refresh(void);

/* Whether the file is open for writing, as it is for as long as a mapping can write to it. If
 * so, any write that had begun has ended, or else it is marked racy. A writer that opens it during
 * the test waits for that instant, or gets EWOULDBLOCK if it will not wait. */
bool writers_exist(struct inode *inode, const char *path);
/* For a file that has writers. True also where that cannot be told. */
bool writers_map(uint64_t inode_number);
