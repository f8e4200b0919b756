/* One budget in one period, as src/store/scripts/books.lua keeps it. */
#include <sys/param.h>

#include "sim.h"

static uint64_t left_of(const struct tab *tab) {
    return tab->slice.binds ? clock_until(spend_total(&tab->posted), tab->slice.to) : 0;
}

struct standing books_standing(void) {
    struct standing standing = { .exhausted = store.exhausted_at >= store.budget };
    for (int i = 0; i < story_count; i++) {
        const struct tab *tab = &store.entries[i].tab;
        standing.spent += spend_total(&tab->posted);
        standing.reserved += left_of(tab);
        standing.holders += tab->slice.binds;
    }
    return standing;
}

static enum verdict offer(struct ask ask, uint64_t *size) {
    struct standing standing = books_standing();
    uint64_t free = clock_until(standing.spent + standing.reserved, store.budget);
    uint64_t least = MAX(1, MIN(ask.least, store.budget / 50 / (standing.holders + 1)));
    *size = 0;
    if (!standing.exhausted && free >= least) {
        *size = MIN(ask.most, MIN(free, MAX(free / (2 * (standing.holders + 4)), 2 * least)));
        return VERDICT_GRANTED;
    }
    if (!standing.exhausted && clock_until(standing.spent, store.budget) > store.budget / 20)
        return VERDICT_SCARCE;
    store.exhausted_at = store.budget;
    return VERDICT_EXHAUSTED;
}

static enum verdict renew(struct tab *tab, struct ask ask, const struct slice *held) {
    uint64_t total = spend_total(&tab->posted), size;
    tab->slice = (struct slice){ 0 };
    enum verdict verdict = offer(ask, &size);
    tab->slice = (struct slice){ true, size == 0 && held->binds ? held->from : total,
                                 MAX(held->binds ? held->to : total, total + size) };
    return verdict;
}

struct receipt books_post(struct tab *tab, const struct meter *meter, struct ask ask) {
    enum verdict verdict = VERDICT_NONE;
    tab->posted.running = MAX(tab->posted.running, meter->spent.running);
    tab->posted.suspended = MAX(tab->posted.suspended, meter->spent.suspended);
    if (ask.kind == ASK_RELEASE)
        tab->slice = (struct slice){ 0 };
    if (ask.kind == ASK_RENEW)
        verdict = renew(tab, ask, &meter->slice);
    return (struct receipt){ verdict, tab->slice, books_standing() };
}

bool books_refuse(struct ask ask, struct receipt *receipt) {
    uint64_t size;
    enum verdict verdict = ask.kind == ASK_RENEW ? offer(ask, &size) : VERDICT_GRANTED;
    *receipt = (struct receipt){ .verdict = verdict, .standing = books_standing() };
    return verdict != VERDICT_GRANTED;
}
