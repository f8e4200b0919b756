/* registry.c: an image in a registry, as the OCI distribution specification has it. */
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "config/image_name.h"
#include "image/bounds.h"
#include "image/login.h"
#include "image/origin.h"

#define MANIFEST_TYPES                                                                             \
    "application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json, "        \
    "application/vnd.docker.distribution.manifest.list.v2+json, "                                  \
    "application/vnd.docker.distribution.manifest.v2+json"
#define MAX_RESUMPTIONS 10

struct download {
    struct flow flow;
    char path[sizeof "manifests/" + IMAGE_TAG_SIZE];
    struct web_request request; /* its offset is where the last attempt began */
    uint64_t received;
    int resumptions;
};

struct pull {
    struct origin origin;
    struct login login;
    struct download download;
};

/* A blob that breaks off is taken up where it was, as long as each attempt brings something. */
static bool resume(struct pull *pull) {
    struct download *download = &pull->download;
    struct wb_error ignored;
    if (!download->request.has_digest || download->received == download->request.offset ||
        ++download->resumptions > MAX_RESUMPTIONS)
        return false;
    download->request.offset = download->received;
    return login_get(&pull->login, download->request, &ignored) == 0;
}

static ssize_t read_download(struct flow *flow, const void **bytes, struct wb_error *err) {
    struct pull *pull = CONTAINER_OF(flow, struct pull, download.flow);
    struct flow *body = &pull->login.web.body;
    struct wb_error failure;
    ssize_t got;
    while ((got = body->read(body, bytes, &failure)) < 0)
        if (failure.code != WB_UPSTREAM || !resume(pull)) {
            *err = failure;
            (void)fetch_go_on(pull->origin.fetch, err);
            return -1;
        }
    pull->download.received += (uint64_t)got;
    return got;
}

static void close_download(struct flow *flow) {
    (void)flow;
}

static struct flow *begin_download(struct pull *pull, bool is_manifest, const char *reference,
                                   struct wb_error *err) {
    struct download *download = &pull->download;
    *download = (struct download){ .flow = { .read = read_download, .close = close_download },
                                   .request = { .url = download->path,
                                                .accept = is_manifest ? MANIFEST_TYPES : NULL,
                                                .has_digest = !is_manifest } };
    (void)snprintf(download->path, sizeof download->path, "%s/%s",
                   is_manifest ? "manifests" : "blobs", reference);
    return login_get(&pull->login, download->request, err) < 0 ? NULL : &download->flow;
}

static struct flow *open_blob(struct origin *origin, const struct blob *blob,
                              struct wb_error *err) {
    return begin_download(CONTAINER_OF(origin, struct pull, origin), blob->is_manifest,
                          blob->digest.text, err);
}

/* For a tag, the registry's own word is all there is. The digest of a signed manifest of schema 1
 * is not that of its bytes, and it is refused later for what it is. */
static const char *promised_digest(struct pull *pull) {
    const struct image_name *name = pull->origin.fetch->name;
    struct web *web = &pull->login.web;
    if (*name->digest)
        return name->digest;
    if (strstr(web_header(web, "Content-Type", 0) ?: "", "+prettyjws"))
        return NULL;
    const char *digest = web_header(web, "Docker-Content-Digest", 0);
    return digest_is_valid(digest) ? digest : NULL;
}

static json_t *read_named(struct pull *pull, struct flow *body, struct wb_error *err) {
    AUTO_BUFFER struct buffer text = { 0 };
    if (flow_collect(body, IMAGE_MAX_DOCUMENT, &text, err) < 0)
        return NULL;
    const char *promised = promised_digest(pull);
    struct digest found = digest_of(text.data, text.size);
    if (!promised || text_equal(promised, found.text))
        return document_json(&text, err);
    wb_fail(err, WB_INVALID, "it is corrupt: its bytes have the digest %s, not %s", found.text,
            promised);
    return NULL;
}

static int describe_pull(struct origin *origin, struct wb_error *err) {
    struct pull *pull = CONTAINER_OF(origin, struct pull, origin);
    const struct image_name *name = origin->fetch->name;
    const char *reference = *name->digest ? name->digest : name->tag;
    AUTO_FLOW struct flow *body = begin_download(pull, true, reference, err);
    if (!body && err->code == WB_NOT_FOUND)
        return wb_fail(err, WB_NOT_FOUND, "%s has no image %s with the %s %s", name->host,
                       name->repository, *name->digest ? "digest" : "tag", reference);
    if (!body)
        return -1;
    json_auto_t *manifest = read_named(pull, body, err);
    return manifest ? origin_follow_manifest(origin, manifest, err)
                    : wb_explain(err, "its manifest");
}

static void free_pull(struct origin *origin) {
    struct pull *pull = CONTAINER_OF(origin, struct pull, origin);
    login_done(&pull->login);
    free(pull);
}

struct origin *registry_origin(struct wb_fetch *fetch) {
    static const struct origin_kind kind = { describe_pull, open_blob, free_pull };
    AUTO_FREE char *name = image_name_spell(fetch->name);
    struct pull *pull = NEW(struct pull);
    pull->origin.kind = &kind;
    pull->origin.fetch = fetch;
    pull->origin.print = digest_printf("registry %s", name);
    login_init(&pull->login, fetch);
    return &pull->origin;
}
