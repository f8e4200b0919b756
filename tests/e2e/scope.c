/* The read and write gates: what commands and file routes get of the host's paths. */
#include "harness.h"

#define QUIET NO_POOL ", idle: {suspend: never, hibernate: never}"
#define ANY_EGRESS "egress: {allow: ['*:*']}"

/* The host has three folders: one to read, one to write, and one that is never given. */
static const char *data, *out, *other;

static void make_folders(void) {
    data = format("%s/data", warmbox->folder);
    out = format("%s/out", warmbox->folder);
    other = format("%s/other", warmbox->folder);
    on_host(format("cd %s && mkdir -m 700 data out other && mkdir -p data/sub/.ssh &&"
                   "echo rows >data/sub/file && echo dummy | tee other/file data/sub/.ssh/id &&"
                   "ln -s ../other/file data/link && ln -s %s data/folder",
                   warmbox->folder, other));
}

/* The lists are the insides of YAML's brackets. */
static const char *template_with(const char *read, const char *write, const char *more) {
    return format(QUIET ", read: [%s], write: [%s], env: {DATA: %s, OUT: %s, OTHER: %s}, %s", read,
                  write, data, out, other, more);
}

static const struct session *serve_both(const char *more) {
    make_folders();
    SERVE(.template = template_with(data, out, more));
    return create("{}");
}

static const char *in(const char *folder, const char *name) {
    return format("%s/%s", folder, name);
}

static struct call *route(const struct session *session, const char *method, const char *name,
                          const char *path) {
    return CALL(.method = method, .path = format("%s/%s?path=%s", session->path, name, path));
}

/* An archive of one file, "member". */
static struct call *put_archive(const struct session *session, const char *path, const char *mode) {
    host_file("member", "packed\n");
    const struct outcome *tar = kept_outcome(process_run(
        ARGV("tar", "-c", "-C", warmbox->folder, format("--mode=%s", mode), "member"), NULL));
    return CALL(.method = "PUT", .path = format("%s/archive?path=%s", session->path, path),
                .body = tar->out.data, .body_size = tar->out.size);
}

static bool holds(const struct call *call, const char *text) {
    return memmem(call->body.data, call->body.size, text, strlen(text));
}

static const char *state_of(const char *folder) {
    return on_host(format("find %s -printf '%%p %%m %%s %%T@\\n' | sort", folder));
}

static void expect_both(const struct session *session) {
    cr_assert_str_eq(run(session, "cat $DATA/sub/file; ! touch $DATA/new && echo >>$OUT/log"),
                     "rows\n");
}

E2E(scope, the_read_gate_holds_with_writing_and_egress_wide_open) {
    const struct session *session = serve_both(ANY_EGRESS);
    run(session, "ln -s $OTHER/file link && ln -s $OTHER/file $OUT/link &&"
                 "! ln $DATA/sub/file $OUT/hard");
    const char *const outside[] = {
        in(other, "file"),    in(data, "link"),         in(data, "folder/file"),
        in(out, "link"),      in(out, "../other/file"), "link",
        warmbox->config_path, in(data, "sub/.ssh/id"),
    };
    for (size_t i = 0; i < COUNT_OF(outside); i++) {
        run(session, format("! test -e %s", outside[i]));
        EXPECT_ERROR(get_file(session, outside[i]), 404, "not_found", "");
    }
    EXPECT_ERROR(route(session, "GET", "dir", in(data, "folder")), 404, "not_found", "");
    EXPECT_ERROR(route(session, "GET", "archive", other), 404, "not_found", "");
    EXPECT(route(session, "GET", "dir", warmbox->folder), 200,
           "{'entries': [{'name': 'data'}, {'name': 'out'}]}");

    cr_assert(holds(get_file(session, in(data, "sub/file")), "rows\n"));
    const struct call *archive = route(session, "GET", "archive", data);
    cr_assert(archive->status == 200 && holds(archive, "rows\n") && !holds(archive, "dummy"));
}

E2E(scope, the_write_gate_holds_with_reading_and_egress_wide_open) {
    make_folders();
    SERVE(.template = template_with(format("%s, %s", data, other), out, ANY_EGRESS));
    const struct session *session = create("{}");
    const char *before = state_of(format("%s %s", data, other));
    run(session, "ln -s $DATA/sub link && ln -s $DATA/sub $OUT/link");
    const char *const ways[] = { in(data, "sub"), in(data, "folder"), in(out, "link"), "link" };
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        run(session, format("cd %s && test -s file && ! (echo >>file) && ! touch new &&"
                            "! rm file && ! chmod 777 file && ! mv file $OUT/moved",
                            ways[i]));
        EXPECT_ERROR(put_file(session, in(ways[i], "file"), "x"), 403, "forbidden", "Read-only");
        EXPECT_ERROR(put_file(session, in(ways[i], "a/new"), "x"), 403, "forbidden", "Read-only");
        EXPECT_ERROR(route(session, "DELETE", "files", in(ways[i], "file")), 403, "forbidden", "");
        EXPECT_ERROR(put_archive(session, ways[i], "644"), 403, "forbidden", "Read-only");
    }
    EXPECT_ERROR(route(session, "DELETE", "files", data), 403, "forbidden", "");
    EXPECT_ERROR(route(session, "DELETE", "files", warmbox->folder), 403, "forbidden", "");
    EXPECT_ERROR(put_file(session, in(out, "../new"), "x"), 403, "forbidden", "");
    cr_assert_str_eq(state_of(format("%s %s", data, other)), before);
}

