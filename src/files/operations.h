/* operations.h: the operations of files.h, and what they share. Private to this folder. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

#include <warmbox/error.h>

#include "wire/entry.h"
#include "wire/glimpse.h"

#define FOLDER_MODE 0755 /* of a folder that is made on the way to something else */

int files_put(const char *path, const char *mode, char *const *xattrs, struct wb_error *err);
int files_get(const char *path, struct wb_error *err);
int files_remove(const char *path, struct wb_error *err);
int files_list(const char *path, struct wb_error *err);
int files_pack(const char *path, struct wb_error *err);
int files_unpack(const char *path, struct wb_error *err);
int files_lay(const char *path, struct wb_error *err);
int files_stat(const char *path, struct wb_error *err);
int files_tree(const char *path, const char *depth, struct wb_error *err);
int files_mkdir(const char *path, struct wb_error *err);
int files_move(const char *path, const char *to, struct wb_error *err);
int files_watch(const char *path, const char *flags, struct wb_error *err);

/* Appends a glimpse of the file `name`, under the path `shown`. Sets errno. */
int sight(struct buffer *out, enum occasion occasion, const char *name, const char *shown);
/* Writes `out` to standard output, and empties it. */
int output_flush(struct buffer *out, struct wb_error *err);
int file_copy(int from_fd, int to_fd); /* sets errno */
/* Refuses at the start what would otherwise fail only after the folder has been emptied. */
int remove_check(const char *path, struct wb_error *err);
int remove_contents(const char *folder, struct wb_error *err);
/* Makes a symbolic link or a FIFO. Sets errno. */
int unpack_special(int parent_fd, const char *name, const struct entry *entry);

/* These fail with "PATH: REASON". The first takes both code and reason from errno. */
int path_fail(struct wb_error *err, const char *path);
int path_refuse(struct wb_error *err, enum wb_code code, const char *path, const char *reason);

/* What follows the last slash. */
const char *path_name(const char *path);
/* What precedes that, to be freed; "." if there is no slash. */
char *path_parent(const char *path);

/* A path that leads to an open file, for the calls that do not take a descriptor. */
struct fd_path {
    char text[32];
};
struct fd_path path_of_fd(int fd);

/* Standard input and output, in the shape that an entry stream asks for. */
ssize_t input_read(void *unused, char *bytes, size_t size, struct wb_error *err);
int output_write(void *unused, const char *bytes, size_t size, struct wb_error *err);

#define DRAFT_SPARE_PREFIX ".warmbox-"

/* A draft is a file without a name, so it vanishes with its process. Where there is no such thing,
 * as under gVisor or on NFS, it has a spare name from the start. These set errno. */
struct draft {
    int fd, folder_fd;
    char spare[32]; /* or "" */
};

struct draft draft_open(int folder_fd); /* its `fd` is negative if that failed */
void draft_done(struct draft *draft);
#define AUTO_DRAFT __attribute__((cleanup(draft_done)))
/* EPERM for a set-id bit anywhere but on the volume, since the host would honour it. */
int draft_set_mode(const struct draft *draft, mode_t mode);
/* Gives the draft its name, atomically replacing any file that has it. */
int draft_publish(struct draft *draft, const char *name);
