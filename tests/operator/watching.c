/* The status page in Chromium, and `warmbox top`. */
#include "browser.h"
#include "money.h"

#define MARKUP "<img src=x onerror=window.owned=1></td><script>window.owned=1</script>"
#define ENTER "\xEE\x80\x87"

static void expect_true(const char *expression) {
    cr_assert(json_is_true(browser_value(expression)), "%s", expression);
}

static void act_on_page(const struct session *session, const char *action, const char *state) {
    browser_click(format("aside [data-value=%s]:enabled", action));
    await_state(session, state);
    browser_await("aside .badge", state);
}

static void sign_in(void) {
    browser_go(warmbox->api.url);
    (void)browser_complaints(); /* of the 401 */
    browser_type("#token", "wrong" ENTER);
    browser_await(".refusal", "refused");
    browser_type("#token", format("%s" ENTER, warmbox->api.token));
    browser_await("header", "healthy");
    (void)browser_complaints();
}

static void expect_hostile_text_as_text(const struct session *session) {
    browser_await(".sessions", MARKUP);
    browser_click(format("button[data-value=%s]", session->id));
    browser_await("aside .timeline", "true '" MARKUP "'");
    browser_await("aside .timeline", "exec.finished");
    expect_true("window.owned === undefined && !document.querySelector('img, main script')");
    expect_true(
        "performance.getEntriesByType('resource').every(each => each.name.startsWith(origin))");
    cr_assert_str_eq(browser_complaints(), "[]");
    const int widths[] = { 360, 800, 1400 };
    for (size_t i = 0; i < COUNT_OF(widths); i++) {
        browser_resize(widths[i], 900);
        expect_true("document.documentElement.scrollWidth <= innerWidth");
    }
}

/* One browser serves them all, since it takes seconds to start. */
E2E(watching, the_page_needs_a_token_shows_all_as_text_and_acts_on_a_session) {
    SERVE(.yaml = "budget: {usd: 100}");
    const struct session *session =
        create(format("{'labels': {'note': '" MARKUP "', 'long': '%s'}}", repeated("W", 200)));
    run(session, "true '" MARKUP "'");
    browser_start();
    sign_in();
    browser_await(".charts", "1 running");
    browser_await(".charts", "100%");
    browser_await("[aria-label=Money]", "of $100");
    expect_hostile_text_as_text(session);

    act_on_page(session, "suspend", "suspended");
    act_on_page(session, "resume", "running");
    browser_click("[data-action=confirm]");
    act_on_page(session, "delete", "ended");
    EXPECT(api("PUT", "/v1/budget", "{'usd': 0}"), 200, NULL);
    browser_await(".concerns", "is spent");

    EXPECT(api("DELETE", "/v1/budget", NULL), 204, NULL);
    const char *member = new_member("acme", "{}");
    const struct session *own = create_for("acme"), *foreign = create("{}");
    browser_go(format("%s/#token=%s", warmbox->api.url, member));
    browser_await(".sessions", own->id + strlen(own->id) - 8);
    expect_true(format("!location.hash && !document.body.innerHTML.includes('%s')", foreign->id));
    cr_assert_eq(daemon_stop(warmbox, SIGTERM), 0);
    browser_await("header", "needs attention");
}

E2E(watching, top_shows_pools_budgets_and_sessions_as_text) {
    SERVE(.yaml = "budget: {usd: 100}");
    const struct session *session = create("{'labels': {'note': '\\u001b[2J'}}");
    const char *screen = CLI("top", "--once");
    const char *parts[] = { "running=1", "100.0% warm", "default", "$100.00", session->id };
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        EXPECT_TEXT(screen, parts[i]);
    cr_assert_null(strchr(screen, '\033'));
    EXPECT_TEXT(CLI("page"), format("%s/#token=%s", warmbox->api.url, warmbox->api.token));
    WAIT_UNTIL(count_at(get("/v1/status"), "history") > 0);
    EXPECT(api_as(new_member("acme", "{}"), "GET", "/v1/status", NULL), 403, NULL);
}
