/* The two ways to a server in a session. */
#include "api/ports/ports.h"

#include <string.h>
#include <sys/param.h>

#include "api/fields.h"
#include "api/v1/v1.h"
#include "base/clock.h"
#include "base/memory.h"
#include "base/units.h"
#include "loop/json.h"

#define USUAL_PREVIEW_MS HOUR_MS
#define MAX_PREVIEW_MS (30 * DAY_MS)

void v1_port(struct call *call) {
    const char *path = http_path(call->request);
    const char *inside = strchrnul(strstr(path, "/ports/") + strlen("/ports/"), '/');
    AUTO_FREE char *prefix = xstrndup(path, (size_t)(inside - path));
    struct visit visit = { .path = inside, .prefix = prefix };
    struct wb_error err;
    if (place_parse_port(call->part_id, &visit.port, &err) < 0)
        call_fail(call, &err);
    else
        ports_visit(call, &visit);
}

static int read_preview(json_t *body, uint64_t *port, uint64_t *life_ms, struct wb_error *err) {
    if (fields_check(body, NAMES("port", "expires_in"), err) < 0 ||
        field_quantity(body, "port", WB_UNIT_COUNT, 1, UINT16_MAX, port, err) < 0 ||
        field_quantity(body, "expires_in", WB_UNIT_MS, 1, MAX_PREVIEW_MS, life_ms, err) < 0)
        return -1;
    return *port ? 0 : wb_fail(err, WB_INVALID, "port: say which port the link is for");
}

static void make_preview(struct call *call) {
    uint64_t port = 0, life_ms = USUAL_PREVIEW_MS;
    struct wb_error err;
    if (read_preview(call->json, &port, &life_ms, &err) < 0) {
        call_fail(call, &err);
        return;
    }
    uint64_t until = roundup(clock_unix_ms() + life_ms, SECOND_MS);
    AUTO_FREE char *url = preview_url(call, (uint16_t)port, until);
    call_reply(call, 200, json_pack("{ss so}", "url", url, "expires_at", json_time(until)));
}

void v1_preview(struct call *call) {
    call_use_session(call, USE_TO_LOOK, make_preview);
}
