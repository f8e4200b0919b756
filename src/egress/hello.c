#include "egress/hello.h"

#include <ctype.h>
#include <string.h>

enum {
    RECORD_HANDSHAKE = 22,
    RECORD_HEADER_SIZE = 5,
    MESSAGE_HEADER_SIZE = 4,
    VERSION_SIZE = 2,
    RANDOM_SIZE = 32,
    CLIENT_HELLO = 1,
    EXTENSION_SERVER_NAME = 0,
    NAME_OF_HOST = 0,
};

/* Bytes that are yet to be read. Reading past them leaves it empty and `overrun`. */
struct span {
    const char *at;
    size_t size;
    bool overrun;
};

static struct span take(struct span *from, size_t size) {
    if (from->overrun || size > from->size) {
        *from = (struct span){ .overrun = true };
        return *from;
    }
    struct span taken = { .at = from->at, .size = size };
    from->at += size;
    from->size -= size;
    return taken;
}

static size_t take_number(struct span *from, size_t width) {
    struct span digits = take(from, width);
    size_t number = 0;
    for (size_t i = 0; i < digits.size; i++)
        number = number << 8 | (unsigned char)digits.at[i];
    return number;
}

/* Bytes that follow their own length. */
static struct span take_vector(struct span *from, size_t width) {
    return take(from, take_number(from, width));
}

static bool is_spent(const struct span *span) {
    return span->size == 0 && !span->overrun;
}

static bool read_name(struct hello *hello, struct span extension) {
    struct span names = take_vector(&extension, 2);
    size_t type = take_number(&names, 1);
    struct span name = take_vector(&names, 2);
    if (!is_spent(&extension) || !is_spent(&names) || type != NAME_OF_HOST || *hello->name ||
        name.size == 0 || name.size >= sizeof hello->name)
        return false;
    for (size_t i = 0; i < name.size; i++) {
        if (!isgraph((unsigned char)name.at[i]))
            return false;
        hello->name[i] = (char)tolower((unsigned char)name.at[i]);
    }
    return true;
}

static bool read_body(struct hello *hello, struct span body) {
    (void)take(&body, VERSION_SIZE + RANDOM_SIZE);
    (void)take_vector(&body, 1); /* the session */
    (void)take_vector(&body, 2); /* ciphers */
    (void)take_vector(&body, 1); /* compressions */
    if (is_spent(&body))
        return true;
    struct span extensions = take_vector(&body, 2);
    while (extensions.size > 0) {
        size_t type = take_number(&extensions, 2);
        struct span extension = take_vector(&extensions, 2);
        if (type == EXTENSION_SERVER_NAME && !read_name(hello, extension))
            return false;
    }
    return is_spent(&extensions) && is_spent(&body);
}

static enum hello_state read_fragment(struct hello *hello, struct span fragment) {
    buffer_append(&hello->message, fragment.at, fragment.size);
    struct span message = { .at = hello->message.data, .size = hello->message.size };
    if (fragment.size == 0 || take_number(&message, 1) != CLIENT_HELLO)
        return HELLO_MALFORMED;
    struct span body = take_vector(&message, 3);
    if (body.overrun)
        return HELLO_PARTIAL;
    return is_spent(&message) && read_body(hello, body) ? HELLO_WHOLE : HELLO_MALFORMED;
}

enum hello_state hello_read(struct hello *hello, const char *bytes, size_t size) {
    size_t most = size < HELLO_MAX_SIZE ? size : HELLO_MAX_SIZE;
    enum hello_state state = HELLO_PARTIAL;
    while (state == HELLO_PARTIAL) {
        struct span rest = { .at = bytes + hello->size, .size = most - hello->size };
        size_t type = take_number(&rest, 1);
        (void)take(&rest, VERSION_SIZE);
        struct span fragment = take_vector(&rest, 2);
        if (fragment.overrun)
            return size < HELLO_MAX_SIZE ? HELLO_PARTIAL : HELLO_MALFORMED;
        hello->size = most - rest.size;
        if (type == RECORD_HANDSHAKE)
            state = read_fragment(hello, fragment);
        else if (!hello->second || hello->message.size > 0)
            state = HELLO_MALFORMED;
    }
    return state;
}

bool hello_names(const struct hello *hello, const struct place *place) {
    if (!*hello->name)
        return place_is_address(place);
    size_t length = strlen(place->host);
    return strncmp(hello->name, place->host, length) == 0 &&
           (!hello->name[length] || strcmp(hello->name + length, ".") == 0);
}

void hello_done(struct hello *hello) {
    buffer_done(&hello->message);
}

enum hello_answer hello_read_answer(const char *bytes, size_t size) {
    /* What stands in place of the server's random: RFC 8446, 4.1.3. */
    static const char retry[] = "\xCF\x21\xAD\x74\xE5\x9A\x61\x11\xBE\x1D\x8C\x02\x1E\x65\xB8\x91"
                                "\xC2\xA2\x11\x16\x7A\xBB\x8C\x5E\x07\x9E\x09\xE2\xC8\xA8\x33\x9C";
    if (size > 0 && bytes[0] != RECORD_HANDSHAKE)
        return ANSWER_FINAL;
    struct span answer = { .at = bytes, .size = size };
    (void)take(&answer, RECORD_HEADER_SIZE + MESSAGE_HEADER_SIZE + VERSION_SIZE);
    struct span random = take(&answer, RANDOM_SIZE);
    if (random.overrun)
        return ANSWER_PARTIAL;
    return memcmp(random.at, retry, RANDOM_SIZE) == 0 ? ANSWER_RETRY : ANSWER_FINAL;
}
