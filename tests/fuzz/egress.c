/* The parts of the proxy, one at a time. */
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "base/fd.h"
#include "egress/dial_parent.h"
#include "egress/hello.h"
#include "egress/mask.h"
#include "egress/message.h"
#include "egress/sniff.h"
#include "egress/vault.h"
#include "fuzz/fuzz.h"

/* For a parser that is shown all that has come so far: how much that is after one more piece. */
static size_t after_piece(struct input input, size_t seen, size_t step) {
    return seen + MIN(step, input.size - seen);
}

/* The extension holds the list's size (2), and one name's type (1), size (2) and bytes. */
static int compare_names(SSL *ssl, int *alert, void *hello) {
    const char *ours = ((const struct hello *)hello)->name;
    const unsigned char *theirs;
    size_t size;
    if (SSL_client_hello_get0_ext(ssl, TLSEXT_TYPE_server_name, &theirs, &size))
        REQUIRE(size == 5 + strlen(ours) &&
                strncasecmp((const char *)theirs + 5, ours, size - 5) == 0);
    else
        REQUIRE(!*ours);
    *alert = SSL_AD_HANDSHAKE_FAILURE;
    return SSL_CLIENT_HELLO_ERROR;
}

/* A server that takes the hello at all finds the name that we found. */
static void show_to_openssl(struct hello *hello, struct input records) {
    static SSL_CTX *context;
    context = context ? context : SSL_CTX_new(TLS_server_method());
    SSL_CTX_set_client_hello_cb(context, compare_names, hello);
    SSL *ssl = SSL_new(context);
    SSL_set_bio(ssl, BIO_new_mem_buf(records.bytes, (int)records.size), BIO_new(BIO_s_null()));
    (void)SSL_accept(ssl);
    SSL_free(ssl);
    ERR_clear_error();
}

static bool read_hello(struct input input, size_t step, struct buffer *out) {
    __attribute__((cleanup(hello_done))) struct hello hello = { .second = take_byte(&input) & 1 };
    enum hello_state state = HELLO_PARTIAL;
    for (size_t seen = 0; state == HELLO_PARTIAL && seen < input.size;) {
        seen = after_piece(input, seen, step);
        state = hello_read(&hello, input.bytes, seen);
        REQUIRE(hello.size <= seen && hello.size <= HELLO_MAX_SIZE);
    }
    buffer_printf(out, "%d", state);
    if (state != HELLO_WHOLE)
        return false;
    buffer_printf(out, " %zu %s", hello.size, hello.name);
    if (step == SIZE_MAX && !hello.second)
        show_to_openssl(&hello, take_bytes(&input, hello.size));
    return true;
}

/* The first byte says whether it is a second hello. The rest is also taken for a server's answer.
 */
bool fuzz_hello(struct input input) {
    bool whole = parse_in_any_pieces(read_hello, input, NULL);
    (void)take_byte(&input);
    enum hello_answer early = hello_read_answer(input.bytes, input.size / 2);
    REQUIRE(early == ANSWER_PARTIAL || early == hello_read_answer(input.bytes, input.size));
    return whole;
}

static bool tell_protocol(struct input input, size_t step, struct buffer *out) {
    struct sniff sniff = { 0 };
    enum protocol protocol = PROTOCOL_UNKNOWN;
    for (size_t seen = 0; protocol == PROTOCOL_UNKNOWN && seen < input.size;) {
        seen = after_piece(input, seen, step);
        protocol = sniff_read(&sniff, input.bytes, seen);
    }
    buffer_printf(out, "%d", protocol);
    return protocol == PROTOCOL_TLS || protocol == PROTOCOL_HTTP;
}

bool fuzz_sniff(struct input input) {
    return parse_in_any_pieces(tell_protocol, input, NULL);
}

static void note_fields(const struct strings *fields, struct buffer *out) {
    REQUIRE(fields->count % 2 == 0 && fields->count <= 2 * MESSAGE_MAX_FIELDS);
    for (size_t i = 0; i < fields->count; i += 2) {
        const char *name = fields->items[i], *value = fields->items[i + 1];
        REQUIRE(*name && !strpbrk(name, ": \t\r\n") && !strpbrk(value, "\r\n"));
        buffer_printf(out, "%s: %s\n", name, value);
    }
}

