#include "image/login.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"
#include "config/config.h"
#include "image/blueprint.h"
#include "image/challenge.h"

#define DEFAULT_SERVER "registry-1." IMAGE_DEFAULT_HOST
#define MAX_REPLY (256 * KIB) /* with a token or a refusal */
#define MAX_RETRY_AFTER_MS DAY_MS

static const struct registry_config *settings_of(const struct login *login) {
    static const struct registry_config none;
    return login->web.fetch->registry ?: &none;
}

static const char *host_of(const struct login *login) {
    return login->web.fetch->name->host;
}

static void set_home(struct login *login, bool is_secure) {
    const char *host = host_of(login);
    AUTO_FREE char *url = xasprintf("%s://%s", is_secure ? "https" : "http",
                                    text_equal(host, IMAGE_DEFAULT_HOST) ? DEFAULT_SERVER : host);
    login->web.home = url_site_of(url);
}

void login_init(struct login *login, const struct wb_fetch *fetch) {
    *login = (struct login){ 0 };
    web_init(&login->web, fetch);
    const struct registry_config *settings = settings_of(login);
    set_home(login, !settings->insecure);
    login->web.ca_file = settings->ca_file;
    login->may_turn_plain = login->web.home.is_loopback && !settings->ca_file;
}

void login_done(struct login *login) {
    web_done(&login->web);
    free(login->authorization);
}

static json_t *read_reply(struct web *web, struct wb_error *err) {
    AUTO_BUFFER struct buffer text = { 0 };
    return flow_collect(&web->body, MAX_REPLY, &text, err) < 0 ? NULL : document_json(&text, err);
}

static int throttled(struct login *login, struct wb_error *err) {
    const char *host = host_of(login);
    uint64_t seconds = strtoull(web_header(&login->web, "Retry-After", 0) ?: "", NULL, 10);
    if (settings_of(login)->user)
        wb_fail(err, WB_THROTTLED, "the rate limit of %s has been reached; try later", host);
    else
        wb_fail(err, WB_THROTTLED,
                "the rate limit of %s has been reached; try later, or set registries.%s.user and "
                "password_file",
                host, host);
    err->retry_after_ms = (unsigned)(MIN(seconds, MAX_RETRY_AFTER_MS / SECOND_MS) * SECOND_MS);
    return -1;
}

static int unexpected(struct login *login, struct wb_error *err) {
    struct web *web = &login->web;
    if (web->status == 429)
        return throttled(login, err);
    json_auto_t *reply = read_reply(web, err);
    const char *words =
        document_text(json_array_get(json_object_get(reply, "errors"), 0), "message");
    return wb_fail(err, WB_UPSTREAM, "%s answered %ld%s%.200s", web->site.text, web->status,
                   *words ? ": " : "", words);
}

/* Many registries do not tell a stranger whether an image exists. */
static int needs_password(const struct login *login, struct wb_error *err) {
    return wb_fail(err, WB_UNAUTHORIZED,
                   "%s has no such image, or wants a password for it: set registries.%s.user and "
                   "password_file",
                   host_of(login), host_of(login));
}

static int wrong_password(const struct login *login, struct wb_error *err) {
    if (!settings_of(login)->user)
        return needs_password(login, err);
    return wb_fail(err, WB_UNAUTHORIZED,
                   "%s refused the password of %s: check registries.%s.user and password_file",
                   host_of(login), settings_of(login)->user, host_of(login));
}

static int denied(const struct login *login, struct wb_error *err) {
    if (login->web.status == 401 && text_starts(login->authorization ?: "", "Basic "))
        return wrong_password(login, err);
    if (!settings_of(login)->user)
        return needs_password(login, err);
    return wb_fail(err, WB_FORBIDDEN,
                   "%s has no such image, or does not let %s pull it: check the name, and "
                   "registries.%s.user",
                   host_of(login), settings_of(login)->user, host_of(login));
}

/* NULL if there is no password. */
static char *basic_authorization(const struct registry_config *settings) {
    if (!settings->user)
        return NULL;
    AUTO_FREE char *pair = xasprintf("%s:%s", settings->user, settings->password ?: "");
    AUTO_FREE unsigned char *encoded = xcalloc(strlen(pair) / 3 + 2, 4);
    (void)EVP_EncodeBlock(encoded, (const unsigned char *)pair, (int)strlen(pair));
    return xasprintf("Basic %s", encoded);
}

static int check_realm(const struct login *login, const char *realm, struct wb_error *err) {
    const struct registry_config *settings = settings_of(login);
    struct url_site site = url_site_of(realm ?: "");
    if (!*site.text)
        return wb_fail(err, WB_UPSTREAM, "%s names no HTTP address for tokens", host_of(login));
    bool may_be_plain = settings->insecure || (!login->web.home.is_secure && site.is_loopback);
    if (settings->user && !site.is_secure && !may_be_plain)
        return wb_fail(err, WB_UPSTREAM, "%s wants the password sent in the clear, to %s",
                       host_of(login), site.text);
    return 0;
}

