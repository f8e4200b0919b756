#include <openssl/crypto.h>
#include <string.h>
#include <strings.h>

#include "api/v1/v1.h"
#include "base/memory.h"
#include "base/text.h"

struct api *api_new(uv_loop_t *loop, struct engine *engine, const char *token) {
    struct api *api = NEW(struct api);
    *api = (struct api){ .loop = loop, .engine = engine, .token = token };
    engine_watch_events(engine, v1_events_recorded, api);
    return api;
}

void api_free(struct api *api) {
    free(api);
}

int call_authenticate(const struct call *call, struct wb_error *err) {
    const char *header = http_header(call->request, "Authorization");
    if (!header || strncasecmp(header, "Bearer ", 7) != 0)
        return wb_fail(err, WB_UNAUTHORIZED, "send the header \"Authorization: Bearer TOKEN\"");
    const char *given = header + 7 + strspn(header + 7, " "), *token = call->api->token;
    if (strlen(given) != strlen(token) || CRYPTO_memcmp(given, token, strlen(token)) != 0)
        return wb_fail(err, WB_UNAUTHORIZED, "the token is not valid");
    return 0;
}

void api_serve(struct http_request *request, void *api) {
    v1_route(call_new(api, request));
}

void api_serve_metrics(struct http_request *request, void *api) {
    struct call *call = call_new(api, request);
    if (text_equal(http_path(request), "/metrics"))
        v1_metrics(call);
    else
        call_refuse(call, 404, "not_found", "this port serves only /metrics");
}
