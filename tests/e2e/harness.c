#include "harness.h"

#include <stdarg.h>
#include <utlist.h>

struct kept {
    void *object;
    void (*release)(void *object);
    struct kept *next;
};

struct daemon *warmbox;
static struct redis *redis;
static struct docker *engine;
static struct kept *kept_objects;

static void fail_test(const char *message) {
    cr_assert_fail("%s", message);
}

void harness_begin(void) {
    support_on_failure = fail_test;
    (void)signal(SIGPIPE, SIG_IGN);
    warmbox = daemon_new();
}

void harness_release(void) {
    while (kept_objects) {
        struct kept *newest = kept_objects;
        LL_DELETE(kept_objects, newest);
        newest->release(newest->object);
        free(newest);
    }
    client_close();
}

/* Clients leave first and the test's own Redis last, as at an orderly shutdown. */
static bool clean_up(bool show_log) {
    harness_release();
    struct daemon *daemon = warmbox;
    warmbox = NULL;
    int status = daemon->pid ? daemon_stop(daemon, SIGTERM) : 0;
    if (status != 0)
        (void)fprintf(stderr, "The daemon ended with status %d.\n", status);
    redis_free(redis);
    return daemon_free(daemon, show_log || status != 0) && status == 0;
}

/* Criterion ignores a failure in `fini`, so a test that has passed so far cleans up itself. */
void harness_pass(void) {
    cr_assert(clean_up(false), "the daemon or the purge after it did not end well");
}

void harness_end(void) {
    support_on_failure = NULL;
    if (warmbox)
        (void)clean_up(true);
}

void *keep(void *object, void (*release)(void *object)) {
    struct kept *kept = NEW(struct kept);
    *kept = (struct kept){ .object = object, .release = release };
    LL_PREPEND(kept_objects, kept);
    return object;
}

const char *format(const char *pattern, ...) {
    char *text = NULL;
    va_list arguments;
    va_start(arguments, pattern);
    int length = vasprintf(&text, pattern, arguments);
    va_end(arguments);
    cr_assert_geq(length, 0);
    return keep(text, free);
}

const char *repeated(const char *text, size_t times) {
    struct buffer *all = kept_buffer();
    for (size_t i = 0; i < times; i++)
        buffer_puts(all, text);
    return buffer_text(all);
}

static bool pools_are_full(void) {
    const json_t *pools = at(get("/v1/pools"), "pools");
    for (size_t i = 0; i < json_array_size(pools); i++) {
        const json_t *pool = json_array_get(pools, i);
        if (number_at(pool, "ready") != number_at(pool, "target") ||
            matches(pool, "{'state': 'building'}"))
            return false;
    }
    return true;
}

void await_full_pools(void) {
    WAIT_UNTIL(pools_are_full());
}

const json_t *pool_of(const char *template) {
    const json_t *pools = at(get("/v1/pools"), "pools");
    const json_t *pool = find(pools, format("{'template': '%s'}", template));
    cr_assert_not_null(pool, "no pool of %s in %s", template, dump(pools));
    return pool;
}

double metric(const char *name, const char *labels) {
    return daemon_metric(warmbox, name, labels);
}

const char *daemon_log(void) {
    return on_host(format("cat '%s'", warmbox->log_path));
}

static void release_outcome(void *outcome) {
    outcome_done(outcome);
    free(outcome);
}

const struct outcome *kept_outcome(struct outcome outcome) {
    struct outcome *copy = NEW(struct outcome);
    *copy = outcome;
    return keep(copy, release_outcome);
}

const struct outcome *cli(const char *const *arguments) {
    return kept_outcome(daemon_cli(warmbox, arguments, NULL));
}

struct redis *own_redis(void) {
    redis = redis_new(warmbox->folder);
    return redis;
}

static void free_engine(void) {
    docker_free(engine);
}

struct docker *own_engine(void) {
    if (geteuid() != 0)
        cr_skip_test("a Docker engine needs root");
    cr_assert_null(engine, "a test has one engine of its own");
    (void)atexit(free_engine);
    return engine = docker_new();
}