/* The scope is ours, so a registry cannot have a token made for anything but this pull. */
static char *token_url(const struct login *login, const struct challenge *challenge) {
    AUTO_FREE char *scope = xasprintf("repository:%s:pull", login->web.fetch->name->repository);
    char *url = url_add_query(xstrdup(challenge->realm), "scope", scope);
    return challenge->service ? url_add_query(url, "service", challenge->service) : url;
}

static bool fits_a_header(const char *token) {
    const char *at = token;
    while (isgraph((unsigned char)*at))
        at++;
    return at > token && !*at;
}

static int read_token(struct login *login, struct wb_error *err) {
    json_auto_t *reply = read_reply(&login->web, err);
    const char *token = document_text(reply, "token");
    token = *token ? token : document_text(reply, "access_token");
    if (!reply && err->code != WB_INVALID)
        return -1;
    if (!fits_a_header(token))
        return wb_fail(err, WB_UPSTREAM, "%s gave no token", login->web.site.text);
    login->authorization = xasprintf("Bearer %s", token);
    return 0;
}

static int get_token(struct login *login, const struct challenge *challenge, struct wb_error *err) {
    struct web *web = &login->web;
    if (check_realm(login, challenge->realm, err) < 0)
        return -1;
    AUTO_FREE char *url = token_url(login, challenge);
    AUTO_FREE char *basic = basic_authorization(settings_of(login));
    if (web_get(web, &(struct web_request){ .url = url, .authorization = basic }, err) < 0)
        return -1;
    if (web->status == 401 || web->status == 403)
        return web->status == 401 ? wrong_password(login, err) : denied(login, err);
    return web->status == 200 ? read_token(login, err) : unexpected(login, err);
}

static int answer_challenge(struct login *login, struct wb_error *err) {
    AUTO_CHALLENGE struct challenge challenge = { 0 };
    const char *header;
    for (size_t i = 0; (header = web_header(&login->web, "WWW-Authenticate", i)); i++)
        challenge_read(&challenge, header);
    free(login->authorization);
    login->authorization = NULL;
    if (challenge.scheme == CHALLENGE_BEARER)
        return get_token(login, &challenge, err);
    if (challenge.scheme == CHALLENGE_NONE)
        return wb_fail(err, WB_UNAUTHORIZED, "%s wants a login, but neither Basic nor Bearer",
                       host_of(login));
    login->authorization = basic_authorization(settings_of(login));
    return login->authorization ? 0 : needs_password(login, err);
}

static bool is_at_home(const struct web *web) {
    return text_equal(web->site.text, web->home.text);
}

static int send_request(struct login *login, struct web_request request, struct wb_error *err) {
    struct web *web = &login->web;
    AUTO_FREE char *url =
        xasprintf("%s/v2/%s/%s", web->home.text, web->fetch->name->repository, request.url);
    request.url = url;
    request.authorization = login->authorization;
    return web_get(web, &request, err);
}

/* Only a first handshake may show that a registry on loopback speaks plain HTTP. */
static int reach(struct login *login, struct web_request request, struct wb_error *err) {
    struct web *web = &login->web;
    bool may_turn_plain = login->may_turn_plain;
    login->may_turn_plain = false;
    if (send_request(login, request, err) == 0)
        return 0;
    if (!may_turn_plain || web->result != CURLE_SSL_CONNECT_ERROR || !is_at_home(web))
        return -1;
    set_home(login, false);
    return send_request(login, request, err);
}

static int suggest_cure(const struct login *login, struct wb_error *err) {
    CURLcode result = login->web.result;
    if (result == CURLE_PEER_FAILED_VERIFICATION || result == CURLE_SSL_CACERT_BADFILE)
        return wb_fail(err, err->code, "%s; a CA of your own goes in registries.%s.ca_file",
                       err->message, host_of(login));
    if (result == CURLE_SSL_CONNECT_ERROR && is_at_home(&login->web))
        return wb_fail(err, err->code, "%s; if it speaks plain HTTP, set registries.%s.insecure",
                       err->message, host_of(login));
    return -1;
}

/* Each request may meet one challenge, since a token can expire between any two. A site that the
 * registry redirects to may not ask for the password. */
int login_get(struct login *login, struct web_request request, struct wb_error *err) {
    struct web *web = &login->web;
    if (!*web->home.text)
        return wb_fail(err, WB_INVALID, "%s is not a valid host and port", host_of(login));
    if (reach(login, request, err) < 0 ||
        (web->status == 401 && is_at_home(web) &&
         (answer_challenge(login, err) < 0 || reach(login, request, err) < 0)))
        return suggest_cure(login, err);
    if (web->status == (request.offset ? 206 : 200))
        return 0;
    if ((web->status == 401 || web->status == 403) && is_at_home(web))
        return denied(login, err);
    if (web->status == 404)
        return wb_fail(err, WB_NOT_FOUND, "%s does not have it", host_of(login));
    return unexpected(login, err);
}
