/* A request and its whole reply, through libcurl. */
#include <curl/curl.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"
#include "loop/json.h"
#include "providers/docker/api_private.h"

#define MAX_REPLY_MIB 64 /* a list has some 2 KiB for each container */

struct transfer {
    struct docker_exchange *exchange;
    CURL *easy;
    struct curl_slist *headers;
    struct buffer json;
    off_t sent;
    struct wb_error failure; /* of a callback */
};

/* libcurl's own would be inherited by the programs that other threads start. */
static curl_socket_t open_socket(void *data, curlsocktype purpose, struct curl_sockaddr *address) {
    (void)data, (void)purpose;
    return socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
}

static size_t on_room(char *bytes, size_t one, size_t size, void *data) {
    struct transfer *transfer = data;
    ssize_t got = pread(*transfer->exchange->call->tar_fd, bytes, one * size, transfer->sent);
    if (got < 0) {
        wb_fail_errno(&transfer->failure, "read an archive for the Docker engine");
        return CURL_READFUNC_ABORT;
    }
    transfer->sent += got;
    transfer->exchange->heard_ms = clock_steady_ms();
    return (size_t)got;
}

static int take(struct docker_exchange *exchange, const char *bytes, size_t size,
                struct wb_error *err) {
    const struct docker_call *call = exchange->call;
    if (call->receive && call->status / 100 == 2)
        return call->receive(call->data, bytes, size, err);
    if (exchange->body.size + size > MAX_REPLY_MIB * MIB)
        return wb_fail(err, WB_TOO_LARGE, "the Docker engine's reply is over %d MiB",
                       MAX_REPLY_MIB);
    buffer_append(&exchange->body, bytes, size);
    return 0;
}

static size_t on_bytes(char *bytes, size_t one, size_t size, void *data) {
    struct transfer *transfer = data;
    struct docker_exchange *exchange = transfer->exchange;
    curl_easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, &exchange->call->status);
    int result = take(exchange, bytes, one * size, &transfer->failure);
    exchange->heard_ms = clock_steady_ms();
    return result < 0 ? 0 : size;
}

static void add_header(struct transfer *transfer, const char *header) {
    transfer->headers = curl_slist_append(transfer->headers, header);
}

static void attach_tar(struct transfer *transfer, int fd) {
    struct stat file = { 0 };
    (void)fstat(fd, &file);
    add_header(transfer, "Content-Type: application/x-tar");
    curl_easy_setopt(transfer->easy, CURLOPT_UPLOAD, 1L);
    curl_easy_setopt(transfer->easy, CURLOPT_INFILESIZE_LARGE, (curl_off_t)file.st_size);
    curl_easy_setopt(transfer->easy, CURLOPT_READFUNCTION, on_room);
    curl_easy_setopt(transfer->easy, CURLOPT_READDATA, transfer);
}

static void attach_json(struct transfer *transfer, const json_t *json) {
    json_append(&transfer->json, json);
    add_header(transfer, "Content-Type: application/json");
    curl_easy_setopt(transfer->easy, CURLOPT_POSTFIELDS, buffer_text(&transfer->json));
}

static void compose(struct transfer *transfer) {
    const struct docker_call *call = transfer->exchange->call;
    AUTO_FREE char *url = xasprintf("http://docker%s", transfer->exchange->url_path);
    add_header(transfer, "Expect:");
    if (call->header)
        add_header(transfer, call->header);
    if (call->json)
        attach_json(transfer, call->json);
    else if (call->tar_fd)
        attach_tar(transfer, *call->tar_fd);
    else if (text_equal(call->method, "HEAD"))
        curl_easy_setopt(transfer->easy, CURLOPT_NOBODY, 1L);
    curl_easy_setopt(transfer->easy, CURLOPT_CUSTOMREQUEST, call->method);
    curl_easy_setopt(transfer->easy, CURLOPT_URL, url);
    curl_easy_setopt(transfer->easy, CURLOPT_HTTPHEADER, transfer->headers);
}

static void connect_ends(struct transfer *transfer) {
    CURL *easy = transfer->easy;
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_PROXY, "");
    curl_easy_setopt(easy, CURLOPT_UNIX_SOCKET_PATH, transfer->exchange->socket_path);
    curl_easy_setopt(easy, CURLOPT_OPENSOCKETFUNCTION, open_socket);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_bytes);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, transfer);
}

static int conclude(struct transfer *transfer, const CURLMsg *end, struct wb_error *err) {
    struct docker_exchange *exchange = transfer->exchange;
    const char *type = NULL;
    curl_easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, &exchange->call->status);
    curl_easy_getinfo(transfer->easy, CURLINFO_CONTENT_TYPE, &type);
    exchange->is_json = type && text_starts(type, "application/json");
    if (transfer->failure.code != WB_OK) {
        *err = transfer->failure;
        return -1;
    }
    CURLcode result = end ? end->data.result : CURLE_FAILED_INIT;
    long number = 0;
    curl_easy_getinfo(transfer->easy, CURLINFO_OS_ERRNO, &number);
    if (result == CURLE_COULDNT_CONNECT)
        return docker_exchange_refused(exchange, number ? (int)number : EAGAIN, err);
    bool was_refused_early = result == CURLE_SEND_ERROR && exchange->call->status >= 400;
    if (result != CURLE_OK && !was_refused_early)
        return docker_exchange_broke(exchange, curl_easy_strerror(result), err);
    return 0;
}

static int drive(struct transfer *transfer, CURLM *multi, struct wb_error *err) {
    int count = 0;
    while (curl_multi_perform(multi, &count) == CURLM_OK && count > 0) {
        if (docker_exchange_check(transfer->exchange, err) < 0)
            return -1;
        (void)curl_multi_poll(multi, NULL, 0, DOCKER_POLL_MS, NULL);
    }
    return conclude(transfer, curl_multi_info_read(multi, &count), err);
}

int docker_exchange_whole(struct docker_exchange *exchange, struct wb_error *err) {
    struct transfer transfer = { .exchange = exchange, .easy = curl_easy_init() };
    CURLM *multi = curl_multi_init();
    compose(&transfer);
    connect_ends(&transfer);
    curl_multi_add_handle(multi, transfer.easy);
    int result = drive(&transfer, multi, err);
    curl_multi_remove_handle(multi, transfer.easy);
    curl_multi_cleanup(multi);
    curl_easy_cleanup(transfer.easy);
    curl_slist_free_all(transfer.headers);
    buffer_done(&transfer.json);
    return result;
}
