#include "image/url.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <curl/curl.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"

static bool is_loopback(const char *host) {
    struct in_addr address;
    if (inet_pton(AF_INET, host, &address) == 1)
        return ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    return text_equal(host, "localhost") || text_equal(host, "[::1]");
}

static char *part_of(CURLU *url, CURLUPart part) {
    char *text = NULL;
    (void)curl_url_get(url, part, &text, CURLU_DEFAULT_PORT);
    char *copy = xstrdup(text ?: "");
    curl_free(text);
    for (char *at = copy; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return copy;
}

struct url_site url_site_of(const char *url) {
    CURLU *parsed = curl_url();
    bool is_valid = curl_url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK;
    AUTO_FREE char *scheme = part_of(parsed, CURLUPART_SCHEME);
    AUTO_FREE char *host = part_of(parsed, CURLUPART_HOST);
    AUTO_FREE char *port = part_of(parsed, CURLUPART_PORT);
    curl_url_cleanup(parsed);
    struct url_site site = { .is_secure = text_equal(scheme, "https"),
                             .is_loopback = is_loopback(host) };
    int length = snprintf(site.text, sizeof site.text, "%s://%s:%s", scheme, host, port);
    is_valid &= (site.is_secure || text_equal(scheme, "http")) && (size_t)length < sizeof site.text;
    return is_valid ? site : (struct url_site){ 0 };
}

char *url_add_query(char *url, const char *name, const char *value) {
    char *escaped = curl_easy_escape(NULL, value, 0);
    char *longer = xasprintf("%s%c%s=%s", url, strchr(url, '?') ? '&' : '?', name, escaped ?: "");
    curl_free(escaped);
    free(url);
    return longer;
}
