#include "http/client.h"

#include <arpa/inet.h>
#include <curl/curl.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"

#define CONNECT_TIMEOUT_MS 10000L
#define CA_VARIABLE "WARMBOX_CA_FILE"

struct http_client {
    char *url, *token;
    bool use_proxy;
    int cancel_fd;
    CURLM *multi; /* keeps the connection between calls, and can wait for `cancel_fd` too */
    CURL *easy;
    char detail[CURL_ERROR_SIZE]; /* of the last failure */
};

struct transfer {
    struct http_client *client;
    struct http_call *call;
    struct wb_error *err;
    bool failed; /* and `err` says why */
};

static bool is_loopback(const char *host) {
    struct in_addr address;
    if (inet_pton(AF_INET, host, &address) == 1)
        return ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    return strcasecmp(host, "localhost") == 0 || text_equal(host, "[::1]");
}

/* The host of a URL that paths can be appended to, or NULL. */
static char *host_of(const char *url) {
    CURLU *parsed = curl_url();
    char *host = NULL;
    if (!strpbrk(url, "@?#") && curl_url_set(parsed, CURLUPART_URL, url, CURLU_GUESS_SCHEME) == 0)
        curl_url_get(parsed, CURLUPART_HOST, &host, 0);
    char *copy = host ? xstrdup(host) : NULL;
    curl_free(host);
    curl_url_cleanup(parsed);
    return copy;
}

struct http_client *http_client_clone(const struct http_client *client) {
    struct http_client *clone = NEW(struct http_client);
    *clone = (struct http_client){ .url = xstrdup(client->url),
                                   .token = xstrdup(client->token),
                                   .use_proxy = client->use_proxy,
                                   .cancel_fd = -1,
                                   .easy = curl_easy_init() };
    clone->multi = curl_multi_init();
    if (!clone->easy || !clone->multi)
        abort();
    return clone;
}

struct http_client *http_client_new(const char *url, const char *token, bool may_use_proxy,
                                    struct wb_error *err) {
    AUTO_FREE char *host = host_of(url);
    if (!host) {
        wb_fail(err, WB_INVALID, "the daemon's URL must look like http://HOST:PORT");
        return NULL;
    }
    size_t length = strlen(url);
    AUTO_FREE char *base = xstrndup(url, length - (url[length - 1] == '/'));
    return http_client_clone(&(struct http_client){
        .url = base, .token = (char *)token, .use_proxy = may_use_proxy && !is_loopback(host) });
}

void http_client_free(struct http_client *client) {
    if (!client)
        return;
    curl_easy_cleanup(client->easy);
    curl_multi_cleanup(client->multi);
    free(client->url);
    free(client->token);
    free(client);
}

void http_client_cancel_on(struct http_client *client, int fd) {
    client->cancel_fd = fd;
}

static size_t on_header(char *line, size_t one, size_t size, void *data) {
    (void)one;
    struct transfer *transfer = data;
    struct http_call *call = transfer->call;
    long status;
    curl_easy_getinfo(transfer->client->easy, CURLINFO_RESPONSE_CODE, &status);
    if ((*line != '\r' && *line != '\n') || status < 200 || call->status)
        return size;
    call->status = status;
    if (status < 300 && call->began)
        call->began(call->data);
    return size;
}

static size_t on_body(char *bytes, size_t one, size_t size, void *data) {
    (void)one;
    struct transfer *transfer = data;
    struct http_call *call = transfer->call;
    int result = 0;
    if (call->receive && call->status < 300)
        result = call->receive(call->data, bytes, size, transfer->err);
    else if (call->reply.size + size > HTTP_CLIENT_MAX_REPLY_MIB * MIB)
        result = wb_fail(transfer->err, WB_TOO_LARGE, "the reply is larger than %dMiB",
                         HTTP_CLIENT_MAX_REPLY_MIB);
    else
        buffer_append(&call->reply, bytes, size);
    transfer->failed = result < 0;
    return transfer->failed ? CURL_WRITEFUNC_ERROR : size;
}

static size_t on_upload(char *bytes, size_t one, size_t size, void *data) {
    (void)one;
    struct transfer *transfer = data;
    ssize_t got = read(*transfer->call->upload_fd, bytes, size);
    if (got >= 0)
        return (size_t)got;
    transfer->failed = true;
    wb_fail_errno(transfer->err, "cannot read what is to be sent");
    return CURL_READFUNC_ABORT;
}

static struct curl_slist *headers_for(const struct http_client *client,
                                      const struct http_call *call) {
    AUTO_FREE char *authorization = xasprintf("Authorization: Bearer %s", client->token);
    struct curl_slist *headers = curl_slist_append(NULL, authorization);
    if (call->wants_events)
        headers = curl_slist_append(headers, "Accept: text/event-stream");
    if (call->json)
        headers = curl_slist_append(headers, "Content-Type: application/json");
    if (call->upload)
        headers = curl_slist_append(headers, "Content-Type: application/octet-stream");
    return headers;
}

