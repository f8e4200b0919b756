/* judge.c: holds a place or a request against a gate's terms, and words the denials. */
#include <ctype.h>
#include <string.h>
#include <sys/param.h>

#include "base/memory.h"
#include "base/text.h"
#include "egress/private.h"

#define MAX_PATH_SHOWN 100     /* in a message, which must have room for the setting */
#define MAX_PATH_REPORTED 1024 /* in a decision */

struct setting {
    char name[CONFIG_NAME_SIZE + 32];
};

static struct setting setting_of(const struct gate_terms *terms, bool of_template) {
    struct setting setting = { "the session's egress" };
    if (of_template)
        (void)snprintf(setting.name, sizeof setting.name, "templates.%s.%s", terms->template,
                       terms->is_for_setup ? "setup_egress" : "egress.allow");
    return setting;
}

/* Also gives the setting that limits it. The template's comes first, since it bounds the other. */
static enum reach reach_of(struct gate *gate, const struct place *place, struct setting *setting) {
    struct gate_terms terms = gate->keeper->terms(gate->data);
    enum reach outer =
        terms.template_list ? allowlist_reach(terms.template_list, place) : REACH_NONE;
    enum reach inner = terms.session_list ? allowlist_reach(terms.session_list, place) : REACH_ALL;
    *setting = setting_of(&terms, outer <= inner);
    return MIN(outer, inner);
}

enum reach judge_place(struct gate *gate, const struct place *place, struct wb_error *err) {
    struct setting setting;
    enum reach reach = reach_of(gate, place, &setting);
    if (reach == REACH_NONE)
        wb_fail(err, WB_FORBIDDEN, "egress to %s is not allowed: add it to %s",
                place_format(place).text, setting.name);
    return reach;
}

int judge_unread(struct gate *gate, const struct place *place, bool tls, struct wb_error *err) {
    struct setting setting;
    if (reach_of(gate, place, &setting) != REACH_ALL)
        return wb_fail(err, WB_FORBIDDEN,
                       "only HTTP requests to %s are allowed: see methods and paths in %s",
                       place_format(place).text, setting.name);
    if (tls && broker_has_secret(gate, place))
        return wb_fail(err, WB_FORBIDDEN, "%s has a credential", place_format(place).text);
    if (!tls && (place->port == 80 || place->port == 443))
        return wb_fail(err, WB_FORBIDDEN,
                       "egress to %s is not allowed: only HTTP and TLS pass on ports 80 and 443",
                       place_format(place).text);
    return 0;
}

int judge_address(struct gate *gate, const struct place *place, const struct address *address,
                  struct wb_error *err) {
    if (dialer_still_allows(gate->egress->dialer, address, place->port))
        return 0;
    return wb_fail(err, WB_FORBIDDEN, "the address of %s is no longer allowed: see egress.private",
                   place_format(place).text);
}

static int judge_method(struct gate *gate, const struct route *route, const char *method,
                        const char *target, struct wb_error *err) {
    const struct place *place = &route->place;
    if (strcasecmp(method, "TRACE") == 0 && route->secure && broker_has_secret(gate, place))
        return wb_fail(err, WB_FORBIDDEN, "TRACE to %s is not allowed: it would echo a credential",
                       place_format(place).text);
    struct gate_terms terms = gate->keeper->terms(gate->data);
    bool outer = allowlist_permits(terms.template_list, place, method, target);
    if (outer &&
        (!terms.session_list || allowlist_permits(terms.session_list, place, method, target)))
        return 0;
    return wb_fail(err, WB_FORBIDDEN,
                   "egress to %s is not allowed for %.20s %.*s: add it to methods and paths in %s",
                   place_format(place).text, method, (int)MIN(strcspn(target, "?"), MAX_PATH_SHOWN),
                   target, setting_of(&terms, !outer).name);
}

/* Many servers take the method or the path from one of these. */
static const char *const method_fields[] = { "x-http-method-override", "x-http-method",
                                             "x-method-override", NULL };
static const char *const path_fields[] = { "x-original-url", "x-rewrite-url", NULL };

/* To CGI and what came of it, an underscore is a hyphen. */
static bool is_one_of(const char *name, const char *const *names) {
    AUTO_FREE char *plain = xstrdup(name);
    for (char *at = plain; *at; at++)
        *at = (char)(*at == '_' ? '-' : tolower((unsigned char)*at));
    return text_index(plain, names) >= 0;
}

/* Sets `value` if the request has one of these fields. False if they disagree. */
static bool read_override(const struct message *request, const char *const *names,
                          const char **value) {
    const char *found = NULL;
    for (size_t i = 0; i < request->headers.count; i += 2) {
        if (!is_one_of(request->headers.items[i], names))
            continue;
        if (found && !text_equal(found, request->headers.items[i + 1]))
            return false;
        *value = found = request->headers.items[i + 1];
    }
    return true;
}

int judge_request(struct gate *gate, const struct message *request, const struct aim *aim,
                  struct wb_error *err) {
    const struct route *route = &aim->route;
    const char *methods[] = { request->method, NULL }, *targets[] = { aim->target, NULL };
    if (judge_place(gate, &route->place, err) == REACH_NONE)
        return -1;
    if (!read_override(request, method_fields, &methods[1]) ||
        !read_override(request, path_fields, &targets[1]))
        return wb_fail(err, WB_FORBIDDEN,
                       "a request to %s overrides its method or path in two ways",
                       place_format(&route->place).text);
    for (size_t m = 0; m < COUNT_OF(methods) && methods[m]; m++)
        for (size_t t = 0; t < COUNT_OF(targets) && targets[t]; t++)
            if (judge_method(gate, route, methods[m], targets[t], err) < 0)
                return -1;
    return 0;
}

void judge_report(struct gate *gate, struct gate_decision decision,
                  const struct wb_error *outcome) {
    AUTO_FREE char *path = NULL;
    if (decision.path)
        path = xstrndup(decision.path, MIN(strcspn(decision.path, "?"), MAX_PATH_REPORTED));
    decision.path = path;
    decision.verdict = GATE_ALLOWED;
    if (outcome) {
        bool ours = outcome->code == WB_FORBIDDEN || outcome->code == WB_INVALID ||
                    outcome->code == WB_TOO_LARGE;
        decision.verdict = ours ? GATE_DENIED : GATE_FAILED;
        decision.reason = outcome->message;
    }
    gate->keeper->decided(gate->data, &decision);
}
