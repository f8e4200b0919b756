#include "core/grants.h"

#include <string.h>

#include "base/text.h"

static bool lists(const struct strings *list, const char *item) {
    return list->count > 0 && text_index(item, (const char *const *)list->items) >= 0;
}

void gate_request_done(struct gate_request *request) {
    allowlist_done(&request->egress);
    strings_done(&request->credentials);
}

struct gate_request gate_request_copy(const struct gate_request *request) {
    struct gate_request copy = { .has_egress = request->has_egress,
                                 .has_credentials = request->has_credentials,
                                 .egress = allowlist_copy(&request->egress) };
    strings_extend(&copy.credentials, request->credentials.items);
    return copy;
}

int gate_request_check(const struct gate_request *request, const struct allowlist *egress,
                       const struct strings *credentials, struct wb_error *err) {
    if (allowlist_check_within(&request->egress, egress, err) < 0)
        return wb_explain(err, "egress");
    for (size_t i = 0; i < request->credentials.count; i++)
        if (!lists(credentials, request->credentials.items[i]))
            return wb_fail(err, WB_INVALID, "credentials: the template has no \"%.100s\"",
                           request->credentials.items[i]);
    return 0;
}

bool gate_request_holds(const struct gate_request *request, const struct strings *credentials,
                        const char *credential) {
    return lists(credentials, credential) &&
           (!request->has_credentials || lists(&request->credentials, credential));
}

void scope_done(struct scope *scope) {
    strings_done(&scope->read);
    strings_done(&scope->write);
}

struct scope scope_copy(const struct scope *scope) {
    struct scope copy = { 0 };
    strings_extend(&copy.read, scope->read.items);
    strings_extend(&copy.write, scope->write.items);
    return copy;
}

static bool lies_beneath_any(const char *path, const struct strings *folders) {
    for (char **folder = folders->items; folder && *folder; folder++)
        if (text_starts(path, *folder) && path[strlen(*folder)] == '/')
            return true;
    return false;
}

const char *scope_excess(const struct scope *held, const struct scope *allowed) {
    for (char **path = held->write.items; path && *path; path++)
        if (!lists(&allowed->write, *path))
            return *path;
    for (char **path = held->read.items; path && *path; path++)
        if (!lists(&allowed->read, *path) && !lists(&allowed->write, *path))
            return *path;
    /* A read path inside a write path takes something away. */
    for (char **path = allowed->read.items; path && *path; path++)
        if (!lists(&held->read, *path) && lies_beneath_any(*path, &held->write))
            return *path;
    return NULL;
}
