/* Users write while sandboxes, the daemon and Redis are killed. The seed fixes every choice, but
 * not the timing of real processes, so a failure may need several runs to come back. */
#include <limits.h>

#include "chaos/user.h"
#include "chaos/victims.h"

enum { USERS = 5, DEFAULT_KILLS = 60, LONGEST_PAUSE_MS = 400, TICK_MS = 2 };

#define NEVER_IDLE "idle: {suspend: never, hibernate: never}, checkpoint: {keep: 2}"

static struct user users[USERS];
static struct dice dice;

static unsigned number_in(const char *variable, unsigned fallback) {
    const char *text = getenv(variable);
    if (!text)
        return fallback;
    char *end = NULL;
    unsigned long number = strtoul(text, &end, 10);
    cr_assert(*text && !*end && number <= UINT_MAX, "%s must be a whole number", variable);
    return (unsigned)number;
}

static void let_users_work(void) {
    if (!process_alive(warmbox->pid))
        cr_assert_fail("the daemon ended by itself, with status %d", daemon_stop(warmbox, 0));
    client_run(TICK_MS);
    for (size_t i = 0; i < USERS; i++)
        user_advance(&users[i]);
}

/* Most kills also wait for a saved write. That shows recovery, and keeps a slow machine from doing
 * nothing but recover. The others may strike in the middle of it. */
static void pause_between_kills(void) {
    uint64_t end_ms = clock_steady_ms() + dice_below(&dice, LONGEST_PAUSE_MS);
    unsigned wanted = tally.saved + (dice_below(&dice, 3) > 0);
    for (uint64_t deadline_ms = wait_deadline(); clock_steady_ms() < end_ms || tally.saved < wanted;
         let_users_work())
        if (clock_steady_ms() > deadline_ms)
            cr_assert_fail("no write is saved any more");
}

static bool may_have_hit_all(bool killed) {
    for (size_t i = 0; i < USERS; i++)
        users[i].hits += killed;
    return killed;
}

static bool strike_session(void) {
    struct user *user = &users[dice_below(&dice, USERS)];
    bool killed = *user->session && kill_agent_of(CALL(.path = user->session)->json);
    user->hits += killed;
    return killed;
}

static bool strike_sandbox(void) {
    return may_have_hit_all(kill_any_agent(&dice));
}

static bool strike_host(void) {
    return may_have_hit_all(kill_everything());
}

static struct {
    unsigned weight;
    const char *name;
    bool (*strike)(void);
    unsigned count;
} kinds[] = {
    { .weight = 42, .name = "a user's sandbox", .strike = strike_session },
    { .weight = 15, .name = "any sandbox", .strike = strike_sandbox },
    { .weight = 20, .name = "the daemon", .strike = kill_daemon },
    { .weight = 15, .name = "Redis", .strike = kill_redis },
    { .weight = 8, .name = "all at once", .strike = strike_host },
};

static void kill_at_random(unsigned kills) {
    while (kills > 0) {
        pause_between_kills();
        __auto_type kind = DICE_PICK(&dice, kinds);
        bool killed = kind->strike();
        kind->count += killed;
        kills -= killed;
    }
}

/* A user finishes with a saved audit, which also shows that its background writer came back.
 * The first goes through a crash loop before that, since random kills hardly ever make one. */
static void let_users_finish(void) {
    uint64_t deadline_ms = wait_deadline();
    for (size_t i = 0; i < USERS; i++)
        users[i].phase = i == 0 ? BESIEGED : FINISHING;
    for (size_t i = 0; i < USERS; i++)
        for (; users[i].phase != FINISHED; let_users_work())
            if (clock_steady_ms() > deadline_ms)
                cr_assert_fail("%s does not finish: %s", users[i].session,
                               dump(get(users[i].session)));
}

