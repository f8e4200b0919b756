/* message.h: reads one HTTP/1 request or reply with llhttp, a step at a time. It does no I/O. */
#pragma once

#include <llhttp.h>
#include <stdbool.h>
#include <stdint.h>

#include <warmbox/error.h>

#include "base/buffer.h"
#include "base/strings.h"

#define MESSAGE_MAX_HEAD_KIB 64
#define MESSAGE_MAX_HEAD ((size_t)MESSAGE_MAX_HEAD_KIB * 1024) /* also for trailers */
#define MESSAGE_MAX_FIELDS 256                                 /* headers, and trailers */

enum framing {
    FRAMING_NONE,
    FRAMING_LENGTH,
    FRAMING_CHUNKED,
    FRAMING_CLOSE, /* a reply whose body lasts as long as its connection */
};

enum message_step {
    MESSAGE_BAD = -1,
    MESSAGE_MORE, /* all input is used */
    MESSAGE_HEAD,
    MESSAGE_END,
};

/* It must not move. Lists of fields hold names and values in turn: names are tokens, and values
 * have no control character but tabs. */
struct message {
    bool answers_head; /* the caller sets this for a reply to HEAD */

    /* From MESSAGE_HEAD on: */
    bool has_head;
    const char *method; /* of a request */
    int status;         /* of a reply */
    struct buffer line; /* the request's target, or the reply's reason */
    struct strings headers;
    bool legacy; /* HTTP/1.0 */
    bool keep_alive;
    enum framing framing;
    uint64_t length;    /* with FRAMING_LENGTH */
    struct buffer body; /* grows with each step; the caller consumes it */

    /* From MESSAGE_END on: */
    bool ended;
    struct strings trailers;

    /* Private. */
    llhttp_t parser;
    struct buffer text;
    size_t overhead; /* bytes since the start, or since the last of the body */
    char last_byte;
};

void message_init(struct message *message, llhttp_type_t type);
void message_done(struct message *message);
/* After the head of an interim reply: makes it ready for the next reply to the same request. */
void message_skip(struct message *message);

/* Consumes `input` up to the next step. Call it again after MESSAGE_HEAD, even with no input, and
 * never after MESSAGE_END or MESSAGE_BAD. The error is WB_INVALID or WB_TOO_LARGE, and quotes none
 * of the input. */
enum message_step message_read(struct message *message, struct buffer *input, struct wb_error *err);
/* Whether any of it has been read. */
bool message_has_begun(const struct message *message);
bool message_has_body(const struct message *message);

/* The value of the first field of that name, or NULL. */
const char *fields_find(const struct strings *fields, const char *name);
size_t fields_count(const struct strings *fields, const char *name);
bool field_name_is_valid(const char *name);
bool field_value_is_valid(const char *value);