/* As with curl's --cacert, the file takes the place of the host's roots. */
static void choose_roots(CURL *easy) {
    const char *file = getenv(CA_VARIABLE);
    if (!file || !*file)
        return;
    curl_easy_setopt(easy, CURLOPT_CAINFO, file);
    curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
}

static void prepare(struct transfer *transfer, struct curl_slist *headers) {
    const struct http_call *call = transfer->call;
    CURL *easy = transfer->client->easy;
    AUTO_FREE char *url = xasprintf("%s%s", transfer->client->url, call->path);
    curl_easy_reset(easy);
    choose_roots(easy);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, transfer->client->detail);
    curl_easy_setopt(easy, CURLOPT_URL, url);
    curl_easy_setopt(easy, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, call->method);
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(easy, CURLOPT_USERAGENT, "warmbox/" WARMBOX_VERSION);
    curl_easy_setopt(easy, CURLOPT_PROXY, transfer->client->use_proxy ? NULL : "");
    curl_easy_setopt(easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, CONNECT_TIMEOUT_MS);
    curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, call->timeout_ms);
    curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(easy, CURLOPT_HEADERDATA, transfer);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, transfer);
    if (call->json)
        curl_easy_setopt(easy, CURLOPT_POSTFIELDS, call->json);
    if (call->upload) {
        curl_easy_setopt(easy, CURLOPT_POSTFIELDS, buffer_text(call->upload));
        curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)call->upload->size);
    }
    if (call->upload_fd) {
        curl_easy_setopt(easy, CURLOPT_UPLOAD, 1L);
        curl_easy_setopt(easy, CURLOPT_READFUNCTION, on_upload);
        curl_easy_setopt(easy, CURLOPT_READDATA, transfer);
    }
}

static CURLcode perform(struct http_client *client) {
    for (;;) {
        int count;
        if (curl_multi_perform(client->multi, &count) != CURLM_OK)
            return CURLE_FAILED_INIT;
        if (count == 0)
            return curl_multi_info_read(client->multi, &count)->data.result;
        struct curl_waitfd cancel = { .fd = client->cancel_fd, .events = CURL_WAIT_POLLIN };
        if (curl_multi_poll(client->multi, &cancel, 1, (int)MINUTE_MS, NULL) != CURLM_OK)
            return CURLE_FAILED_INIT;
        if (cancel.revents)
            return CURLE_ABORTED_BY_CALLBACK;
    }
}

static int explain(const struct http_client *client, CURLcode code, struct wb_error *err) {
    if (code == CURLE_COULDNT_CONNECT || code == CURLE_COULDNT_RESOLVE_HOST)
        return wb_fail(err, WB_UNAVAILABLE, "no daemon answers at %s", client->url);
    if (code == CURLE_SSL_CACERT_BADFILE)
        return wb_fail(err, WB_INVALID, "%s; " CA_VARIABLE " must name a file of PEM certificates",
                       client->detail);
    if (code == CURLE_PEER_FAILED_VERIFICATION)
        return wb_fail(err, WB_INVALID,
                       "cannot verify %s (%s); set " CA_VARIABLE " to its CA's certificate, and "
                       "WARMBOX_URL to a name that its own holds",
                       client->url, client->detail);
    if (code == CURLE_SSL_CONNECT_ERROR)
        return wb_fail(err, WB_UNAVAILABLE, "no daemon answers with TLS at %s (%s)", client->url,
                       client->detail);
    return wb_fail(err, WB_OUTCOME_UNKNOWN, "the connection to %s failed: %s", client->url,
                   curl_easy_strerror(code));
}

int http_client_send(struct http_client *client, struct http_call *call, struct wb_error *err) {
    struct transfer transfer = { .client = client, .call = call, .err = err };
    struct curl_slist *headers = headers_for(client, call);
    prepare(&transfer, headers);
    curl_multi_add_handle(client->multi, client->easy);
    CURLcode code = perform(client);
    curl_multi_remove_handle(client->multi, client->easy);
    curl_slist_free_all(headers);
    if (transfer.failed)
        return -1;
    return code == CURLE_OK ? 0 : explain(client, code, err);
}

const char *http_client_header(struct http_client *client, const char *name) {
    struct curl_header *header;
    return curl_easy_header(client->easy, name, 0, CURLH_HEADER, -1, &header) == CURLHE_OK
               ? header->value
               : NULL;
}

void http_client_escape(struct buffer *out, const char *text) {
    char *escaped = curl_easy_escape(NULL, text, 0);
    if (!escaped)
        abort();
    buffer_puts(out, escaped);
    curl_free(escaped);
}
