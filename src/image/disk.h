/* disk.h: writing without filling the disk, and making it last. */
#pragma once

#include <sys/types.h>

#include <warmbox/error.h>
#include <warmbox/image.h>

#define DISK_ENTRY_BYTES 4096 /* what to count for making a file of any type */

/* Set `fd` to any file on the disk. */
struct disk {
    int fd;
    uint64_t allowance; /* until the next look at the free space */
};

/* Fails with WB_DISK_FULL if so much more would not leave the disk its spare room. */
int disk_spend(struct disk *disk, uint64_t bytes, struct wb_error *err);
int disk_write(struct disk *disk, int fd, const void *bytes, size_t size, off_t offset,
               struct wb_error *err);
/* As wb_fail_errno with "cannot ACTION", but a full disk has its own code. */
int disk_fail(struct wb_error *err, const char *action);

/* Makes a folder and all in it durable. */
int disk_sync_tree(int top, const struct wb_fetch *fetch, struct wb_error *err);
