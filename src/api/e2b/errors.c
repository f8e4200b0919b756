/* Failures on the control plane, in the shapes from which E2B's SDKs choose an exception. */
#include "api/e2b/control.h"
#include "loop/json.h"

json_t *e2b_error_json(int status, const char *message) {
    return json_pack("{si so}", "code", status, "message", json_text(message));
}

/* The SDKs would try each of these three more times. */
static bool is_pointless_to_repeat(const struct wb_error *error) {
    return error->code == WB_START_FAILED || error->code == WB_OUTCOME_UNKNOWN ||
           (error->code == WB_QUOTA && error->retry_after_ms == 0);
}

void e2b_tell_rest_failure(struct call *call, const struct wb_error *error) {
    int status = error->code == WB_ENDED ? 404 : call_status_of(error->code);
    if (is_pointless_to_repeat(error))
        call_add_header(call, "Should-Retry", "false");
    call_reply(call, status, e2b_error_json(status, error->message));
}
