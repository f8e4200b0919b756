#include "providers/docker/api.h"

#include <curl/curl.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"
#include "config/config.h"
#include "providers/docker/api_private.h"

/* The versions of the API that we speak are 1.41, which is Docker 20.10's, and up. */
enum { OLDEST_MINOR = 41, NEWEST_MINOR = 51 };

struct docker_api {
    char *socket_path, *owner, *own_filter;
    atomic_uint minor; /* of the agreed version, or 0 */
    atomic_bool abandoned;
};

typedef int transport(struct docker_exchange *exchange, struct wb_error *err);

char *docker_api_escape(const char *text) {
    char *escaped = curl_easy_escape(NULL, text, 0);
    char *copy = xstrdup(escaped);
    curl_free(escaped);
    return copy;
}

struct docker_api *docker_api_new(const struct provider_config *config, const char *owner) {
    struct docker_api *api = NEW(struct docker_api);
    AUTO_FREE char *filter = xasprintf("{\"label\":[\"" DOCKER_OWNER_LABEL "=%s\"]}", owner);
    (void)curl_global_init(CURL_GLOBAL_DEFAULT);
    api->socket_path = xstrdup(config->host + strlen("unix://"));
    api->owner = xstrdup(owner);
    api->own_filter = docker_api_escape(filter);
    return api;
}

void docker_api_free(struct docker_api *api) {
    if (!api)
        return;
    curl_global_cleanup();
    free(api->socket_path);
    free(api->owner);
    free(api->own_filter);
    free(api);
}

const char *docker_api_owner(const struct docker_api *api) {
    return api->owner;
}

void docker_api_abandon(struct docker_api *api) {
    api->abandoned = true;
}

const char *docker_api_own_filter(const struct docker_api *api) {
    return api->own_filter;
}

int docker_exchange_broke(const struct docker_exchange *exchange, const char *reason,
                          struct wb_error *err) {
    return wb_fail(err, WB_OUTCOME_UNKNOWN, "the Docker engine at %s broke off: %s",
                   exchange->socket_path, reason);
}

int docker_exchange_check(const struct docker_exchange *exchange, struct wb_error *err) {
    const struct docker_call *call = exchange->call;
    uint64_t timeout_ms = call->timeout_ms ? call->timeout_ms : MINUTE_MS;
    if (*exchange->all_abandoned || (call->abandoned && *call->abandoned))
        return wb_fail(err, WB_UNAVAILABLE, "the call to the Docker engine was abandoned");
    if (clock_steady_ms() - exchange->heard_ms > timeout_ms)
        return wb_fail(err, WB_OUTCOME_UNKNOWN, "the Docker engine at %s was silent for %g s",
                       exchange->socket_path, (double)timeout_ms / SECOND_MS);
    return 0;
}

int docker_exchange_refused(const struct docker_exchange *exchange, int number,
                            struct wb_error *err) {
    const char *path = exchange->socket_path;
    if (number == EACCES || number == EPERM)
        return wb_fail(err, WB_FORBIDDEN,
                       "permission to use the Docker engine at %s is denied: add warmbox's user to "
                       "the socket's group (`usermod -aG docker USER`) and start warmbox from a "
                       "new login, or set `host` to a rootless engine",
                       path);
    return wb_fail(err, WB_UNAVAILABLE,
                   "no Docker engine answers at %s (%s): start it, or set the provider's `host`",
                   path, strerror(number));
}

bool docker_api_is_absent(const struct docker_api *api) {
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    TEXT_COPY(address.sun_path, api->socket_path);
    AUTO_FD int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    return connect(fd, (struct sockaddr *)&address, sizeof address) < 0 &&
           (errno == ENOENT || errno == ECONNREFUSED);
}

static int fail_as_told(const struct docker_exchange *exchange, struct wb_error *err) {
    long status = exchange->call->status;
    enum wb_code code = status == 400   ? WB_INVALID
                        : status == 404 ? WB_NOT_FOUND
                        : status == 409 ? WB_CONFLICT
                                        : WB_SYSTEM;
    const char *text = buffer_text(&exchange->body);
    json_auto_t *body = json_loads(text, 0, NULL);
    const char *message = json_string_value(json_object_get(body, "message"));
    if (message)
        return wb_fail(err, code, "%s", message);
    return wb_fail(err, code, "the Docker engine answered %ld: %.*s", status,
                   (int)strcspn(text, "\r\n"), text);
}

static void exchange_done(struct docker_exchange *exchange) {
    fd_release(&exchange->socket);
    buffer_done(&exchange->body);
    free(exchange->url_path);
    exchange->url_path = NULL;
}
#define AUTO_EXCHANGE __attribute__((cleanup(exchange_done)))

static struct docker_exchange exchange_for(const struct docker_api *api, struct docker_call *call) {
    return (struct docker_exchange){ .call = call,
                                     .socket_path = api->socket_path,
                                     .all_abandoned = &api->abandoned,
                                     .socket = -1 };
}