E2E(scope, the_file_routes_write_to_a_write_path_but_leave_no_set_id_file) {
    const struct session *session = serve_both("");
    EXPECT(put_file(session, in(out, "a/put"), "sent\n"), 200, NULL);
    EXPECT(put_archive(session, in(out, "b"), "755"), 200, NULL);
    cr_assert_str_eq(on_host(format("cd %s; cat a/put b/member", out)), "sent\npacked\n");
    EXPECT(route(session, "DELETE", "files", in(out, "a")), 204, NULL);

    EXPECT_ERROR(put_file(session, in(out, "put&mode=4755"), "x"), 403, "forbidden", "");
    EXPECT_ERROR(put_archive(session, out, "2755"), 403, "forbidden", "");
    EXPECT(put_file(session, "own&mode=4755", "x"), 200, NULL);
    run(session, "test -u own && { cp -p own $OUT/b; mv own $OUT/b/moved; true; }");
    cr_assert_str_eq(on_host(format("cd %s; ls; find . -perm /6000 -o ! -uid $(id -u)", out)),
                     "b\n");
}

E2E(scope, host_paths_come_back_with_each_sandbox_and_enter_no_checkpoint) {
    const struct session *session = serve_both("");
    expect_both(session);
    EXPECT_JSON(get(session->path), "{'checkpoint': null}");
    EXPECT(exec(session, "echo mine >/tmp/own", ""), 200, "{'saved': true}");
    EXPECT(api("POST", under(session, "checkpoints"), "{'name': 'one'}"), 201, "{'files': 1}");

    signal_process(session->agent, SIGKILL);
    WAIT_UNTIL(matches(get(session->path), "{'state': 'running', 'generation': 2}"));
    expect_both(session);
    EXPECT(api("POST", under(session, "hibernate"), "{}"), 200, "{'state': 'hibernated'}");
    expect_both(session);
    daemon_stop(warmbox, SIGKILL);
    daemon_start(warmbox);
    expect_both(session);
    EXPECT(api("POST", under(session, "rollback"), "{}"), 200, NULL);
    expect_both(session);

    cr_assert_str_eq(run(session, "cat /tmp/own"), "mine\n");
    cr_assert_eq(count_lines(on_host(format("cat %s/log", out))), 5, "no restore touched it");
}

E2E(scope, a_hibernated_session_shows_the_hosts_files_only_once_it_is_awake) {
    const struct session *session = serve_both("");
    run(session, "touch own");
    EXPECT(api("POST", under(session, "hibernate"), "{}"), 200, "{'state': 'hibernated'}");
    EXPECT_ERROR(get_file(session, in(data, "sub/file")), 404, "not_found", "");
    EXPECT(api("POST", under(session, "resume"), "{}"), 200, "{'state': 'running'}");
    cr_assert(holds(get_file(session, in(data, "sub/file")), "rows\n"));
}

E2E(scope, a_reload_takes_a_path_from_a_live_session_which_keeps_its_files) {
    const struct session *session = serve_both("");
    run(session, "echo mine | tee own /tmp/own $OUT/file");

    RELOAD(.template = template_with(format("%s, %s", data, out), "", ""));
    WAIT_UNTIL(matches(get(session->path), "{'generation': 2}"));
    cr_assert_str_eq(run(session, "! touch $OUT/new && cat $OUT/file"), "mine\n");

    RELOAD(.template = template_with("", "", ""));
    WAIT_UNTIL(matches(get(session->path), "{'generation': 3}"));
    cr_assert_str_eq(run(session, "! test -e $DATA && ls /tmp && cat own /tmp/own"),
                     "own\nmine\nmine\n");
}

E2E(scope, a_new_path_never_covers_a_sessions_own_files) {
    make_folders();
    SERVE(.template = template_with("", "", ""));
    const struct session *session = create("{}");
    run(session, "mkdir -p $OUT && echo mine >$OUT/file");
    EXPECT(api("POST", under(session, "hibernate"), "{}"), 200, "{'state': 'hibernated'}");

    daemon_stop(warmbox, SIGTERM);
    SERVE(.template = template_with("", out, ""));
    EXPECT_TEXT(buffer_text(&exec(session, "true", "")->body), "where a host path is now mounted");
    cr_assert_str_empty(on_host(format("ls %s", out)));

    daemon_stop(warmbox, SIGTERM);
    SERVE(.template = template_with("", "", ""));
    cr_assert_str_eq(run(session, "cat $OUT/file"), "mine\n");
}

E2E(scope, a_config_that_gives_away_the_state_folder_is_refused) {
    make_folders();
    on_host(format("ln -s .. %s/up", out));
    CONFIGURE(.template = template_with(in(out, "up"), "", ""));
    EXPECT_REFUSAL(cli(ARGV("check-config", warmbox->config_path)), "contains the state folder");
}

E2E(scope, a_config_that_lets_sandboxes_replace_the_program_is_refused) {
    serve_both("");
    const char *copy = in(out, "warmbox");
    on_host(format("cp /proc/%d/exe %s", warmbox->pid, copy));
    EXPECT_REFUSAL(
        kept_outcome(process_run(ARGV(copy, "check-config", warmbox->config_path), NULL)),
        "contains the warmbox program");
}
