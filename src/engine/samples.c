/* What a sandbox has used. It is measured only when a client asks. */
#include <sys/param.h>

#include "base/clock.h"
#include "base/units.h"
#include "engine/private.h"

#define MAX_SAMPLES 120
#define MIN_INTERVAL_MS SECOND_MS

struct samples hold_sample(const struct hold *hold, const struct gauge *gauge) {
    struct sandbox *sandbox = hold->session->sandbox;
    struct buffer *kept = &sandbox->samples;
    struct sample before = { .at = sandbox->known_since };
    if (kept->size > 0)
        before = *(const struct sample *)(const void *)(kept->data + kept->size - sizeof before);
    struct sample now = { .at = clock_unix_ms(), .gauge = *gauge };
    uint64_t interval_ms = MAX(clock_until(before.at, now.at), 1);
    now.cores =
        (double)clock_until(before.gauge.cpu_us, gauge->cpu_us) / 1000 / (double)interval_ms;
    if (kept->size == 0 || interval_ms >= MIN_INTERVAL_MS)
        buffer_append(kept, &now, sizeof now);
    if (kept->size > MAX_SAMPLES * sizeof now)
        buffer_consume(kept, sizeof now);
    return (struct samples){ (const void *)kept->data, kept->size / sizeof now };
}
