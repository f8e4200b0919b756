#include "core/sizing.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>
#include <utlist.h>

#include "base/memory.h"

/* The numbers in this file were fitted to the traces of docs/performance.md, and to reversed,
 * rotated and thinned copies of them. `./dev bench sizing` judges a change. */
#define LOWEST_RATE 1e-6 /* claims a second */
#define RESIZE_SECONDS 10
#define MIN_MISS_RATE 1e-4
/* Of the misses that the hit rate allows. The rest is the margin. */
#define AFFORDED_SHARE 0.7
/* A surplus this large is left for claims to use up, since destroying it would waste its start. */
#define TOLERATED_SURPLUS 1.35
#define MIN_BURSTINESS 0.07
#define PRIOR_WINDOWS 35
#define COLD_STARTS_AVERAGED 16
#define WINDOW_TOLERANCE 0.8
#define HALVE_AT_CLAIMS 40000
#define HALVE_AT_SECONDS (28 * 86400.0)

static const double time_constants[SIZING_RATES] = { 4, 32, 256, 2048, 16384, 131072 };

/* A claim, or a change of level. */
struct moment {
    double at;
    int level;
    bool is_claim;
    struct moment *prev, *next;
};

void sizing_init(struct sizing *sizing, struct sizing_terms terms, double now) {
    *sizing = (struct sizing){
        .terms = terms, .learned = { .cold_start = 1, .window = 1 }, .now = now, .ticked_at = now
    };
}

void lessons_done(struct lessons *lessons) {
    for (int level = 0; level < SIZING_LEVELS; level++)
        free(lessons->levels[level].with);
}

static void drop_oldest_moment(struct sizing *sizing) {
    struct moment *oldest = sizing->moments;
    sizing->past_level = oldest->level;
    sizing->pending -= oldest->is_claim;
    DL_DELETE(sizing->moments, oldest);
    free(oldest);
}

void sizing_done(struct sizing *sizing) {
    while (sizing->moments)
        drop_oldest_moment(sizing);
    lessons_done(&sizing->learned);
}

/* Learning. */

static void fade(struct lessons *learned, double factor) {
    learned->excess_variance *= factor;
    learned->variance_scale *= factor;
    for (struct level *level = learned->levels; level < learned->levels + SIZING_LEVELS; level++)
        for (size_t i = 0; i < level->count; i++) {
            level->with[i].claims *= factor;
            level->with[i].seconds *= factor;
        }
}

void sizing_cold_start(struct sizing *sizing, double seconds) {
    struct lessons *learned = &sizing->learned;
    learned->cold_starts = fmin(learned->cold_starts + 1, COLD_STARTS_AVERAGED);
    learned->cold_start += (fmax(seconds, 0.001) - learned->cold_start) / learned->cold_starts;
    double likeness = exp(-fabs(log(learned->cold_start / learned->window)));
    if (likeness >= WINDOW_TOLERANCE && learned->cold_starts > 1)
        return;
    learned->window = learned->cold_start;
    fade(learned, likeness * likeness);
}

static void advance(struct sizing *sizing, double now) {
    struct lessons *learned = &sizing->learned;
    double elapsed = now - sizing->now;
    sizing->now = now;
    learned->age += elapsed;
    learned->span += elapsed;
    learned->silence += elapsed;
    for (int i = 0; i < SIZING_RATES; i++)
        learned->rates[i] *= exp(-elapsed / time_constants[i]);
    while (sizing->moments &&
           (sizing->moments->at <= now - learned->window || sizing->pending > SIZING_MAX))
        drop_oldest_moment(sizing);
    if (learned->claims < HALVE_AT_CLAIMS && learned->span < HALVE_AT_SECONDS)
        return;
    learned->claims /= 2;
    learned->span /= 2;
    fade(learned, 0.5);
}

/* It belongs to the level of a window ago, which is when the pool was sized for this moment. */
static struct sighting *present_sighting(struct sizing *sizing) {
    struct level *level = &sizing->learned.levels[sizing->past_level];
    if (sizing->pending >= level->count) {
        level->with = xrealloc(level->with, (sizing->pending + 1) * sizeof *level->with);
        for (; level->count <= sizing->pending; level->count++)
            level->with[level->count] = (struct sighting){ 0 };
    }
    return &level->with[sizing->pending];
}

static int level_of(const struct lessons *learned) {
    double rate = LOWEST_RATE;
    for (int i = 0; i < SIZING_RATES; i++) /* a young mean has had less time to rise */
        rate += learned->rates[i] / -expm1(-(learned->age + 3) / time_constants[i]) / SIZING_RATES;
    return MIN(ilogb(rate / LOWEST_RATE), SIZING_LEVELS - 1);
}

/* Returns whether the level has changed. */
static bool note_moment(struct sizing *sizing, bool is_claim) {
    int before = sizing->level;
    sizing->level = level_of(&sizing->learned);
    if (!is_claim && sizing->level == before)
        return false;
    struct moment *moment = NEW(struct moment);
    *moment = (struct moment){ .at = sizing->now, .level = sizing->level, .is_claim = is_claim };
    DL_APPEND(sizing->moments, moment);
    sizing->pending += is_claim;
    return sizing->level != before;
}

static double burstiness_of(const struct lessons *learned) {
    double doubt = 2 * learned->window * (1 + learned->variance_scale / (learned->span + 1));
    return fmax(MIN_BURSTINESS,
                (learned->excess_variance + doubt) / (learned->variance_scale + doubt));
}

/* Claims in a window: those of the middle of a level, until more is seen of it. The burstier the
 * claims, the more that takes. */
