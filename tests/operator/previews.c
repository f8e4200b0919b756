/* What a sandbox serves, in a real browser. */
#include "browser.h"

E2E(previews, a_page_runs_on_its_own_origin_and_gets_nothing_of_the_status_page) {
    SERVE();
    const struct session *session = create("{}");
    put_file(session, "index.html", "<p id=said></p><script src=/app.js></script>");
    put_file(session, "app.js",
             "said.textContent = 'kept ' + (sessionStorage.length + localStorage.length)");
    const char *server = background(session, "python3 -um http.server -b 127.0.0.1 8000", "");
    await_output(server, "Serving");
    const char *link = text_at(
        EXPECT(api("POST", under(session, "previews"), "{'port': 8000}"), 200, NULL), "url");
    EXPECT(api("POST", under(session, "suspend"), "{}"), 200, NULL);

    browser_start();
    browser_go(first_line(EXPECT_EXIT(cli(ARGV("page")), 0)));
    browser_await("body", "default");
    cr_assert_gt(json_number_value(browser_value("sessionStorage.length + localStorage.length")),
                 0);
    browser_go(link);
    browser_await("#said", "kept 0");
    const char *probe = format("fetch('%s/healthz').then(() => 'read', () => 'refused').then(text "
                               "=> said.textContent = text) && 0",
                               warmbox->api.url);
    browser_value(probe);
    browser_await("#said", "refused");
}
