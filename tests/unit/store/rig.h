/* rig.h: a real embedded Redis, in a folder that is the working one. */
#pragma once

#include "store/redis.h"

extern uv_loop_t loop;
extern struct redis *redis;
extern bool answered;

void rig_begin(void);
void rig_end(void);
/* Until a callback sets `answered`. */
void rig_await(void);
