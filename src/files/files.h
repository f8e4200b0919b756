/* files.h: operations on a sandbox's files, each run as a process of the sandbox's user.
 *
 *     put PATH MODE [XATTR=VALUE...]
 *                     standard input becomes the file, atomically; parents are made.
 *                     MODE is octal, or "" to keep an existing file's (0644 for a new one)
 *     get PATH        a regular file's bytes, to standard output
 *     remove PATH     a file, a link, or a folder with all in it
 *     list PATH       a folder's entries, as an entry stream without contents
 *     pack PATH       a folder's whole tree, as an entry stream
 *     unpack PATH     lays the entry stream on standard input into the folder, which is made
 *     lay PATH        makes the volume whose roots are in the folder equal to that stream
 *
 * These write glimpses (wire/glimpse.h):
 *
 *     stat PATH       of the file itself
 *     tree PATH DEPTH of what is in a folder, depth first and by name
 *     mkdir PATH      of the new folder; parents are made. WB_CONFLICT if it is there already
 *     move PATH TO    of the file in its new place; parents are made
 *     watch PATH FLAGS
 *                     of each change in a folder, until it is killed. FLAGS may hold `r`, to take
 *                     in its folders too, and `s`, to say more of a file than its name
 *
 * As processes they block freely, obey the workload's caps, and see just what a command sees. */
#pragma once

/* `argv` is one of the lines above, NULL-terminated. Returns the exit status, a wb_code. After a
 * failure, standard error holds its message and nothing else. */
int files_run(char *const *argv);
