/* reach.h: the ways to a container's agent. */
#pragma once

#include "providers/docker/yard.h"

#define HANDOVER_NAME "handover.sock" /* in the sandbox's folder */

/* LINK_SOCKET. The agent's own socket is in no mount of the container. It gets it once, through
 * another that is. `dir` is the sandbox's folder. */
int reach_open_handover(int dir, struct wb_error *err);
/* Blocks until the agent comes for its socket, or says something on `streams`. */
int reach_hand_over(const struct yard *yard, const char *id, int handover, int streams,
                    struct wb_error *err);
/* Tells the agent to exit, if it can be told without the engine. It does not block. */
void reach_dismiss(const struct yard *yard, const char *id);

/* LINK_EXEC. Blocks, and returns a socket that leads to the agent. */
int reach_through_engine(const struct yard *yard, const char *id, struct wb_error *err);
