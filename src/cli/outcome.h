/* outcome.h: how the end of a command or an upload shows in a shell. */
#pragma once

#include <jansson.h>

#include "http/client.h"

/* Returns the exit status that an Exec stands for, and prints a line if that hides the cause,
 * after one for each denial of egress. */
int outcome_report(const json_t *exec);
/* Appends the names of the caps that may have made an Exec fail. */
void outcome_name_caps(struct buffer *names, const json_t *exec);
/* Why an Exec or an upload was not saved, if that is because saving fails; otherwise NULL. The
 * caller frees it. */
char *outcome_save_error(struct http_client *client, const char *session, const json_t *reply);
/* Prints that as a warning. */
void outcome_warn_unsaved(struct http_client *client, const char *session, const json_t *reply);
