/* foresight.c: says how a request would fare, and makes none. */
#include <string.h>

#include "base/memory.h"
#include "egress/private.h"

static int aim_at(struct aim *aim, const char *target, struct wb_error *err) {
    AUTO_FREE char *url = xasprintf("%s%.*s", strstr(target, "://") ? "" : "https://",
                                    (int)strcspn(target, "#"), target);
    return aim_at_url(aim, url, err);
}

static int judge(struct gate *gate, const char *method, const struct aim *aim,
                 struct wb_error *err) {
    const struct place *place = &aim->route.place;
    struct address address;
    if (method ? judge_request(gate, &(struct message){ .method = method }, aim, err) < 0
               : judge_place(gate, place, err) == REACH_NONE)
        return -1;
    if (address_parse(place->host, &address) &&
        !dialer_still_allows(gate->egress->dialer, &address, place->port))
        return wb_fail(err, WB_FORBIDDEN, "the address %s is not allowed: see egress.private",
                       place_format(place).text);
    return 0;
}

int gate_foresee(struct gate *gate, const char *method, const char *target,
                 struct strings *credentials, struct wb_error *err) {
    __attribute__((cleanup(aim_done))) struct aim aim = { 0 };
    __attribute__((cleanup(grant_done))) struct grant grant = { 0 };
    if (aim_at(&aim, target, err) < 0 || judge(gate, method, &aim, err) < 0)
        return -1;
    grant_init(&grant, gate, &aim.route);
    strings_extend(credentials, grant.names.items);
    return 0;
}
