#include "metrics/families.h"

const struct metric_family metric_families[WB_METRIC_COUNT] = {
    [WB_METRIC_SESSIONS] = {
        .name = "warmbox_sessions",
        .type = METRIC_GAUGE,
        .labels = { "template", "provider", "state" },
        .help = "Sessions that have not ended.",
    },
    [WB_METRIC_POOL_READY] = {
        .name = "warmbox_pool_ready",
        .type = METRIC_GAUGE,
        .labels = { "template", "provider" },
        .help = "Warm sandboxes that are ready to be claimed.",
    },
    [WB_METRIC_POOL_TARGET] = {
        .name = "warmbox_pool_target",
        .type = METRIC_GAUGE,
        .labels = { "template", "provider" },
        .help = "Warm sandboxes that the pool aims to hold.",
    },
    [WB_METRIC_POOL_STARTING] = {
        .name = "warmbox_pool_starting",
        .type = METRIC_GAUGE,
        .labels = { "template", "provider" },
        .help = "Sandboxes that are starting for the pool.",
    },
    [WB_METRIC_POOL_DEGRADED] = {
        .name = "warmbox_pool_degraded",
        .type = METRIC_GAUGE,
        .labels = { "template", "provider" },
        .help = "1 while the pool fails to refill, otherwise 0.",
    },
    [WB_METRIC_SANDBOXES] = {
        .name = "warmbox_sandboxes",
        .type = METRIC_GAUGE,
        .labels = { "provider" },
        .help = "Sandboxes in any state, claimed or not.",
    },
    [WB_METRIC_CLAIMS_WAITING] = {
        .name = "warmbox_claims_waiting",
        .type = METRIC_GAUGE,
        .help = "Claims that are waiting for capacity.",
    },
    [WB_METRIC_UNSAVED_SESSIONS] = {
        .name = "warmbox_unsaved_sessions",
        .type = METRIC_GAUGE,
        .help = "Sessions whose latest save failed.",
    },
    [WB_METRIC_STORE_BYTES] = {
        .name = "warmbox_store_bytes",
        .type = METRIC_GAUGE,
        .help = "What all checkpoints take in Redis.",
    },
    [WB_METRIC_STORE_MAX_BYTES] = {
        .name = "warmbox_store_max_bytes",
        .type = METRIC_GAUGE,
        .help = "The most that checkpoints may take.",
    },
    [WB_METRIC_REDIS_UP] = {
        .name = "warmbox_redis_up",
        .type = METRIC_GAUGE,
        .help = "1 while Redis answers, otherwise 0.",
    },
    [WB_METRIC_CLAIMS] = {
        .name = "warmbox_claims_total",
        .type = METRIC_COUNTER,
        .labels = { "template", "provider", "result" },
        .help = "Claims, by result: warm, cold or failed.",
    },
    [WB_METRIC_SANDBOX_STARTS] = {
        .name = "warmbox_sandbox_starts_total",
        .type = METRIC_COUNTER,
        .labels = { "template", "provider" },
        .help = "Attempts to start a sandbox.",
    },
    [WB_METRIC_START_FAILURES] = {
        .name = "warmbox_sandbox_start_failures_total",
        .type = METRIC_COUNTER,
        .labels = { "template", "provider" },
        .help = "Sandboxes that failed to start or to become ready.",
    },
    [WB_METRIC_SESSIONS_ENDED] = {
        .name = "warmbox_sessions_ended_total",
        .type = METRIC_COUNTER,
        .labels = { "reason" },
        .help = "Sessions that have ended.",
    },
    [WB_METRIC_CRASHES] = {
        .name = "warmbox_crashes_total",
        .type = METRIC_COUNTER,
        .labels = { "provider" },
        .help = "Sandboxes that died under a session.",
    },
    [WB_METRIC_CAP_HITS] = {
        .name = "warmbox_cap_hits_total",
        .type = METRIC_COUNTER,
        .labels = { "cap" },
        .help = "Times that a session ran into a cap.",
    },
    [WB_METRIC_ORPHANS_REAPED] = {
        .name = "warmbox_orphans_reaped_total",
        .type = METRIC_COUNTER,
        .labels = { "provider" },
        .help = "Sandboxes that were destroyed because nothing owned them.",
    },
    [WB_METRIC_SAVE_FAILURES] = {
        .name = "warmbox_save_failures_total",
        .type = METRIC_COUNTER,
        .labels = { "template", "provider" },
        .help = "Saves that failed.",
    },
    [WB_METRIC_CLAIM_SECONDS] = {
        .name = "warmbox_claim_seconds",
        .type = METRIC_HISTOGRAM,
        .labels = { "template", "provider" },
        .help = "Time from a claim to its running session.",
    },
    [WB_METRIC_COLD_START_SECONDS] = {
        .name = "warmbox_cold_start_seconds",
        .type = METRIC_HISTOGRAM,
        .labels = { "template", "provider" },
        .help = "Time for a new sandbox to become ready.",
    },
    [WB_METRIC_EXEC_SECONDS] = {
        .name = "warmbox_exec_seconds",
        .type = METRIC_HISTOGRAM,
        .labels = { "template", "provider" },
        .help = "Time that a command ran.",
    },
    [WB_METRIC_RESUME_SECONDS] = {
        .name = "warmbox_resume_seconds",
        .type = METRIC_HISTOGRAM,
        .labels = { "template", "provider" },
        .help = "From the call that wakes a sleeping session until it runs.",
    },
    [WB_METRIC_RESTORE_SECONDS] = {
        .name = "warmbox_restore_seconds",
        .type = METRIC_HISTOGRAM,
        .labels = { "template", "provider" },
        .help = "From the start of a restore, for any cause, until the session runs.",
    },
    [WB_METRIC_CHECKPOINT_SECONDS] = {
        .name = "warmbox_checkpoint_seconds",
        .type = METRIC_HISTOGRAM,
        .labels = { "template", "provider" },
        .help = "Saves that stored a checkpoint.",
    },
};
