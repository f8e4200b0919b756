/* selection.h: the sessions that --label, --state and --tenant select. */
#pragma once

#include "cli/command.h"
#include "http/client.h"

/* An array of Sessions, from every page. */
json_t *selection_fetch(struct http_client *client, const struct invocation *call,
                        struct wb_error *err);
