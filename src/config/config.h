/* config.h: the settings, validated and with every default filled in. Immutable once loaded. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <warmbox/error.h>
#include <warmbox/limits.h>
#include <warmbox/policy.h>

#include "base/buffer.h"
#include "base/strings.h"

/* Names of templates, providers and nodes: letters, digits, '.', '_' and '-', starting with a
 * letter or digit, and shorter than this. */
#define CONFIG_NAME_SIZE 64
#define CONFIG_MAX_TEMPLATE_PROVIDERS 8
#define CONFIG_SYSTEM_STATE_DIR "/var/lib/warmbox"

enum provider_storage { STORAGE_AUTO, STORAGE_DISK, STORAGE_MEMORY };

struct provider_config {
    char *name;
    char *type;
    enum provider_storage storage; /* auto: disk for root, memory for an ordinary user */
    uint64_t max_sandboxes;
    char *cgroup_root;   /* NULL: beneath the daemon's own */
    unsigned unenforced; /* WB_CAP_BITs: caps that templates may set although it lacks them */
};

struct template_config {
    char *name;
    struct strings providers; /* in order of preference; each is in config.providers */
    char *start, *ready;      /* NULL when absent */
    uint64_t start_timeout_ms;
    struct strings env; /* "NAME=value", sorted */
    uint64_t pool_min, pool_max;
    uint64_t pool_max_starting; /* refills in flight at once */
    struct wb_limits limits;
    struct wb_policy policy;
    unsigned written_caps; /* WB_CAP_BITs of the limits that the file spells out */
    /* "sha256:" and the hash of what shapes a sandbox: not its name, providers, pool or policy. */
    char digest[72];
};

struct redis_config {
    char *url;                 /* NULL: embedded */
    bool fsync_always;         /* embedded only, like max_memory_bytes */
    uint64_t max_memory_bytes; /* 0: a quarter of the host's */
    uint64_t timeout_ms;
};

struct config {
    char *listen;
    char *metrics_listen; /* NULL when off */
    char *state_dir;      /* absolute */
    char *token_file;     /* NULL: STATE_DIR/token */
    char *node;           /* NULL: the one kept in state_dir */
    struct redis_config redis;
    uint64_t store_max_bytes; /* 0: it follows Redis's memory limit */
    uint64_t queue_size;      /* claims that may wait for capacity */
    uint64_t queue_wait_ms;   /* how long, for a claim that does not say */
    uint64_t reap_interval_ms;
    uint64_t keep_ended_ms;
    struct provider_config *providers;
    size_t provider_count;
    struct template_config *templates;
    size_t template_count;
    struct strings warnings; /* for the caller to show */
};

/* Reads a file, or gives the defaults for a NULL path. An error starts with "PATH:LINE: ". */
struct config *config_load(const char *path, struct wb_error *err);
void config_free(struct config *config); /* accepts NULL */

const struct template_config *config_template(const struct config *config, const char *name);
const struct provider_config *config_provider(const struct config *config, const char *name);

/* The first setting that differs and can change only with a restart, or NULL. Those are listen,
 * metrics_listen, state_dir, token_file, node, redis.*, and a kept provider's type, storage and
 * cgroup_root. */
const char *config_needs_restart(const struct config *running, const struct config *loaded);

/* /var/lib/warmbox for root, otherwise $XDG_STATE_HOME/warmbox. The caller frees it. */
char *config_default_state_dir(void);
/* Appends the table of all settings, in Markdown. */
void config_describe(struct buffer *out);
