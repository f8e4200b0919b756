#include "providers/docker/caps.h"

#include <sys/param.h>

#include "base/memory.h"
#include "base/units.h"
#include "providers/host/handle.h"
#include "wire/launch.h"

#define CPU_PERIOD_US 100000
#define LEAST_MEMORY_MIB 16
/* The runtime's own threads count towards the cap while it starts the agent, or a relay. */
#define RUNTIME_PIDS 32

/* The pages of the volume are charged to whoever wrote them. */
static json_int_t memory_of(const struct wb_limits *limits) {
    return (json_int_t)limits->of[WB_CAP_MEMORY] + (json_int_t)limits->of[WB_CAP_DISK];
}

static json_int_t pids_of(const struct yard *yard, const struct wb_limits *limits) {
    return (json_int_t)limits->of[WB_CAP_PIDS] + LAUNCH_CONTAINER_PIDS +
           (yard->link == LINK_EXEC ? RUNTIME_PIDS : 0);
}

int caps_check(const struct wb_limits *limits, struct wb_error *err) {
    for (int cap = 0; cap < WB_PROVIDER_CAPS; cap++)
        if (limits->of[cap] < wb_caps[cap].min)
            return wb_fail(err, WB_INVALID, "the %s limit is missing or too low",
                           wb_caps[cap].name);
    if (memory_of(limits) < (json_int_t)(LEAST_MEMORY_MIB * MIB))
        return wb_fail(err, WB_INVALID, "on Docker, memory and disk must add up to %d MiB or more",
                       LEAST_MEMORY_MIB);
    return 0;
}

/* A quota, unlike NanoCpus, may be more than the host has. MemorySwap is the sum of both. */
static json_t *resources(const struct wb_limits *limits, json_int_t pids) {
    json_int_t quota_us = (json_int_t)(limits->of[WB_CAP_CPU] * CPU_PERIOD_US / 1000);
    return json_pack("{si sI sI sI sI}", "CpuPeriod", CPU_PERIOD_US, "CpuQuota", quota_us, "Memory",
                     memory_of(limits), "MemorySwap", memory_of(limits), "PidsLimit", pids);
}

json_t *caps_at_start(const struct yard *yard, const struct wb_limits *limits) {
    json_t *fields = resources(limits, MAX(pids_of(yard, limits), RUNTIME_PIDS));
    (void)json_object_set_new(fields, "MemorySwappiness", json_integer(0));
    return fields;
}

static int update(const struct yard *yard, const char *name, const struct wb_limits *limits,
                  struct wb_error *err) {
    return docker_api_ask(yard->api, "POST", resources(limits, pids_of(yard, limits)), NULL, err,
                          "/containers/%s/update", name);
}

int caps_settle(const struct yard *yard, const char *name, const struct wb_limits *limits,
                struct wb_error *err) {
    return pids_of(yard, limits) < RUNTIME_PIDS ? update(yard, name, limits, err) : 0;
}

static json_int_t number_of(const json_t *object, const char *name) {
    return json_integer_value(json_object_get(object, name));
}

/* Less the cache, which the kernel can drop. Files of a tmpfs are not counted as that. */
static json_int_t memory_in_use(const json_t *stats) {
    const json_t *memory = json_object_get(stats, "memory_stats");
    const json_t *kinds = json_object_get(memory, "stats");
    return number_of(memory, "usage") - number_of(kinds, "active_file") -
           number_of(kinds, "inactive_file");
}

static int refuse(enum wb_cap cap, struct wb_error *err) {
    return wb_fail(err, WB_INVALID, "the sandbox already uses more than this %s limit allows",
                   wb_caps[cap].name);
}

/* On cgroup v2 the engine would kill until the rest fits. */
static int check_fit(const struct yard *yard, const char *name, const struct wb_limits *limits,
                     struct wb_error *err) {
    json_auto_t *stats = NULL;
    if (docker_api_ask(yard->api, "GET", NULL, &stats, err,
                       "/containers/%s/stats?stream=0&one-shot=1", name) < 0)
        return -1;
    if (number_of(json_object_get(stats, "pids_stats"), "current") > pids_of(yard, limits))
        return refuse(WB_CAP_PIDS, err);
    return memory_in_use(stats) > memory_of(limits) ? refuse(WB_CAP_MEMORY, err) : 0;
}

int caps_narrow(const struct yard *yard, struct wb_sandbox *sandbox, struct wb_limits limits,
                struct wb_error *err) {
    AUTO_FREE char *name = yard_name(yard, sandbox->id);
    if (handle_fill_in(sandbox, &limits, err) < 0 || caps_check(&limits, err) < 0)
        return -1;
    if (limits.of[WB_CAP_DISK] != handle_recall(sandbox).of[WB_CAP_DISK])
        return wb_fail(err, WB_UNSUPPORTED, "on Docker, the disk limit is the template's");
    if (check_fit(yard, name, &limits, err) < 0 || update(yard, name, &limits, err) < 0) {
        err->code = err->code == WB_NOT_FOUND ? WB_GONE : err->code;
        return -1;
    }
    handle_remember(sandbox, &limits);
    return 0;
}
