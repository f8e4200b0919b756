/* strays.h: the processes that a killed agent leaves behind. They are known by a variable in their
 * environment, so one that has dropped it is spared. */
#pragma once

#include <stdint.h>

#include <warmbox/error.h>

/* "NAME=VALUE", to be freed. */
char *strays_brand(const char *sandbox_id);
int strays_kill(const char *sandbox_id, uint64_t deadline_ms, struct wb_error *err);
