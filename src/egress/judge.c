/* judge.c: holds a place or a request against a gate's terms, and words the denials. */
#include <string.h>
#include <sys/param.h>

#include "base/memory.h"
#include "egress/private.h"

#define MAX_PATH_SHOWN 100     /* in a message, which must have room for the setting */
#define MAX_PATH_REPORTED 1024 /* in a decision */

struct setting {
    char name[CONFIG_NAME_SIZE + 32];
};

static struct setting setting_of(const struct gate_terms *terms, bool of_template) {
    struct setting setting = { "the session's egress" };
    if (of_template)
        (void)snprintf(setting.name, sizeof setting.name, "templates.%s.egress.allow",
                       terms->template);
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

static int judge_method(struct gate *gate, const char *method, const struct aim *aim,
                        struct wb_error *err) {
    const struct place *place = &aim->route.place;
    if (strcasecmp(method, "TRACE") == 0 && aim->route.secure && broker_has_secret(gate, place))
        return wb_fail(err, WB_FORBIDDEN, "TRACE to %s is not allowed: it would echo a credential",
                       place_format(place).text);
    struct gate_terms terms = gate->keeper->terms(gate->data);
    bool outer = allowlist_permits(terms.template_list, place, method, aim->target);
    if (outer &&
        (!terms.session_list || allowlist_permits(terms.session_list, place, method, aim->target)))
        return 0;
    return wb_fail(err, WB_FORBIDDEN,
                   "egress to %s is not allowed for %.20s %.*s: add it to methods and paths in %s",
                   place_format(place).text, method,
                   (int)MIN(strcspn(aim->target, "?"), MAX_PATH_SHOWN), aim->target,
                   setting_of(&terms, !outer).name);
}

/* Many servers take the method from one of these. */
static bool overrides_method(const char *name) {
    return strcasecmp(name, "X-HTTP-Method-Override") == 0 ||
           strcasecmp(name, "X-HTTP-Method") == 0 || strcasecmp(name, "X-Method-Override") == 0;
}

int judge_request(struct gate *gate, const struct message *request, const struct aim *aim,
                  struct wb_error *err) {
    if (judge_place(gate, &aim->route.place, err) == REACH_NONE ||
        judge_method(gate, request->method, aim, err) < 0)
        return -1;
    const char *override = NULL;
    for (size_t i = 0; i < request->headers.count; i += 2) {
        const char *value = request->headers.items[i + 1];
        if (!overrides_method(request->headers.items[i]))
            continue;
        if (override && strcmp(override, value) != 0)
            return wb_fail(err, WB_FORBIDDEN, "a request to %s overrides its method in two ways",
                           place_format(&aim->route.place).text);
        override = value;
    }
    return override ? judge_method(gate, override, aim, err) : 0;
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
