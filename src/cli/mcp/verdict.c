#include "cli/mcp/verdict.h"

#include "base/text.h"
#include "cli/outcome.h"
#include "cli/remote.h"

static void note_status(struct mcp_call *call, const json_t *exec) {
    const char *status = remote_text(exec, "status"), *end_reason = remote_text(exec, "end_reason");
    if (text_equal(status, "running"))
        mcp_note(call, "running with id %s; read_output follows it, and kill_command ends it",
                 remote_text(exec, "id"));
    else if (text_equal(status, "exited"))
        mcp_note(call, "exit code %.0f", remote_number(exec, "exit_code"));
    else if (text_equal(status, "timeout"))
        mcp_note(call,
                 "killed at its timeout, after %.1f s; give it a longer timeout, or run it with "
                 "background",
                 remote_number(exec, "duration_ms") / 1000);
    else if (text_equal(status, "oom"))
        mcp_note(call, "killed at the sandbox's cap on memory");
    else if (text_equal(status, "lost"))
        mcp_note(call, "lost: its sandbox went away under it, with all processes and unsaved "
                       "changes; it is not run again, so check what it had done");
    else if (*end_reason)
        mcp_note(call, "killed because the session ended: %s", end_reason);
    else if (remote_number(exec, "signal") > 0)
        mcp_note(call, "killed by signal %.0f", remote_number(exec, "signal"));
    else
        mcp_note(call, "killed");
}

static void note_denials(struct mcp_call *call, const json_t *messages) {
    for (size_t i = 0; i < json_array_size(messages); i++)
        if (json_is_string(json_array_get(messages, i)))
            mcp_note(call, "%s", json_string_value(json_array_get(messages, i)));
}

bool verdict_note(struct mcp_call *call, const json_t *exec) {
    const char *status = remote_text(exec, "status");
    bool failed = !text_equal(status, "running") &&
                  (!text_equal(status, "exited") || remote_number(exec, "exit_code") != 0);
    note_status(call, exec);
    AUTO_BUFFER struct buffer caps = { 0 };
    outcome_name_caps(&caps, exec);
    if (failed && caps.size > 0 && !text_equal(status, "timeout") && !text_equal(status, "oom"))
        mcp_note(call, "it ran into the sandbox's cap on %s", caps.data);
    note_denials(call, json_object_get(exec, "egress_denied"));
    if (mcp_session_has_moved_on(call->session, (uint64_t)remote_number(exec, "generation")))
        mcp_note(call, "the sandbox was replaced after a long sleep or a crash: saved files were "
                       "kept, but earlier processes are gone");
    return failed;
}