/* Also those that no user has heard of. */
static void delete_sessions(const char *query) {
    const char *cursor = "";
    for (bool more = true; more;) {
        const json_t *page = get(format("/v1/sessions?%s%s", query, cursor));
        for (size_t i = 0; i < count_at(page, "sessions"); i++) {
            const json_t *session = json_array_get(at(page, "sessions"), i);
            const char *reason = json_string_value(at(session, "end_reason"));
            cr_assert(!reason ||
                          text_index(reason, ARGV("deleted", "crashed", "start_failed")) >= 0,
                      "no kill explains the end of %s", dump(session));
            EXPECT(api("DELETE", format("/v1/sessions/%s", text_at(session, "id")), NULL), 204,
                   NULL);
        }
        more = json_is_string(at(page, "next_cursor"));
        cursor = more ? format("&cursor=%s", text_at(page, "next_cursor")) : "";
    }
}

/* Such as the spawner or the Redis of a daemon that was killed. */
static const char *users_of_state_folder(void) {
    return on_host(
        format("find /proc/[0-9]*/cwd /proc/[0-9]*/fd -lname '%s*'; true", warmbox->state_dir));
}

/* An ended session leaves its record and events for a day, and its spend. Any other key is a leak,
 * and so is a meter, but for that of the pools. */
static const char *leaked_keys(void) {
    const char *script =
        "local leaked = {} "
        "for _, key in ipairs(redis.call('KEYS', '*')) do"
        "  local kind = key:match('^wb:1:(%a+)')"
        "  if kind == 'meters' and redis.call('HLEN', key) == 1 then kind = 'ledger' end"
        "  if not ARGV[1]:find(' ' .. kind .. ' ') then table.insert(leaked, key) end "
        "end "
        "return table.concat(leaked, ' ')";
    return first_line(embedded_redis(
        ARGV("EVAL", script, "0",
             " meta session index history events trail retiring spent ledger accounts ")));
}

/* The holds of a killed daemon must lapse first. */
static void await_empty_store(void) {
    const char *keys = NULL;
    for (uint64_t deadline_ms = wait_deadline(); *(keys = leaked_keys()); client_run(250))
        cr_assert_lt(clock_steady_ms(), deadline_ms, "left in Redis: %.2000s", keys);
    WAIT_UNTIL(metric("warmbox_store_bytes", NULL) == 0);
}

static void expect_nothing_left(void) {
    RELOAD(.template = NO_POOL);
    WAIT_UNTIL(!*sandboxes());
    await_empty_store();
    cr_assert_eq(metric("warmbox_sessions", NULL), 0);
    cr_assert_eq(daemon_stop(warmbox, SIGTERM), 0);
    WAIT_UNTIL(!*traces_of(state_line("deployment")));
    WAIT_UNTIL(!*volumes());
    WAIT_UNTIL(!*users_of_state_folder());
}

static void report(unsigned kills, unsigned seed) {
    printf("%u kills with seed %u:", kills, seed);
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        printf(" %u of %s%s", kinds[i].count, kinds[i].name, i + 1 < COUNT_OF(kinds) ? "," : "\n");
    printf("writes: %u saved, %u unsaved, %u with an unknown outcome\n", tally.saved, tally.unsaved,
           tally.unknown);
    printf("checks: %u of all files, %u of one\n", tally.audits, tally.reads);
    printf("sessions: %u created, %u forked, %u put to sleep, %u rolled back, %u crash loops\n",
           tally.creates, tally.forks, tally.sleeps, tally.rollbacks, tally.crash_loops);
    (void)fflush(stdout);
}

static void release_user(void *user) {
    user_done(user);
}

E2E(chaos, nothing_saved_is_lost_and_nothing_is_left_whatever_is_killed) {
    unsigned kills = number_in("WARMBOX_CHAOS_KILLS", DEFAULT_KILLS);
    unsigned seed = number_in("WARMBOX_TEST_SEED", 1);
    SERVE(.yaml = "budget: {usd: 1000}", .template = POOL_OF(2) ", " NEVER_IDLE);
    dice = dice_of(seed, 0);
    for (unsigned i = 0; i < USERS; i++)
        user_init(keep(&users[i], release_user), dice_of(seed, i + 1), i > 0);

    kill_at_random(kills);
    let_users_finish();
    report(kills, seed);

    delete_sessions("limit=100");
    delete_sessions("state=ended");
    expect_nothing_left();
}
