/* `warmbox shell`, on a real terminal. */
#include <fcntl.h>
#include <pty.h>
#include <stdlib.h>
#include <sys/ioctl.h>

#include "cli.h"

struct screen {
    int keys, line; /* the terminal's two ends: the person's, and the client's */
    pid_t client;
    struct termios before;
    struct buffer *shown; /* since the last thing that was awaited */
};

static void type(const struct screen *screen, const char *text) {
    cr_assert_eq(fd_write_all(screen->keys, text, strlen(text)), 0);
}

static void await_shown(const struct screen *screen, const char *part) {
    struct buffer *shown = screen->shown;
    for (uint64_t deadline = wait_deadline();;) {
        ssize_t got = read(screen->keys, buffer_reserve(shown, 4096), 4096);
        buffer_commit(shown, got > 0 ? (size_t)got : 0);
        const char *found = strstr(buffer_text(shown), part);
        if (found) {
            buffer_consume(shown, (size_t)(found - shown->data) + strlen(part));
            return;
        }
        wait_step(deadline, __FILE__, __LINE__, format("\"%s\" in: %s", part, buffer_text(shown)));
    }
}

/* Returns at the first prompt. */
static struct screen open_shell(const char *arguments) {
    struct screen screen = { .shown = kept_buffer() };
    struct winsize size = { .ws_row = 30, .ws_col = 100 };
    cr_assert_eq(openpty(&screen.keys, &screen.line, NULL, NULL, &size), 0);
    cr_assert_eq(fcntl(screen.keys, F_SETFL, O_NONBLOCK), 0);
    cr_assert_eq(tcgetattr(screen.line, &screen.before), 0);
    const char *script =
        format("TERM=vt220 WARMBOX_URL=%s WARMBOX_TOKEN=%s exec setsid -c '%s' shell %s",
               warmbox->api.url, warmbox->api.token, WARMBOX_PROGRAM, arguments);
    screen.client = process_start(ARGV("sh", "-c", script), screen.line, screen.line, screen.line);
    await_shown(&screen, "$ ");
    return screen;
}

/* The quotes keep the echo of the line from passing for its output. */
static void start_job(const struct screen *screen) {
    type(screen, "sh -c 'echo sta\"\"rted; exec sleep 600'\r");
    await_shown(screen, "started");
}

static void expect_end(const struct screen *screen, int status) {
    cr_assert_eq(process_wait(screen->client), status);
    struct termios after = { 0 };
    cr_assert_eq(tcgetattr(screen->line, &after), 0);
    cr_assert_eq(after.c_lflag, screen->before.c_lflag);
    cr_assert_eq(after.c_iflag, screen->before.c_iflag);
    cr_assert_eq(after.c_oflag, screen->before.c_oflag);
}

static void await_nothing_left(const struct session *session) {
    WAIT_UNTIL(!find(at(get(under(session, "execs")), "execs"), "{'status': 'running'}"));
    WAIT_UNTIL(!strstr(run(session, "cat /proc/[0-9]*/comm; true"), "sleep"));
}

E2E(cli_shell, is_a_terminal_in_a_session_that_is_deleted_afterwards) {
    SERVE();
    struct screen screen = open_shell("--command 200ms --env WHO=me --cwd /tmp");
    type(&screen, "shopt -q login_shell && echo \"<$TERM $WHO $PWD $(stty size)>\"\r");
    await_shown(&screen, "<vt220 me /tmp 30 100>");

    struct winsize size = { .ws_row = 50, .ws_col = 132 };
    cr_assert_eq(ioctl(screen.keys, TIOCSWINSZ, &size), 0);
    type(&screen, "until [ \"$(stty size)\" = '50 132' ]; do sleep 0.05; done; echo $((6 * 7))!\r");
    await_shown(&screen, "42!");

    type(&screen, "sleep 0.3; echo $((6 * 8))!\r"); /* longer than limits.command */
    await_shown(&screen, "48!");

    start_job(&screen);
    type(&screen, "\x03");
    await_shown(&screen, "$ ");
    type(&screen, "exit $(($? - 100))\r");
    expect_end(&screen, 128 + SIGINT - 100);
    EXPECT_JSON(get("/v1/sessions"), "{'sessions': []}");
}

E2E(cli_shell, leaves_no_shell_behind_however_it_is_ended) {
    SERVE();
    const struct session *session = create("{}");
    struct screen screen = open_shell(session->id);
    start_job(&screen);
    signal_process(screen.client, SIGUSR1);
    expect_end(&screen, 128 + SIGUSR1);
    await_nothing_left(session);

    screen = open_shell(session->id);
    start_job(&screen);
    fd_release(&screen.keys);
    cr_assert_eq(process_wait(screen.client), 128 + SIGHUP);
    await_nothing_left(session);

    screen = open_shell(session->id);
    type(&screen, "trap '' HUP\r");
    start_job(&screen);
    signal_process(screen.client, SIGTERM);
    expect_end(&screen, 128 + SIGTERM);
    await_nothing_left(session);

    screen = open_shell(session->id);
    destroy(session);
    expect_end(&screen, 128 + SIGKILL);
    await_shown(&screen, "its session ended: deleted\r\n");
}

E2E(cli_shell, runs_input_that_is_no_terminal_as_a_script) {
    SERVE();
    const struct session *session = create("{}");
    struct buffer *script = kept_buffer();
    buffer_puts(script, "echo $A; test -t 1 || echo plain >&2\nexit 3\n");
    const struct outcome *outcome =
        kept_outcome(daemon_cli(warmbox, ARGV("shell", session->id, "-e", "A=1"), script));
    cr_assert_str_eq(EXPECT_EXIT(outcome, 3), "1\n");
    cr_assert_str_eq(buffer_text(&outcome->err), "plain\n");
    cr_assert_str_eq(CLI("shell", session->id), "");

    outcome = cli(ARGV("shell", session->id, "--memory", "64MiB"));
    EXPECT_EXIT(outcome, 125);
    EXPECT_TEXT(outcome->err.data, "--memory is for a new session");
    EXPECT_EXIT(cli(ARGV("shell", "s-missing")), 125);
}
