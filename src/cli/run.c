/* The commands run, exec and shell. */
#include <unistd.h>

#include "base/fd.h"
#include "base/memory.h"
#include "cli/command.h"
#include "cli/outcome.h"
#include "cli/print.h"
#include "cli/relay.h"
#include "cli/remote.h"
#include "cli/signals.h"
#include "loop/json.h"

#define LOGIN_SHELL "command -v bash >/dev/null && exec bash -l; exec sh -l"

static json_t *exec_request(const struct invocation *call, char **argv, struct wb_error *err) {
    json_t *words = json_array();
    json_auto_t *request = json_pack("{so}", "argv", words);
    for (int i = 0; argv[i]; i++) {
        if (json_array_append_new(words, json_string(argv[i])) < 0) {
            wb_fail(err, WB_INVALID, "word %d of the command is not UTF-8 text", i + 1);
            return NULL;
        }
    }
    invocation_copy(call, OPTION_CWD, request, "cwd");
    invocation_copy(call, OPTION_TIMEOUT, request, "timeout");
    invocation_copy(call, OPTION_BACKGROUND, request, "background");
    invocation_copy(call, OPTION_RESTART, request, "restart");
    return json_incref(request);
}

/* Nothing is saved, since the session is about to be deleted. A signal hangs up on the daemon,
 * which then drops the claim. */
static int claim(struct cli_lease *lease, struct http_client *client, const struct invocation *call,
                 int signal_fd, struct wb_error *err) {
    json_auto_t *request = cli_claim_request(call);
    json_object_set_new(request, "checkpoint", json_pack("{ss}", "when", "never"));
    http_client_cancel_on(client, signal_fd);
    int result = lease_claim(lease, client, request, err);
    http_client_cancel_on(client, -1);
    return result;
}

static int relay_in_new_session(struct http_client *client, const struct invocation *call,
                                struct relay_options options, struct wb_error *err) {
    struct cli_lease lease;
    if (claim(&lease, client, call, options.signal_fd, err) < 0) {
        int number = signals_take(options.signal_fd);
        return number ? EXIT_SIGNAL + number : -1;
    }
    options.session = lease.id;
    options.lease = &lease;
    int status = relay_run(client, &options, err);
    struct wb_error leftover;
    if (lease_end(&lease, client, &leftover) < 0 && status >= 0)
        print_complaint("%s", leftover.message);
    return status;
}

int cli_run(const struct invocation *call, struct wb_error *err) {
    json_auto_t *request = exec_request(call, call->operands, err);
    AUTO_CLIENT struct http_client *client = request ? remote_find(err) : NULL;
    AUTO_FD int signal_fd = client ? signals_hold(err) : -1;
    if (signal_fd < 0)
        return -1;
    struct relay_options options = { .request = request,
                                     .pass_input = !call->options[OPTION_NO_STDIN],
                                     .signal_fd = signal_fd };
    return relay_in_new_session(client, call, options, err);
}

static int exec_unattended(struct http_client *client, const struct invocation *call,
                           const json_t *request, struct wb_error *err) {
    AUTO_FREE char *path = remote_session_path(call->operands[0], "/exec");
    json_auto_t *exec = remote_call(client, "POST", path, request, REMOTE_PATIENT, err);
    if (!exec)
        return -1;
    cli_print_made(call, exec);
    outcome_warn_unsaved(client, call->operands[0], exec);
    return call->options[OPTION_BACKGROUND] ? 0 : outcome_report(exec);
}

int cli_exec(const struct invocation *call, struct wb_error *err) {
    if (call->options[OPTION_RESTART] && !call->options[OPTION_BACKGROUND])
        return wb_fail(err, WB_INVALID, "--restart needs --background");
    json_auto_t *request = exec_request(call, call->operands + 1, err);
    AUTO_CLIENT struct http_client *client = request ? remote_find(err) : NULL;
    if (!client)
        return -1;
    invocation_copy(call, OPTION_ENV, request, "env");
    if (call->options[OPTION_BACKGROUND] || call->options[OPTION_JSON])
        return exec_unattended(client, call, request, err);
    AUTO_FD int signal_fd = signals_hold(err);
    if (signal_fd < 0)
        return -1;
    struct relay_options options = { .session = call->operands[0],
                                     .request = request,
                                     .pass_input = !call->options[OPTION_NO_STDIN],
                                     .signal_fd = signal_fd };
    return relay_run(client, &options, err);
}

/* In the background, since that is how a command outlasts `limits.command`. */
static json_t *shell_request(const struct invocation *call, bool on_terminal) {
    const char *term = getenv("TERM");
    json_t *env = json_object();
    if (on_terminal && term && *term)
        json_object_set_new(env, "TERM", json_text(term));
    if (call->options[OPTION_ENV])
        json_object_update(env, call->options[OPTION_ENV]);
    json_t *request =
        json_pack("{ss so sb}", "command", LOGIN_SHELL, "env", env, "background", true);
    invocation_copy(call, OPTION_CWD, request, "cwd");
    return request;
}

int cli_shell(const struct invocation *call, struct wb_error *err) {
    const char *session = call->operands[0];
    if (session &&
        invocation_refuse_claim(call, OPTION_BIT(OPTION_ENV) | OPTION_BIT(OPTION_CWD), err) < 0)
        return -1;
    AUTO_CLIENT struct http_client *client = remote_find(err);
    AUTO_FD int signal_fd = client ? signals_hold_all(err) : -1;
    if (signal_fd < 0)
        return -1;
    bool on_terminal = isatty(STDIN_FILENO);
    json_auto_t *request = shell_request(call, on_terminal);
    struct relay_options options = { .session = session,
                                     .request = request,
                                     .pass_input = true,
                                     .on_terminal = on_terminal,
                                     .signal_fd = signal_fd };
    return session ? relay_run(client, &options, err)
                   : relay_in_new_session(client, call, options, err);
}
