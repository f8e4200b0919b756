#include "egress/sniff.h"

#include <ctype.h>
#include <string.h>

enum { MAX_METHOD = 32, RECORD_FIRST_TYPE = 20, RECORD_LAST_TYPE = 23, TLS_MAJOR = 3 };

static const char version[] = "HTTP/1.";

static enum protocol next_part(struct sniff *sniff) {
    sniff->part++;
    sniff->part_size = 0;
    return PROTOCOL_UNKNOWN;
}

static enum protocol read_method(struct sniff *sniff, unsigned char byte) {
    if (byte == ' ' && sniff->part_size > 0)
        return next_part(sniff);
    sniff->part = SNIFF_METHOD;
    if (!isupper(byte) && byte != '-' && byte != '_')
        return PROTOCOL_OTHER;
    return ++sniff->part_size > MAX_METHOD ? PROTOCOL_OTHER : PROTOCOL_UNKNOWN;
}

/* It waits for the version, since Redis, FTP and others also begin with a word and a space. */
static enum protocol read_byte(struct sniff *sniff, unsigned char byte) {
    if (sniff->part == SNIFF_BLANK && (byte == '\r' || byte == '\n'))
        return PROTOCOL_UNKNOWN;
    if (sniff->part <= SNIFF_METHOD)
        return read_method(sniff, byte);
    if (byte == ' ' && sniff->part_size == 0)
        return PROTOCOL_UNKNOWN;
    if (sniff->part == SNIFF_TARGET) {
        sniff->part_size++;
        return byte == ' ' ? next_part(sniff) : iscntrl(byte) ? PROTOCOL_OTHER : PROTOCOL_UNKNOWN;
    }
    if (byte != (unsigned char)version[sniff->part_size++])
        return PROTOCOL_OTHER;
    return sniff->part_size == strlen(version) ? PROTOCOL_HTTP : PROTOCOL_UNKNOWN;
}

enum protocol sniff_read(struct sniff *sniff, const char *bytes, size_t size) {
    /* Any kind of record, since a server may skip others on its way to a hello. */
    if (size > 0 && bytes[0] >= RECORD_FIRST_TYPE && bytes[0] <= RECORD_LAST_TYPE)
        return size == 1 ? PROTOCOL_UNKNOWN : bytes[1] == TLS_MAJOR ? PROTOCOL_TLS : PROTOCOL_OTHER;
    enum protocol protocol = PROTOCOL_UNKNOWN;
    while (protocol == PROTOCOL_UNKNOWN && sniff->seen < size)
        protocol = read_byte(sniff, (unsigned char)bytes[sniff->seen++]);
    return protocol;
}
