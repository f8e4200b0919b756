/* POST /files: request body -> parts -> one put after another. Each stage pauses the one before. */
#include <ctype.h>
#include <string.h>

#include "api/e2b/data.h"
#include "api/e2b/parts.h"
#include "api/operation.h"
#include "base/memory.h"
#include "loop/json.h"

#define METADATA_HEADER "X-Metadata-"
#define MAX_METADATA_BYTES 4096
#define MAX_METADATA_NAME 246 /* the kernel's limit, less our prefix */
#define MAX_FILES 10000

struct upload {
    struct call *call;
    struct parts parts;
    struct strings metadata; /* "name=value" */
    struct operation put;
    json_t *written;
};

static void upload_free(void *state) {
    struct upload *upload = state;
    operation_done(&upload->put);
    parts_done(&upload->parts);
    strings_done(&upload->metadata);
    json_decref(upload->written);
    free(upload);
}

static void advance(void *state);

static void on_put(void *state, const struct wb_error *outcome) {
    struct upload *upload = state;
    if (outcome->code)
        call_fail(upload->call, outcome);
    else
        advance(upload);
}

static int begin_file(struct upload *upload, struct wb_error *err) {
    static const struct operation_events events = { .drained = advance, .done = on_put };
    const char *named = http_query(upload->call->request, "path");
    bool is_named = named && *named;
    if (!is_named && (!upload->parts.name || !*upload->parts.name))
        return wb_fail(err, WB_INVALID, "path: name the file, as ?path= or as a part's filename");
    if (json_array_size(upload->written) == (is_named ? 1 : MAX_FILES))
        return wb_fail(err, WB_INVALID, "an upload has one file with ?path=, and up to %d without",
                       MAX_FILES);
    AUTO_FREE char *path = e2b_path_resolve(is_named ? named : upload->parts.name, err);
    if (!path)
        return -1;
    AUTO_STRINGS struct strings argv = { 0 };
    strings_extend(&argv, (char *[]){ "put", path, "", NULL });
    for (size_t i = 0; i < upload->metadata.count; i++)
        strings_push(&argv, xasprintf(METADATA_XATTR "%s", upload->metadata.items[i]));
    json_array_append_new(upload->written,
                          json_pack("{so so ss so}", "name", json_text(strrchr(path, '/') + 1),
                                    "path", json_text(path), "type", "file", "metadata",
                                    json_of_pairs(&upload->metadata)));
    return operation_start(&upload->put, upload->call, (const char *const *)argv.items, &events,
                           err);
}

static void reply(struct call *call) {
    call_reply(call, 200, json_incref(((struct upload *)call->state)->written));
}

/* Returns 1 to go on, 0 to wait for the put, or -1. */
static int take_step(struct upload *upload, enum part_step step, struct wb_error *err) {
    const struct buffer *data = &upload->parts.data;
    if (step == PART_BEGIN)
        return begin_file(upload, err) < 0 ? -1 : 1;
    if (!upload->put.channel)
        return wb_fail(err, WB_SYSTEM, "the sandbox took half a file for the whole");
    if (step == PART_DATA)
        return channel_write(upload->put.channel, data->data, data->size);
    channel_end_input(upload->put.channel, true);
    return 0;
}

static void advance(void *state) {
    struct upload *upload = state;
    struct call *call = upload->call;
    struct wb_error err;
    enum part_step step;
    int onward = 1;
    do
        step = parts_read(&upload->parts, &err);
    while (step > PART_MORE && step < PARTS_END && (onward = take_step(upload, step, &err)) > 0);
    http_pause(call->request, step != PART_MORE);
    if (step == PART_BAD || onward < 0)
        call_fail(call, &err);
    else if (step == PARTS_END && json_array_size(upload->written) == 0)
        call_deny(call, WB_INVALID, "the form has no part named \"file\"");
    else if (step == PARTS_END)
        call_save(call, reply);
}

static void on_body(void *data, const char *bytes, size_t size) {
    struct upload *upload = ((struct call *)data)->state;
    buffer_append(&upload->parts.input, bytes, size);
    advance(upload);
}

static void on_body_end(void *data) {
    struct upload *upload = ((struct call *)data)->state;
    upload->parts.input_ended = true;
    advance(upload);
}

static void begin(struct call *call) {
    static const struct http_events events = { .body = on_body,
                                               .end = on_body_end,
                                               .aborted = call_client_left };
    if (!call->request) {
        call_free(call);
        return;
    }
    call->on_left = call_free;
    http_watch(call->request, &events, call);
    advance(call->state);
}

static int read_metadata(const struct http_request *request, struct strings *metadata,
                         struct wb_error *err) {
    AUTO_STRINGS struct strings fields = http_fields(request);
    size_t bytes = 0;
    for (char **field = fields.items; field && *field; field += 2) {
        if (strncasecmp(*field, METADATA_HEADER, strlen(METADATA_HEADER)) != 0)
            continue;
        char *name = *field + strlen(METADATA_HEADER);
        for (char *at = name; *at; at++)
            *at = (char)tolower((unsigned char)*at);
        bytes += strlen(METADATA_XATTR) + strlen(name) + strlen(field[1]);
        if (!*name || strlen(name) > MAX_METADATA_NAME || bytes > MAX_METADATA_BYTES)
            return wb_fail(err, WB_INVALID, "metadata: a name has 1 to %d bytes, and all have %d",
                           MAX_METADATA_NAME, MAX_METADATA_BYTES);
        strings_push(metadata, xasprintf("%s=%s", name, field[1]));
    }
    return 0;
}

void e2b_upload(struct call *call) {
    const struct http_request *request = call->request;
    struct upload *upload = call->state = NEW(struct upload);
    *upload = (struct upload){ .call = call, .written = json_array() };
    call->free_state = upload_free;
    struct wb_error err;
    if (parts_init(&upload->parts, http_header(request, "Content-Type"),
                   http_header(request, "Content-Encoding"), &err) < 0 ||
        read_metadata(request, &upload->metadata, &err) < 0)
        call_fail(call, &err);
    else
        call_use_session(call, USE_TO_WORK, begin);
}
