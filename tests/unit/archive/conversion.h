/* conversion.h: drives converters on a loop of their own, in a scratch folder. */
#pragma once

#include "archive/converter.h"
#include "unit/scratch.h"

extern uv_loop_t loop;

void loop_open(void);
/* Fails unless every converter has been freed and has left nothing on the loop. */
void loop_close(void);

struct run {
    struct converter *converter;
    struct buffer output;
    bool full; /* waits for `drained` */
    bool done;
    struct wb_error outcome;
};

extern const struct converter_events run_events;

void run_start(struct run *run, enum conversion conversion);
/* Writes in small pieces, heeding backpressure, until the input is used up or the run is done. */
void run_feed(struct run *run, const struct buffer *input);
void run_done(struct run *run);
#define AUTO_RUN __attribute__((cleanup(run_done)))

/* Converts one file into another. */
struct wb_error convert(enum conversion conversion, const char *from, const char *to);
