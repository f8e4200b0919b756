#include "states.h"

const char *redis_at(const char *url) {
    return format("redis: {url: '%s', timeout: 2s}\nreap_interval: 100ms", url);
}

const char *by_port(const struct redis *redis) {
    return redis_at(format("redis://127.0.0.1:%d/0", redis->port));
}

struct redis *serve_on_own_redis(void) {
    struct redis *redis = own_redis();
    redis_start(redis, "");
    SERVE(.yaml = by_port(redis));
    return redis;
}

const char *ask(const struct redis *redis, const char *const *arguments) {
    return EXPECT_EXIT(kept_outcome(redis_ask(redis->socket, arguments)), 0);
}

void await_readiness(long status) {
    WAIT_UNTIL(CALL(.path = "/readyz")->status == status);
}

static const char *largest_object(void) {
    static const char script[] = "local largest, most = nil, 0 "
                                 "for _, key in ipairs(redis.call('KEYS', ARGV[1])) do "
                                 "  local size = redis.call('MEMORY', 'USAGE', key) "
                                 "  if size > most then largest, most = key, size end "
                                 "end "
                                 "return largest";
    return first_line(embedded_redis(ARGV("EVAL", script, "0", "wb:1:object:*")));
}

void remove_largest_object(void) {
    cr_assert_str_eq(embedded_redis(ARGV("DEL", largest_object())), "1\n");
}

void damage_largest_object(void) {
    const char *size = embedded_redis(ARGV("SETRANGE", largest_object(), "1000", "damage"));
    cr_assert_gt(strtol(size, NULL, 10), 2000, "Redis said %s", size);
}

uint64_t stored_bytes(void) {
    return (uint64_t)metric("warmbox_store_bytes", NULL);
}

void await_empty_store(void) {
    WAIT_UNTIL(stored_bytes() == 0);
    static const char *const kinds[] = { "object", "references", "garbage", "damaged",
                                         "hold",   "lease",      "usage" };
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        WAIT_UNTIL(text_equal(embedded_redis(ARGV("KEYS", format("wb:1:%s*", kinds[i]))), "\n"));
}
