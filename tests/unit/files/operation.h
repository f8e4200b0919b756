/* operation.h: runs file operations as the agent does, in a child without privileges.
 *
 * The workspace is the folder `ws` in a scratch folder. Beside it, the files `in` and `out` are an
 * operation's standard input and output. */
#pragma once

#include <warmbox/error.h>

#include "unit/scratch.h"
#include "wire/entry.h"

#define WORDS(...) ((char *const[]){ __VA_ARGS__, NULL })
#define SUCCEEDS(...) expect_outcome(WORDS(__VA_ARGS__), WB_OK, "")
#define FAILS(code, phrase, ...) expect_outcome(WORDS(__VA_ARGS__), code, phrase)

void workspace_open(void);
void workspace_close(void);

pid_t operation_start(char *const *argv, int in_fd, int out_fd);
/* Runs it to its end. `phrase` must be part of its message. */
void expect_outcome(char *const *argv, enum wb_code code, const char *phrase);

/* Makes the input a whole stream of these entries. Each file holds its own path. */
#define FEED(...)                                                                                  \
    feed_entries((struct entry[]){ __VA_ARGS__ }, COUNT_OF(((struct entry[]){ __VA_ARGS__ })))
void feed_entries(const struct entry *entries, size_t count);
/* The stream in `out`, a line for each entry: its path, a letter for its type, and its target. */
const char *entries_put_out(void);
