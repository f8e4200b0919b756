/* stand_ins.h: loopback addresses that stand for names. Addresses are in host order.
 *
 * Past STAND_INS_MAX names, the one unused for longest is forgotten. Its address then stands for
 * nothing, until all 8 million of 127.128.0.0/9 have had their turn. */
#pragma once

#include <stdint.h>

#define STAND_INS_MAX 4096

/* `localhost` and the names beneath it get 127.0.0.1, which stands for nothing (RFC 6761). */
uint32_t stand_in_for(const char *name);
/* NULL if it stands for none. The name lasts until the next call of stand_in_for. */
const char *stand_in_name(uint32_t address);
