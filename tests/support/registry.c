#include "support/registry.h"

#include <curl/curl.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>

#include "base/fd.h"
#include "base/memory.h"
#include "support/net.h"
#include "support/process.h"
#include "support/wait.h"

#define PROGRAM WARMBOX_UNPACKED "/docker-registry/docker-registry"
#define PUSHER "pusher" /* who has the same password, and may do anything */
#define PASSWORD_HASH "$2b$04$abcdefghijklmnopqrstuujydOTSfIH/d5oUHpsygqV5X9xJLQc6e" /* bcrypt */

extern const char issuer_program[];

/* One certificate is the CA, the server's, and the signer of tokens. */
static const char certificate_script[] =
    "cd \"$1\" && openssl req -x509 -config /dev/null -newkey rsa:2048 -noenc -days 2 "
    "-subj /CN=registry -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out ca.pem";

struct exchange {
    const char *method, *url, *token;
    const struct test_blob *body;
    struct buffer reply;
    char *location;
};

static void exchange_done(struct exchange *exchange) {
    buffer_done(&exchange->reply);
    free(exchange->location);
}
#define AUTO_EXCHANGE __attribute__((cleanup(exchange_done)))

static size_t on_reply(char *bytes, size_t one, size_t size, void *reply) {
    (void)one;
    buffer_append(reply, bytes, size);
    return size;
}

static CURL *prepare(const struct test_registry *registry, struct exchange *exchange) {
    CURL *easy = curl_easy_init();
    curl_easy_setopt(easy, CURLOPT_URL, exchange->url);
    curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, exchange->method);
    curl_easy_setopt(easy, CURLOPT_PROXY, "");
    curl_easy_setopt(easy, CURLOPT_CAINFO, registry->ca_file);
    curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, (long)wait_patience_ms());
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_reply);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, &exchange->reply);
    curl_easy_setopt(easy, CURLOPT_USERPWD, PUSHER ":" TEST_REGISTRY_PASSWORD);
    curl_easy_setopt(easy, CURLOPT_XOAUTH2_BEARER, exchange->token);
    curl_easy_setopt(easy, CURLOPT_HTTPAUTH, exchange->token ? CURLAUTH_BEARER : CURLAUTH_BASIC);
    if (exchange->body) {
        curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE, (long)exchange->body->bytes.size);
        curl_easy_setopt(easy, CURLOPT_POSTFIELDS, buffer_text(&exchange->body->bytes));
    }
    return easy;
}

/* Returns the status, or 0 if there is no reply. */
static long perform(const struct test_registry *registry, struct exchange *exchange) {
    CURL *easy = prepare(registry, exchange);
    AUTO_FREE char *type =
        xasprintf("Content-Type: %s", exchange->body ? exchange->body->media_type : "");
    struct curl_slist *headers = curl_slist_append(NULL, type);
    struct curl_header *location;
    long status = 0;
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, headers);
    if (curl_easy_perform(easy) == CURLE_OK)
        curl_easy_getinfo(easy, CURLINFO_RESPONSE_CODE, &status);
    if (curl_easy_header(easy, "Location", 0, CURLH_HEADER, -1, &location) == CURLHE_OK)
        exchange->location = xstrdup(location->value);
    curl_easy_cleanup(easy);
    curl_slist_free_all(headers);
    return status;
}

static void must_perform(const struct test_registry *registry, struct exchange *exchange) {
    long status = perform(registry, exchange);
    if (status / 100 != 2)
        support_fail("%s gave %ld: %s", exchange->url, status, buffer_text(&exchange->reply));
}

static char *url_of(const struct test_registry *registry, const char *repository, const char *kind,
                    const char *reference) {
    return xasprintf("http%s://%s/v2/%s/%s/%s", registry->options.tls ? "s" : "", registry->host,
                     repository, kind, reference);
}

static bool has_secure_realm(const struct test_registry *registry) {
    return registry->options.tls && !registry->options.plain_realm;
}

static char *realm_of(const struct test_registry *registry) {
    return xasprintf("http%s://127.0.0.1:%d/token", has_secure_realm(registry) ? "s" : "",
                     registry->issuer_port);
}

static void put_file(const struct test_registry *registry, const char *name, const char *text) {
    AUTO_FD int folder = folder_open(AT_FDCWD, registry->folder, 0700);
    AUTO_FD int fd = openat(folder, name, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fd < 0 || fd_write_all(fd, text, strlen(text)) < 0)
        support_fail("write the registry's %s: %s", name, strerror(errno));
}

static void write_settings(const struct test_registry *registry) {
    const char *folder = registry->folder;
    AUTO_FREE char *realm = realm_of(registry);
    AUTO_BUFFER struct buffer text = { 0 };
    buffer_printf(&text,
                  "version: 0.1\nstorage: {filesystem: {rootdirectory: '%s/store'}}\n"
                  "http:\n  addr: '%s'\n",
                  folder, registry->host);
    if (registry->options.tls)
        buffer_printf(&text, "  tls: {certificate: '%s/ca.pem', key: '%s/key.pem'}\n", folder,
                      folder);
    if (registry->options.auth == TEST_REGISTRY_HTPASSWD)
        buffer_printf(&text, "auth: {htpasswd: {realm: tests, path: '%s/htpasswd'}}\n", folder);
    if (registry->options.auth == TEST_REGISTRY_TOKEN)
        buffer_printf(&text,
                      "auth: {token: {realm: '%s', service: 'the registry', issuer: tests, "
                      "rootcertbundle: '%s/ca.pem'}}\n",
                      realm, folder);
    put_file(registry, "registry.yml", text.data);
    put_file(registry, "htpasswd",
             TEST_REGISTRY_USER ":" PASSWORD_HASH "\n" PUSHER ":" PASSWORD_HASH "\n");
    put_file(registry, "issued", "");
}

