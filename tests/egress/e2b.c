/* The gates, as E2B's SDK sets them. */
#include "egress/rig.h"
#include "sdk/sdk.h"

NETWORK(e2b, network_rules_hold_within_the_template) {
    SERVE_GATES();
    for (const char *const *package = ARGV("e2b", "e2b-2.45"); *package; package++) {
        NODE("tests/egress/e2b.mjs", *package, USERS_SECRET);
        expect_authorization(HERE, last_request(), "Bearer " USERS_SECRET);
    }
}
