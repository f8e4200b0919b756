#include "image/web.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"

#define CONNECT_TIMEOUT_MS 20000L
#define GLANCE_MS 50
#define MAX_REDIRECT_BODY MIB

static size_t on_body(char *bytes, size_t one, size_t size, void *data) {
    (void)one;
    buffer_append(&((struct web *)data)->received, bytes, size);
    return size;
}

/* libcurl quotes a proxy's URL that it cannot use, password and all. */
static int report(const struct web *web, struct wb_error *err) {
    bool is_safe = *web->detail && !strchr(web->detail, '@');
    return wb_fail(err, WB_UPSTREAM, "%s: %s", web->site.text,
                   is_safe ? web->detail : curl_easy_strerror(web->result));
}

static void advance(struct web *web) {
    int count;
    CURLMcode outcome = curl_multi_perform(web->multi, &count);
    const CURLMsg *end = curl_multi_info_read(web->multi, &count);
    web->ended = end || outcome != CURLM_OK;
    if (web->ended)
        web->result = end ? end->data.result : CURLE_RECV_ERROR;
}

/* Nothing is received until the last bytes have been taken, so a slow reader slows the server. */
static int await_bytes(struct web *web, struct wb_error *err) {
    uint64_t deadline = clock_steady_ms() + web->stall_ms;
    for (bool is_first = true; web->received.size == 0 && !web->ended; is_first = false) {
        if (fetch_go_on(web->fetch, err) < 0)
            return -1;
        if (!is_first && clock_steady_ms() > deadline)
            return wb_fail(err, WB_UPSTREAM, "%s sent nothing for %s", web->site.text,
                           unit_format(WB_UNIT_MS, web->stall_ms).text);
        if (!is_first)
            (void)curl_multi_poll(web->multi, NULL, 0, GLANCE_MS, NULL);
        advance(web);
    }
    return web->received.size == 0 && web->result != CURLE_OK ? report(web, err) : 0;
}

static ssize_t read_body(struct flow *flow, const void **bytes, struct wb_error *err) {
    struct web *web = CONTAINER_OF(flow, struct web, body);
    buffer_consume(&web->received, web->lent);
    web->lent = 0;
    if (await_bytes(web, err) < 0)
        return -1;
    *bytes = web->received.data;
    web->lent = web->received.size;
    return (ssize_t)web->lent;
}

void web_init(struct web *web, const struct wb_fetch *fetch) {
    *web = (struct web){ .fetch = fetch, .stall_ms = WEB_STALL_MS, .body.read = read_body };
}

static void drop_reply(struct web *web) {
    (void)curl_multi_remove_handle(web->multi, web->easy);
    curl_easy_cleanup(web->easy);
    curl_slist_free_all(web->headers);
    buffer_done(&web->received);
    web->easy = NULL;
    web->headers = NULL;
    web->lent = 0;
    web->status = 0;
    web->result = CURLE_OK;
    web->ended = false;
    *web->detail = '\0';
}

void web_done(struct web *web) {
    drop_reply(web);
    (void)curl_multi_cleanup(web->multi);
}

static void add_header(struct web *web, const char *name, const char *value) {
    if (!value)
        return;
    AUTO_FREE char *line = xasprintf("%s: %s", name, value);
    web->headers = curl_slist_append(web->headers, line);
}

static void set_route(struct web *web, const char *url) {
    CURL *easy = web->easy;
    curl_easy_setopt(easy, CURLOPT_URL, url);
    curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, CONNECT_TIMEOUT_MS);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L); /* or dropping it waits for the resolver */
    if (web->site.is_loopback)
        curl_easy_setopt(easy, CURLOPT_PROXY, "");
    if (web->ca_file)
        curl_easy_setopt(easy, CURLOPT_CAINFO, web->ca_file);
    if (web->ca_file && text_equal(web->site.text, web->home.text))
        curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
}

static int ask(struct web *web, const struct web_request *request, struct wb_error *err) {
    drop_reply(web);
    web->easy = curl_easy_init();
    web->multi = web->multi ?: curl_multi_init();
    if (!web->easy || !web->multi)
        abort();
    AUTO_FREE char *range = xasprintf("bytes=%" PRIu64 "-", request->offset);
    add_header(web, "Authorization", request->authorization);
    add_header(web, "Accept", request->accept);
    add_header(web, "Range", request->offset ? range : NULL);
    set_route(web, request->url);
    curl_easy_setopt(web->easy, CURLOPT_HTTPHEADER, web->headers);
    curl_easy_setopt(web->easy, CURLOPT_USERAGENT, "warmbox/" WARMBOX_VERSION);
    curl_easy_setopt(web->easy, CURLOPT_BUFFERSIZE, (long)FLOW_PIECE);
    curl_easy_setopt(web->easy, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(web->easy, CURLOPT_WRITEDATA, web);
    curl_easy_setopt(web->easy, CURLOPT_ERRORBUFFER, web->detail);
    (void)curl_multi_add_handle(web->multi, web->easy);
    int result = await_bytes(web, err);
    curl_easy_getinfo(web->easy, CURLINFO_RESPONSE_CODE, &web->status);
    return result;
}

/* libcurl tells where to only at the end of the reply. */
static char *redirection(struct web *web, struct wb_error *err) {
    AUTO_BUFFER struct buffer ignored = { 0 };
    const char *url = NULL;
    if (flow_collect(&web->body, MAX_REDIRECT_BODY, &ignored, err) < 0)
        return NULL;
    curl_easy_getinfo(web->easy, CURLINFO_REDIRECT_URL, &url);
    return xstrdup(url ?: "");
}

static int check_hop(const struct web *web, struct url_site next, bool has_digest,
                     struct wb_error *err) {
    if (!*next.text)
        return wb_fail(err, WB_UPSTREAM, "%s redirects to no HTTP address", web->site.text);
    if (web->site.is_secure && !next.is_secure && !has_digest)
        return wb_fail(err, WB_UPSTREAM, "%s redirects to plain HTTP", web->site.text);
    return 0;
}

/* libcurl could follow them, but would choose the proxy and the roots once for all hops. */
int web_get(struct web *web, const struct web_request *request, struct wb_error *err) {
    const struct url_site first = url_site_of(request->url);
    struct web_request hop = *request;
    AUTO_FREE char *url = NULL;
    web->site = first;
    for (int count = 0; count <= WEB_MAX_REDIRECTS; count++) {
        if (ask(web, &hop, err) < 0)
            return -1;
        if (web->status / 100 != 3)
            return 0;
        free(url);
        hop.url = url = redirection(web, err);
        if (!url || check_hop(web, url_site_of(url), request->has_digest, err) < 0)
            return -1;
        web->site = url_site_of(url);
        if (!text_equal(web->site.text, first.text))
            hop.authorization = NULL;
    }
    return wb_fail(err, WB_UPSTREAM, "%s redirects over %d times", first.text, WEB_MAX_REDIRECTS);
}

const char *web_header(struct web *web, const char *name, size_t index) {
    struct curl_header *header;
    if (curl_easy_header(web->easy, name, index, CURLH_HEADER, -1, &header) != CURLHE_OK)
        return NULL;
    return header->value;
}
