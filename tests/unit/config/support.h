/* support.h: loads settings from text, through a file that has no name to leave behind. */
#pragma once

#include <criterion/criterion.h>

#include "config/config.h"

#define TEMPLATE(settings) "templates: {t: {" settings "}}"

struct config *try_bytes(const char *bytes, size_t size, struct wb_error *err);
/* These fail the test on any other outcome. `expected` is part of the message. */
struct config *load(const char *yaml);
void refused(const char *yaml, const char *expected);
