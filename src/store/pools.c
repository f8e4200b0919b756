#include "store/pools.h"

#include <sys/param.h>

#include "base/memory.h"
#include "loop/json.h"

const char *const pool_setting_names[POOL_SETTINGS + 1] = { "min", "max", "disabled" };

/* NEVER is stored as -1. */
json_t *overrides_encode(const struct overrides *overrides) {
    json_t *encoded = json_object();
    for (enum pool_setting setting = 0; setting < POOL_SETTINGS; setting++)
        if (overrides->of[setting].until)
            json_object_set_new(encoded, pool_setting_names[setting],
                                json_pack("[II]", (json_int_t)overrides->of[setting].value,
                                          (json_int_t)overrides->of[setting].until));
    return encoded;
}

struct overrides overrides_decode(const json_t *encoded) {
    struct overrides overrides;
    for (enum pool_setting setting = 0; setting < POOL_SETTINGS; setting++) {
        const json_t *pair = json_object_get(encoded, pool_setting_names[setting]);
        uint64_t value = (uint64_t)json_integer_value(json_array_get(pair, 0));
        overrides.of[setting] =
            (struct override){ MIN(value, SIZING_MAX),
                               (uint64_t)json_integer_value(json_array_get(pair, 1)) };
    }
    return overrides;
}

#define NUMBER(name)                                                                               \
    { #name, offsetof(struct lessons, name) }

static const struct {
    const char *name;
    size_t offset;
} numbers[] = {
    NUMBER(cold_start), NUMBER(cold_starts),     NUMBER(window),         NUMBER(age),
    NUMBER(silence),    NUMBER(longest_silence), NUMBER(claims),         NUMBER(span),
    NUMBER(balance),    NUMBER(excess_variance), NUMBER(variance_scale), NUMBER(miss_price),
};

static json_t *encode_level(const struct level *level) {
    json_t *pairs = json_array();
    for (size_t i = 0; i < level->count; i++)
        json_array_append_new(pairs,
                              json_pack("[ff]", level->with[i].claims, level->with[i].seconds));
    return pairs;
}

json_t *lessons_encode(const struct lessons *lessons) {
    json_t *rates = json_array(), *levels = json_array();
    for (int i = 0; i < SIZING_RATES; i++)
        json_array_append_new(rates, json_real(lessons->rates[i]));
    for (int i = 0; i < SIZING_LEVELS; i++)
        json_array_append_new(levels, encode_level(&lessons->levels[i]));
    json_t *encoded = json_pack("{so so}", "rates", rates, "levels", levels);
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        const void *number = (const char *)lessons + numbers[i].offset;
        json_object_set_new(encoded, numbers[i].name, json_real(*(const double *)number));
    }
    return encoded;
}

static double number_at(const json_t *array, size_t index) {
    return MAX(json_number_value(json_array_get(array, index)), 0);
}

static struct level decode_level(const json_t *pairs) {
    struct level level = { .count = MIN(json_array_size(pairs), SIZING_MAX + 1) };
    level.with = xcalloc(level.count + 1, sizeof *level.with);
    for (size_t i = 0; i < level.count; i++)
        level.with[i] = (struct sighting){ number_at(json_array_get(pairs, i), 0),
                                           number_at(json_array_get(pairs, i), 1) };
    return level;
}

int lessons_decode(struct lessons *lessons, const json_t *encoded) {
    *lessons = (struct lessons){ 0 };
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        void *number = (char *)lessons + numbers[i].offset;
        *(double *)number = json_number_value(json_object_get(encoded, numbers[i].name));
    }
    if (lessons->window <= 0 || lessons->cold_start <= 0 || lessons->age < 0)
        return -1;
    for (size_t i = 0; i < SIZING_RATES; i++)
        lessons->rates[i] = number_at(json_object_get(encoded, "rates"), i);
    for (size_t i = 0; i < SIZING_LEVELS; i++)
        lessons->levels[i] = decode_level(json_array_get(json_object_get(encoded, "levels"), i));
    return 0;
}

struct pools_call {
    pools_done *done;
    void *data;
};

static void on_reply(void *data, const struct redis_reply *reply) {
    AUTO_FREE struct pools_call *call = data;
    json_auto_t *entries = json_object();
    for (size_t at = 0; at + 1 < reply->count; at += 2)
        json_object_set_new(entries, reply->values[at], json_loads(reply->values[at + 1], 0, NULL));
    if (call->done)
        call->done(call->data, &reply->error, entries);
}

void pools_write(struct redis *redis, enum pool_shelf shelf, const char *node, json_t *entries,
                 pools_done *done, void *data) {
    AUTO_STRINGS struct strings words = { 0 };
    strings_push(&words,
                 shelf == SHELF_LESSONS ? xasprintf("lessons:%s", node) : xstrdup("overrides"));
    const char *name;
    json_t *entry;
    json_object_foreach(entries, name, entry) {
        strings_push(&words, xstrdup(name));
        strings_push(&words, json_is_null(entry)
                                 ? xstrdup("")
                                 : json_dumps(entry, JSON_COMPACT | JSON_REAL_PRECISION(10)));
    }
    struct pools_call *call = NEW(struct pools_call);
    *call = (struct pools_call){ done, data };
    redis_run(redis, SCRIPT_POOLS, &words, on_reply, call);
}

void pools_read(struct redis *redis, enum pool_shelf shelf, const char *node, pools_done *done,
                void *data) {
    pools_write(redis, shelf, node, NULL, done, data);
}
