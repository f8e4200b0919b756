#include "browser.h"

static struct endpoint driver;
static pid_t driver_pid;
static int reservation = -1;
static char session[100];

/* Takes `body`. */
static const struct call *send_command(const char *route, json_t *body) {
    json_auto_t *taken = body;
    return make_call(&driver, &(struct request){ .method = "POST",
                                                 .path = format("/session%s%s", session, route),
                                                 .body = dump(taken) });
}

static const json_t *command(const char *route, json_t *body) {
    return at(EXPECT(send_command(route, body), 200, NULL), "value");
}

/* The driver is the first process of a PID namespace, so the whole browser ends with it. */
static void stop_driver(void *pid) {
    (void)kill(*(pid_t *)pid, SIGKILL);
    (void)process_wait(*(pid_t *)pid);
    fd_release(&reservation);
}

void browser_start(void) {
    int port;
    reservation = net_reserve(&port);
    (void)snprintf(driver.url, sizeof driver.url, "http://127.0.0.1:%d", port);
    driver_pid = process_start(
        ARGV("unshare", "--map-root-user", "--pid", "--kill-child", "--mount-proc", "sh", "-c",
             "mount -t tmpfs browser /tmp && HOME=/tmp TMPDIR=/tmp exec chromedriver \"$0\"",
             format("--port=%d", port)),
        -1, -1, -1);
    keep(&driver_pid, stop_driver);
    WAIT_UNTIL(call_wait(begin_call(&driver, &(struct request){ .path = "/status" }))->status ==
               200);
    json_t *wishes = json_of(
        "{'capabilities': {'alwaysMatch': {'goog:loggingPrefs': {'browser': 'WARNING'}, "
        "'goog:chromeOptions': {'args': ['--headless', '--no-sandbox', '--disable-gpu', "
        "'--disable-quic', '--no-first-run', '--no-proxy-server', "
        "'--disable-background-networking', "
        "'--disable-component-update', '--disable-sync', '--window-size=1400,1000', "
        "'--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE *.localhost']}}}}");
    TEXT_COPY(session, format("/%s", text_at(command("", json_incref(wishes)), "sessionId")));
}

void browser_go(const char *url) {
    (void)command("/url", json_pack("{ss}", "url", url));
}

void browser_resize(int width, int height) {
    (void)command("/goog/cdp/execute",
                  json_pack("{ss s{si si si sb}}", "cmd", "Emulation.setDeviceMetricsOverride",
                            "params", "width", width, "height", height, "deviceScaleFactor", 1,
                            "mobile", false));
}

const json_t *browser_value(const char *expression) {
    return command("/execute/sync",
                   json_pack("{ss s[]}", "script", format("return %s", expression), "args"));
}

/* The page may replace an element between finding it and using it. */
static bool try_on(const char *selector, const char *action, const char *text) {
    const struct call *found =
        send_command("/element", json_pack("{ss ss}", "using", "css selector", "value", selector));
    if (found->status != 200)
        return false;
    const char *id = text_at(found->json, "value.element-6066-11e4-a52e-4f735466cecf");
    return send_command(format("/element/%s/%s", id, action), json_pack("{ss*}", "text", text))
               ->status == 200;
}

void browser_click(const char *selector) {
    for (uint64_t deadline = wait_deadline(); !try_on(selector, "click", NULL);)
        wait_step(deadline, __FILE__, __LINE__, selector);
}

void browser_type(const char *selector, const char *text) {
    WAIT_UNTIL(try_on(selector, "clear", NULL) && try_on(selector, "value", text));
}

void browser_await(const char *selector, const char *text) {
    const char *expression = format("document.querySelector(`%s`)?.innerText ?? ''", selector),
               *shown;
    for (uint64_t deadline = wait_deadline();
         !strstr(shown = json_string_value(browser_value(expression)), text);)
        wait_step(deadline, __FILE__, __LINE__,
                  format("%s has \"%s\" among: %s", selector, text, shown));
}

const char *browser_complaints(void) {
    return dump(command("/se/log", json_pack("{ss}", "type", "browser")));
}
