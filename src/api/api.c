#include "api/e2b/e2b.h"
#include "api/page/page.h"
#include "api/ports/ports.h"
#include "api/v1/v1.h"
#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"

struct api *api_new(uv_loop_t *loop, struct engine *engine, const char *token) {
    struct api *api = NEW(struct api);
    *api = (struct api){
        .loop = loop, .engine = engine, .token = token, .started_at = clock_unix_ms()
    };
    engine_watch_events(engine, v1_events_recorded, api);
    return api;
}

void api_free(struct api *api) {
    free(api);
}

void api_serve(struct http_request *request, void *api) {
    struct call *call = call_new(api, request);
    if (preview_is_wanted(call)) /* a sandbox's origins come first, so they lead nowhere else */
        preview_serve(call);
    else if (e2b_is_wanted(call))
        e2b_route(call);
    else if (page_is_wanted(call))
        page_serve(call);
    else
        v1_route(call);
}

void api_serve_metrics(struct http_request *request, void *api) {
    struct call *call = call_new(api, request);
    if (text_equal(http_path(request), "/metrics"))
        v1_metrics(call);
    else
        call_refuse(call, 404, "not_found", "this port serves only /metrics");
}
