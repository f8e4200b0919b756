/* dice.h: seeded chance. Each actor has its own, so that timing does not change its throws. */
#pragma once

#include <stdint.h>
#include <stdlib.h>

struct dice {
    unsigned short state[3];
};

static inline struct dice dice_of(uint32_t seed, unsigned actor) {
    return (struct dice){ { (unsigned short)seed, (unsigned short)(seed >> 16),
                            (unsigned short)actor } };
}

/* 0 to `bound` - 1. */
static inline unsigned dice_below(struct dice *dice, unsigned bound) {
    return (unsigned)(erand48(dice->state) * bound);
}

/* Points at a row of an array whose rows have a `weight`. The weights add up to 100. */
#define DICE_PICK(dice, rows)                                                                      \
    ({                                                                                             \
        __auto_type row_ = rows;                                                                   \
        for (unsigned throw_ = dice_below(dice, 100); throw_ >= row_->weight; row_++)              \
            throw_ -= row_->weight;                                                                \
        row_;                                                                                      \
    })
