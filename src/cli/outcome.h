/* outcome.h: how a command's end in a sandbox shows in a shell. */
#pragma once

#include <jansson.h>

/* Returns the exit status that an Exec stands for, and prints a line if that hides the cause. */
int outcome_report(const json_t *exec);
