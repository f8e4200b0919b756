#include "origin.h"

#include <arpa/inet.h>
#include <errno.h>
#include <inttypes.h>
#include <netinet/tcp.h>
#include <openssl/rand.h>
#include <openssl/ssl.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"
#include "support/wait.h"

enum { HEAD_SIZE = 8192, BATCH_SIZE = 256 * 1024 };

static unsigned char noise[BATCH_SIZE];

/* The size that the request asks for, or -1. */
static int64_t read_request(SSL *ssl) {
    char head[HEAD_SIZE] = "", way[8];
    for (int size = 0, got; !strstr(head, "\r\n\r\n"); size += got)
        if ((got = SSL_read(ssl, head + size, HEAD_SIZE - 1 - size)) <= 0)
            return -1;
    int64_t size;
    if (sscanf(head, "GET /%7[a-z]/%" SCNd64, way, &size) != 2)
        return -1;
    return text_equal(way, strstr(head, ORIGIN_SECRET) ? "keyed" : "plain") ? size : -1;
}

/* One system call carries many records. */
static void reply(SSL *ssl, int64_t size) {
    BIO *batch = BIO_new(BIO_f_buffer());
    (void)BIO_set_write_buffer_size(batch, BATCH_SIZE);
    SSL_set0_wbio(ssl, BIO_push(batch, BIO_new_socket(SSL_get_rfd(ssl), BIO_NOCLOSE)));
    AUTO_BUFFER struct buffer head = { 0 };
    buffer_printf(
        &head, "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: %" PRId64 "\r\n\r\n", size);
    int sent = SSL_write(ssl, head.data, (int)head.size);
    for (int64_t left = size; left > 0 && sent > 0; left -= sent)
        sent = SSL_write(ssl, noise, (int)MIN(left, BATCH_SIZE));
    (void)SSL_shutdown(ssl);
    (void)BIO_flush(batch);
}

__attribute__((noreturn)) static void serve(int listener, SSL_CTX *context) {
    (void)prctl(PR_SET_PDEATHSIG, SIGKILL);
    (void)signal(SIGPIPE, SIG_IGN);
    (void)RAND_bytes(noise, sizeof noise);
    for (;;) {
        AUTO_FD int client = accept(listener, NULL, NULL);
        SSL *ssl = SSL_new(context);
        int64_t size = SSL_set_fd(ssl, client) && SSL_accept(ssl) > 0 ? read_request(ssl) : -1;
        if (size >= 0)
            reply(ssl, size);
        SSL_free(ssl);
    }
}

static int listen_on(const char *address) {
    struct sockaddr_in place = { .sin_family = AF_INET, .sin_port = htons(443) };
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (inet_pton(AF_INET, address, &place.sin_addr) != 1 ||
        setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int)) < 0 ||
        bind(listener, (struct sockaddr *)&place, sizeof place) < 0 ||
        listen(listener, SOMAXCONN) < 0)
        support_fail("listen on %s: %s", address, strerror(errno));
    return listener;
}

pid_t origin_start(const char *address, const char *pem_file) {
    SSL_CTX *context = SSL_CTX_new(TLS_server_method());
    if (!context || SSL_CTX_use_certificate_chain_file(context, pem_file) != 1 ||
        SSL_CTX_use_PrivateKey_file(context, pem_file, SSL_FILETYPE_PEM) != 1)
        support_fail("cannot serve TLS with %s", pem_file);
    AUTO_FD int listener = listen_on(address);
    pid_t server = fork();
    if (server < 0)
        support_fail("start the server: %s", strerror(errno));
    if (server == 0)
        serve(listener, context);
    SSL_CTX_free(context);
    return server;
}
