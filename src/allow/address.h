/* address.h: which addresses are the public internet's. Pure functions. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>

#include <warmbox/error.h>

/* An IPv4 address is held in its mapped form. */
struct address {
    uint8_t bytes[16];
};

struct range {
    struct address first;
    unsigned bits; /* of the 128 */
};

/* A zeroed one is empty. Its owner frees `items`. */
struct ranges {
    struct range *items;
    size_t count;
};

/* For AF_INET and AF_INET6. */
struct address address_of(const struct sockaddr *socket_address);
/* False also for an IPv6 address that carries an IPv4 one which is not. */
bool address_is_public(const struct address *address);

/* Appends "10.0.0.0/8", "fd00::/8", or one address. */
int ranges_add(struct ranges *ranges, const char *text, struct wb_error *err);
bool ranges_contain(const struct ranges *ranges, const struct address *address);
