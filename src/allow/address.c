#include "allow/address.h"

#include <arpa/inet.h>
#include <string.h>

#include "allow/quote.h"
#include "base/memory.h"

#define MAPPED_BYTES 12
#define MAPPED_BITS 96

#define V4(a, b, c, d, bits)                                                                       \
    { { { [10] = 0xff, 0xff, a, b, c, d } }, MAPPED_BITS + (bits) }
#define V6(a, b, bits)                                                                             \
    { { { (a) >> 8, (a)&0xff, (b) >> 8, (b)&0xff } }, bits }

static const struct range ipv4 = V4(0, 0, 0, 0, 0);
static const struct range global_unicast = V6(0x2000, 0, 3);
static const struct range nat64 = V6(0x64, 0xff9b, 96);
static const struct range six_to_four = V6(0x2002, 0, 16);

static const struct range local[] = {
    V4(0, 0, 0, 0, 8), V4(127, 0, 0, 0, 8), V6(0, 0, 127), /* :: and ::1 */
};

/* From IANA's special-purpose registries. Those of IPv6 outside 2000::/3 need no row. */
static const struct range special[] = {
    V4(0, 0, 0, 0, 8),        /* this network */
    V4(10, 0, 0, 0, 8),       /* private */
    V4(100, 64, 0, 0, 10),    /* carriers' NAT */
    V4(127, 0, 0, 0, 8),      /* loopback */
    V4(168, 63, 129, 16, 32), /* Azure's platform services, which only look public */
    V4(169, 254, 0, 0, 16),   /* link-local, with most clouds' metadata */
    V4(172, 16, 0, 0, 12),    /* private */
    V4(192, 0, 0, 0, 24),     /* protocol assignments */
    V4(192, 0, 2, 0, 24),     /* documentation */
    V4(192, 88, 99, 0, 24),   /* 6to4 relays */
    V4(192, 168, 0, 0, 16),   /* private */
    V4(198, 18, 0, 0, 15),    /* benchmarks */
    V4(198, 51, 100, 0, 24),  /* documentation */
    V4(203, 0, 113, 0, 24),   /* documentation */
    V4(224, 0, 0, 0, 3),      /* multicast, reserved and broadcast */
    V6(0x2001, 0, 23),        /* protocol assignments, with Teredo */
    V6(0x2001, 0xdb8, 32),    /* documentation */
    V6(0x3fff, 0, 20),        /* documentation */
};

static struct address first_of(struct address address, unsigned bits) {
    for (unsigned i = bits / 8; i < sizeof address.bytes; i++)
        address.bytes[i] &= (uint8_t)(i == bits / 8 ? 0xff00 >> bits % 8 : 0);
    return address;
}

static bool is_in(const struct range *range, const struct address *address) {
    struct address first = first_of(*address, range->bits);
    return address_equal(&first, &range->first);
}

static bool is_in_any(const struct range *ranges, size_t count, const struct address *address) {
    for (size_t i = 0; i < count; i++)
        if (is_in(&ranges[i], address))
            return true;
    return false;
}

static struct address mapped(const void *four_bytes) {
    struct address address = ipv4.first;
    memcpy(address.bytes + MAPPED_BYTES, four_bytes, 4);
    return address;
}

struct address address_of(const struct sockaddr *socket_address) {
    const void *either = socket_address;
    if (socket_address->sa_family == AF_INET)
        return mapped(&((const struct sockaddr_in *)either)->sin_addr);
    struct address address;
    memcpy(address.bytes, &((const struct sockaddr_in6 *)either)->sin6_addr, sizeof address.bytes);
    return address;
}

bool address_parse(const char *text, struct address *address) {
    *address = ipv4.first;
    return inet_pton(AF_INET, text, address->bytes + MAPPED_BYTES) == 1 ||
           inet_pton(AF_INET6, text, address->bytes) == 1;
}

struct address_text address_format(const struct address *address) {
    struct address_text out;
    if (address_is_ipv4(address))
        (void)inet_ntop(AF_INET, address->bytes + MAPPED_BYTES, out.text, sizeof out.text);
    else
        (void)inet_ntop(AF_INET6, address->bytes, out.text, sizeof out.text);
    return out;
}

