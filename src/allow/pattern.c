/* pattern.c: the host and port of a rule. */
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "allow/allowlist.h"
#include "allow/quote.h"
#include "base/memory.h"
#include "base/text.h"

static char *trimmed(const char *text) {
    while (isspace((unsigned char)*text))
        text++;
    size_t length = strlen(text);
    while (length > 0 && isspace((unsigned char)text[length - 1]))
        length--;
    return xstrndup(text, length);
}

/* What other tools take, and people therefore type. */
static int check_habits(const char *text, struct wb_error *err) {
    if (strstr(text, "://"))
        return wb_fail(err, WB_INVALID, "give a host such as api.example.com, not a URL");
    if (strchr(text, '/'))
        return wb_fail(err, WB_INVALID,
                       "give one host, with no path or range; a rule takes paths as {host, paths}");
    if (text[0] == '.')
        return wb_fail(err, WB_INVALID, "for the names beneath a domain, write *.example.com");
    if (strpbrk(text, ", "))
        return wb_fail(err, WB_INVALID, "give each host an entry of its own");
    return 0;
}

static int parse_ports(const char *rest, uint32_t *ports, struct wb_error *err) {
    uint16_t port = PORTS_USUAL;
    bool any = text_equal(rest, ":*");
    if (*rest && !any && place_parse_port(rest + 1, &port, err) < 0)
        return -1;
    *ports = any ? PORTS_ANY : port;
    return 0;
}

static int parse(const char *text, struct pattern *pattern, struct wb_error *err) {
    const char *star = text_starts(text, "*.") ? "*." : "";
    struct place place = { .host = "*" };
    const char *rest = text + 1;
    bool everything = text_equal(text, "*") || text_starts(text, "*:");
    if (!everything && place_parse_host(text + strlen(star), place.host, &rest, err) < 0)
        return -1;
    if (*star && place_is_address(&place))
        return wb_fail(err, WB_INVALID, "a star stands before a name, not an address");
    if (parse_ports(rest, &pattern->port, err) < 0)
        return -1;
    pattern->host = xasprintf("%s%s", star, place.host);
    return 0;
}

int pattern_parse(const char *text, struct pattern *pattern, struct wb_error *err) {
    AUTO_FREE char *bare = trimmed(text);
    *pattern = (struct pattern){ 0 };
    if (check_habits(bare, err) < 0 || parse(bare, pattern, err) < 0)
        return wb_explain(err, "%s", quote(bare).text);
    return 0;
}

struct place_text pattern_format(const struct pattern *pattern) {
    char port[sizeof ":65535"] = "";
    if (pattern->port == PORTS_ANY)
        TEXT_COPY(port, ":*");
    else if (pattern->port != PORTS_USUAL)
        (void)snprintf(port, sizeof port, ":%u", (uint16_t)pattern->port);
    struct place_text out;
    (void)snprintf(out.text, sizeof out.text, strchr(pattern->host, ':') ? "[%s]%s" : "%s%s",
                   pattern->host, port);
    return out;
}

/* No suffix ends in a number or holds a colon, so none matches an address. */
bool pattern_covers_host(const struct pattern *pattern, const char *host) {
    if (pattern->host[0] != '*')
        return text_equal(pattern->host, host);
    const char *suffix = pattern->host + 1;
    size_t length = strlen(host), suffix_length = strlen(suffix);
    return length > suffix_length && text_equal(host + length - suffix_length, suffix);
}

bool pattern_covers_port(const struct pattern *pattern, uint32_t port) {
    if (pattern->port == PORTS_USUAL)
        return port == 80 || port == 443;
    return pattern->port == PORTS_ANY || pattern->port == port;
}

bool pattern_matches(const struct pattern *pattern, const struct place *place) {
    return pattern_covers_port(pattern, place->port) && pattern_covers_host(pattern, place->host);
}
