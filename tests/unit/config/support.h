/* support.h: loads settings from text, through a file that has no name to leave behind. */
#pragma once

#include <criterion/criterion.h>

#include "config/config.h"

#define TEMPLATE(settings) "templates: {t: {" settings "}}"

struct config *try_bytes(const char *bytes, size_t size, struct wb_error *err);
/* These fail the test on any other outcome. `expected` is part of the message. */
struct config *load(const char *yaml);
void refused(const char *yaml, const char *expected);
/* It loads with one warning, which holds `expected`; or with none, if that is NULL. */
void warned(const char *yaml, const char *expected);
/* Of a file in the source tree. The caller frees it. */
char *source_path(const char *name);

/* files.c: for a suite whose settings name files. All that these give lasts until the test ends. */
#define SUITE_WITH_FILES(name) TestSuite(name, .init = files_begin, .fini = files_end)
void files_begin(void);
void files_end(void);
__attribute__((format(printf, 1, 2))) const char *format(const char *pattern, ...);
/* A path in the test's own folder. */
const char *path_of(const char *name);
/* These write a file of mode 0600 there, and give its path. */
const char *file_of_bytes(const char *name, const char *bytes, size_t size);
const char *file_of(const char *name, const char *text);
