#include "egress/dial_parent.h"

#include <curl/curl.h>
#include <errno.h>
#include <llhttp.h>
#include <openssl/evp.h>
#include <string.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "base/text.h"

#define MAX_HEAD_KIB 64

struct plea {
    uv_poll_t poll;
    int socket;
    struct buffer request; /* what is still to send */
    llhttp_t parser;
    size_t head_size;
    void (*done)(void *data, const struct wb_error *outcome);
    void *data;
};

/* "" for a part that is absent. */
static char *url_part(CURLU *url, CURLUPart which, unsigned flags) {
    char *part = NULL;
    (void)curl_url_get(url, which, &part, flags);
    char *copy = xstrdup(part ? part : "");
    curl_free(part);
    return copy;
}

static char *login_of(CURLU *url) {
    AUTO_FREE char *user = url_part(url, CURLUPART_USER, CURLU_URLDECODE);
    AUTO_FREE char *password = url_part(url, CURLUPART_PASSWORD, CURLU_URLDECODE);
    if (!*user && !*password)
        return NULL;
    AUTO_FREE char *pair = xasprintf("%s:%s", user, password);
    AUTO_FREE unsigned char *encoded = xcalloc(strlen(pair) / 3 + 2, 4);
    (void)EVP_EncodeBlock(encoded, (unsigned char *)pair, (int)strlen(pair));
    return xasprintf("Proxy-Authorization: Basic %s\r\n", (char *)encoded);
}

struct parent parent_of(const char *url) {
    if (!url)
        return (struct parent){ 0 };
    CURLU *parsed = curl_url();
    if (curl_url_set(parsed, CURLUPART_URL, url, 0) != CURLUE_OK)
        abort();
    AUTO_FREE char *host = url_part(parsed, CURLUPART_HOST, 0);
    AUTO_FREE char *port = url_part(parsed, CURLUPART_PORT, CURLU_DEFAULT_PORT);
    struct parent parent = { .place.port = (uint16_t)strtoul(port, NULL, 10),
                             .login = login_of(parsed) };
    *strchrnul(host, ']') = '\0';
    TEXT_COPY(parent.place.host, host + (host[0] == '['));
    curl_url_cleanup(parsed);
    return parent;
}

void parent_done(struct parent *parent) {
    free(parent->login);
    *parent = (struct parent){ 0 };
}

static void on_closed(uv_handle_t *poll) {
    struct plea *plea = poll->data;
    buffer_done(&plea->request);
    free(plea);
}

void plea_cancel(struct plea *plea) {
    if (plea)
        uv_close((uv_handle_t *)&plea->poll, on_closed);
}

/* After any but an interim reply, 2 makes llhttp stop where the head ends. */
static int on_head(llhttp_t *parser) {
    return parser->status_code / 100 == 1 ? 0 : 2;
}

static int judge_status(unsigned status, struct wb_error *err) {
    if (status == 407)
        return wb_fail(err, WB_UPSTREAM, "it answered 407; check the user and password in its URL");
    return status / 100 == 2 ? 1 : wb_fail(err, WB_UPSTREAM, "it answered %u", status);
}

/* Like the next, returns 1 once the tunnel is open, and 0 to be called again. */
static int read_reply(struct plea *plea, struct wb_error *err) {
    char bytes[4096];
    ssize_t seen = recv(plea->socket, bytes, sizeof bytes, MSG_PEEK);
    if (seen < 0)
        return errno == EAGAIN ? 0 : wb_fail_errno(err, "its connection broke");
    if (seen == 0)
        return wb_fail(err, WB_UPSTREAM, "it closed the connection without an answer");
    llhttp_errno_t stop = llhttp_execute(&plea->parser, bytes, (size_t)seen);
    if (stop != HPE_OK && stop != HPE_PAUSED_UPGRADE)
        return wb_fail(err, WB_UPSTREAM, "its answer is not HTTP");
    size_t used = (size_t)(stop == HPE_OK ? seen : llhttp_get_error_pos(&plea->parser) - bytes);
    if (recv(plea->socket, bytes, used, 0) < 0)
        return wb_fail_errno(err, "its connection broke");
    plea->head_size += used;
    if (plea->head_size > (size_t)MAX_HEAD_KIB * 1024)
        return wb_fail(err, WB_UPSTREAM, "its answer's head is over %d KiB", MAX_HEAD_KIB);
    return stop == HPE_OK ? 0 : judge_status(plea->parser.status_code, err);
}

static void on_ready(uv_poll_t *poll, int status, int events);

static int send_request(struct plea *plea, struct wb_error *err) {
    ssize_t sent = send(plea->socket, plea->request.data, plea->request.size, MSG_NOSIGNAL);
    if (sent < 0)
        return errno == EAGAIN ? 0 : wb_fail_errno(err, "its connection broke");
    buffer_consume(&plea->request, (size_t)sent);
    return 0;
}

static void await_socket(struct plea *plea) {
    (void)uv_poll_start(&plea->poll, plea->request.size ? UV_WRITABLE : UV_READABLE, on_ready);
}

static void on_ready(uv_poll_t *poll, int status, int events) {
    (void)status, (void)events; /* the next call on the socket meets any error */
    struct plea *plea = poll->data;
    struct wb_error outcome = { 0 };
    if ((plea->request.size ? send_request : read_reply)(plea, &outcome) == 0) {
        await_socket(plea);
        return;
    }
    plea_cancel(plea);
    plea->done(plea->data, &outcome);
}

struct plea *plea_begin(uv_loop_t *loop, int socket, const struct parent *parent,
                        const struct place *place,
                        void (*done)(void *data, const struct wb_error *outcome), void *data) {
    static const llhttp_settings_t settings = { .on_headers_complete = on_head };
    struct plea *plea = NEW(struct plea);
    *plea = (struct plea){ .socket = socket, .done = done, .data = data };
    llhttp_init(&plea->parser, HTTP_RESPONSE, &settings);
    struct place_text target = place_format(place);
    buffer_printf(&plea->request, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n%s\r\n", target.text,
                  target.text, parent->login ? parent->login : "");
    if (uv_poll_init_socket(loop, &plea->poll, socket) < 0)
        abort();
    plea->poll.data = plea;
    await_socket(plea);
    return plea;
}