static void make_certificate(struct test_registry *registry) {
    AUTO_OUTCOME struct outcome made =
        process_run(ARGV("sh", "-c", certificate_script, "sh", registry->folder), NULL);
    if (made.status != 0)
        support_fail("make a certificate: %s", buffer_text(&made.err));
    registry->ca_file = xasprintf("%s/ca.pem", registry->folder);
}

static void start_issuer(struct test_registry *registry) {
    AUTO_FREE char *realm = realm_of(registry);
    registry->issuer_pid =
        process_start_server(ARGV("/usr/bin/python3", "-Ic", issuer_program, registry->folder,
                                  realm, TEST_REGISTRY_PASSWORD));
}

static bool answers(const struct test_registry *registry) {
    if (!process_alive(registry->pid))
        support_fail(PROGRAM " did not start; `./dev install` unpacks it");
    AUTO_FREE char *url = url_of(registry, "any", "tags", "list");
    AUTO_EXCHANGE struct exchange exchange = { .url = url };
    return perform(registry, &exchange) != 0;
}

struct test_registry *test_registry_start(const char *folder,
                                          struct test_registry_options options) {
    struct test_registry *registry = NEW(struct test_registry);
    registry->folder = xstrdup(folder);
    registry->options = options;
    registry->port_fd = net_reserve(&registry->port);
    registry->issuer_port_fd = net_reserve(&registry->issuer_port);
    (void)snprintf(registry->host, sizeof registry->host, "127.0.0.1:%d", registry->port);
    write_settings(registry);
    if (options.tls || options.auth == TEST_REGISTRY_TOKEN)
        make_certificate(registry);
    AUTO_FREE char *settings = xasprintf("%s/registry.yml", folder);
    registry->pid = process_start(ARGV(PROGRAM, "serve", settings), -1, -1, -1);
    if (options.auth == TEST_REGISTRY_TOKEN)
        start_issuer(registry);
    WAIT_UNTIL(answers(registry));
    return registry;
}

static void end_process(pid_t *pid) {
    if (*pid && kill(*pid, SIGKILL) == 0)
        (void)process_wait(*pid);
    *pid = 0;
}

void test_registry_stop(struct test_registry *registry) {
    end_process(&registry->pid);
    end_process(&registry->issuer_pid);
}

void test_registry_free(struct test_registry *registry) {
    if (!registry)
        return;
    test_registry_stop(registry);
    fd_release(&registry->port_fd);
    fd_release(&registry->issuer_port_fd);
    free(registry->ca_file);
    free(registry->folder);
    free(registry);
}

static char *token_to_push(const struct test_registry *registry, const char *repository) {
    if (registry->options.auth != TEST_REGISTRY_TOKEN)
        return NULL;
    AUTO_FREE char *realm = realm_of(registry);
    AUTO_FREE char *url =
        xasprintf("%s?service=the+registry&scope=repository:%s:pull,push", realm, repository);
    AUTO_EXCHANGE struct exchange exchange = { .url = url };
    must_perform(registry, &exchange);
    json_auto_t *reply = json_loads(buffer_text(&exchange.reply), 0, NULL);
    return xstrdup(json_string_value(json_object_get(reply, "token")));
}

static void push_blob(const struct test_registry *registry, const struct test_blob *blob,
                      const char *repository, const char *token) {
    AUTO_FREE char *uploads = url_of(registry, repository, "blobs", "uploads/");
    AUTO_EXCHANGE struct exchange begin = { "POST", uploads, .token = token };
    must_perform(registry, &begin);
    AUTO_FREE char *url = xasprintf("%s&digest=%s", begin.location, blob->digest);
    AUTO_EXCHANGE struct exchange finish = { "PUT", url, token, .body = blob };
    must_perform(registry, &finish);
}

void test_registry_push_manifest(const struct test_registry *registry,
                                 const struct test_blob *manifest, const char *repository,
                                 const char *reference) {
    AUTO_FREE char *token = token_to_push(registry, repository);
    AUTO_FREE char *url = url_of(registry, repository, "manifests", reference);
    AUTO_EXCHANGE struct exchange exchange = { "PUT", url, token, .body = manifest };
    must_perform(registry, &exchange);
}

void test_registry_push(const struct test_registry *registry, const struct test_image *image,
                        const char *repository, const char *tag) {
    AUTO_FREE char *token = token_to_push(registry, repository);
    AUTO_TEST_BLOB struct test_blob config = test_image_config(image);
    AUTO_TEST_BLOB struct test_blob manifest = test_image_manifest(image);
    for (size_t i = 0; i < image->layer_count; i++)
        push_blob(registry, &image->layers[i].blob, repository, token);
    push_blob(registry, &config, repository, token);
    test_registry_push_manifest(registry, &manifest, repository, tag);
}

char *test_registry_blob_path(const struct test_registry *registry, const char *digest) {
    const char *hex = strchr(digest, ':') + 1;
    return xasprintf("%s/store/docker/registry/v2/blobs/sha256/%.2s/%s/data", registry->folder, hex,
                     hex);
}
