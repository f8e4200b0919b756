#include "api/page/page.h"

#include <string.h>

#include "base/memory.h"
#include "base/text.h"

#define NONCE_DIGITS 32

extern const char page_style[], page_script[];

/* A browser has no token at first. It gets the page with the 401, and the page asks for one. */
bool page_is_wanted(const struct call *call) {
    const char *accept = http_header(call->request, "Accept");
    return text_equal(http_path(call->request), "/") &&
           text_equal(http_method(call->request), "GET") &&
           (http_header(call->request, "Authorization") || (accept && strstr(accept, "text/html")));
}

void page_serve(struct call *call) {
    struct wb_error err;
    bool is_known = call_authenticate(call, &err) == 0;
    if (!is_known && http_header(call->request, "Authorization")) {
        call_fail(call, &err);
        return;
    }
    char nonce[NONCE_DIGITS + 1];
    text_random(nonce, NONCE_DIGITS);
    AUTO_FREE char *policy = xasprintf(
        "default-src 'none'; script-src 'nonce-%s'; style-src 'nonce-%s'; img-src data:; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'",
        nonce, nonce);
    call_add_header(call, "Content-Security-Policy", policy);
    call_add_header(call, "Cache-Control", "no-store");
    if (!is_known)
        call_add_header(call, "WWW-Authenticate", "Bearer");
    struct buffer document = { 0 };
    buffer_printf(
        &document,
        "<!doctype html><html lang=en><meta charset=utf-8><title>warmbox</title>"
        "<meta name=viewport content='width=device-width,initial-scale=1'>"
        "<link rel=icon href=\"data:image/svg+xml,%%3Csvg xmlns='http://www.w3.org/2000/svg' "
        "viewBox='0 0 8 8'%%3E%%3Crect width='8' height='8' rx='2' "
        "fill='%%23f08a3c'/%%3E%%3C/svg%%3E\">"
        "<style nonce=%s>%s</style><body><noscript>This page needs JavaScript.</noscript>"
        "<script nonce=%s>%s</script></body></html>\n",
        nonce, page_style, nonce, page_script);
    call_reply_bytes(call, is_known ? 200 : 401, "text/html; charset=utf-8", &document);
}
