/* web.h: GET requests, one at a time, whose bodies are pulled as a flow. */
#pragma once

#include <curl/curl.h>

#include "image/flow.h"
#include "image/url.h"

#define WEB_STALL_MS 60000
#define WEB_MAX_REDIRECTS 10

struct web_request {
    const char *url;
    const char *authorization; /* or NULL. It goes only to the site of `url` */
    const char *accept;        /* or NULL */
    uint64_t offset;           /* of the first byte that is wanted */
    bool has_digest;           /* so a redirect to plain HTTP cannot forge it */
};

struct web {
    const struct wb_fetch *fetch;
    /* Trusted for `home` in place of the host's roots, and for other sites beside them. */
    const char *ca_file;
    struct url_site home;
    uint64_t stall_ms;

    /* Of the last reply. Any failure to get one is WB_UPSTREAM. */
    struct url_site site;
    long status;
    CURLcode result;
    struct flow body; /* not to be closed */

    CURLM *multi; /* private from here */
    CURL *easy;
    struct curl_slist *headers;
    struct buffer received;
    size_t lent;
    bool ended;
    char detail[CURL_ERROR_SIZE];
};

void web_init(struct web *web, const struct wb_fetch *fetch);
void web_done(struct web *web);
#define AUTO_WEB __attribute__((cleanup(web_done)))

/* Drops the last reply, follows redirects, and returns once a reply has begun. */
int web_get(struct web *web, const struct web_request *request, struct wb_error *err);
/* NULL if there is none. Valid until the next call. */
const char *web_header(struct web *web, const char *name, size_t index);
