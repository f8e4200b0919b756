/* allowlist.h: the rules of `egress.allow`, as pure functions. docs/gates.md gives their meaning.
 */
#pragma once

#include <jansson.h>

#include "allow/place.h"
#include "base/strings.h"

#define ALLOW_MAX_RULES 1024
#define ALLOW_MAX_METHODS 16 /* of one rule, like the next */
#define ALLOW_MAX_PATHS 64
#define ALLOW_MAX_PATH_LENGTH 512

enum { PORTS_USUAL = 0, PORTS_ANY = 65536 };

/* "name", "*.suffix", "*" or an address, each with an optional ":port" or ":*". */
struct pattern {
    char *host;    /* with its star, if any; the rest is spelled as in a place */
    uint32_t port; /* or one of the two above */
};

int pattern_parse(const char *text, struct pattern *pattern, struct wb_error *err);
/* As pattern_parse reads it. */
struct place_text pattern_format(const struct pattern *pattern);
/* Whether it takes in all that `host` does, which is a place's or another pattern's. */
bool pattern_covers_host(const struct pattern *pattern, const char *host);
/* `port` may be PORTS_ANY. */
bool pattern_covers_port(const struct pattern *pattern, uint32_t port);
/* PORTS_USUAL stands for 80 and 443. */
bool pattern_matches(const struct pattern *pattern, const struct place *place);

struct rule {
    struct pattern pattern;
    struct strings methods, paths; /* each empty for any */
};

/* A zeroed one allows nothing. */
struct allowlist {
    struct rule *rules;
    size_t count;
};

void allowlist_done(struct allowlist *list);
struct allowlist allowlist_copy(const struct allowlist *list);

/* Appends an entry: a pattern, or {host, methods, paths}. The error does not name the list. */
int allowlist_add(struct allowlist *list, json_t *entry, struct wb_error *err);
/* An array of entries that reads back the same. */
json_t *allowlist_json(const struct allowlist *list);

enum reach {
    REACH_NONE,
    REACH_SOME, /* it depends on the method or the path */
    REACH_ALL,
};

enum reach allowlist_reach(const struct allowlist *list, const struct place *place);
/* `target` is a request's path and query, as sent. One that a server could take for another path
 * matches no prefix. */
bool allowlist_permits(const struct allowlist *list, const struct place *place, const char *method,
                       const char *target);
/* WB_INVALID, naming the rule, if `inner` allows anything that `outer` does not. */
int allowlist_check_within(const struct allowlist *inner, const struct allowlist *outer,
                           struct wb_error *err);
/* Whether a rule's host is "*". */
bool allowlist_is_open(const struct allowlist *list);
