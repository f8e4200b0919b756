/* sink.h: discards what a finished command's children still write, so that they neither block nor
 * die of SIGPIPE. */
#pragma once

/* Takes the descriptor. */
void sink_add(int fd);
void sinks_watch(void);
void sinks_advance(void);
