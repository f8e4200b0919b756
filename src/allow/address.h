/* address.h: which addresses are the public internet's. Pure functions. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>

#include <warmbox/error.h>

#define RANGES_MAX 1024

/* An IPv4 address is held in its mapped form. */
struct address {
    uint8_t bytes[16];
};

struct address_text {
    char text[INET6_ADDRSTRLEN];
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
/* Reads either family's usual notation, without brackets. */
bool address_parse(const char *text, struct address *address);
/* Writes a mapped address as the IPv4 one that it is. */
struct address_text address_format(const struct address *address);
/* Returns the size of what it filled in. */
socklen_t address_to_socket(const struct address *address, uint16_t port,
                            struct sockaddr_storage *socket_address);

bool address_equal(const struct address *a, const struct address *b);
bool address_is_ipv4(const struct address *address);
/* 0.0.0.0 or ::, on which a listener takes every address of its host. */
bool address_is_unspecified(const struct address *address);
/* The IPv4 address that a NAT64, 6to4 or ISATAP one leads to; otherwise the address itself. */
struct address address_unwrap(const struct address *address);
/* Loopback or unspecified: on every host, it leads to that host. */
bool address_is_local(const struct address *address);
/* False also for an IPv6 address that carries an IPv4 one which is not. */
bool address_is_public(const struct address *address);

/* Appends "10.0.0.0/8", "fd00::/8", or one address. */
int ranges_add(struct ranges *ranges, const char *text, struct wb_error *err);
/* Appends a range of one address, past the limit too. */
void ranges_push(struct ranges *ranges, const struct address *address);
struct ranges ranges_copy(const struct ranges *ranges);
bool ranges_contain(const struct ranges *ranges, const struct address *address);
