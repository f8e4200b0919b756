/* money.h: more words, for the tests of what things cost. */
#pragma once

#include "e2e/cli.h"
#include "e2e/tenant_words.h"

/* With these, a sandbox costs $1.25 a second, and $0.25 when it is frozen. */
#define PRICED "storage: memory, price: {vcpu_hour: 3600, gib_hour: 1800}"
#define CAPS "limits: {cpu: 1, memory: 256MiB, disk: 256MiB}"
#define RUNNING_USD 1.25
#define FROZEN_USD 0.25

/* In billionths, as they are kept. */
static inline long long exact_at(const json_t *value, const char *path) {
    return (long long)(number_at(value, path) * 1e9 + 0.5);
}

static inline double cost_of(const struct session *session) {
    return number_at(get(session->path), "cost_usd");
}
