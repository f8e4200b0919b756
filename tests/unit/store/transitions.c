/* The scripts, on a real embedded Redis. */
#include <criterion/criterion.h>

#include "base/memory.h"
#include "base/text.h"
#include "store/store.h"
#include "unit/scratch.h"
#include "unit/store/rig.h"

static struct buffer answer;
static bool unfinished;

static void end(void) {
    buffer_done(&answer);
    rig_end();
}

TestSuite(store, .init = rig_begin, .fini = end);

/* Tells the result in words: a verdict, or the ids, event types and cursor that it holds. */
static void tell(void *data, const struct store_result *result) {
    (void)data;
    buffer_done(&answer);
    buffer_puts(&answer, result->error.message);
    buffer_puts(&answer, result->superseded ? "superseded" : result->missing ? "missing" : "");
    buffer_puts(&answer, result->incarnation ? result->incarnation : "");
    if (result->repeat_of)
        buffer_printf(&answer, "repeat of %s", result->repeat_of);
    for (size_t i = 0; result->records && i < result->count; i++)
        buffer_printf(&answer, "%s ", result->records[i].id);
    if (result->records && *result->cursor)
        buffer_printf(&answer, "more after %s", result->cursor);
    for (size_t i = 0; i < json_array_size(result->events); i++)
        buffer_printf(
            &answer, "%s ",
            json_string_value(json_object_get(json_array_get(result->events, i), "type")));
    unfinished = !result->error.code && *result->cursor;
    answered = true;
}

static const char *await(void) {
    rig_await();
    return buffer_text(&answer);
}

struct draft {
    const char *id, *tenant, *node, *witness, *key, *request;
    char *label;
    uint64_t version;
    enum session_state state;
    enum end_reason reason;
};

static const char *write_draft(const struct draft *draft) {
    struct session_record record = { .version = draft->version,
                                     .state = draft->state,
                                     .end_reason = draft->reason,
                                     .ended_at = 100,
                                     .labels = { (char *[]){ draft->label, NULL },
                                                 draft->label != NULL } };
    struct request_key key;
    TEXT_COPY(record.id, draft->id);
    TEXT_COPY(record.tenant, draft->tenant ? draft->tenant : "acme");
    TEXT_COPY(record.node, draft->node ? draft->node : "a");
    TEXT_COPY(key.hash, draft->key ? draft->key : "");
    TEXT_COPY(key.fingerprint, draft->request ? draft->request : "same");
    json_auto_t *event = json_pack("{ss}", "type", session_state_names[draft->state]);
    store_save(
        redis,
        &(struct store_write){ .record = &record,
                               .key = &key,
                               .subject = record.id,
                               .posting = &(struct posting){ .budgets = { NO_BUDGET, NO_BUDGET } },
                               .on_change = event,
                               .witness = draft->witness ? draft->witness : "" },
        tell, NULL);
    return await();
}

#define WRITE(expected, ...) cr_assert_str_eq(write_draft(&(struct draft){ __VA_ARGS__ }), expected)
#define LIST(expected, ...)                                                                        \
    store_list(redis, &(struct store_query){ __VA_ARGS__ }, tell, NULL);                           \
    cr_assert_str_eq(await(), expected)
#define LABEL(text) .labels = { (char *[]){ text, NULL }, 1 }
#define REDIS "redis-cli -s redis/redis.sock "

static char *sweep(uint64_t ended_before) {
    store_sweep(redis, ended_before, ended_before, &(struct strings){ 0 }, tell, NULL);
    return xstrdup(await());
}

Test(store, a_stale_or_foreign_write_changes_nothing) {
    WRITE("", .id = "s-1", .version = 2, .state = STATE_RUNNING);
    WRITE("superseded", .id = "s-1", .version = 2, .state = STATE_STARTING);
    WRITE("superseded", .id = "s-1", .version = 9, .state = STATE_ENDED, .node = "b");
    LIST("s-1 ", .state = "running", .limit = 9);
    LIST("", .state = "starting", .limit = 9);
}

Test(store, an_end_is_final_and_is_announced_once_however_often_it_is_written) {
    WRITE("", .id = "s-1", .version = 1, .state = STATE_RUNNING);
    WRITE("", .id = "s-1", .version = 2, .state = STATE_RUNNING);
    WRITE("", .id = "s-1", .version = 3, .state = STATE_ENDED);
    WRITE("", .id = "s-1", .version = 4, .state = STATE_ENDED);
    WRITE("superseded", .id = "s-1", .version = 5, .state = STATE_RUNNING);
    store_events(redis, "s-1", "", "0-0", 9, tell, NULL);
    cr_expect_str_eq(await(), "running ended ");
}

