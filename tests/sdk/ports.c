/* The ways to a server in a sandbox. tests/operator has those that take a browser. */
#include "sdk.h"

E2E(ports, requests_streams_and_websockets_reach_a_server_inside) {
    SERVE();
    NODE("tests/sdk/ports.mjs");
}

E2E(ports, links_lie_beneath_the_configured_url) {
    SERVE(.yaml = "preview_url: HTTPS://Boxes.example.com:443/");
    const char *path = under(create("{}"), "previews");
    EXPECT_TEXT(text_at(EXPECT(api("POST", path, "{'port': 80}"), 200, NULL), "url"),
                ".boxes.example.com/");
    EXPECT(api("POST", "/v2/sandboxes", "{}"), 201, "{'domain': 'boxes.example.com'}");
    EXPECT_ERROR(api("POST", path, "{}"), 400, "invalid", "port");
    EXPECT_ERROR(api("POST", path, "{'port': 80, 'expires_in': '31d'}"), 400, "invalid", "30d");
}
