#include "cli/lease.h"

#include <sys/param.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/units.h"
#include "cli/remote.h"

#define TERM_MS (2 * MINUTE_MS)
#define RENEWAL_MS (20 * SECOND_MS)
/* A renewal that reached past the lifetime would be refused, and it takes time to arrive. */
#define MARGIN_MS SECOND_MS

static void set_term(json_t *request, uint64_t term_ms) {
    json_object_set_new(request, "expires_in", json_string(unit_format(WB_UNIT_MS, term_ms).text));
}

static json_t *claim(struct http_client *client, json_t *request, struct wb_error *err) {
    /* The term runs from the claim, so it has to cover the wait for capacity too. */
    double wait_seconds = json_number_value(json_object_get(request, "wait"));
    set_term(request, TERM_MS + (uint64_t)(wait_seconds * 1000));
    json_t *session = remote_call(client, "POST", "/v1/sessions", request, REMOTE_PATIENT, err);
    if (session || err->code != WB_INVALID)
        return session;
    /* Either the lifetime is shorter than the term, and so does its job, or this fails again. */
    json_object_del(request, "expires_in");
    return remote_call(client, "POST", "/v1/sessions", request, REMOTE_PATIENT, err);
}

int lease_claim(struct cli_lease *lease, struct http_client *client, json_t *request,
                struct wb_error *err) {
    uint64_t asked_at_ms = clock_steady_ms();
    json_auto_t *session = claim(client, request, err);
    if (!session)
        return -1;
    const json_t *lifetime =
        json_object_get(json_object_get(session, "limits"), "lifetime_seconds");
    uint64_t lifetime_ms = (uint64_t)(json_number_value(lifetime) * 1000);
    *lease = (struct cli_lease){
        .id = xstrdup(remote_text(session, "id")),
        .renew_at_ms = lifetime_ms > TERM_MS + MARGIN_MS ? asked_at_ms + RENEWAL_MS : NEVER,
        .last_until_ms = asked_at_ms + lifetime_ms - MARGIN_MS,
    };
    return 0;
}

int lease_wait_ms(const struct cli_lease *lease) {
    uint64_t left_ms = clock_until(clock_steady_ms(), lease->renew_at_ms);
    return (int)MIN(left_ms, HOUR_MS);
}

void lease_renew(struct cli_lease *lease, struct http_client *client) {
    uint64_t now_ms = clock_steady_ms();
    if (now_ms < lease->renew_at_ms)
        return;
    lease->renew_at_ms = NEVER;
    if (now_ms >= lease->last_until_ms)
        return;
    uint64_t left_ms = lease->last_until_ms - now_ms;
    json_auto_t *request = json_object();
    set_term(request, MIN(left_ms, TERM_MS));
    AUTO_FREE char *path = remote_session_path(lease->id, "");
    struct wb_error err;
    if (remote_tell(client, "PATCH", path, request, &err) < 0 || left_ms > TERM_MS)
        lease->renew_at_ms = now_ms + RENEWAL_MS;
}

int lease_end(struct cli_lease *lease, struct http_client *client, struct wb_error *err) {
    AUTO_FREE char *id = lease->id;
    AUTO_FREE char *path = remote_session_path(id, "");
    if (remote_tell(client, "DELETE", path, NULL, err) == 0)
        return 0;
    return wb_explain(err, "session %s was not deleted, and expires within %s", id,
                      unit_format(WB_UNIT_MS, TERM_MS).text);
}
