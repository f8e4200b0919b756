/* scratch.h: a folder for the length of one test. */
#pragma once

/* Made at the first call. */
char *scratch_folder(void);
/* The path of a file in it, until the next call. */
const char *scratch_path(const char *name);
void scratch_write(const char *name, const char *text);
void scratch_remove(void);
