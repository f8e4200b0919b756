/* internet.h: a small internet of the caller's own, which nothing can leave.
 *
 * It is a network namespace with only a loopback interface, a mount namespace with its own files
 * for the resolver, and a CA. The calling thread, and whatever it starts later, stays there. */
#pragma once

#include <sys/types.h>

/* This looks like a public server's address. It is reachable, but no interface has it. */
#define PUBLIC_ADDRESS "100.128.0.10"
/* This looks public too, but is the host's own. */
#define OWN_ADDRESS "100.128.0.1"
#define DOWNLOAD_HOST "download.example.com"

struct internet {
    char *folder;
    char *ca_file; /* for egress.ca_file */
    /* A server's certificate and key in one file, for *.example.com and *.packages.example.com. */
    char *server_file;
    pid_t download_server; /* private */
};

/* For an ordinary user, enters a user namespace in which the rest is allowed. Call it first, while
 * the process has one thread. It does nothing for root. */
void internet_gain_rights(void);
/* Its files, ca.pem and ca.key among them, go into `folder`, which the caller removes. A name that
 * it has not been given is asked of 127.0.0.1:53. */
struct internet *internet_enter(const char *folder);
void internet_free(struct internet *internet); /* accepts NULL */

/* `names` are separated by spaces. A name that is given again has several addresses. */
void internet_name(const struct internet *internet, const char *address, const char *names);
/* Gives the host one more IPv4 or IPv6 address. */
void internet_add_address(const char *address);
/* Returns once https://DOWNLOAD_HOST/SIZE gives SIZE bytes. It takes port 443. */
void internet_serve_downloads(struct internet *internet);
