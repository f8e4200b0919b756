/* The daemon's side of the budget, and what must hold of money. */
#include <inttypes.h>
#include <utlist.h>

#include "sim.h"

void money_recall(struct recall recall) {
    if (!recall_is_due(recall))
        return;
    reached.recalls++;
    EACH_SESSION(session) {
        struct surroundings around = surroundings_of(session);
        funds_recall(&session->life, &session->record, &around, recall);
        stir(session);
    }
}

void money_answered(struct session *session, uint64_t version, const struct receipt *receipt) {
    const struct meter *meter = &session->record.meter;
    struct surroundings around = surroundings_of(session);
    funds_answered(&session->life, &session->record, &around, version, receipt->verdict,
                   receipt->slice);
    REQUIRE(!session->life.funds.broke || !faults_are_off() ||
                books_standing().spent >= store.budget - store.budget / 20,
            "session %d is refused while 5%% of the budget is unspent", session->story->number);
    reached.verdicts[receipt->verdict]++;
    if (receipt->verdict == VERDICT_NONE)
        return;
    note("session %d has %" PRIu64 " of %" PRIu64 " left, after verdict %d", session->story->number,
         clock_until(spend_total(&meter->spent), meter->slice.to), meter->slice.to,
         receipt->verdict);
    money_recall(funds_judge(&engine.purse, &receipt->standing, store.budget,
                             clock_until(spend_total(&meter->spent), meter->slice.to)));
}

bool money_stops(const struct session *session) {
    const struct session_record *record = &session->record;
    uint64_t stop = meter_cap_stop(&record->meter, record->limits.of[WB_CAP_COST]);
    return session->life.funds.broke || spend_total(&record->meter.spent) >= stop;
}

void rules_check_books(void) {
    struct standing standing = books_standing();
    REQUIRE(standing.spent + standing.reserved <= store.budget || store.era > 0,
            "%" PRIu64 " is spent and %" PRIu64 " reserved, of a budget of %" PRIu64,
            standing.spent, standing.reserved, store.budget);
    for (int i = 0; i < story_count; i++) {
        const struct entry *entry = &store.entries[i];
        uint64_t cap = entry->record.limits.of[WB_CAP_COST];
        REQUIRE(!cap || spend_total(&entry->tab.posted) <= cap, "session %d passes its cap", i);
    }
}

/* A ledger that only stopped counting would pass the other rules. */
void rules_check_bill(void) {
    uint64_t spent = books_standing().spent, running = 0;
    for (int i = 0; i < story_count; i++)
        running += store.entries[i].tab.posted.running;
    REQUIRE(spent >= store.budget - store.budget / 20, "only %" PRIu64 " of %" PRIu64 " is used",
            spent, store.budget);
    REQUIRE(host.ran_cost <= running + host.delay_cost,
            "workloads ran for %" PRIu64 ", and %" PRIu64 " is paid", host.ran_cost, running);
}
