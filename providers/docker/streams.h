/* streams.h: the standard streams of a process in a container, as the engine carries them. Its
 * input is raw, and its output comes in frames. */
#pragma once

#include <warmbox/error.h>

/* Blocks until the process has said LAUNCH_READY. An error holds what it said instead. */
int streams_await_ready(int streams, struct wb_error *err);
/* Takes `streams`, and returns a socket that carries the process's input and standard output. A
 * thread of its own joins the two until either ends. */
int streams_unframe(int streams, struct wb_error *err);
