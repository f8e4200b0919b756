#include "allow/allowlist.h"

#include <ctype.h>
#include <string.h>

#include "allow/path.h"
#include "allow/quote.h"
#include "base/memory.h"
#include "base/text.h"

#define MAX_METHOD_LENGTH 32

static void rule_done(struct rule *rule) {
    free(rule->pattern.host);
    strings_done(&rule->methods);
    strings_done(&rule->paths);
}

static bool rule_is_whole(const struct rule *rule) {
    return rule->methods.count == 0 && rule->paths.count == 0;
}

void allowlist_done(struct allowlist *list) {
    for (size_t i = 0; i < list->count; i++)
        rule_done(&list->rules[i]);
    free(list->rules);
    *list = (struct allowlist){ 0 };
}

/* The room doubles whenever the count reaches a power of two. */
static void push(struct allowlist *list, const struct rule *rule) {
    if ((list->count & (list->count - 1)) == 0)
        list->rules = xrealloc(list->rules, (list->count * 2 + 1) * sizeof *rule);
    list->rules[list->count++] = *rule;
}

struct allowlist allowlist_copy(const struct allowlist *list) {
    struct allowlist copy = { 0 };
    for (size_t i = 0; i < list->count; i++) {
        const struct rule *from = &list->rules[i];
        struct rule rule = { .pattern = { xstrdup(from->pattern.host), from->pattern.port } };
        strings_extend(&rule.methods, from->methods.items);
        strings_extend(&rule.paths, from->paths.items);
        push(&copy, &rule);
    }
    return copy;
}

/* NULL for another type, and for a string that holds a NUL. */
static const char *text_of(const json_t *value) {
    const char *text = json_string_value(value);
    return text && strlen(text) == json_string_length(value) ? text : NULL;
}

static char *method_of_rule(const char *text, struct wb_error *err) {
    AUTO_FREE char *method = xstrdup(text);
    for (char *c = method; *c; c++)
        *c = (char)toupper((unsigned char)*c);
    size_t length = strspn(method, "ABCDEFGHIJKLMNOPQRSTUVWXYZ-_");
    if (length > 0 && length <= MAX_METHOD_LENGTH && !method[length])
        return xstrdup(method);
    (void)wb_fail(err, WB_INVALID, "a method is one word, such as GET; for any, leave methods out");
    return NULL;
}

static int read_list(const json_t *entry, const char *key, size_t limit,
                     char *(*read)(const char *text, struct wb_error *err), struct strings *out,
                     struct wb_error *err) {
    const json_t *array = json_object_get(entry, key);
    if (array && (json_array_size(array) == 0 || json_array_size(array) > limit))
        return wb_fail(err, WB_INVALID, "%s must be a list of 1 to %zu; for any, leave it out", key,
                       limit);
    for (size_t i = 0; i < json_array_size(array); i++) {
        const char *text = text_of(json_array_get(array, i));
        if (!text)
            return wb_fail(err, WB_INVALID, "%s must hold only text", key);
        char *item = read(text, err);
        if (!item)
            return wb_explain(err, "%s: %s", key, quote(text).text);
        strings_push(out, item);
    }
    return 0;
}

static int check_keys(json_t *entry, struct wb_error *err) {
    static const char *const keys[] = { "host", "methods", "paths", NULL };
    const char *key;
    json_t *value;
    json_object_foreach(entry, key, value) {
        if (text_index(key, keys) < 0)
            return wb_fail(err, WB_INVALID,
                           "unknown key %s; a rule has host (with any :port), methods and paths",
                           quote(key).text);
    }
    return 0;
}

static int read_rule(json_t *entry, struct rule *rule, struct wb_error *err) {
    if (check_keys(entry, err) < 0)
        return -1;
    const char *host = text_of(json_is_object(entry) ? json_object_get(entry, "host") : entry);
    if (!host)
        return wb_fail(err, WB_INVALID,
                       "an entry is a host such as api.example.com, or {host, methods, paths}");
    if (pattern_parse(host, &rule->pattern, err) < 0)
        return -1;
    if (read_list(entry, "methods", ALLOW_MAX_METHODS, method_of_rule, &rule->methods, err) < 0 ||
        read_list(entry, "paths", ALLOW_MAX_PATHS, path_of_rule, &rule->paths, err) < 0)
        return wb_explain(err, "%s", quote(host).text);
    return 0;
}

int allowlist_add(struct allowlist *list, json_t *entry, struct wb_error *err) {
    if (list->count == ALLOW_MAX_RULES)
        return wb_fail(err, WB_INVALID, "there are more than %d entries", ALLOW_MAX_RULES);
    struct rule rule = { 0 };
    if (read_rule(entry, &rule, err) < 0) {
        rule_done(&rule);
        return -1;
    }
    push(list, &rule);
    return 0;
}

/* NULL for an empty one. */
static json_t *list_json(const struct strings *list) {
    json_t *array = list->count ? json_array() : NULL;
    for (size_t i = 0; i < list->count; i++)
        (void)json_array_append_new(array, json_string(list->items[i]));
    return array;
}

static json_t *rule_json(const struct rule *rule) {
    json_t *host = json_string(pattern_format(&rule->pattern).text);
    if (rule_is_whole(rule))
        return host;
    return json_pack("{s:o, s:o*, s:o*}", "host", host, "methods", list_json(&rule->methods),
                     "paths", list_json(&rule->paths));
}

json_t *allowlist_json(const struct allowlist *list) {
    json_t *array = json_array();
    for (size_t i = 0; i < list->count; i++)
        (void)json_array_append_new(array, rule_json(&list->rules[i]));
    return array;
}

enum reach allowlist_reach(const struct allowlist *list, const struct place *place) {
    enum reach reach = REACH_NONE;
    for (size_t i = 0; i < list->count && reach != REACH_ALL; i++)
        if (pattern_matches(&list->rules[i].pattern, place))
            reach = rule_is_whole(&list->rules[i]) ? REACH_ALL : REACH_SOME;
    return reach;
}

static bool takes_method(const struct rule *rule, const char *method) {
    return rule->methods.count == 0 ||
           text_index(method, (const char *const *)rule->methods.items) >= 0;
}

static bool takes_path(const struct rule *rule, const char *path) {
    for (size_t i = 0; path && i < rule->paths.count; i++)
        if (path_is_beneath(path, rule->paths.items[i]))
            return true;
    return rule->paths.count == 0;
}

bool allowlist_permits(const struct allowlist *list, const struct place *place, const char *method,
                       const char *target) {
    AUTO_FREE char *path = path_of_target(target);
    for (size_t i = 0; i < list->count; i++) {
        const struct rule *rule = &list->rules[i];
        if (pattern_matches(&rule->pattern, place) && takes_method(rule, method) &&
            takes_path(rule, path))
            return true;
    }
    return false;
}

bool allowlist_is_open(const struct allowlist *list) {
    for (size_t i = 0; i < list->count; i++)
        if (text_equal(list->rules[i].pattern.host, "*"))
            return true;
    return false;
}
