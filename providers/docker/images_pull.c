/* Has the engine pull an image, and puts its complaints into warmbox's terms. */
#include <openssl/evp.h>
#include <string.h>

#include "base/memory.h"
#include "base/units.h"
#include "config/config.h"
#include "loop/json.h"
#include "providers/docker/images_private.h"

#define TIMEOUT_MS (5 * MINUTE_MS)

static void append_base64url(struct buffer *out, const struct buffer *bytes) {
    char *text = buffer_reserve(out, (bytes->size + 2) / 3 * 4 + 1);
    int length =
        EVP_EncodeBlock((unsigned char *)text, (unsigned char *)bytes->data, (int)bytes->size);
    for (char *at = text; (at = strpbrk(at, "+/")); at++)
        *at = *at == '+' ? '-' : '_';
    buffer_commit(out, (size_t)length);
}

static bool has_login(const struct wb_fetch *fetch) {
    return fetch->registry && fetch->registry->user;
}

static void compose_login(const struct wb_fetch *fetch, struct buffer *header) {
    json_auto_t *login =
        json_pack("{so so ss}", "username", json_text(fetch->registry->user), "password",
                  json_text(fetch->registry->password), "serveraddress", fetch->name->host);
    AUTO_BUFFER struct buffer text = { 0 };
    json_append(&text, login);
    buffer_puts(header, "X-Registry-Auth: ");
    append_base64url(header, &text);
}

static bool says(const struct wb_error *err, const char *const *phrases) {
    while (*phrases && !strcasestr(err->message, *phrases))
        phrases++;
    return *phrases != NULL;
}
#define SAYS(err, ...) says(err, (const char *const[]){ __VA_ARGS__, NULL })

static int explain_login(const struct wb_fetch *fetch, struct wb_error *err) {
    const char *host = fetch->name->host;
    err->code = WB_UNAUTHORIZED;
    if (has_login(fetch))
        return wb_explain(err,
                          "%s refused the user or the password: check registries.%s.user and "
                          "password_file",
                          host, host);
    return wb_explain(err, "%s wants a password: set registries.%s.user and password_file", host,
                      host);
}

/* A registry may not say whether a name is unknown or private. */
static int explain_absence(const struct wb_fetch *fetch, struct wb_error *err) {
    const char *host = fetch->name->host;
    err->code = WB_NOT_FOUND;
    return wb_explain(err,
                      "neither the Docker engine nor %s has such an image: check its name and tag, "
                      "or, if it is private, registries.%s.user and password_file",
                      host, host);
}

/* The engine gives nearly every failure as a text, which depends on its image store. */
static int explain(const struct wb_fetch *fetch, struct wb_error *err) {
    const char *host = fetch->name->host;
    bool is_absent = err->code == WB_NOT_FOUND;
    if (err->code == WB_SYSTEM)
        err->code = WB_UPSTREAM;
    else if (!is_absent && err->code != WB_INVALID)
        return -1;
    if (SAYS(err, "no basic auth credentials", "unauthorized"))
        return explain_login(fetch, err);
    if (SAYS(err, "verification failed", "unexpected commit digest", "unexpected commit size"))
        return wb_explain(err, "a layer from %s is corrupt: push the image again", host);
    if (is_absent || SAYS(err, "manifest unknown", "pull access denied"))
        return explain_absence(fetch, err);
    if (SAYS(err, "x509:", "HTTP response to HTTPS client"))
        return wb_explain(err,
                          "the Docker engine does not trust %s: give it the CA in its certs.d, or "
                          "list the host in its insecure-registries",
                          host);
    return wb_explain(err, "the Docker engine could not pull it");
}

int images_pull(const struct images *images, struct wb_fetch *fetch, struct wb_error *err) {
    const struct image_name *name = fetch->name;
    AUTO_FREE char *host = docker_api_escape(name->host);
    AUTO_FREE char *path = xasprintf("/images/create?fromImage=%s/%s&tag=%s", host,
                                     name->repository, *name->digest ? name->digest : name->tag);
    AUTO_BUFFER struct buffer header = { 0 };
    if (has_login(fetch))
        compose_login(fetch, &header);
    struct docker_call call = {
        .method = "POST", .path = path, .header = header.data, .timeout_ms = TIMEOUT_MS
    };
    return images_follow(images->api, &call, fetch, err) < 0 ? explain(fetch, err) : 0;
}
