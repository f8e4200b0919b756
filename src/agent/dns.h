/* dns.h: reads a query and writes its reply (RFC 1035). Pure, and trusts nothing that it reads. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define DNS_MAX_NAME 253
/* Every reply fits, so none is truncated and no client turns to TCP. */
#define DNS_MAX_PACKET 512

/* Gives the IPv4 address, in host order, of a name of 1 to DNS_MAX_NAME bytes: small letters,
 * digits, '-' and '_', with single dots between. */
typedef uint32_t dns_lookup(const char *name);

/* Returns the size of the reply, or 0 if there is to be none. Only a query for an IPv4 address gets
 * a record. Letter case is ignored, and a name with any other byte does not exist. */
size_t dns_answer(const uint8_t *query, size_t size, dns_lookup *lookup,
                  uint8_t reply[DNS_MAX_PACKET]);