Test(store, of_two_racing_creates_with_one_key_only_the_first_is_written) {
    WRITE("", .id = "s-1", .version = 1, .key = "k");
    WRITE("repeat of s-1", .id = "s-2", .version = 1, .key = "k");
    WRITE("this Idempotency-Key was used for a different request", .id = "s-3", .version = 1,
          .key = "k", .request = "other");
    LIST("s-1 ", .limit = 9);
    WRITE("", .id = "s-1", .version = 2, .state = STATE_ENDED, .reason = END_START_FAILED);
    WRITE("", .id = "s-4", .version = 1, .key = "k");
}

Test(store, a_removed_record_is_missing_but_an_emptied_store_proves_nothing) {
    AUTO_FREE char *incarnation = sweep(0);
    WRITE("", .id = "s-1", .version = 1, .state = STATE_RUNNING);
    sh(REDIS "del wb:1:session:s-1");
    WRITE("missing", .id = "s-1", .version = 2, .state = STATE_RUNNING, .witness = incarnation);
    sh(REDIS "flushall");
    WRITE("", .id = "s-1", .version = 3, .state = STATE_RUNNING, .witness = incarnation);
    AUTO_FREE char *later = sweep(0);
    cr_expect_str_neq(later, incarnation);
}

Test(store, pages_follow_labels_as_they_change_and_end_without_an_empty_one) {
    WRITE("", .id = "s-1", .version = 1, .label = "a=1");
    WRITE("", .id = "s-2", .version = 1, .label = "a=1");
    WRITE("", .id = "s-3", .version = 1, .label = "a=1");
    WRITE("", .id = "s-2", .version = 2, .label = "a=2");
    LIST("s-1 more after s-1", LABEL("a=1"), .limit = 1);
    LIST("s-3 ", LABEL("a=1"), .limit = 1, .cursor = "s-1");
    LIST("s-2 ", LABEL("a=2"), .limit = 1);
}

Test(store, a_retired_session_leaves_no_key) {
    WRITE("", .id = "s-1", .version = 1, .label = "a=1");
    WRITE("", .id = "s-1", .version = 2, .label = "a=1", .state = STATE_ENDED);
    free(sweep(99));
    LIST("s-1 ", .state = "ended", .limit = 9);
    free(sweep(100));
    expect_output(REDIS "keys '*' | sort", "wb:1:events\nwb:1:meta\nwb:1:trail:acme\n");
}

Test(store, a_full_redis_refuses_new_sessions_whole_and_still_records_ends) {
    WRITE("", .id = "s-1", .version = 1, .state = STATE_RUNNING);
    sh(REDIS "config set maxmemory 1");
    cr_expect(strstr(write_draft(&(struct draft){ .id = "s-2", .version = 1 }), "OOM"));
    WRITE("", .id = "s-1", .version = 2, .state = STATE_ENDED);
    LIST("", .limit = 9);
}

Test(store, a_list_can_be_of_one_tenant) {
    WRITE("", .id = "s-1", .version = 1);
    WRITE("", .id = "s-2", .version = 1, .tenant = "other");
    WRITE("", .id = "s-3", .version = 1, .state = STATE_ENDED);
    LIST("s-1 ", .tenant = "acme", .limit = 9);
    LIST("s-3 ", .tenant = "acme", .state = "ended", .limit = 9);
}

/* Ids that sort between s-1 and s-2, and have no record. */
static void pad_index(const char *name, const char *infix, int count) {
    AUTO_FREE char *command = xasprintf(
        REDIS
        "eval \"for i = 1, %d do redis.call('ZADD', 'wb:1:index:%s', 0, 's-1%s' .. i) end\" 0",
        count, name, infix);
    sh(command);
}

