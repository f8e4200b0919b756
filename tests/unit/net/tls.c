#include <openssl/err.h>
#include <poll.h>

#include "ends.h"
#include "net/context.h"
#include "net/tls.h"

#define HOST "server.example"

static X509 *certificate;
static EVP_PKEY *key;
static int version = TLS1_3_VERSION;

static void begin(void) {
    ends_open();
    key = EVP_EC_gen("P-256");
    certificate = X509_new();
    X509_NAME *name = X509_get_subject_name(certificate);
    cr_assert(
        X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC, (unsigned char *)HOST, -1, -1, 0) &&
        X509_set_issuer_name(certificate, name) && X509_set_pubkey(certificate, key) &&
        X509_gmtime_adj(X509_getm_notBefore(certificate), -3600) &&
        X509_gmtime_adj(X509_getm_notAfter(certificate), 3600) &&
        X509_sign(certificate, key, EVP_sha256()));
    setenv("SSL_CERT_FILE", "/dev/null", true); /* the host's roots are slow to read */
}

static void finish(void) {
    ends_close();
    X509_free(certificate);
    EVP_PKEY_free(key);
    if (ERR_peek_error())
        abort();
}

TestSuite(tls, .init = begin, .fini = finish, .timeout = 120);

static void make_client(const char *host, bool trusting) {
    SSL_CTX *context = tls_client_context(NULL);
    if (trusting)
        X509_STORE_add_cert(SSL_CTX_get_cert_store(context), certificate);
    left.stream = tls_wrap(&loop, left.stream, tls_client_for(context, host, false), NULL, 0);
    SSL_CTX_free(context);
    end_watch(&left);
}

static void make_server(const char *heard, size_t size) {
    SSL_CTX *context = tls_server_context();
    SSL *ssl = SSL_new(context);
    SSL_CTX_free(context);
    cr_assert(SSL_use_cert_and_key(ssl, certificate, key, NULL, true) &&
              SSL_set_max_proto_version(ssl, version));
    SSL_set_accept_state(ssl);
    right.stream = tls_wrap(&loop, right.stream, ssl, heard, size);
    end_watch(&right);
}

static void shake_hands(void) {
    make_client(HOST, true);
    make_server(NULL, 0);
    cr_assert_not(end_say(&left, "") || end_say(&right, ""), "there is no room before");
    TURN_UNTIL(left.drained && right.drained);
}

static void converse(void) {
    make_client(HOST, true);
    end_say(&left, "question");
    stream_end(left.stream);
    make_server(NULL, 0);
    TURN_UNTIL(right.ended);
    cr_expect_str_eq(right.received.data, "question");
    end_say(&right, "answer");
    end_close(&right, false);
    TURN_UNTIL(left.ended);
    cr_expect_str_eq(left.received.data, "answer");
}

Test(tls, early_writes_wait_for_the_handshake_and_each_side_ends_on_its_own) {
    converse();
}

Test(tls, version_1_2_behaves_the_same) {
    version = TLS1_2_VERSION;
    converse();
}

Test(tls, bytes_that_were_read_before_count) {
    make_client(HOST, true);
    char heard[7];
    cr_assert_eq(poll(&(struct pollfd){ .fd = right.socket, .events = POLLIN }, 1, -1), 1);
    cr_assert_eq(recv(right.socket, heard, sizeof heard, 0), (ssize_t)sizeof heard);
    make_server(heard, sizeof heard);
    end_say(&right, "sent after the close");
    end_close(&right, false);
    TURN_UNTIL(left.ended);
    cr_expect_str_eq(left.received.data, "sent after the close");
}

Test(tls, a_paused_reader_holds_the_writer_back_and_loses_nothing) {
    shake_hands();
    stream_pause(right.stream, true);
    end_fill(&left, MIB);
    stream_end(left.stream);
    settle();
    cr_expect_eq(right.received.size, 0);
    stream_pause(right.stream, false);
    TURN_UNTIL(right.ended);
    cr_expect(end_has_all(&right, &left) && left.drained == 2);
}

static void expect_distrust(const char *words) {
    end_say(&left, "secret");
    make_server(NULL, 0);
    TURN_UNTIL(left.broken && right.broken);
    cr_expect(strstr(left.why.message, words), "%s", left.why.message);
    cr_expect(right.received.size == 0 && !left.drained && !end_say(&left, ""));
}

Test(tls, nothing_is_sent_to_a_server_of_an_unknown_ca) {
    make_client(HOST, false);
    expect_distrust("not trusted: self-signed certificate");
}

Test(tls, nothing_is_sent_to_a_server_of_another_name) {
    make_client("other.example", true);
    expect_distrust("hostname mismatch");
}

Test(tls, a_peer_that_speaks_something_else_breaks_it) {
    make_server("GET / HTTP/1.1\r\n\r\n", 18);
    cr_expect_not(right.broken, "no event runs inside a call");
    TURN_UNTIL(right.broken);
    cr_expect_str_eq(right.why.message, "the TLS handshake failed: http request");
}

Test(tls, an_end_during_the_handshake_breaks_it) {
    make_client(HOST, true);
    stream_end(right.stream);
    TURN_UNTIL(left.broken);
    cr_expect(!left.ended && strstr(left.why.message, "closed the connection"));
}

Test(tls, an_end_without_close_notify_is_an_end) {
    shake_hands();
    end_say(&right, "whole");
    cr_assert_eq(shutdown(right.socket, SHUT_WR), 0);
    TURN_UNTIL(left.ended);
    cr_expect_str_eq(left.received.data, "whole");
}

Test(tls, an_end_inside_a_record_is_not) {
    shake_hands();
    cr_assert(send(right.socket, "\x17\x03\x03\x00\x40half", 9, 0) == 9 &&
              shutdown(right.socket, SHUT_WR) == 0);
    TURN_UNTIL(left.ended || left.broken);
    cr_expect(strstr(left.why.message, "middle of a record"));
}

Test(tls, a_cut_is_never_taken_for_an_end) {
    shake_hands();
    end_close(&right, true);
    TURN_UNTIL(left.broken);
    cr_expect_not(left.ended);
}

Test(tls, it_can_be_closed_from_an_event) {
    shake_hands();
    right.closes_on_data = true;
    end_fill(&left, MIB);
    stream_end(left.stream);
    TURN_UNTIL(left.ended);
    cr_expect_null(right.stream);
}

Test(tls, a_silent_peer_runs_out_of_time) {
    make_client(HOST, true);
    TURN_UNTIL(left.broken);
    cr_expect(strstr(left.why.message, "took more than 10 s"));
}
