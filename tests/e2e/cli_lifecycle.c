/* The command line's part in sleep, checkpoints and crashes. */
#include "cli.h"
#include "states.h"

static const char *complaint(const struct outcome *outcome, int status) {
    EXPECT_EXIT(outcome, status);
    return buffer_text(&outcome->err);
}

E2E(cli, sessions_are_put_to_sleep_and_woken_by_id_or_by_label) {
    SERVE();
    const struct session *first = create("{'labels': {'job': 'a'}}"), *second = create("{}");
    cr_assert_str_empty(CLI("suspend", first->id, second->id));
    EXPECT_JSON(get(second->path), "{'state': 'suspended'}");

    cr_assert_str_eq(CLI("hibernate", "--label", "job=a"), format("%s\n", first->id));
    cr_assert_str_eq(CLI("ls", "-q", "--state", "hibernated"), format("%s\n", first->id));
    EXPECT_TEXT(CLI("ls"), "suspended");

    EXPECT_JSON(cli_json(CLI("resume", "--json", first->id, second->id)),
                "{'sessions': [{'state': 'running', 'generation': 2},"
                "              {'state': 'running', 'generation': 1}]}");
    EXPECT_TEXT(complaint(cli(ARGV("suspend")), 2), "warmbox suspend --help");
}

E2E(cli, a_session_that_refuses_is_named_and_does_not_stop_the_others) {
    SERVE();
    const struct session *unsaved = create("{'checkpoint': {'when': 'never'}}");
    const struct session *other = create("{}");
    EXPECT_REFUSAL(cli(ARGV("hibernate", unsaved->id, other->id)), unsaved->id);
    EXPECT_JSON(get(other->path), "{'state': 'hibernated'}");
}

E2E(cli, create_takes_a_policy_and_show_prints_it) {
    SERVE(.template = POOL_OF(1) ", idle: never");
    const json_t *session = cli_json(
        CLI("create", "--json", "--suspend-after", "5m", "--hibernate-after", "Never", "--keep",
            "3", "--checkpoint", "idle", "--exclude", "a", "--exclude", "*.log", "--retain", "0"));
    cr_assert_eq(number_at(session, "idle.suspend_seconds"), 300);
    cr_assert_eq(number_at(session, "checkpoint_policy.retain_seconds"), 0);
    EXPECT_JSON(session, "{'idle': {'hibernate_seconds': null}}");
    EXPECT_TEXT(CLI("show", text_at(session, "id")), "when=idle keep=3 exclude=a,*.log");
    EXPECT_REFUSAL(cli(ARGV("create", "--keep", "11")), "keep");
    EXPECT_REFUSAL(cli(ARGV("create", "--checkpoint", "always")), "when");
}

E2E(cli, a_checkpoint_is_made_listed_and_rolled_back_to) {
    SERVE();
    const struct session *session = create("{}");
    run(session, "echo one >file");
    const char *first = first_line(CLI("checkpoint", session->id, "a & b"));
    run(session, "echo two >file");
    const char *second = text_at(cli_json(CLI("checkpoint", "--json", session->id)), "id");
    EXPECT_TEXT(CLI("checkpoints", session->id), "a & b");
    cr_assert(find(at(cli_json(CLI("checkpoints", "--json", session->id)), "checkpoints"),
                   format("{'id': '%s', 'name': 'a & b'}", first)));

    cr_assert_str_empty(CLI("rollback", session->id, "a & b"));
    cr_assert_str_eq(run(session, "cat file"), "one\n");
    EXPECT_JSON(cli_json(CLI("rollback", "--json", session->id, second)), "{'generation': 3}");
    cr_assert_str_eq(run(session, "cat file"), "two\n");
    EXPECT_REFUSAL(cli(ARGV("rollback", session->id, "missing")), "missing");
    EXPECT_REFUSAL(cli(ARGV("checkpoint", session->id, "caf\xe9")), "UTF-8");
}

