/* outcome.h: how the end of a command or an upload shows in a shell. */
#pragma once

#include <jansson.h>

#include "http/client.h"

/* Returns the exit status that an Exec stands for, and prints a line if that hides the cause,
 * after one for each denial of egress. */
int outcome_report(const json_t *exec);
/* Prints a warning if an Exec or an upload was not saved because saving fails. A session that is
 * not meant to be saved by each call draws none. */
void outcome_warn_unsaved(struct http_client *client, const char *session, const json_t *reply);
