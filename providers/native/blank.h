/* blank.h: empty ext4 file systems, without running mkfs for each.
 *
 * The few blocks of a new file system that are not zero are kept in the provider's `folder`, in one
 * file for each size. */
#pragma once

#include <stdint.h>

#include <warmbox/error.h>

#define BLANK_BLOCK_SIZE 4096
#define BLANK_BYTES_PER_INODE 8192

/* The path of mkfs.ext4, or NULL. */
const char *blank_find_mkfs(void);
/* Returns a sparse file on the folder's disk that has no name, so that nothing can leak it. */
int blank_open_nameless(int folder);
/* The same, holding an empty file system of `size` bytes. */
int blank_make_image(int folder, uint64_t size, struct wb_error *err);
void blank_forget_all(int folder);
