/* log.h: one JSON object a line, on standard error.
 *
 *     log_info("session ended", "session", id, "reason", reason);
 *
 * The message is constant. Fields are pairs of strings, and one whose value is NULL is left out. */
#pragma once

#include <stddef.h>

#define log_info(...) log_line("info", __VA_ARGS__, NULL)
#define log_warn(...) log_line("warn", __VA_ARGS__, NULL)
#define log_error(...) log_line("error", __VA_ARGS__, NULL)

__attribute__((sentinel)) void log_line(const char *level, const char *message, ...);

/* Between these a thread does the writing, so that a stalled reader cannot stall the loop. Past
 * 1 MiB of backlog lines are dropped, and a later line says how many. */
void log_start(void);
void log_stop(void);