static double mean_at(const struct lessons *learned, int at) {
    const struct level *level = &learned->levels[at];
    double nominal = ldexp(LOWEST_RATE * M_SQRT2, at) * learned->window;
    double seconds = 30 * learned->window * (pow(burstiness_of(learned), 2) + 0.1 / nominal);
    double sum = seconds * nominal;
    for (size_t pending = 0; pending < level->count; pending++) {
        seconds += level->with[pending].seconds;
        sum += level->with[pending].seconds * (double)pending;
    }
    return fmin(sum / seconds, SIZING_MAX);
}

static double burstiness_scale(double mean) {
    return mean * (2 + 0.2 * mean);
}

static bool is_past_first_fill(const struct lessons *learned) {
    return learned->age > 2 * learned->window;
}

/* The price grows by a factor of e with each `reserve` of misses that the balance is short. */
static void reprice(struct lessons *learned, bool hit, double hit_rate) {
    double allowed = fmax(1 - hit_rate, MIN_MISS_RATE);
    double reserve = 15 + 0.035 * allowed * learned->claims;
    if (is_past_first_fill(learned))
        learned->balance += AFFORDED_SHARE * allowed - !hit;
    learned->balance = fmax(-4 * reserve, fmin(learned->balance, 1.2 * reserve));
    double rate = learned->claims / (learned->span + 10);
    learned->miss_price = 0.5 / allowed * pow(1 + rate * learned->window, 0.4) / rate *
                          exp(-learned->balance / reserve);
}

/* Sizing. */

/* What a level is taken to be like before much is seen of it: a negative binomial, worth `weight`
 * seconds of sightings. */
struct prior {
    double shape, odds, weight;
    size_t reach; /* beyond it, next to nothing */
};

static struct prior prior_at(const struct lessons *learned, int level) {
    double mean = mean_at(learned, level);
    double excess = burstiness_of(learned) * burstiness_scale(mean), variance = mean + excess;
    return (struct prior){ .shape = mean * mean / excess,
                           .odds = excess / variance,
                           .weight = PRIOR_WINDOWS * learned->window * (1 + 0.1 / mean),
                           .reach = (size_t)fmin(mean + 12 * sqrt(variance) + 32, SIZING_MAX) };
}

/* One more sandbox is idle whenever no more than `size` claims are pending, and prevents the misses
 * of the claims that arrive when exactly so many are. */
static size_t best_size(const struct lessons *learned, int at) {
    const struct level *level = &learned->levels[at];
    struct prior prior = prior_at(learned, at);
    double share = pow(1 - prior.odds, prior.shape);
    double idle = 0, loss = 0, least_loss = 0;
    size_t best = 0;
    for (size_t size = 0; size < MAX(level->count, prior.reach); size++) {
        struct sighting seen = size < level->count ? level->with[size] : (struct sighting){ 0 };
        double flow = share * prior.odds * (prior.shape + (double)size);
        idle += seen.seconds + prior.weight * share;
        loss += idle - learned->miss_price * (seen.claims + prior.weight * flow / learned->window);
        if (loss < least_loss) {
            least_loss = loss;
            best = size + 1;
        }
        share = flow / (double)(size + 1);
    }
    return best;
}

/* Then demand has ended, and is not just pausing. */
static bool is_deserted(const struct lessons *learned) {
    return learned->silence > fmax(30, fmax(20 * learned->window, 4 * learned->longest_silence));
}

static void resize(struct sizing *sizing) {
    sizing->size = is_deserted(&sizing->learned) ? 0 : best_size(&sizing->learned, sizing->level);
    sizing->sized_at = sizing->now;
}

static void follow_peak(struct sizing *sizing) {
    if (sizing->size < sizing->peak && sizing->now - sizing->peak_at <= sizing->learned.window)
        return;
    sizing->peak = sizing->size;
    sizing->peak_at = sizing->now;
}

void sizing_resume(struct sizing *sizing, const struct lessons *lessons) {
    lessons_done(&sizing->learned);
    sizing->learned = *lessons;
    sizing->level = sizing->past_level = level_of(lessons);
    resize(sizing);
}

void sizing_claim(struct sizing *sizing, bool hit, double now) {
    struct lessons *learned = &sizing->learned;
    advance(sizing, now);
    present_sighting(sizing)->claims++;
    if (learned->claims++ > 0)
        learned->longest_silence = fmax(learned->longest_silence, learned->silence);
    learned->silence = 0;
    reprice(learned, hit, sizing->terms.hit_rate);
    for (int i = 0; i < SIZING_RATES; i++)
        learned->rates[i] += 1 / time_constants[i];
    (void)note_moment(sizing, true);
    resize(sizing);
    follow_peak(sizing);
}

void sizing_tick(struct sizing *sizing, double now) {
    struct lessons *learned = &sizing->learned;
    double seconds = now - sizing->ticked_at;
    sizing->ticked_at = now;
    advance(sizing, now);
    present_sighting(sizing)->seconds += seconds;
    if (is_past_first_fill(learned)) {
        double mean = mean_at(learned, sizing->past_level), off = (double)sizing->pending - mean;
        learned->excess_variance += (off * off - mean) * seconds;
        learned->variance_scale += burstiness_scale(mean) * seconds;
    }
    if (note_moment(sizing, false) || now - sizing->sized_at >= RESIZE_SECONDS)
        resize(sizing);
    follow_peak(sizing);
}

size_t sizing_target(const struct sizing *sizing, size_t stock) {
    size_t tolerated = (size_t)(TOLERATED_SURPLUS * (double)sizing->peak);
    size_t wanted = sizing->terms.hit_rate > 0 ? MAX(sizing->size, MIN(stock, tolerated)) : 0;
    return MAX(sizing->terms.min, MIN(wanted, sizing->terms.max));
}
