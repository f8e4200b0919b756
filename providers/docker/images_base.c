/* The image that a template names: the engine's own, pulled, loaded from a path, or a bare root. */
#include <fcntl.h>
#include <string.h>

#include "base/fd.h"
#include "base/memory.h"
#include "base/units.h"
#include "config/image_name.h"
#include "image/export.h"
#include "providers/docker/images_private.h"
#include "wire/message.h"

#define LOAD_TIMEOUT_MS (10 * MINUTE_MS)

/* What `native` gives a sandbox with no image, less what the engine and the fitting add. */
static const char nsswitch[] = "passwd: files\ngroup: files\nhosts: files dns\n";
static const char openssl[] = "[req]\ndistinguished_name = name\nx509_extensions = self_signed\n"
                              "[name]\ncommonName = Common name\n"
                              "[self_signed]\nbasicConstraints = critical, CA:true\n";
static const struct images_entry bare_root[] = {
    { "etc", .mode = 0755 },
    { "etc/nsswitch.conf", .mode = 0644, .bytes = nsswitch, .size = sizeof nsswitch - 1 },
    { "etc/os-release", .link = "../usr/lib/os-release" },
    { "etc/pki", .mode = 0755 },
    { "etc/pki/tls", .mode = 0755 },
    { "etc/pki/tls/certs", .mode = 0755 },
    { "etc/pki/tls/certs/ca-bundle.crt", .link = GATE_BUNDLE_PATH },
    { "etc/ssl", .mode = 0755 },
    { "etc/ssl/cert.pem", .link = GATE_BUNDLE_PATH },
    { "etc/ssl/certs", .mode = 0755 },
    { "etc/ssl/certs/ca-certificates.crt", .link = GATE_BUNDLE_PATH },
    { "etc/ssl/openssl.cnf", .mode = 0644, .bytes = openssl, .size = sizeof openssl - 1 },
    { "usr", .mode = 0755 },
    { "var", .mode = 0755 },
    { "var/run", .link = "../run" },
    { "var/tmp", .link = "../tmp" },
    { 0 },
};

static int get_bare(const struct images *images, json_t **base, struct wb_error *err) {
    AUTO_BUFFER struct buffer tar = { 0 };
    images_pack(&tar, bare_root);
    struct images_tag tag = images_tag(images, "bare", &tar);
    int found = images_find(images, tag.text, base, err);
    if (found != 0)
        return found;
    AUTO_FREE char *comment = docker_api_escape(images->signature);
    AUTO_FREE char *path = xasprintf(
        "/images/create?fromSrc=-&repo=%s&message=%s&changes=LABEL+" DOCKER_OWNER_LABEL "=%s",
        tag.text, comment, docker_api_owner(images->api));
    if (images_send(images, "POST", path, &tar, err) < 0)
        return -1;
    return images_inspect(images, tag.text, base, err);
}

/* The archive can be gigabytes, and /tmp is often in memory. */
static int load(const struct images *images, struct wb_fetch *fetch, const char *tag,
                struct wb_error *err) {
    const char *folder = getenv("TMPDIR") ?: "/var/tmp";
    AUTO_FD int fd = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (fd < 0)
        return wb_fail_errno(err, "make a file in %s, which TMPDIR can change", folder);
    if (image_export(fetch, tag, fd, err) < 0)
        return -1;
    struct docker_call call = { .method = "POST",
                                .path = "/images/load?quiet=0",
                                .tar_fd = &fd,
                                .timeout_ms = LOAD_TIMEOUT_MS };
    if (images_follow(images->api, &call, fetch, err) < 0)
        return wb_explain(err, "load it into the Docker engine");
    return 0;
}

static int get_from_path(const struct images *images, struct wb_fetch *fetch, json_t **base,
                         struct wb_error *err) {
    char print[WB_DIGEST_SIZE];
    if (image_fingerprint(fetch, print, err) < 0)
        return -1;
    struct images_tag tag =
        images_tag(images, "loaded", &(struct buffer){ .data = print, .size = strlen(print) });
    int found = images_find(images, tag.text, base, err);
    if (found != 0)
        return found;
    return load(images, fetch, tag.text, err) < 0 ? -1
                                                  : images_inspect(images, tag.text, base, err);
}

static int get_by_name(const struct images *images, struct wb_fetch *fetch, json_t **base,
                       struct wb_error *err) {
    struct image_name name = *fetch->name;
    if (*name.digest) /* it alone counts, and the engine does not record the tag beside it */
        *name.tag = '\0';
    AUTO_FREE char *spelling = image_name_spell(&name);
    int found = fetch->refresh ? 0 : images_find(images, spelling, base, err);
    if (found != 0)
        return found;
    return images_pull(images, fetch, err) < 0 ? -1 : images_inspect(images, spelling, base, err);
}

int images_get_base(const struct images *images, struct wb_fetch *fetch, json_t **base,
                    struct wb_error *err) {
    enum image_kind kind = fetch->name->kind;
    int result = kind == IMAGE_NONE   ? get_bare(images, base, err)
                 : kind == IMAGE_PATH ? get_from_path(images, fetch, base, err)
                                      : get_by_name(images, fetch, base, err);
    return result < 0 ? -1 : 0;
}
