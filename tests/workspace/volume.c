#include "workspace/volume.h"

extern const char manifest_program[];

const char *run_python(const struct session *session, const char *program,
                       const char *const *arguments) {
    json_t *body = json_of("{'argv': ['python3', '-BS', '-c']}");
    json_t *argv = json_object_get(body, "argv");
    json_array_append_new(argv, json_string(program));
    for (; *arguments; arguments++)
        json_array_append_new(argv, json_string(*arguments));
    const struct call *call =
        CALL(.method = "POST", .path = under(session, "exec"), .body = dump(body));
    const json_t *result = EXPECT(call, 200, "{'status': 'exited', 'truncated': false}");
    cr_assert(matches(result, "{'exit_code': 0}"), "%s", text_at(result, "stderr"));
    cr_assert(matches(result, "{'saved': true}"), "not saved: %s", dump(get(session->path)));
    return text_at(result, "stdout");
}

const char *manifest_of(const struct session *session) {
    return run_python(session, manifest_program, (const char *const[]){ NULL });
}

void expect_manifest(const struct session *session, const char *wanted, const char *when) {
    const char *found = manifest_of(session);
    size_t line = 0;
    for (size_t i = 0; wanted[i] && wanted[i] == found[i]; i++)
        if (wanted[i] == '\n')
            line = i + 1;
    cr_assert(text_equal(wanted, found), "%s:\nwanted %s\nfound  %s", when,
              first_line(wanted + line), first_line(found + line));
}

void restore_after_kill(const struct session *session) {
    const json_t *before = EXPECT_JSON(get(session->path), "{'state': 'running'}");
    const char *restored =
        format("{'state': 'running', 'generation': %.0f}", number_at(before, "generation") + 1);
    signal_process((pid_t)number_at(before, "sandbox.pid"), SIGKILL);
    WAIT_UNTIL(matches(get(session->path), restored));
}

void restore_after_hibernation(const struct session *session) {
    EXPECT(api("POST", under(session, "hibernate"), "{}"), 200,
           "{'state': 'hibernated', 'sandbox': null}");
    EXPECT(api("POST", under(session, "resume"), "{}"), 200, "{'state': 'running'}");
}
