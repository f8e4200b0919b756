/* secret_option.h: --secret, whose value stays off the command line, which any user can read. */
#pragma once

#include <jansson.h>

#include <warmbox/error.h>

/* Reads NAME=env:VARIABLE, NAME=file:PATH, or NAME for the variable WARMBOX_SECRET_NAME, and adds
 * it to `*secrets`, an object that it makes if need be. */
int secret_option_read(json_t **secrets, const char *text, struct wb_error *err);
