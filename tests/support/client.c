#include "support/client.h"

#include <string.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "support/wait.h"

static CURLM *shared_multi;

static CURLM *multi(void) {
    if (!shared_multi)
        shared_multi = curl_multi_init();
    return shared_multi;
}

void client_close(void) {
    curl_multi_cleanup(shared_multi);
    shared_multi = NULL;
}

const char *call_header(const struct call *call, const char *name) {
    struct curl_header *header = NULL;
    if (curl_easy_header(call->easy, name, 0, CURLH_HEADER, -1, &header) != CURLHE_OK)
        return NULL;
    return header->value;
}

static bool has_type(const struct call *call, const char *type) {
    const char *actual = call_header(call, "Content-Type");
    return actual && text_starts(actual, type);
}

static void take_event_line(struct call *call, const char *line) {
    json_t *event = call->partial_event;
    if (text_starts(line, "event: ")) {
        json_object_set_new(event, "event", json_string(line + strlen("event: ")));
    } else if (text_starts(line, "id: ")) {
        json_object_set_new(event, "id", json_string(line + strlen("id: ")));
    } else if (text_starts(line, "data: ")) {
        json_t *data = json_loads(line + strlen("data: "), JSON_ALLOW_NUL, NULL);
        json_object_set_new(event, "data", data);
    } else if (!*line && json_object_size(event) > 0) {
        json_array_append_new(call->events, event);
        call->partial_event = json_object();
    }
}

static void take_events(struct call *call) {
    for (char *end; (end = memchr(call->body.data, '\n', call->body.size));) {
        *end = '\0';
        take_event_line(call, call->body.data);
        buffer_consume(&call->body, (size_t)(end - call->body.data) + 1);
        if (call->body.size == 0)
            break;
    }
}

static size_t on_body(const char *bytes, size_t size, size_t count, void *data) {
    struct call *call = data;
    curl_easy_getinfo(call->easy, CURLINFO_RESPONSE_CODE, &call->status);
    buffer_append(&call->body, bytes, size * count);
    if (call->body.size > 0 && has_type(call, "text/event-stream"))
        take_events(call);
    return size * count;
}

static void set_headers(struct call *call, const char *token, const struct request *request) {
    AUTO_FREE char *authorization = xasprintf("Authorization: Bearer %s", token);
    if (*token)
        call->headers = curl_slist_append(call->headers, authorization);
    for (size_t i = 0; i < COUNT_OF(request->headers) && request->headers[i]; i++)
        call->headers = curl_slist_append(call->headers, request->headers[i]);
    curl_easy_setopt(call->easy, CURLOPT_HTTPHEADER, call->headers);
}

static void set_bodies(struct call *call, const struct request *request) {
    if (request->source) {
        curl_easy_setopt(call->easy, CURLOPT_UPLOAD, 1L);
        curl_easy_setopt(call->easy, CURLOPT_READDATA, request->source);
    } else if (request->body) {
        size_t size = request->body_size ? request->body_size : strlen(request->body);
        curl_easy_setopt(call->easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)size);
        curl_easy_setopt(call->easy, CURLOPT_COPYPOSTFIELDS, request->body);
    }
    if (request->sink) {
        curl_easy_setopt(call->easy, CURLOPT_WRITEDATA, request->sink);
    } else {
        curl_easy_setopt(call->easy, CURLOPT_WRITEFUNCTION, on_body);
        curl_easy_setopt(call->easy, CURLOPT_WRITEDATA, call);
    }
}

struct call *call_start(const struct endpoint *endpoint, const struct request *request) {
    struct call *call = NEW(struct call);
    wait_pass_time = client_run;
    call->easy = curl_easy_init();
    call->events = json_array();
    call->partial_event = json_object();
    AUTO_FREE char *url = xasprintf("%s%s", endpoint->url, request->path);
    curl_easy_setopt(call->easy, CURLOPT_URL, url);
    curl_easy_setopt(call->easy, CURLOPT_PROXY, "");
    curl_easy_setopt(call->easy, CURLOPT_PRIVATE, call);
    curl_easy_setopt(call->easy, CURLOPT_CUSTOMREQUEST, request->method);
    curl_easy_setopt(call->easy, CURLOPT_MAX_RECV_SPEED_LARGE,
                     (curl_off_t)request->bytes_per_second);
    set_headers(call, endpoint->token, request);
    set_bodies(call, request);
    curl_multi_add_handle(multi(), call->easy);
    return call;
}

static void finish(struct call *call, CURLcode result) {
    call->done = true;
    call->result = result;
    curl_easy_getinfo(call->easy, CURLINFO_RESPONSE_CODE, &call->status);
    if (has_type(call, "application/json"))
        call->json = json_loadb(buffer_text(&call->body), call->body.size, JSON_ALLOW_NUL, NULL);
    curl_multi_remove_handle(multi(), call->easy);
}

static void advance(void) {
    int count = 0;
    curl_multi_perform(multi(), &count);
    for (CURLMsg *message; (message = curl_multi_info_read(multi(), &count));) {
        char *call = NULL;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &call);
        finish((struct call *)(void *)call, message->data.result);
    }
}

static void run_until(uint64_t deadline_ms, const bool *done) {
    advance();
    for (uint64_t now_ms; !*done && (now_ms = clock_steady_ms()) < deadline_ms;) {
        curl_multi_poll(multi(), NULL, 0, (int)(deadline_ms - now_ms), NULL);
        advance();
    }
}

void client_run(uint64_t duration_ms) {
    run_until(clock_steady_ms() + duration_ms, &(bool){ false });
}

static const char *url_of(const struct call *call) {
    const char *url = NULL;
    curl_easy_getinfo(call->easy, CURLINFO_EFFECTIVE_URL, &url);
    return url;
}

struct call *call_wait(struct call *call) {
    run_until(wait_deadline(), &call->done);
    if (!call->done)
        support_fail("waited in vain for the reply from %s", url_of(call));
    return call;
}

struct call *call_make(const struct endpoint *endpoint, const struct request *request) {
    struct call *call = call_wait(call_start(endpoint, request));
    if (call->result != CURLE_OK)
        support_fail("%s: %s", url_of(call), curl_easy_strerror(call->result));
    return call;
}

void call_cut(struct call *call) {
    if (!call->done)
        finish(call, CURLE_ABORTED_BY_CALLBACK);
}

void call_free(struct call *call) {
    if (!call)
        return;
    call_cut(call);
    curl_easy_cleanup(call->easy);
    curl_slist_free_all(call->headers);
    buffer_done(&call->body);
    json_decref(call->json);
    json_decref(call->events);
    json_decref(call->partial_event);
    free(call);
}
