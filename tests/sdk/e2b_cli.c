/* E2B's own command line. Each call starts Node.js, so one story covers many commands. */
#include <fcntl.h>
#include <pty.h>

#include "sdk.h"

static const char program[] = REPOSITORY "/node_modules/@e2b/cli/dist/index.js";

/* The standard output of a command line that must succeed. */
#define E2B(...) EXPECT_EXIT(e2b(NULL, ARGV(__VA_ARGS__)), 0)

static const struct outcome *e2b(const struct buffer *input, const char *const *arguments) {
    return kept_outcome(process_run_with(ARGV("node", program), arguments, input));
}

/* With one space between the columns of a table. */
static const char *squeezed(const char *text) {
    struct buffer *result = kept_buffer();
    for (; *text; text++)
        if (text[0] != ' ' || text[1] != ' ')
            buffer_append(result, text, 1);
    return buffer_text(result);
}

static const struct session *session_of(const char *id) {
    struct session *session = keep(NEW(struct session), free);
    session->id = format("s-%s", id);
    session->path = format("/v1/sessions/%s", session->id);
    return session;
}

static void expect_described(const char *id) {
    const char *list = squeezed(E2B("sandbox", "list"));
    EXPECT_TEXT(list, format("\n%s small small ", id));
    EXPECT_TEXT(list, " Running 1 256 ");
    const char *info = E2B("sandbox", "info", id);
    EXPECT_TEXT(info, format("Sandbox ID: %s\nTemplate ID: small\n", id));
    EXPECT_TEXT(info, "State: running\n");
    EXPECT_TEXT(info, "Internet access: false\n");
    const char *metrics = squeezed(E2B("sandbox", "metrics", id));
    EXPECT_TEXT(metrics, " / 256 MiB | Disk: ");
    EXPECT_TEXT(metrics, " / 64 MiB\n");
}

static void expect_commands_run(const char *id) {
    const struct buffer *input = every_byte(200000);
    const struct outcome *failed =
        e2b(input, ARGV("sandbox", "exec", "--cwd", "/workspace", "--env", "WORD=oops", id,
                        "tee piped | sha256sum; echo $WORD >&2; exit 3"));
    cr_assert_str_eq(EXPECT_EXIT(failed, 3),
                     format("%s  -\n", sha256_of(input->data, input->size)));
    EXPECT_TEXT(buffer_text(&failed->err), "oops\n");
    const char *logs = E2B("sandbox", "logs", id);
    EXPECT_TEXT(logs, "'session.created'");
    EXPECT_TEXT(logs, "tee piped | sha256sum");
}

static void expect_pause_and_resume(const char *id) {
    EXPECT_TEXT(E2B("sandbox", "pause", id), format("%s has been paused", id));
    EXPECT_STATE(session_of(id), "suspended");
    EXPECT_TEXT(E2B("sandbox", "resume", id), format("%s has been resumed", id));
    EXPECT_STATE(session_of(id), "running");
}

E2E(e2b_cli, a_sandbox_is_created_used_paused_copied_and_killed) {
    SERVE(.template = NO_POOL,
          .templates = "small: {" NO_POOL ", limits: {memory: 256MiB, disk: 64MiB}}");
    aim_clients();
    const char *templates = squeezed(E2B("template", "list"));
    EXPECT_TEXT(templates, " default base 1 1024 ");
    EXPECT_TEXT(templates, " small small 1 256 ");

    const char *id = first_line(E2B("sandbox", "create", "--detach", "small"));
    expect_described(id);
    expect_commands_run(id);
    expect_pause_and_resume(id);

    EXPECT_TEXT(E2B("sandbox", "snapshot", "create", "--name", "kept", id),
                "Created snapshot kept:default");
    EXPECT_TEXT(E2B("sandbox", "kill", id), format("%s has been killed", id));
    await_end(session_of(id), "deleted");
    EXPECT_TEXT(E2B("sandbox", "snapshot", "list"), "\nkept:default ");
    const char *copy = first_line(E2B("sandbox", "create", "--detach", "kept"));
    cr_assert_str_eq(run(session_of(copy), "wc -c < piped"), "200000\n");
}

static bool shows(int terminal, struct buffer *screen, const char *part) {
    char bytes[4096];
    for (ssize_t size; (size = read(terminal, bytes, sizeof bytes)) > 0;)
        buffer_append(screen, bytes, (size_t)size);
    return strstr(buffer_text(screen), part);
}

static void type(int terminal, const char *keys) {
    cr_assert_eq(write(terminal, keys, strlen(keys)), (ssize_t)strlen(keys));
}

E2E(e2b_cli, an_attached_sandbox_is_a_terminal_and_ends_with_it) {
    SERVE(.template = NO_POOL);
    aim_clients();
    AUTO_FD int keys = -1, line = -1;
    cr_assert_eq(openpty(&keys, &line, NULL, NULL, &(struct winsize){ .ws_row = 30, .ws_col = 90 }),
                 0);
    cr_assert_eq(fcntl(keys, F_SETFL, O_NONBLOCK), 0);
    pid_t client = process_start(ARGV("node", program, "sandbox", "create"), line, line, line);
    struct buffer *screen = kept_buffer();
    WAIT_UNTIL(shows(keys, screen, "$ "));
    const char *id = text_at(get("/v1/sessions"), "sessions.0.id") + strlen("s-");
    EXPECT_TEXT(buffer_text(screen), id);

    type(keys, "echo $(whoami) $(stty size)\r");
    WAIT_UNTIL(shows(keys, screen, "user 30 90\r"));
    type(keys, "exit\r");
    WAIT_UNTIL(shows(keys, screen, "Closing terminal connection"));
    cr_assert_eq(process_wait(client), 0);
    await_end(session_of(id), "expired");
}
