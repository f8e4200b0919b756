/* plot.h: the picture that `warmbox simulate` draws. */
#pragma once

#include "base/buffer.h"
#include "core/replay.h"

#define PLOT_COLUMNS 360

/* Both policies at one goal for the hit rate. */
struct trial {
    double goal;
    struct score sized, fixed;
    size_t fixed_size;
};

struct plot {
    const struct replay *replay;
    const struct trial *trials, *chosen; /* by rising goal */
    size_t trial_count;
    double targets[PLOT_COLUMNS]; /* the chosen one's highest, in each part of the time */
};

replay_watch plot_watch; /* its data is the plot */
/* Appends SVG. */
void plot_draw(const struct plot *plot, struct buffer *out);
