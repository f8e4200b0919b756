/* registry.h: Debian's docker-registry on loopback, with a folder of the caller's own.
 *
 *     struct test_registry *registry = test_registry_start(folder, (struct test_registry_options){
 * 0 }); test_registry_push(registry, image, "team/app", "v1"); // now it is HOST/team/app:v1
 */
#pragma once

#include <stdbool.h>

#include "support/images.h"

#define TEST_REGISTRY_USER "alice"
#define TEST_REGISTRY_PASSWORD "correct horse"

enum test_registry_auth {
    TEST_REGISTRY_OPEN,
    TEST_REGISTRY_HTPASSWD,
    /* Anybody may pull public/..., the user may pull team/..., and nobody anything else. */
    TEST_REGISTRY_TOKEN,
};

struct test_registry_options {
    enum test_registry_auth auth;
    bool tls;         /* with a certificate from `ca_file` */
    bool plain_realm; /* the token issuer speaks plain HTTP even so */
};

struct test_registry {
    char host[32]; /* 127.0.0.1:PORT */
    char *ca_file; /* with TLS or tokens */
    char *folder;  /* the issuer notes each request in its file issued: the user, or "-" */

    struct test_registry_options options; /* private from here */
    int port, port_fd, issuer_port, issuer_port_fd;
    pid_t pid, issuer_pid;
};

/* Returns once it answers. `folder` is made if need be, and is the caller's to remove. */
struct test_registry *test_registry_start(const char *folder, struct test_registry_options options);
void test_registry_stop(struct test_registry *registry); /* its port then refuses connections */
void test_registry_free(struct test_registry *registry); /* accepts NULL */

void test_registry_push(const struct test_registry *registry, const struct test_image *image,
                        const char *repository, const char *tag);
/* Any manifest or index whose parts are there. `reference` is a tag or its digest. */
void test_registry_push_manifest(const struct test_registry *registry,
                                 const struct test_blob *manifest, const char *repository,
                                 const char *reference);
/* The file that it serves a blob from, unchecked. The caller frees the path. */
char *test_registry_blob_path(const struct test_registry *registry, const char *digest);
