/* The gates are the agent's and the daemon's, so they hold in a container too. */
#include "egress/rig.h"

E2E(docker, a_container_reaches_only_what_is_allowed_and_never_holds_a_secret) {
    struct docker *engine = own_engine();
    docker_start(engine);
    rig_enter();
    SERVE_GATES(.engine = engine->host, .template = "providers: [docker]");
    const struct session *session = create("{}");
    EXPECT_JSON(session->json, "{'provider': 'docker', 'warm': true}");
    EXPECT_SENT(session, "https://" OPEN, NULL);
    EXPECT_SENT(session, "https://" API, "Bearer " SECRET);
    EXPECT_SENT(session, "--noproxy '*' https://" API, "Bearer " SECRET);
    EXPECT_UNREACHED(session, "https://" DENIED, DENIED, "egress.allow");
    run(session, "! " CURL "--noproxy '*' http://" PUBLIC_ADDRESS);
    run(session, "! env | grep " SECRET);
}