socklen_t address_to_socket(const struct address *address, uint16_t port,
                            struct sockaddr_storage *socket_address) {
    if (address_is_ipv4(address)) {
        struct sockaddr_in v4 = { .sin_family = AF_INET, .sin_port = htons(port) };
        memcpy(&v4.sin_addr, address->bytes + MAPPED_BYTES, sizeof v4.sin_addr);
        memcpy(socket_address, &v4, sizeof v4);
        return sizeof v4;
    }
    struct sockaddr_in6 v6 = { .sin6_family = AF_INET6, .sin6_port = htons(port) };
    memcpy(&v6.sin6_addr, address->bytes, sizeof v6.sin6_addr);
    memcpy(socket_address, &v6, sizeof v6);
    return sizeof v6;
}

bool address_equal(const struct address *a, const struct address *b) {
    return memcmp(a->bytes, b->bytes, sizeof a->bytes) == 0;
}

bool address_is_ipv4(const struct address *address) {
    return is_in(&ipv4, address);
}

bool address_is_unspecified(const struct address *address) {
    return address_equal(address, &ipv4.first) || address_equal(address, &(struct address){ 0 });
}

/* Its interface identifier is 0:5efe or 200:5efe, and then an IPv4 address. */
static bool is_isatap(const struct address *address) {
    return is_in(&global_unicast, address) && (address->bytes[8] & ~2) == 0 &&
           memcmp(address->bytes + 9, "\x00\x5e\xfe", 3) == 0;
}

struct address address_unwrap(const struct address *address) {
    if (is_in(&six_to_four, address))
        return mapped(address->bytes + 2);
    if (is_in(&nat64, address) || is_isatap(address))
        return mapped(address->bytes + MAPPED_BYTES);
    return *address;
}

bool address_is_local(const struct address *address) {
    return is_in_any(local, COUNT_OF(local), address);
}

bool address_is_public(const struct address *address) {
    struct address inner = address_unwrap(address);
    return (address_is_ipv4(&inner) || is_in(&global_unicast, &inner)) &&
           !is_in_any(special, COUNT_OF(special), address) &&
           !is_in_any(special, COUNT_OF(special), &inner);
}

static int parse_range(const char *text, struct range *range, struct wb_error *err) {
    const char *slash = strchrnul(text, '/');
    AUTO_FREE char *first = xstrndup(text, (size_t)(slash - text));
    if (!address_parse(first, &range->first))
        return wb_fail(err, WB_INVALID, "give an address or a range, such as 10.0.0.0/8");
    unsigned width = strchr(first, ':') ? 128 : 32;
    const char *digits = *slash ? slash + 1 : NULL;
    unsigned long bits = digits ? strtoul(digits, NULL, 10) : width;
    if (bits > width || (digits && (!*digits || digits[strspn(digits, "0123456789")])))
        return wb_fail(err, WB_INVALID, "the slash takes a number from 0 to %u", width);
    range->bits = 128 - width + (unsigned)bits;
    struct address start = first_of(range->first, range->bits);
    if (!address_equal(&start, &range->first))
        return wb_fail(err, WB_INVALID, "the range starts at %s; for one address, give no slash",
                       address_format(&start).text);
    return 0;
}

static void push(struct ranges *ranges, const struct range *range) {
    ranges->items = xrealloc(ranges->items, (ranges->count + 1) * sizeof *range);
    ranges->items[ranges->count++] = *range;
}

int ranges_add(struct ranges *ranges, const char *text, struct wb_error *err) {
    if (ranges->count == RANGES_MAX)
        return wb_fail(err, WB_INVALID, "there are more than %d ranges", RANGES_MAX);
    struct range range;
    if (parse_range(text, &range, err) < 0)
        return wb_explain(err, "%s", quote(text).text);
    push(ranges, &range);
    return 0;
}

void ranges_push(struct ranges *ranges, const struct address *address) {
    push(ranges, &(struct range){ .first = *address, .bits = 128 });
}

struct ranges ranges_copy(const struct ranges *ranges) {
    struct ranges copy = { 0 };
    for (size_t i = 0; i < ranges->count; i++)
        push(&copy, &ranges->items[i]);
    return copy;
}

bool ranges_contain(const struct ranges *ranges, const struct address *address) {
    return is_in_any(ranges->items, ranges->count, address);
}
