#include "support/internet.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <net/if.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <unistd.h>

#include <linux/ipv6.h>

#include "base/fd.h"
#include "base/memory.h"
#include "support/process.h"
#include "support/wait.h"

extern const char download_program[];

/* The extensions are those that a strict client asks for. */
static const char certificates_script[] =
    "set -e; cd \"$1\"\n"
    "issue() { openssl req -x509 -config /dev/null -newkey ec -pkeyopt ec_paramgen_curve:P-256 \\\n"
    "    -noenc -days 2 -addext subjectKeyIdentifier=hash \"$@\"; }\n"
    "issue -subj '/CN=Test CA' -keyout ca.key -out ca.pem \\\n"
    "    -addext basicConstraints=critical,CA:TRUE -addext keyUsage=critical,keyCertSign\n"
    "issue -subj '/CN=Test server' -keyout server.key -out server.crt -CA ca.pem -CAkey ca.key \\\n"
    "    -addext authorityKeyIdentifier=keyid -addext extendedKeyUsage=serverAuth \\\n"
    "    -addext 'subjectAltName=DNS:*.example.com,DNS:*.packages.example.com'\n"
    "cat server.crt server.key >server.pem\n";

static void must(int result, const char *what) {
    if (result < 0)
        support_fail("%s: %s", what, strerror(errno));
}

void internet_gain_rights(void) {
    if (geteuid() == 0)
        return;
    AUTO_FREE char *users = xasprintf("%u %u 1", geteuid(), geteuid());
    AUTO_FREE char *groups = xasprintf("%u %u 1", getegid(), getegid());
    must(unshare(CLONE_NEWUSER), "enter a user namespace");
    must(file_write(AT_FDCWD, "/proc/self/uid_map", users), "map the user");
    must(file_write(AT_FDCWD, "/proc/self/setgroups", "deny"), "give up setgroups");
    must(file_write(AT_FDCWD, "/proc/self/gid_map", groups), "map the group");
}

static void configure_interface(int family, unsigned long request, void *argument) {
    AUTO_FD int fd = socket(family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    must(fd < 0 ? fd : ioctl(fd, request, argument), "configure the loopback interface");
}

/* On a loopback interface, the whole network of an IPv4 address becomes reachable. */
void internet_add_address(const char *address) {
    static unsigned aliases;
    struct sockaddr_in v4 = { .sin_family = AF_INET };
    struct in6_ifreq v6 = { .ifr6_prefixlen = 128, .ifr6_ifindex = (int)if_nametoindex("lo") };
    if (inet_pton(AF_INET, address, &v4.sin_addr) == 1) {
        struct ifreq alias = { 0 };
        (void)snprintf(alias.ifr_name, sizeof alias.ifr_name, "lo:%u", ++aliases);
        memcpy(&alias.ifr_addr, &v4, sizeof v4);
        configure_interface(AF_INET, SIOCSIFADDR, &alias);
    } else if (inet_pton(AF_INET6, address, &v6.ifr6_addr) == 1) {
        configure_interface(AF_INET6, SIOCSIFADDR, &v6);
    } else {
        support_fail("%s is no address", address);
    }
}

static void enter_network(void) {
    must(unshare(CLONE_NEWNET), "enter a network namespace");
    configure_interface(AF_INET, SIOCSIFFLAGS,
                        &(struct ifreq){ .ifr_name = "lo", .ifr_flags = IFF_UP });
    internet_add_address(OWN_ADDRESS);
    /* This setting belongs to the namespace. */
    must(file_write(AT_FDCWD, "/proc/sys/net/ipv4/ip_unprivileged_port_start", "0"),
         "open the low ports");
}

static void cover_in_etc(const char *folder, const char *name, const char *text) {
    AUTO_FREE char *ours = xasprintf("%s/%s", folder, name);
    AUTO_FREE char *hosts = xasprintf("/etc/%s", name);
    AUTO_FD int folder_fd = folder_open(AT_FDCWD, folder, 0700);
    must(file_replace(folder_fd, name, text, 0644), ours);
    must(mount(ours, hosts, NULL, MS_BIND, NULL), hosts);
}

/* The host's nscd and systemd-resolved would carry a query out, over their Unix sockets. */
static void replace_resolver(const char *folder) {
    must(unshare(CLONE_NEWNS), "enter a mount namespace");
    must(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL), "make the mounts private");
    cover_in_etc(folder, "hosts", "127.0.0.1 localhost\n");
    cover_in_etc(folder, "resolv.conf", "nameserver 127.0.0.1\nsearch .\n");
    cover_in_etc(folder, "nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n");
    if (mount("tmpfs", "/var/run/nscd", "tmpfs", 0, NULL) < 0 && errno != ENOENT)
        support_fail("hide nscd: %s", strerror(errno));
}

struct internet *internet_enter(const char *folder) {
    enter_network();
    replace_resolver(folder);
    AUTO_OUTCOME struct outcome issued =
        process_run(ARGV("sh", "-c", certificates_script, "sh", folder), NULL);
    if (issued.status != 0)
        support_fail("make certificates: %s", buffer_text(&issued.err));
    struct internet *internet = NEW(struct internet);
    internet->folder = xstrdup(folder);
    internet->ca_file = xasprintf("%s/ca.pem", folder);
    internet->server_file = xasprintf("%s/server.pem", folder);
    return internet;
}

void internet_free(struct internet *internet) {
    if (!internet)
        return;
    if (internet->download_server) {
        (void)kill(internet->download_server, SIGKILL);
        (void)process_wait(internet->download_server);
    }
    free(internet->folder);
    free(internet->ca_file);
    free(internet->server_file);
    free(internet);
}

void internet_name(const struct internet *internet, const char *address, const char *names) {
    AUTO_FREE char *path = xasprintf("%s/hosts", internet->folder);
    AUTO_FD int fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    must(fd < 0 ? fd : dprintf(fd, "%s %s\n", address, names), path);
}

void internet_serve_downloads(struct internet *internet) {
    internet_name(internet, PUBLIC_ADDRESS, DOWNLOAD_HOST);
    internet->download_server = process_start_server(
        ARGV("/usr/bin/python3", "-Ic", download_program, PUBLIC_ADDRESS, internet->server_file));
}
