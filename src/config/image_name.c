#include "config/image_name.h"

#include <ctype.h>
#include <regex.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"

/* As the OCI distribution specification has them. */
#define LABEL "[a-z0-9]([a-z0-9-]*[a-z0-9])?"
#define HOST "^(" LABEL "(\\." LABEL ")*|\\[[0-9a-f:]+])(:[0-9]{1,5})?$"
#define COMPONENT "[a-z0-9]+((\\.|_|__|-+)[a-z0-9]+)*"
#define REPOSITORY "^" COMPONENT "(/" COMPONENT ")*$"
#define TAG "^[A-Za-z0-9_][A-Za-z0-9._-]*$"
#define DIGEST "^sha256:[0-9a-f]{64}$"

#define OFFICIAL "library/"

static bool fits(const char *text, size_t size, const char *pattern) {
    regex_t regex;
    if (strlen(text) >= size || regcomp(&regex, pattern, REG_EXTENDED | REG_NOSUB) != 0)
        return false;
    bool matches = regexec(&regex, text, 0, NULL, 0) == 0;
    regfree(&regex);
    return matches;
}

int image_host_parse(const char *text, char host[IMAGE_HOST_SIZE], struct wb_error *err) {
    AUTO_FREE char *lower = xstrdup(text);
    for (char *at = lower; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    if (!fits(lower, IMAGE_HOST_SIZE, HOST))
        return wb_fail(err, WB_INVALID,
                       "expected a registry as HOST or HOST:PORT, with no scheme, user or path");
    bool is_default = text_equal(lower, "index." IMAGE_DEFAULT_HOST);
    text_copy(host, IMAGE_HOST_SIZE, is_default ? IMAGE_DEFAULT_HOST : lower);
    return 0;
}

/* Ends `text` at `at`, unless that is NULL, and returns what followed. */
static const char *cut(char *at) {
    if (at)
        *at++ = '\0';
    return at;
}

static int parse_repository(char *text, struct image_name *name, struct wb_error *err) {
    size_t first = strcspn(text, "/");
    bool has_host = text[first] && (strcspn(text, ".:") < first || text_starts(text, "localhost/"));
    const char *rest = has_host ? cut(text + first) : text;
    if (image_host_parse(has_host ? text : IMAGE_DEFAULT_HOST, name->host, err) < 0)
        return -1;
    if (!fits(rest, sizeof name->repository - strlen(OFFICIAL), REPOSITORY))
        return wb_fail(err, WB_INVALID,
                       "expected [HOST/]NAME[:TAG] with NAME in lower case, or a path that starts "
                       "with / or ./");
    bool official = text_equal(name->host, IMAGE_DEFAULT_HOST) && !strchr(rest, '/');
    (void)snprintf(name->repository, sizeof name->repository, "%s%s", official ? OFFICIAL : "",
                   rest);
    return 0;
}

static int parse_reference(const char *written, struct image_name *name, struct wb_error *err) {
    AUTO_FREE char *text = xstrdup(written);
    const char *digest = cut(strchr(text, '@'));
    const char *tag = cut(strchr(strrchr(text, '/') ?: text, ':'));
    name->kind = IMAGE_REGISTRY;
    if (strstr(written, "://"))
        return wb_fail(err, WB_INVALID, "expected an image's name with no scheme");
    if (digest && !fits(digest, sizeof name->digest, DIGEST))
        return wb_fail(err, WB_INVALID, "expected sha256: and 64 hex digits after the @");
    if (tag && !fits(tag, sizeof name->tag, TAG))
        return wb_fail(err, WB_INVALID,
                       "expected a tag of up to 128 letters, digits, '_', '.' and '-'");
    TEXT_COPY(name->digest, digest ?: "");
    TEXT_COPY(name->tag, tag ?: digest ? "" : "latest");
    return parse_repository(text, name, err);
}

static int parse_path(const char *written, bool has_choice, const char *folder,
                      struct image_name *name, struct wb_error *err) {
    AUTO_FREE char *path = xstrdup(written + (text_starts(written, "./") ? 2 : 0));
    const char *choice = cut(has_choice ? strchr(path, ':') : NULL) ?: "";
    AUTO_FREE char *full = *written == '/' ? xstrdup(path) : xasprintf("%s/%s", folder, path);
    if (!*written || strlen(full) >= sizeof name->path || strlen(choice) >= sizeof name->choice)
        return wb_fail(err, WB_INVALID, "expected a path of 1 to %d bytes", PATH_MAX - 1);
    name->kind = IMAGE_PATH;
    TEXT_COPY(name->path, full);
    TEXT_COPY(name->choice, choice);
    return 0;
}

int image_name_parse(const char *text, const char *folder, struct image_name *name,
                     struct wb_error *err) {
    static const char *const transports[] = { "oci:", "oci-archive:", "docker-archive:" };
    *name = (struct image_name){ 0 };
    TEXT_COPY(name->text, text);
    for (const char *at = text; *at; at++)
        if (iscntrl((unsigned char)*at))
            return wb_fail(err, WB_INVALID, "expected one line");
    if (*text == '~' || *text == '$')
        return wb_fail(err, WB_INVALID, "%c is not expanded; write the path in full", *text);
    for (size_t i = 0; i < COUNT_OF(transports); i++)
        if (text_starts(text, transports[i]))
            return parse_path(text + strlen(transports[i]), true, folder, name, err);
    if (*text == '/' || *text == '.')
        return parse_path(text, false, folder, name, err);
    return parse_reference(text + (text_starts(text, "docker://") ? strlen("docker://") : 0), name,
                           err);
}

char *image_name_spell(const struct image_name *name) {
    if (name->kind == IMAGE_REGISTRY)
        return xasprintf("%s/%s%s%s%s%s", name->host, name->repository, *name->tag ? ":" : "",
                         name->tag, *name->digest ? "@" : "", name->digest);
    return xasprintf("%s%s%s", name->path, *name->choice ? ":" : "", name->choice);
}
