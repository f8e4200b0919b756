/* build.h: how a pool gets its image.
 *
 *     waiting ──▶ fetching ──▶ setting up, unless that layer is cached ──▶ done
 *        ▲            └──────────┴──▶ failed ──▶ (after a backoff, or at a reload)
 *        └───────────────────────────────┘ */
#pragma once

#include "engine/private.h"

#define BUILD_OUTPUT_BYTES ((size_t)8 * 1024)

enum build_stage { BUILD_WAITING, BUILD_FETCHING, BUILD_SETTING_UP, BUILD_FAILED, BUILD_DONE };

struct build {
    struct pool *pool;
    enum build_stage stage;
    /* Of the template, which the pool may outlive. */
    struct image_name name;
    struct strings setup, env;
    char recipe[65];

    struct registry_config registry;
    struct wb_fetch fetch;
    struct wb_provider_op op;
    struct wb_image image;
    uint64_t reported_ms;
    bool is_stale; /* a reload has come since the name was looked up */

    struct sandbox *sandbox; /* while it is being set up */
    struct wb_sandbox_spec spec;
    size_t step;            /* commands of `setup` that have begun */
    struct buffer output;   /* the end of the latest one's */
    struct wb_error denial; /* the last that it met */
    uint64_t timeout_ms;

    unsigned failures;
    uint64_t retry_at;
    struct wb_error error; /* of the latest attempt, until one succeeds */
};

/* builds.c */
void build_succeed(struct build *build);
void build_fail(struct build *build, const struct wb_error *why);

/* setup.c. It ends in one of those two, unless it is stopped. */
void setup_begin(struct build *build, uint64_t timeout_ms);
void setup_stop(struct build *build, const struct wb_error *why);
