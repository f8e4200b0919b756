/* model.h: a volume in memory, to which streams are applied by the rules of wire/entry.h. */
#pragma once

#include "base/buffer.h"

/* Fails the test if the stream breaks a rule. Appends each path to `paths`, on a line. */
void model_apply(const struct buffer *stream, struct buffer *paths);
void model_write(struct buffer *stream);
/* Asserts that the roots in the folder are equal to it, apart from what is excluded. */
void model_check(const char *top, const char *const *exclude);
