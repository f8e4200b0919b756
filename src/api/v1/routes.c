#include <string.h>

#include "api/v1/fields.h"
#include "api/v1/v1.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"

#define S "/v1/sessions/*"
#define SMALL (2 * MIB)
#define LARGE (48 * MIB) /* holds 32 MiB of input as base64 */

/* The first * of a path is a session's id, and the second a command's or a checkpoint's. */
static const struct route {
    const char *method, *path;
    call_step *handle;
    size_t json_limit; /* 0: the handler reads any body itself */
    const char *parameters[5];
    bool public;
} routes[] = {
    { "POST", "/v1/sessions", v1_create_session, .json_limit = SMALL },
    { "POST", S "/exec", v1_exec, .json_limit = LARGE },
    { "GET", "/v1/sessions", v1_list_sessions,
      .parameters = { "state", "label", "limit", "cursor" } },
    { "GET", S, .handle = v1_get_session },
    { "PATCH", S, v1_update_session, .json_limit = SMALL },
    { "DELETE", S, .handle = v1_delete_session },
    { "POST", S "/suspend", v1_suspend, .json_limit = SMALL },
    { "POST", S "/hibernate", v1_hibernate, .json_limit = SMALL },
    { "POST", S "/resume", v1_resume, .json_limit = SMALL },
    { "POST", S "/checkpoints", v1_checkpoint, .json_limit = SMALL },
    { "GET", S "/checkpoints", .handle = v1_list_checkpoints },
    { "DELETE", S "/checkpoints/*", .handle = v1_delete_checkpoint },
    { "POST", S "/rollback", v1_rollback, .json_limit = SMALL },
    { "POST", S "/fork", v1_fork, .json_limit = SMALL },
    { "GET", S "/execs", .handle = v1_list_execs },
    { "GET", S "/execs/*", v1_get_exec,
      .parameters = { "stdout_offset", "stderr_offset", "encoding", "wait" } },
    { "POST", S "/execs/*/stdin", v1_exec_stdin, .json_limit = LARGE },
    { "POST", S "/execs/*/signal", v1_exec_signal, .json_limit = SMALL },
    { "POST", S "/execs/*/resize", v1_exec_resize, .json_limit = SMALL },
    { "PUT", S "/files", v1_put_file, .parameters = { "path", "mode" } },
    { "GET", S "/files", v1_get_file, .parameters = { "path" } },
    { "DELETE", S "/files", v1_delete_file, .parameters = { "path" } },
    { "GET", S "/dir", v1_list_folder, .parameters = { "path" } },
    { "GET", S "/archive", v1_get_archive, .parameters = { "path" } },
    { "PUT", S "/archive", v1_put_archive, .parameters = { "path" } },
    { "GET", "/v1/pools", .handle = v1_pools },
    { "GET", "/v1/events", v1_events, .parameters = { "session", "after", "limit" } },
    { "GET", "/v1/openapi.json", .handle = v1_openapi },
    { "GET", "/metrics", .handle = v1_metrics },
    { "GET", "/healthz", v1_health, .public = true },
    { "GET", "/readyz", v1_readiness, .public = true },
};

struct ids {
    char of[2][SESSION_ID_SIZE];
};

/* An id that is too long to be one is left empty, and so names nothing. */
static bool matches(const char *pattern, const char *path, struct ids *ids) {
    *ids = (struct ids){ 0 };
    for (size_t found = 0; *pattern; pattern++) {
        size_t length = *pattern == '*' ? strcspn(path, "/") : *pattern == *path;
        if (length == 0)
            return false;
        if (*pattern == '*')
            text_copy(ids->of[found++], length < SESSION_ID_SIZE ? length + 1 : 1, path);
        path += length;
    }
    return !*path;
}

/* Leaves the methods that the path has in `allowed`, unless the request's is one of them. */
static const struct route *find_route(struct call *call, struct buffer *allowed) {
    const char *method = http_method(call->request);
    for (const struct route *route = routes; route < routes + COUNT_OF(routes); route++) {
        struct ids ids;
        if (!matches(route->path, http_path(call->request), &ids))
            continue;
        if (text_equal(route->method, method) || (route->public && text_equal(method, "HEAD"))) {
            TEXT_COPY(call->session_id, ids.of[0]);
            TEXT_COPY(call->part_id, ids.of[1]);
            return route;
        }
        buffer_printf(allowed, "%s%s", allowed->size ? ", " : "", route->method);
    }
    return NULL;
}

static int admit(const struct call *call, const struct route *route, struct wb_error *err) {
    if (route && route->public)
        return 0;
    if (call_authenticate(call, err) < 0)
        return -1;
    if (route && text_starts(route->path, S "/execs/*") && !command_id_parse(call->part_id))
        return wb_fail(err, WB_NOT_FOUND, "no such command");
    for (const struct http_parameter *each = http_parameters(call->request); route && each->name;
         each++)
        if (field_check_name("query parameter", each->name, route->parameters, err) < 0)
            return -1;
    return 0;
}

void v1_route(struct call *call) {
    AUTO_BUFFER struct buffer allowed = { 0 };
    const struct route *route = find_route(call, &allowed);
    struct wb_error err;
    if (admit(call, route, &err) < 0) {
        call_fail(call, &err);
    } else if (route && route->json_limit) {
        call_read_json(call, route->json_limit, route->handle);
    } else if (route) {
        route->handle(call);
    } else if (allowed.size) {
        call_add_header(call, "Allow", allowed.data);
        call_refuse(call, 405, "method_not_allowed", "the header Allow lists this route's methods");
    } else {
        call_refuse(call, 404, "not_found", "no such route: see /v1/openapi.json");
    }
}
