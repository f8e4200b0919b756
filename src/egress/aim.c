/* aim.c: finds the one place that a request is meant for. */
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "egress/rewrite.h"

void aim_done(struct aim *aim) {
    free(aim->host);
    free(aim->target);
    *aim = (struct aim){ 0 };
}

/* A failure leaves no half of a place, which a decision would then name. */
static int read_place(struct aim *aim, const char *text, uint16_t usual_port,
                      struct wb_error *err) {
    struct place place;
    if (place_parse(text, usual_port, &place, err) < 0)
        return -1;
    aim->route.place = place;
    return 0;
}

static const char *after_scheme(const char *url, const char *scheme) {
    return strncasecmp(url, scheme, strlen(scheme)) == 0 ? url + strlen(scheme) : NULL;
}

int aim_at_url(struct aim *aim, const char *url, struct wb_error *err) {
    const char *secure = after_scheme(url, "https://");
    const char *host = secure ? secure : after_scheme(url, "http://");
    if (!host)
        return wb_fail(err, WB_INVALID, "the URL must begin with http:// or https://");
    const char *path = host + strcspn(host, "/?");
    aim->host = xstrndup(host, (size_t)(path - host));
    aim->target = xasprintf("%s%s", *path == '/' ? "" : "/", path);
    aim->route.secure = secure;
    if (strchr(aim->host, '@'))
        return wb_fail(err, WB_INVALID, "the URL must not hold a user or a password");
    return read_place(aim, aim->host, secure ? 443 : 80, err);
}

static int check_same(const struct place *named, const struct place *meant, struct wb_error *err) {
    if (place_equal(named, meant))
        return 0;
    return wb_fail(err, WB_FORBIDDEN, "a request for %s is not allowed on a connection to %s",
                   place_format(named).text, place_format(meant).text);
}

static int read_target(const struct message *request, const struct route *tunnel, struct aim *aim,
                       struct wb_error *err) {
    const char *target = buffer_text(&request->line);
    if (strpbrk(target, "#\t "))
        return wb_fail(err, WB_INVALID, "the target holds a fragment or a blank");
    if (!tunnel)
        return aim_at_url(aim, target, err);
    int status = 0;
    if (*target == '/' || (text_equal(target, "*") && text_equal(request->method, "OPTIONS")))
        aim->target = xstrdup(target);
    else if (aim_at_url(aim, target, err) < 0 ||
             check_same(&aim->route.place, &tunnel->place, err) < 0)
        status = -1;
    aim->route = *tunnel;
    return status;
}

/* The client's own spelling is kept, since it may have signed it. */
static int read_host(const struct message *request, struct aim *aim, struct wb_error *err) {
    const struct place *place = &aim->route.place;
    const char *host = fields_find(&request->headers, "Host");
    if (fields_count(&request->headers, "Host") > 1 || (!host && !request->legacy))
        return wb_fail(err, WB_INVALID, "it must have one Host");
    struct place named;
    if (host && place_parse(host, place->port, &named, err) < 0)
        return wb_explain(err, "Host");
    if (host && check_same(&named, place, err) < 0)
        return -1;
    if (host || !aim->host) {
        free(aim->host);
        aim->host = xstrdup(host ? host : place_format(place).text);
    }
    return 0;
}

bool request_offers_websocket(const struct message *request) {
    const char *offer = fields_find(&request->headers, "Upgrade");
    return offer && strcasecmp(offer, "websocket") == 0 && text_equal(request->method, "GET") &&
           !request->legacy && !message_has_body(request);
}

int request_vet(const struct message *request, const struct route *tunnel, struct aim *aim,
                struct wb_error *err) {
    aim->connect = text_equal(request->method, "CONNECT");
    if (aim->connect && tunnel)
        return wb_fail(err, WB_INVALID, "CONNECT does not pass inside a tunnel");
    if (aim->connect)
        return read_place(aim, buffer_text(&request->line), 0, err);
    aim->websocket = request_offers_websocket(request);
    return read_target(request, tunnel, aim, err) < 0 ? -1 : read_host(request, aim, err);
}