static bool read_message(struct input input, size_t step, struct buffer *out) {
    __attribute__((cleanup(message_done))) struct message message;
    bool is_reply = input.size >= 5 && memcmp(input.bytes, "HTTP/", 5) == 0;
    message_init(&message, is_reply ? HTTP_RESPONSE : HTTP_REQUEST);
    AUTO_BUFFER struct buffer unread = { 0 };
    struct wb_error err = { 0 };
    enum message_step reached = MESSAGE_MORE;
    while (reached == MESSAGE_HEAD || (reached == MESSAGE_MORE && input.size > 0)) {
        struct input piece = take_bytes(&input, step);
        buffer_append(&unread, piece.bytes, piece.size);
        reached = message_read(&message, &unread, &err);
    }
    if (reached != MESSAGE_END)
        return reached == MESSAGE_BAD && refused(&err);
    REQUIRE(message.framing != FRAMING_LENGTH || message.body.size == message.length);
    buffer_printf(out, "%s %d %zu\n", buffer_text(&message.line), message.status,
                  unread.size + input.size);
    note_fields(&message.headers, out);
    note_fields(&message.trailers, out);
    buffer_append(out, message.body.data, message.body.size);
    return true;
}

bool fuzz_message(struct input input) {
    return parse_in_any_pieces(read_message, input, NULL);
}

static struct buffer masked(const char *secret, struct input text, size_t step) {
    struct mask mask = { 0 };
    struct buffer out = { 0 };
    mask_add(&mask, secret);
    while (text.size > 0) {
        struct input piece = take_bytes(&text, step);
        mask_feed(&mask, piece.bytes, piece.size, &out);
        REQUIRE(mask.held.size <= 3 * strlen(secret));
    }
    mask_flush(&mask, &out);
    mask_done(&mask);
    return out;
}

/* Only stars are put in, and of each secret in the text all but `shown` bytes become stars. */
static void check_masked(const char *secret, struct input text, size_t step, size_t shown) {
    AUTO_BUFFER struct buffer out = masked(secret, text, step);
    size_t length = strlen(secret);
    REQUIRE(out.size == text.size);
    for (size_t at = 0; at < text.size; at++) {
        REQUIRE(out.data[at] == text.bytes[at] || out.data[at] == '*');
        if (length > shown && length <= text.size - at &&
            memcmp(text.bytes + at, secret, length) == 0)
            REQUIRE(strspn(out.data + at + shown, "*") >= length - shown);
    }
}

/* A secret, and from the next line a reply. Accepted if anything is masked. */
bool fuzz_mask(struct input input) {
    AUTO_FREE char *secret = take_line(&input);
    check_masked(secret, input, SIZE_MAX, 0);
    check_masked(secret, input, 1, MASK_MIN_HELD - 1);
    check_masked(secret, input, 2 + input.size % 13, MASK_MIN_HELD - 1);
    AUTO_BUFFER struct buffer out = masked(secret, input, SIZE_MAX);
    return !same_bytes(input_of(&out), input);
}

static void on_answered(void *outcome, const struct wb_error *result) {
    *(struct wb_error *)outcome = *result;
}

/* The parent proxy's reply, on one of a pair of sockets. What follows its head stays unread. */
bool fuzz_parent(struct input input) {
    uv_loop_t loop;
    int ends[2];
    REQUIRE(uv_loop_init(&loop) == 0 && socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    AUTO_FD int ours = ends[0];
    AUTO_FD int theirs = ends[1];
    struct input reply = take_bytes(&input, SOCKET_HOLDS);
    REQUIRE(fd_write_all(theirs, reply.bytes, reply.size) == 0 && shutdown(theirs, SHUT_WR) == 0);
    struct wb_error outcome = { .code = WB_CODE_COUNT };
    plea_begin(&loop, ours, &(struct parent){ 0 }, &(struct place){ "a.test", 443 }, on_answered,
               &outcome);
    REQUIRE(uv_run(&loop, UV_RUN_DEFAULT) == 0 && uv_loop_close(&loop) == 0);
    if (outcome.code != WB_OK)
        return refused(&outcome);

    static char rest[SOCKET_HOLDS];
    ssize_t unread = fd_read_all(ours, rest, sizeof rest);
    REQUIRE(unread >= 0);
    struct input head = take_bytes(&reply, reply.size - (size_t)unread);
    REQUIRE(memmem(head.bytes, head.size, " 2", 2));
    /* llhttp takes any byte after the last CR for its LF. */
    REQUIRE(head.bytes[head.size - 1] == '\n' || head.bytes[head.size - 2] == '\r');
    return true;
}

/* Any text can be sealed. As a sealed one, it opens only to what the seed was made of. */
bool fuzz_vault(struct input input) {
    struct wb_error err;
    struct vault *vault = vault_open(&(struct config){ .seal_key = "a dummy key" }, &err);
    AUTO_FREE char *text = take_text(&input);
    AUTO_FREE char *sealed = vault_seal(vault, "ours", text);
    AUTO_FREE char *back = vault_unseal(vault, "ours", sealed);
    REQUIRE(back && text_equal(back, text) && !vault_unseal(vault, "theirs", sealed));

    AUTO_FREE char *opened = vault_unseal(vault, "ours", text);
    REQUIRE(!opened || text_equal(opened, "a dummy secret"));
    vault_free(vault);
    return opened != NULL;
}