Test(store, a_tenants_cursor_never_names_the_session_of_another) {
    WRITE("", .id = "s-1", .version = 1);
    WRITE("", .id = "s-2", .version = 1, .tenant = "other");
    WRITE("", .id = "s-3", .version = 1);
    WRITE("", .id = "s-4", .version = 1);
    pad_index("tenant:acme", "-ended-", 6000); /* so the list walks the shared index */
    LIST("s-1 more after s-1", .tenant = "acme", .limit = 1);
    LIST("s-3 s-4 ", .tenant = "acme", .limit = 2, .cursor = "s-1");

    pad_index("live", "-others-", 5500); /* more than one call examines */
    LIST("s-1 more after s-1", .tenant = "acme", .limit = 1);
    LIST("s-1 s-3 more after s-3", .tenant = "acme", .limit = 9);
    LIST("s-4 ", .tenant = "acme", .limit = 9, .cursor = "s-3");
}

static void announce(const char *tenant, const char *session, const char *type, size_t count) {
    json_auto_t *events = json_array();
    while (count-- > 0)
        json_array_append_new(
            events, json_pack("{ss? ss? ss}", "tenant", tenant, "session", session, "type", type));
    store_announce(redis, events, tell, NULL);
    cr_assert_str_empty(await());
}

static const char *events_of(const char *session, const char *tenant, size_t limit) {
    store_events(redis, session, tenant, "0-0", limit, tell, NULL);
    return await();
}

Test(store, a_tenants_page_has_its_own_events_however_far_apart_they_are) {
    announce("other", NULL, "noise", 40);
    WRITE("", .id = "s-1", .version = 1, .state = STATE_RUNNING);
    announce(NULL, NULL, "noise", 40);
    announce("acme", NULL, "late", 2);
    cr_expect_str_eq(events_of("", "acme", 2), "running late ");
    cr_expect_str_eq(events_of("s-1", "acme", 9), "running ");
    cr_expect_str_eq(events_of("s-1", "other", 9), "");
}

Test(store, the_trails_of_tenants_are_trimmed_with_the_events) {
    announce("quiet", NULL, "old", 1);
    announce("acme", NULL, "old", 99);
    cr_expect_str_eq(events_of("", "quiet", 9), "old ");
    announce("acme", NULL, "new", 2);
    expect_output(REDIS "keys '*' | sort", "wb:1:events\nwb:1:trail:acme\n");
    expect_output(REDIS "xlen wb:1:events; " REDIS "zcard wb:1:trail:acme", "100\n100\n");

    store_keep_events(redis, 3);
    free(sweep(0));
    cr_expect_str_eq(events_of("", "acme", 9), "old new new ");
    cr_expect_str_eq(events_of("", "", 9), "old new new ");
}

static const char *evict(const char *tenant) {
    do {
        store_evict(redis, tenant, tell, NULL);
        await();
    } while (unfinished);
    return buffer_text(&answer);
}

Test(store, an_eviction_stops_at_a_live_session_and_otherwise_leaves_only_what_others_own) {
    store_keep_events(redis, 9999);
    WRITE("", .id = "s-0", .version = 1, .tenant = "other", .state = STATE_SUSPENDED);
    WRITE("", .id = "s-1", .version = 1, .key = "k", .label = "a=1", .node = "b");
    for (int i = 100; i < 250; i++) {
        AUTO_FREE char *id = xasprintf("s-%d", i);
        WRITE("", .id = id, .version = 1, .state = STATE_ENDED);
    }
    announce("acme", "s-1", "noise", 2500);
    cr_expect_str_eq(evict("acme"), "session s-1 still lives on node b: delete it there");

    WRITE("", .id = "s-1", .version = 2, .node = "b", .state = STATE_ENDED);
    sh(REDIS "config set maxmemory 1");
    cr_expect_str_empty(evict("acme"));
    sh(REDIS "config set maxmemory 0");
    announce("acme", "s-1", "late", 1);
    WRITE("", .id = "s-1", .version = 3, .node = "b", .state = STATE_ENDED);
    cr_expect_str_eq(events_of("", "", 9), "suspended ");
    expect_output(REDIS "keys '*' | grep -E 'acme|s-[12]|request|label|:ended|retiring'",
                  "wb:1:evicted:acme\n");
}

Test(store, the_embedded_log_is_rewritten_once_it_is_mostly_garbage) {
    sh(REDIS "eval \"for i = 1, 80 do redis.call('SET', 'k', string.rep('x', 2^20)) end\" 0");
    for (int turns = 0; strtol(sh("du -sm redis 2>/dev/null || true"), NULL, 10) >= 10; turns++) {
        cr_assert_lt(turns, 300, "it is never rewritten");
        uv_run(&loop, UV_RUN_ONCE);
    }
    expect_output(REDIS "strlen k", "1048576\n");
}