E2E(cli, fork_prints_a_new_session_that_has_the_files) {
    SERVE();
    const struct session *source = create("{'env': {'A': '1'}}");
    run(source, "echo old >file");
    CLI("checkpoint", source->id, "old");
    run(source, "echo new >file");

    const char *id = first_line(CLI("fork", source->id, "-e", "B=2"));
    cr_assert_str_eq(CLI("exec", id, "--", "sh", "-c", "echo $A $B $(cat file)"), "1 2 new\n");
    const json_t *older =
        EXPECT_JSON(cli_json(CLI("fork", "--json", source->id, "old", "-l", "try=2")),
                    format("{'forked_from': '%s', 'labels': {'try': '2'}}", source->id));
    cr_assert_str_eq(CLI("exec", text_at(older, "id"), "--", "cat", "file"), "old\n");
}

static void expect_copied_out(const struct session *session, const char *name) {
    cr_assert_str_eq(CLI("cp", format("%s:tree/sub/file", session->id), "-"), "text\n");
    CLI("cp", format("%s:tree", session->id), format("%s/%s", warmbox->folder, name));
    cr_assert_str_eq(on_host(format("cat '%s/%s/sub/file'", warmbox->folder, name)), "text\n");
    EXPECT_REFUSAL(cli(ARGV("cp", format("%s:missing", session->id), "-")), "missing");
}

E2E(cli, cp_reads_a_hibernated_or_retained_session_and_wakes_nothing) {
    SERVE();
    const struct session *session = create("{}");
    run(session, "mkdir -p tree/sub && echo text >tree/sub/file");
    CLI("hibernate", session->id);
    expect_copied_out(session, "hibernated");
    EXPECT_JSON(get(session->path), "{'state': 'hibernated', 'generation': 1}");

    const char *until = text_at(expire(session), "retained_until");
    EXPECT_TEXT(CLI("ls", "--state", "ended"), until);
    expect_copied_out(session, "retained");
}

E2E(cli, cp_into_a_folder_of_a_hibernated_session_wakes_it) {
    SERVE();
    const struct session *session = create("{}");
    run(session, "mkdir docs");
    CLI("hibernate", session->id);
    CLI("cp", host_file("note", "text"), format("%s:docs", session->id));
    cr_assert_str_eq(run(session, "cat docs/note"), "text");
}

E2E(cli, exec_and_cp_warn_when_saving_fails) {
    SERVE(.yaml = "store: {max_bytes: 1MiB}");
    const struct session *session = create("{}");
    const char *id = session->id, *warning = "warning: the session's files are not saved: ";
    cr_assert_str_empty(complaint(cli(ARGV("exec", id, "--", "touch", "small")), 0));

    const char *script = "head -c 4M /dev/urandom >large; exit 3";
    EXPECT_TEXT(complaint(cli(ARGV("exec", id, "--", "sh", "-c", script)), 3), warning);
    EXPECT_TEXT(complaint(cli(ARGV("exec", "--json", id, "--", "true")), 0), warning);
    EXPECT_TEXT(complaint(cli(ARGV("cp", host_file("note", "text"), format("%s:", id))), 0),
                warning);
    EXPECT_TEXT(CLI("ls"), "SAVE_ERROR");
}

E2E(cli, a_session_that_saves_only_before_sleep_draws_no_warning) {
    SERVE();
    const struct session *session = create("{'checkpoint': {'when': 'idle'}}");
    cr_assert_str_empty(complaint(cli(ARGV("exec", session->id, "--", "touch", "file")), 0));
}

E2E(cli, a_crash_loses_a_command_plainly_and_brings_back_one_marked_restart) {
    SERVE();
    const struct session *session = create("{}");
    const char *script = "echo serving; exec sleep 600";
    const char *server =
        first_line(CLI("exec", session->id, "--background", "--restart", "sh", "-c", script));
    pid_t client = begin_cli(format("exec %s sh -c 'echo up; exec sleep 600'", session->id), -1);
    await_printed("up\n");

    signal_process(session->agent, SIGKILL);
    cr_assert_eq(process_wait(client), 125);
    await_printed("the command was lost: its sandbox died");
    expect_working(session);
    const char *path = under(session, format("execs/%s", server));
    WAIT_UNTIL(matches(get(path), "{'status': 'running', 'generation': 2}"));
    EXPECT_TEXT(complaint(cli(ARGV("exec", session->id, "--restart", "true")), 125),
                "needs --background");
}

E2E(cli, run_saves_nothing) {
    SERVE();
    CLI("run", "--", "touch", "file");
    EXPECT_JSON(get("/v1/sessions?state=ended"),
                "{'sessions': [{'checkpoint': null, 'checkpoint_policy': {'when': 'never'}}]}");
}
