#include "agent/dns.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

enum { HEAD_SIZE = 12, MAX_LABEL = 63, TYPE_A = 1, CLASS_IN = 1, TTL_SECONDS = 60 };
enum {
    FLAG_REPLY = 0x8000,
    FLAG_OPCODE = 0x7800,
    FLAG_AUTHORITATIVE = 0x0400,
    FLAG_RECURSION_DESIRED = 0x0100,
    FLAG_RECURSION_AVAILABLE = 0x0080,
    NAME_OF_QUESTION = 0xc000 | HEAD_SIZE, /* a pointer to it */
};
enum verdict { NO_ERROR = 0, MALFORMED = 1, NO_SUCH_NAME = 3, NOT_IMPLEMENTED = 4 };

struct question {
    char name[DNS_MAX_NAME + 2];
    size_t size; /* in the packet; 0 unless it was read whole */
    bool wants_address;
};

static unsigned get16(const uint8_t *at) {
    return (unsigned)at[0] << 8 | at[1];
}

static uint8_t *put16(uint8_t *at, unsigned value) {
    at[0] = (uint8_t)(value >> 8);
    at[1] = (uint8_t)value;
    return at + 2;
}

static uint8_t *put32(uint8_t *at, uint32_t value) {
    return put16(put16(at, value >> 16), value);
}

/* Adds a dot. Returns whether a host's name can have this label. */
static bool copy_label(char *name, const uint8_t *label, size_t length) {
    bool plain = true;
    for (size_t i = 0; i < length; i++) {
        plain &= isalnum(label[i]) || label[i] == '-' || label[i] == '_';
        name[i] = (char)tolower(label[i]);
    }
    name[length] = '.';
    return plain;
}

/* Nothing comes before the first name that it could point to, so a pointer is malformed. */
static enum verdict read_question(const uint8_t *bytes, size_t size, struct question *question) {
    bool plain = true;
    size_t at = 0;
    for (; at < size && bytes[at] > 0; at += 1 + (size_t)bytes[at]) {
        size_t length = bytes[at];
        if (length > MAX_LABEL || at + length >= size || at + length > DNS_MAX_NAME)
            return MALFORMED;
        plain &= copy_label(question->name + at, bytes + at + 1, length);
    }
    if (at + 5 > size)
        return MALFORMED;
    question->size = at + 5;
    if (at == 0 || !plain)
        return NO_SUCH_NAME;
    question->name[at - 1] = '\0';
    question->wants_address = get16(bytes + at + 1) == TYPE_A && get16(bytes + at + 3) == CLASS_IN;
    return NO_ERROR;
}

static enum verdict read_query(const uint8_t *query, size_t size, struct question *question) {
    if (get16(query + 2) & FLAG_OPCODE)
        return NOT_IMPLEMENTED;
    if (get16(query + 4) != 1)
        return MALFORMED;
    return read_question(query + HEAD_SIZE, size - HEAD_SIZE, question);
}

static uint8_t *put_record(uint8_t *at, uint32_t address) {
    at = put16(at, NAME_OF_QUESTION);
    at = put16(at, TYPE_A);
    at = put16(at, CLASS_IN);
    at = put32(at, TTL_SECONDS);
    at = put16(at, sizeof address);
    return put32(at, address);
}

size_t dns_answer(const uint8_t *query, size_t size, dns_lookup *lookup,
                  uint8_t reply[DNS_MAX_PACKET]) {
    if (size < HEAD_SIZE || get16(query + 2) & FLAG_REPLY)
        return 0;
    struct question question = { 0 };
    enum verdict verdict = read_query(query, size, &question);
    unsigned echoed = get16(query + 2) & (FLAG_OPCODE | FLAG_RECURSION_DESIRED);

    uint8_t *at = put16(reply, get16(query));
    at = put16(at, FLAG_REPLY | FLAG_AUTHORITATIVE | FLAG_RECURSION_AVAILABLE | echoed | verdict);
    at = put16(at, question.size > 0);
    at = put16(at, question.wants_address);
    at = put32(at, 0); /* the counts of the other two sections */
    at = mempcpy(at, query + HEAD_SIZE, question.size);
    if (question.wants_address)
        at = put_record(at, lookup(question.name));
    return (size_t)(at - reply);
}
