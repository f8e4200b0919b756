/* within.c: whether one list allows no more than another.
 *
 * Several outer rules may share the work of covering an inner one. So each of its ports, paths and
 * methods gives the set of outer rules that take it, and every such three must have a rule in
 * common. Hosts need no such care: no number of narrower patterns adds up to a wildcard. */
#include <assert.h>
#include <string.h>
#include <uthash.h>

#include "allow/allowlist.h"
#include "allow/path.h"
#include "base/memory.h"

#define WORDS (ALLOW_MAX_RULES / 64)

struct rule_set {
    uint64_t words[WORDS];
};

/* The rules that name one method or path. */
struct mention {
    struct rule_set rules;
    UT_hash_handle hh;
};

struct index {
    struct mention *mentions;
    struct rule_set any; /* the rules that name none */
};

struct outer {
    const struct allowlist *list;
    struct index methods, paths;
};

static void set_add(struct rule_set *set, size_t rule) {
    set->words[rule / 64] |= UINT64_C(1) << rule % 64;
}

static bool sets_meet(const struct rule_set *a, const struct rule_set *b,
                      const struct rule_set *c) {
    for (size_t i = 0; i < WORDS; i++)
        if (a->words[i] & b->words[i] & c->words[i])
            return true;
    return false;
}

static struct mention *index_find(const struct index *index, const char *text, size_t length) {
    struct mention *mention;
    HASH_FIND(hh, index->mentions, text, (unsigned)length, mention);
    return mention;
}

static void index_add(struct index *index, const struct strings *texts, size_t rule) {
    if (texts->count == 0)
        set_add(&index->any, rule);
    for (size_t i = 0; i < texts->count; i++) {
        const char *text = texts->items[i];
        struct mention *mention = index_find(index, text, strlen(text));
        if (!mention) {
            mention = NEW(struct mention);
            HASH_ADD_KEYPTR(hh, index->mentions, text, (unsigned)strlen(text), mention);
        }
        set_add(&mention->rules, rule);
    }
}

static void index_done(struct index *index) {
    struct mention *mention = index->mentions;
    HASH_CLEAR(hh, index->mentions);
    while (mention) {
        AUTO_FREE struct mention *spent = mention;
        mention = spent->hh.next;
    }
}

static void index_collect(const struct index *index, const char *text, size_t length,
                          struct rule_set *set) {
    const struct mention *mention = index_find(index, text, length);
    for (size_t i = 0; mention && i < WORDS; i++)
        set->words[i] |= mention->rules.words[i];
}

/* Here and below, NULL stands for any. */
static struct rule_set taking_method(const struct outer *outer, const char *method) {
    struct rule_set set = outer->methods.any;
    if (method)
        index_collect(&outer->methods, method, strlen(method), &set);
    return set;
}

static struct rule_set taking_path(const struct outer *outer, const char *path) {
    struct rule_set set = outer->paths.any;
    for (size_t length = 1; path && path[length - 1]; length++)
        if (path_breaks_at(path, length))
            index_collect(&outer->paths, path, length, &set);
    return set;
}

static struct rule_set taking_place(const struct outer *outer, const char *host, uint32_t port) {
    struct rule_set set = { 0 };
    for (size_t i = 0; i < outer->list->count; i++) {
        const struct pattern *pattern = &outer->list->rules[i].pattern;
        if (pattern_covers_port(pattern, port) && pattern_covers_host(pattern, host))
            set_add(&set, i);
    }
    return set;
}

/* An empty list has one turn, which is for any. */
static size_t turns(const struct strings *list) {
    return list->count ? list->count : 1;
}

static const char *item(const struct strings *list, size_t turn) {
    return list->count ? list->items[turn] : NULL;
}

static int check_port(const struct outer *outer, const struct rule *rule, uint32_t port,
                      struct wb_error *err) {
    struct rule_set by_place = taking_place(outer, rule->pattern.host, port);
    struct place_text place = pattern_format(&(struct pattern){ rule->pattern.host, port });
    if (!sets_meet(&by_place, &by_place, &by_place))
        return wb_fail(err, WB_INVALID, "%s is not allowed", place.text);
    for (size_t p = 0; p < turns(&rule->paths); p++) {
        const char *path = item(&rule->paths, p);
        struct rule_set by_path = taking_path(outer, path);
        for (size_t m = 0; m < turns(&rule->methods); m++) {
            const char *method = item(&rule->methods, m);
            struct rule_set by_method = taking_method(outer, method);
            if (!sets_meet(&by_place, &by_path, &by_method))
                return wb_fail(err, WB_INVALID, "%s does not take %s on %s", place.text,
                               method ? method : "every method", path ? path : "every path");
        }
    }
    return 0;
}

static int check_rule(const struct outer *outer, const struct rule *rule, struct wb_error *err) {
    bool usual = rule->pattern.port == PORTS_USUAL;
    if (check_port(outer, rule, usual ? 443 : rule->pattern.port, err) < 0 ||
        (usual && check_port(outer, rule, 80, err) < 0))
        return wb_explain(err, "\"%s\" goes too far", pattern_format(&rule->pattern).text);
    return 0;
}

int allowlist_check_within(const struct allowlist *inner, const struct allowlist *outer,
                           struct wb_error *err) {
    assert(outer->count <= ALLOW_MAX_RULES);
    struct outer indexed = { .list = outer };
    for (size_t i = 0; i < outer->count; i++) {
        index_add(&indexed.methods, &outer->rules[i].methods, i);
        index_add(&indexed.paths, &outer->rules[i].paths, i);
    }
    int status = 0;
    for (size_t i = 0; i < inner->count && status == 0; i++)
        status = check_rule(&indexed, &inner->rules[i], err);
    index_done(&indexed.methods);
    index_done(&indexed.paths);
    return status;
}
