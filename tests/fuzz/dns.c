/* The agent's DNS. The C library's resolver judges the replies. */
#include "agent/dns.h"

#include <arpa/nameser.h>
#include <strings.h>

#include "fuzz/fuzz.h"

#define ADDRESS UINT32_C(0x7f800001)

static char looked_up[DNS_MAX_NAME + 1];

static uint32_t look_up(const char *name) {
    size_t length = strlen(name);
    REQUIRE(length > 0 && length <= DNS_MAX_NAME);
    REQUIRE(strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-_.") == length);
    REQUIRE(*name != '.' && name[length - 1] != '.' && !strstr(name, ".."));
    TEXT_COPY(looked_up, name);
    return ADDRESS;
}

/* Accepted if the query gets an address. */
bool fuzz_dns(struct input input) {
    uint8_t reply[DNS_MAX_PACKET];
    *looked_up = '\0';
    size_t size = dns_answer((const uint8_t *)input.bytes, input.size, look_up, reply);
    if (size == 0)
        return false;
    ns_msg message;
    REQUIRE(size <= sizeof reply && ns_initparse(reply, (int)size, &message) == 0);
    REQUIRE(memcmp(reply, input.bytes, 2) == 0 && ns_msg_getflag(message, ns_f_qr));
    REQUIRE(dns_answer(reply, size, look_up, (uint8_t[DNS_MAX_PACKET]){ 0 }) == 0); /* no loop */
    REQUIRE(ns_msg_count(message, ns_s_an) == (*looked_up != '\0'));
    if (!*looked_up)
        return false;
    ns_rr record;
    REQUIRE(ns_parserr(&message, ns_s_an, 0, &record) == 0 && ns_rr_type(record) == ns_t_a);
    REQUIRE(strcasecmp(ns_rr_name(record), looked_up) == 0);
    REQUIRE(ns_rr_rdlen(record) == 4 && memcmp(ns_rr_rdata(record), "\x7f\x80\0\1", 4) == 0);
    return true;
}
