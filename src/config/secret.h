/* secret.h: secrets, tokens and keys as people save them. No error quotes one. Reading blocks. */
#pragma once

#include <warmbox/error.h>

#include "base/buffer.h"
#include "base/units.h"

#define SECRET_MAX_BYTES (16 * KIB)
#define SECRET_MAX_FILE_BYTES (SECRET_MAX_BYTES + KIB) /* with room for blank lines */
#define TOKEN_MIN_LENGTH 8
#define TOKEN_MAX_LENGTH 1024

/* Wipes and frees. Accepts NULL. */
void secret_free(char *secret);
void secret_release(char **secret);
#define AUTO_SECRET __attribute__((cleanup(secret_release)))
void secret_buffer_done(struct buffer *buffer);
#define AUTO_SECRET_BUFFER __attribute__((cleanup(secret_buffer_done)))

/* The one line in `bytes`, less a byte order mark and the white space around it. It has passed
 * secret_check. */
char *secret_parse(const char *bytes, size_t size, struct wb_error *err);

/* These take only a regular file, since a FIFO would keep the daemon waiting, and refuse UTF-16.
 * An error names the path. */
int secret_read_text(int dir_fd, const char *path, size_t limit, struct buffer *out,
                     struct wb_error *err);
char *secret_read(int dir_fd, const char *path, struct wb_error *err);
/* A secret of `min` to `max` visible ASCII characters. */
char *secret_read_word(int dir_fd, const char *path, size_t min, size_t max, struct wb_error *err);
