#include "tenant_words.h"

#include <ctype.h>

const json_t *put_tenant(const char *id, const char *json) {
    return EXPECT(api("PUT", format("/v1/tenants/%s", id), json), 200, NULL);
}

const json_t *issue_token(const char *tenant, const char *role) {
    const char *path = *tenant ? format("/v1/tenants/%s/tokens", tenant) : "/v1/tokens";
    return EXPECT(api("POST", path, format("{'role': '%s'}", role)), 201, NULL);
}

const char *new_member(const char *id, const char *json) {
    put_tenant(id, json);
    return text_at(issue_token(id, "member"), "token");
}

const struct session *create_for(const char *tenant) {
    return create(format("{'tenant': '%s'}", tenant));
}

struct call *begin_as(const char *token, const struct request *request) {
    struct endpoint endpoint = warmbox->api;
    TEXT_COPY(endpoint.token, token);
    return begin_call(&endpoint, request);
}

struct call *api_as(const char *token, const char *method, const char *path, const char *json) {
    return call_wait(
        BEGIN_AS(token, .method = method, .path = path, .body = json ? quoted(json) : NULL));
}

const json_t *get_as(const char *token, const char *path) {
    return expect_reply(path, api_as(token, "GET", path, NULL), 200, NULL);
}

void expect_valid(const char *token) {
    get_as(token, "/v1/pools");
}

void expect_invalid(const char *token) {
    EXPECT_ERROR(api_as(token, "GET", "/v1/pools", NULL), 401, "unauthorized", "not valid");
}

static const char *fill_path(const char *route, const char *id) {
    struct buffer *path = kept_buffer();
    for (const char *brace; (brace = strchr(route, '{')); route = strchr(brace, '}') + 1) {
        buffer_printf(path, "%.*s%s", (int)(brace - route), route, id);
        id = "x-8000000100000001";
    }
    buffer_printf(path, "%s%s", route, text_equal(route, "/files") ? "?path=file" : "");
    return buffer_text(path);
}

static json_t *operation_new(const char *method, const char *path, json_t *described) {
    char *verb = keep(xstrdup(method), free);
    for (char *letter = verb; *letter; letter++)
        *letter = (char)toupper(*letter);
    const json_t *example = NULL;
    (void)json_unpack(described, "{s{s{s{so}}}}", "requestBody", "content", "application/json",
                      "example", &example);
    bool has_body = json_object_get(described, "requestBody");
    return json_pack("{ss ss ss?}", "method", verb, "path", path, "body",
                     example    ? dump(example)
                     : has_body ? "{}"
                                : NULL);
}

const json_t *operations_under(const char *prefix, const char *id) {
    json_t *operations = json_of("[]"), *item, *described;
    json_t *routes = json_object_get(get("/v1/openapi.json"), "paths");
    const char *route, *method;
    json_object_foreach(routes, route, item)
        json_object_foreach(item, method, described)
            if (text_starts(route, prefix) && json_object_get(described, "responses"))
                json_array_append_new(operations,
                                      operation_new(method, fill_path(route, id), described));
    return operations;
}

struct call *operate_as(const char *token, const json_t *operation) {
    return call_wait(BEGIN_AS(token, .method = text_at(operation, "method"),
                              .path = text_at(operation, "path"),
                              .body = json_string_value(json_object_get(operation, "body"))));
}
