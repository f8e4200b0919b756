#include "allow/place.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "allow/address.h"
#include "allow/quote.h"
#include "base/memory.h"
#include "base/text.h"

#define MAX_NAME 253
#define MAX_LABEL 63
#define DIGITS "0123456789"

static int check_character(unsigned char c, struct wb_error *err) {
    if (c > 0x7f)
        return wb_fail(err, WB_INVALID, "a name must be ASCII; give its punycode form (xn--...)");
    if (c == '*')
        return wb_fail(err, WB_INVALID,
                       "a star stands only alone or before the first dot, as in *.example.com");
    if (!isalnum(c) && !strchr("-_.", c))
        return wb_fail(err, WB_INVALID, "a name holds only letters, digits, '-', '_' and '.'");
    return 0;
}

/* To inet_aton and to browsers, a name that ends in one is an address. */
static bool is_number(const char *label) {
    if (text_starts(label, "0x"))
        return !label[2 + strspn(label + 2, DIGITS "abcdef")];
    return !label[strspn(label, DIGITS)];
}

static int check_labels(const char *label, struct wb_error *err) {
    for (;; label++) {
        size_t length = strcspn(label, ".");
        if (length == 0 || length > MAX_LABEL)
            return wb_fail(err, WB_INVALID, "each part of a name has 1 to %d characters",
                           MAX_LABEL);
        if (!label[length])
            break;
        label += length;
    }
    if (is_number(label))
        return wb_fail(err, WB_INVALID,
                       "an IPv4 address is four numbers from 0 to 255, in "
                       "decimal and with no leading zero");
    return 0;
}

static int parse_name(const char *text, size_t length, char *host, struct wb_error *err) {
    if (length > 0 && text[length - 1] == '.')
        length--;
    if (length == 0 || length > MAX_NAME)
        return wb_fail(err, WB_INVALID, "a host has 1 to %d characters", MAX_NAME);
    for (size_t i = 0; i < length; i++) {
        if (check_character((unsigned char)text[i], err) < 0)
            return -1;
        host[i] = (char)tolower((unsigned char)text[i]);
    }
    host[length] = '\0';
    struct address address;
    return address_parse(host, &address) ? 0 : check_labels(host, err);
}

static int parse_bracketed(const char *text, char *host, const char **rest, struct wb_error *err) {
    const char *close = strchrnul(text, ']');
    AUTO_FREE char *inside = xstrndup(text + 1, (size_t)(close - text - 1));
    struct address address;
    if (!*close || (close[1] && close[1] != ':') || !strchr(inside, ':') ||
        !address_parse(inside, &address))
        return wb_fail(err, WB_INVALID, "brackets hold an IPv6 address, as in [2001:db8::7]:443");
    text_copy(host, HOST_SIZE, address_format(&address).text);
    *rest = close + 1;
    return 0;
}

int place_parse_host(const char *text, char host[HOST_SIZE], const char **rest,
                     struct wb_error *err) {
    *rest = strchrnul(text, ':');
    if (text[0] == '[')
        return parse_bracketed(text, host, rest, err);
    if (**rest && strchr(*rest + 1, ':'))
        return wb_fail(err, WB_INVALID, "an IPv6 address needs brackets, as in [2001:db8::7]:443");
    return parse_name(text, (size_t)(*rest - text), host, err);
}

int place_parse_port(const char *text, uint16_t *port, struct wb_error *err) {
    unsigned long number = strtoul(text, NULL, 10);
    if (text[strspn(text, DIGITS)] || number == 0 || number > UINT16_MAX)
        return wb_fail(err, WB_INVALID, "a port is one number from 1 to 65535");
    *port = (uint16_t)number;
    return 0;
}

int place_parse(const char *text, uint16_t usual_port, struct place *place, struct wb_error *err) {
    const char *rest;
    *place = (struct place){ .port = usual_port };
    if (place_parse_host(text, place->host, &rest, err) < 0 ||
        (*rest && place_parse_port(rest + 1, &place->port, err) < 0))
        return wb_explain(err, "%s", quote(text).text);
    if (place->port == 0)
        return wb_fail(err, WB_INVALID, "%s needs a port", quote(text).text);
    return 0;
}

struct place_text place_format(const struct place *place) {
    struct place_text out;
    (void)snprintf(out.text, sizeof out.text, strchr(place->host, ':') ? "[%s]:%u" : "%s:%u",
                   place->host, place->port);
    return out;
}

bool place_equal(const struct place *a, const struct place *b) {
    return a->port == b->port && text_equal(a->host, b->host);
}

bool place_is_address(const struct place *place) {
    struct address address;
    return address_parse(place->host, &address);
}
