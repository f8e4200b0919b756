#include "core/replay.h"

#include <math.h>

#include "base/memory.h"

#define RING (SIZING_MAX + 1)
/* Ticks are a second apart, or in a long silence this share of it, which spares most of them. */
#define TICKS_PER_SILENCE 256

struct run {
    const struct replay *replay;
    double now, scored_from;
    struct score score;
    size_t ready;
    /* When each start that no claim waits for will end. */
    double starts[RING];
    size_t first, starting;
};

static void pass_time(struct run *run, double until) {
    if (until > run->scored_from)
        run->score.idle_seconds += (double)run->ready * (until - fmax(run->now, run->scored_from));
    run->now = until;
}

static void take_first_start(struct run *run) {
    run->first = (run->first + 1) % RING;
    run->starting--;
}

static void advance(struct run *run, double until) {
    while (run->starting > 0 && run->starts[run->first] <= until) {
        pass_time(run, run->starts[run->first]);
        take_first_start(run);
        run->ready++;
    }
    pass_time(run, until);
}

static bool claim(struct run *run) {
    bool hit = run->ready > 0, is_scored = run->now >= run->scored_from;
    if (hit)
        run->ready--;
    else if (run->starting > 0)
        take_first_start(run);
    run->score.claims += is_scored;
    run->score.hits += is_scored && hit;
    return hit;
}

/* As in the fleet, the newest start is the first to go. */
static void restock(struct run *run, size_t target) {
    while (run->ready + run->starting < target)
        run->starts[(run->first + run->starting++) % RING] = run->now + run->replay->cold_start;
    while (run->ready + run->starting > target) {
        --*(run->starting > 0 ? &run->starting : &run->ready);
        if (run->now >= run->scored_from)
            run->score.idle_seconds += run->replay->cold_start;
    }
}

struct score replay_run(const struct replay *replay, struct sizing_terms terms, replay_watch *watch,
                        void *data) {
    AUTO_FREE struct run *run = NEW(struct run);
    run->replay = replay;
    run->scored_from = replay->warmup * replay->arrivals[replay->count - 1];
    run->ready = terms.min;
    struct sizing sizing;
    sizing_init(&sizing, terms, 0);
    sizing_cold_start(&sizing, replay->cold_start);
    bool is_fixed = terms.min == terms.max;
    double tick = is_fixed ? INFINITY : 1;
    for (size_t next = 0; next < replay->count;) {
        advance(run, fmin(tick, replay->arrivals[next]));
        if (run->now == tick) {
            sizing_tick(&sizing, tick);
            tick += fmax(1, floor(sizing.learned.silence / TICKS_PER_SILENCE));
            if (tick > replay->arrivals[next] + 1)
                tick = floor(replay->arrivals[next]) + (floor(replay->arrivals[next]) <= run->now);
        } else {
            bool hit = claim(run);
            next++;
            if (!is_fixed)
                sizing_claim(&sizing, hit, run->now);
        }
        size_t target = sizing_target(&sizing, run->ready + run->starting);
        restock(run, target);
        if (watch)
            watch(data, run->now, target);
    }
    sizing_done(&sizing);
    return run->score;
}

size_t replay_best_fixed(const struct replay *replay, double hit_rate) {
    size_t low = 0, high = SIZING_MAX;
    while (low < high) {
        size_t size = (low + high) / 2;
        struct score score = replay_run(replay, (struct sizing_terms){ size, size, 0 }, NULL, NULL);
        if (score_hit_rate(&score) >= hit_rate)
            high = size;
        else
            low = size + 1;
    }
    return low;
}
