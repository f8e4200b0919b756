#include "volume/changes.h"

#include "base/clock.h"
#include "volume/emit.h"
#include "volume/journal.h"
#include "volume/scan.h"
#include "volume/top.h"
#include "volume/unlock.h"
#include "volume/writers.h"

struct mark {
    uint64_t name;
    uint32_t round;
};

static const struct mark unknown = { MARK_UNKNOWN, UINT32_MAX };
static struct mark latest = { MARK_UNTOUCHED, 0 }, earlier = { MARK_UNKNOWN, UINT32_MAX };

static struct request {
    enum { STARTING, SCANNING, EMITTING, CONFIRMING, FINISHED, UNSTEADY } phase;
    const struct changes_spec *spec;
    bool has_processes, takes_mark;
    struct mark since;
    struct buffer *out;
} request;

int changes_init(const struct changes_setup *setup) {
    journal_init(setup->journal);
    writers_init(setup->list_processes);
    return top_open(setup->top);
}

const char *changes_top(void) {
    return top.path;
}

bool changes_volume_is_untouched(void) {
    return top_is_untouched();
}

int changes_journal(void) {
    return journal_fd();
}

void changes_listen(void) {
    journal_drain();
}

static struct mark find_mark(uint64_t name) {
    return name == MARK_UNKNOWN   ? unknown
           : name == latest.name  ? latest
           : name == earlier.name ? earlier
                                  : unknown;
}

static bool has_news_since(struct mark mark) {
    return mark.name == MARK_UNKNOWN || index_top->newest > mark.round;
}

/* A volume that is never touched needs no index and no journal. */
bool changes_are_none(const struct changes_spec *spec) {
    if (!index_top)
        return spec->since == MARK_UNTOUCHED && top_is_untouched();
    if (spec->thorough || has_news_since(find_mark(spec->since)))
        return false;
    journal_catch_up();
    return scan_is_needless();
}

void changes_begin(const struct changes_spec *spec, struct changes_conditions conditions,
                   struct buffer *out) {
    request = (struct request){ .spec = spec,
                                .has_processes = conditions.has_processes,
                                .since = out ? find_mark(spec->since) : unknown,
                                .out = out };
    journal_limit(conditions.max_watches);
    journal_set_held(!spec->gentle);
    unlock_allow(!spec->gentle);
}

static int start(struct wb_error *err) {
    if (!index_top && index_start(err) < 0)
        return -1;
    journal_catch_up();
    scan_begin(&(struct scan_spec){
        .pass = request.spec->gentle ? SCAN_TENTATIVE : SCAN_HELD,
        .thorough = request.spec->thorough,
        .has_processes = request.has_processes,
        .exclude = request.spec->exclude,
        .kept_since = earlier.name == MARK_UNKNOWN ? latest.round : earlier.round,
    });
    request.phase = SCANNING;
    return 1;
}

static int conclude(void) {
    request.phase = request.spec->gentle ? CONFIRMING : FINISHED;
    if (request.phase == CONFIRMING) {
        journal_drain();
        scan_begin_confirming();
    }
    return request.phase == CONFIRMING;
}

static int scan(struct wb_error *err) {
    int more = scan_step(err);
    if (more != 0)
        return more;
    request.takes_mark = has_news_since(request.since);
    if (!request.takes_mark || !request.out)
        return conclude();
    emit_begin(request.since.round, request.since.name == MARK_UNKNOWN, request.out);
    request.phase = EMITTING;
    return 1;
}

static int emit(struct wb_error *err) {
    int more = emit_step(err);
    return more != 0 ? more : conclude();
}

static int confirm(struct wb_error *err) {
    int more = scan_step(err);
    if (more == 0)
        request.phase = FINISHED;
    return more;
}

static int step(struct wb_error *err) {
    switch (request.phase) {
    case STARTING:
        return start(err);
    case SCANNING:
        return scan(err);
    case EMITTING:
        return emit(err);
    case CONFIRMING:
        return confirm(err);
    case FINISHED:
    case UNSTEADY:
        break;
    }
    return 0;
}

/* Beside a running workload, any failure but a limit may be the work of a race. */
static bool is_unsteady(int more, const struct wb_error *err) {
    return request.spec->gentle && request.phase != STARTING &&
           (journal_has_heard_a_change() || (more < 0 && err->code != WB_TOO_LARGE));
}

int changes_work(size_t enough, uint64_t turn_us, struct wb_error *err) {
    if (request.phase >= FINISHED)
        return 0;
    uint64_t until_us = clock_steady_us() + turn_us;
    int more = 1;
    for (bool in_time = true; more > 0 && in_time && (!request.out || request.out->size < enough);
         in_time = clock_steady_us() < until_us)
        more = step(err);
    journal_drain(); /* or the agent's own reading would overflow it */
    if (!is_unsteady(more, err))
        return more;
    *err = (struct wb_error){ 0 };
    request.phase = UNSTEADY;
    return 0;
}

bool changes_were_unsteady(void) {
    return request.phase == UNSTEADY;
}

void changes_end(bool delivered) {
    if (request.phase != STARTING)
        scan_end(request.phase == FINISHED);
    emit_end();
    unlock_undo_all();
    journal_set_held(false);
    if (delivered && request.phase == FINISHED && request.takes_mark) {
        earlier = request.since;
        latest = (struct mark){ request.spec->mark, index_round };
    }
}
