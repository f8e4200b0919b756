#include "race.h"

#include <assert.h>

#include "base/memory.h"
#include "base/text.h"
#include "quiet.h"

void series_add(struct series *series, uint64_t sample_us) {
    size_t place = series->count++;
    series->samples_us = xrealloc(series->samples_us, series->count * sizeof sample_us);
    for (; place > 0 && series->samples_us[place - 1] > sample_us; place--)
        series->samples_us[place] = series->samples_us[place - 1];
    series->samples_us[place] = sample_us;
}

void series_sample(struct series *series, void *data) {
    char word[17];
    text_random(word, sizeof word - 1);
    series_add(series, series->time_us(data, word));
}

double series_ms(const struct series *series, size_t percentile) {
    size_t rank = (series->count * percentile + 99) / 100;
    return (double)series->samples_us[rank - 1] / 1000;
}

void series_done(struct series *all, size_t count) {
    for (size_t i = 0; i < count; i++)
        free(all[i].samples_us);
}

/* Both the first place and the stride rotate. The count is prime, so every stride visits all, and
 * each contender follows each of the others. */
void race(const struct bench *bench, struct series *contenders, size_t count, void *data) {
    assert(count > 1);
    for (size_t round = 0; round < bench->rounds; round++) {
        size_t stride = 1 + round % (count - 1);
        for (size_t turn = 0; turn < count; turn++) {
            await_quiet(bench->daemon);
            if (bench->neighbour)
                await_idle_processes(bench->neighbour);
            series_sample(&contenders[(round + turn * stride) % count], data);
        }
    }
}
