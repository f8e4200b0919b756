/* volume.h: looking at a session's files from inside, and taking its sandbox away. */
#pragma once

#include "e2e/harness.h"

/* The standard output of a Python program, which must exit 0 and be saved. */
const char *run_python(const struct session *session, const char *program,
                       const char *const *arguments);

/* A line for each entry of the volume, with all that a checkpoint promises to keep of it. */
const char *manifest_of(const struct session *session);
/* Fails with the first line that differs. `when` says what has happened. */
void expect_manifest(const struct session *session, const char *wanted, const char *when);

/* Each returns once the session runs in a new sandbox. */
void restore_after_kill(const struct session *session);
void restore_after_hibernation(const struct session *session);
