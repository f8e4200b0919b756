#include "cli/outcome.h"

#include <signal.h>

#include "base/memory.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/print.h"
#include "cli/remote.h"

/* Being throttled, or printing much, makes no command fail. */
void outcome_name_caps(struct buffer *names, const json_t *exec) {
    const json_t *caps = json_object_get(exec, "caps_hit");
    for (size_t i = 0; i < json_array_size(caps); i++) {
        const char *cap = json_string_value(json_array_get(caps, i));
        if (cap && !text_equal(cap, "cpu") && !text_equal(cap, "output"))
            buffer_printf(names, "%s%s", names->size ? ", " : "", cap);
    }
}

static void report_caps(const json_t *exec) {
    AUTO_BUFFER struct buffer names = { 0 };
    outcome_name_caps(&names, exec);
    if (names.size)
        print_complaint("the command ran into the sandbox's cap on %s", names.data);
}

/* Many tools show only the 403, and not the reason that came with it. */
static void report_denials(const json_t *messages) {
    for (size_t i = 0; i < json_array_size(messages); i++) {
        const char *message = json_string_value(json_array_get(messages, i));
        if (message)
            print_complaint("%s", message);
    }
}

static int exit_status(const json_t *exec) {
    const json_t *code = json_object_get(exec, "exit_code");
    const json_t *signal_number = json_object_get(exec, "signal");
    if (json_is_integer(code))
        return (int)(json_integer_value(code) & 0xFF);
    return EXIT_SIGNAL + (json_is_integer(signal_number)
                              ? (int)(json_integer_value(signal_number) & 0x7F)
                              : SIGKILL);
}

char *outcome_save_error(struct http_client *client, const char *session, const json_t *reply) {
    if (!json_is_false(json_object_get(reply, "saved")))
        return NULL;
    AUTO_FREE char *path = remote_session_path(session, "");
    struct wb_error err;
    json_auto_t *status = remote_call(client, "GET", path, NULL, REMOTE_PROMPT_MS, &err);
    const char *cause = remote_text(status, "save_error");
    return *cause ? xstrdup(cause) : NULL;
}

void outcome_warn_unsaved(struct http_client *client, const char *session, const json_t *reply) {
    AUTO_FREE char *cause = outcome_save_error(client, session, reply);
    if (cause)
        print_complaint("warning: the session's files are not saved: %s", cause);
}

int outcome_report(const json_t *exec) {
    const char *status = remote_text(exec, "status"), *end_reason = remote_text(exec, "end_reason");
    report_denials(json_object_get(exec, "egress_denied"));
    if (text_equal(status, "timeout")) {
        print_complaint("the command was killed at its timeout");
        return EXIT_TIMEOUT;
    }
    if (text_equal(status, "lost")) {
        print_complaint("the command was lost: its sandbox died under it, and it is not run again");
        return EXIT_WARMBOX;
    }
    if (text_equal(status, "oom"))
        print_complaint("the command was killed at the sandbox's cap on memory");
    else if (*end_reason)
        print_complaint("the command was killed because its session ended: %s", end_reason);
    else if (exit_status(exec) != 0)
        report_caps(exec);
    return exit_status(exec);
}
