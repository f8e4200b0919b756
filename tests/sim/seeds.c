/* WARMBOX_SIM_SEEDS=N runs that many seeds. WARMBOX_SIM_SEED=N runs that one, with its trace. */
#include <criterion/criterion.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "sim.h"

#ifdef __SANITIZE_ADDRESS__
#define USUAL_SEEDS 800
#else
#define USUAL_SEEDS 4000
#endif

static char how_to_replay[120];

static void on_abort(int signal) {
    (void)signal;
    (void)!write(STDERR_FILENO, how_to_replay, strlen(how_to_replay));
}

static void run_seed(scenario *simulate, unsigned seed, FILE *trace) {
    snprintf(how_to_replay, sizeof how_to_replay,
             "To see its trace: WARMBOX_SIM_SEED=%u test-sim --filter 'sim/%s_*'\n", seed,
             simulate == simulate_storm ? "no" : "fifty");
    const char *failure = simulate(seed, trace);
    if (failure)
        cr_assert_fail("seed %u: %s. %s", seed, failure, how_to_replay);
}

static unsigned setting(const char *name, unsigned usual) {
    const char *text = getenv(name);
    if (!text)
        return usual;
    char *end;
    unsigned long number = strtoul(text, &end, 10);
    cr_assert(!*end && number > 0 && number < UINT32_MAX, "%s is not a positive number", name);
    return (unsigned)number;
}

static void run_seeds(scenario *simulate, unsigned rarity) {
    unsigned only = setting("WARMBOX_SIM_SEED", 0);
    unsigned seeds = setting("WARMBOX_SIM_SEEDS", USUAL_SEEDS) / rarity;
    sigaction(SIGABRT, &(struct sigaction){ .sa_handler = on_abort }, NULL); /* core's asserts */
    for (unsigned seed = only ? only : 1; seed <= (only ? only : seeds); seed++)
        run_seed(simulate, seed, only ? stderr : NULL);
    cr_log_info("%lu steps, %lu saves acknowledged", reached.steps, reached.acknowledged);
}

Test(sim, no_order_of_calls_and_faults_breaks_a_rule) {
    run_seeds(simulate_storm, 1);
}

Test(sim, fifty_sessions_never_pass_a_budget_and_use_95_percent_of_it) {
    run_seeds(simulate_spree, 200);
}

Test(sim, the_runs_reach_every_state_move_and_fault) {
    for (unsigned seed = 1; seed <= 200; seed++)
        run_seed(simulate_storm, seed, NULL);
    for (int state = 0; state < STATE_COUNT; state++)
        cr_expect(reached.states[state], "no session is %s", session_state_names[state]);
    for (int end = END_NONE + 1; end < END_SNAPSHOT; end++) /* no model removes a single record */
        cr_expect(reached.ends[end] || end == END_ORPHANED, "none is %s", end_reason_names[end]);
    for (size_t move = 0; move < COUNT_OF(reached.moves); move++)
        cr_expect(reached.moves[move], "no move is %s", move_names[move]);
    for (size_t save = SAVE_NONE + 1; save < COUNT_OF(reached.saves); save++)
        cr_expect(reached.saves[save], "no save is of the kind %s", save_names[save]);
    for (size_t order = 0; order < COUNT_OF(reached.orders); order++)
        cr_expect(reached.orders[order], "no order is of type %zu", order);
    for (enum fault fault = 0; fault < FAULT_COUNT; fault++)
        cr_expect(reached.faults[fault], "it never happens that %s", fault_name(fault));
    cr_expect(reached.acknowledged && reached.forks && reached.adopted && reached.reaped);
    cr_expect(reached.saved_anew && reached.heads_moved && reached.recalls);
    cr_expect(reached.verdicts[VERDICT_GRANTED] && reached.verdicts[VERDICT_EXHAUSTED]);
}

static char *trace_of(unsigned seed) {
    char *text;
    size_t size;
    FILE *trace = open_memstream(&text, &size);
    run_seed(simulate_storm, seed, trace);
    fclose(trace);
    return text;
}

Test(sim, a_seed_replays_exactly_whatever_ran_before_it) {
    for (unsigned seed = 1; seed <= 20; seed++) {
        AUTO_FREE char *first = trace_of(seed);
        AUTO_FREE char *other = trace_of(seed + 100);
        AUTO_FREE char *again = trace_of(seed);
        cr_expect(strcmp(first, again) == 0, "seed %u took another course", seed);
        cr_expect(strcmp(first, other) != 0, "seed %u decides nothing", seed);
    }
}
