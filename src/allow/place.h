/* place.h: where a connection is meant to go, in its one spelling. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include <warmbox/error.h>

#define HOST_SIZE 256

struct place {
    /* A DNS name in lower case with no final dot, or an address as inet_ntop writes it. */
    char host[HOST_SIZE];
    uint16_t port;
};

struct place_text {
    char text[HOST_SIZE + 8];
};

/* Reads "host", "host:port" or "[v6]:port". Without a port it takes `usual_port`, and fails if that
 * is 0. Whatever a resolver could read in two ways, such as 0x7f.1 or 2130706433, is refused. */
int place_parse(const char *text, uint16_t usual_port, struct place *place, struct wb_error *err);
/* The two halves of place_parse. The first reads a host up to its port, and points `rest` at what
 * follows: "" or ":PORT". Their errors do not quote the text. */
int place_parse_host(const char *text, char host[HOST_SIZE], const char **rest,
                     struct wb_error *err);
int place_parse_port(const char *text, uint16_t *port, struct wb_error *err);
/* As place_parse reads it, with the port. */
struct place_text place_format(const struct place *place);
bool place_equal(const struct place *a, const struct place *b);
bool place_is_address(const struct place *place);