/* With a `minor` of 0 the request has no version. */
static int attempt(struct docker_exchange *exchange, transport *carry, unsigned minor,
                   struct wb_error *err) {
    struct docker_call *call = exchange->call;
    exchange_done(exchange);
    exchange->url_path = minor ? xasprintf("/v1.%u%s", minor, call->path) : xstrdup(call->path);
    exchange->heard_ms = clock_steady_ms();
    call->status = 0;
    if (docker_exchange_check(exchange, err) < 0 || carry(exchange, err) < 0)
        return -1;
    return docker_status_is_success(call->status) ? 0 : fail_as_told(exchange, err);
}

static unsigned minor_of(const json_t *versions, const char *key) {
    const char *text = json_string_value(json_object_get(versions, key));
    unsigned minor = 0;
    return text && sscanf(text, "1.%4u", &minor) == 1 ? minor : 0;
}

static int choose_version(const struct docker_exchange *exchange, struct wb_error *err) {
    json_auto_t *versions = json_loads(buffer_text(&exchange->body), 0, NULL);
    unsigned newest = minor_of(versions, "ApiVersion");
    if (newest == 0)
        return wb_fail(err, WB_UNSUPPORTED, "what answers at %s is no Docker engine: check `host`",
                       exchange->socket_path);
    if (newest < OLDEST_MINOR)
        return wb_fail(err, WB_UNSUPPORTED,
                       "the Docker engine at %s has API 1.%u: upgrade it to 20.10 or later",
                       exchange->socket_path, newest);
    return (int)MAX(MIN(newest, NEWEST_MINOR), minor_of(versions, "MinAPIVersion"));
}

/* Returns the minor version. Only /version tells the oldest that the engine takes. */
static int agree(struct docker_api *api, const struct docker_call *next, struct wb_error *err) {
    struct docker_call call = { .method = "GET",
                                .path = "/version",
                                .timeout_ms = MIN(next->timeout_ms, MINUTE_MS),
                                .abandoned = next->abandoned };
    AUTO_EXCHANGE struct docker_exchange exchange = exchange_for(api, &call);
    int minor = (int)api->minor;
    if (minor)
        return minor;
    if (attempt(&exchange, docker_exchange_whole, 0, err) < 0 && call.status / 100 != 4) {
        if (call.status || err->code == WB_OUTCOME_UNKNOWN)
            err->code = WB_UNAVAILABLE; /* `next` was never sent */
        return -1;
    }
    minor = choose_version(&exchange, err);
    api->minor = (unsigned)MAX(minor, 0);
    return minor;
}

static int attempt_agreed(struct docker_api *api, struct docker_exchange *exchange,
                          transport *carry, struct wb_error *err) {
    exchange->call->status = 0;
    int minor = agree(api, exchange->call, err);
    return minor < 0 ? -1 : attempt(exchange, carry, (unsigned)minor, err);
}

/* An engine can be replaced between two calls, and then says "client version 1.41 is too old". */
static int perform(struct docker_api *api, struct docker_exchange *exchange, transport *carry,
                   struct wb_error *err) {
    if (attempt_agreed(api, exchange, carry, err) == 0)
        return 0;
    long status = exchange->call->status;
    bool is_other = status == 400 && strstr(err->message, "client version ");
    if (is_other || status == 0)
        api->minor = 0;
    return is_other ? attempt_agreed(api, exchange, carry, err) : -1;
}

int docker_api_call(struct docker_api *api, struct docker_call *call, json_t **reply,
                    struct wb_error *err) {
    AUTO_EXCHANGE struct docker_exchange exchange = exchange_for(api, call);
    if (perform(api, &exchange, docker_exchange_whole, err) < 0)
        return -1;
    if (!reply)
        return 0;
    json_error_t flaw;
    *reply = json_loadb(buffer_text(&exchange.body), exchange.body.size,
                        JSON_DECODE_ANY | JSON_ALLOW_NUL, &flaw);
    if (!*reply && exchange.is_json && exchange.body.size > 0)
        return wb_fail(err, WB_SYSTEM, "the Docker engine's reply is not JSON: %s", flaw.text);
    return 0;
}

int docker_api_ask(struct docker_api *api, const char *method, json_t *body, json_t **reply,
                   struct wb_error *err, const char *format, ...) {
    json_auto_t *taken = body;
    AUTO_FREE char *path = NULL;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&path, format, arguments) < 0)
        abort();
    va_end(arguments);
    return docker_api_call(
        api, &(struct docker_call){ .method = method, .path = path, .json = taken }, reply, err);
}

int docker_api_hijack(struct docker_api *api, const struct docker_call *call,
                      struct wb_error *err) {
    struct docker_call copy = *call;
    AUTO_EXCHANGE struct docker_exchange exchange = exchange_for(api, &copy);
    if (perform(api, &exchange, docker_exchange_head, err) < 0)
        return -1;
    (void)fcntl(exchange.socket, F_SETFL, 0);
    return fd_take(&exchange.socket);
}
