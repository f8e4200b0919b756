/* Checkpoints that are asked for, and going back to one or branching off from it. */
#include "states.h"

static const json_t *checkpoints_of(const struct session *session) {
    return at(get(under(session, "checkpoints")), "checkpoints");
}

E2E(checkpoints, keep_three_of_ten_keeps_the_newest_and_the_named_until_the_delete) {
    SERVE();
    const struct session *session = create("{'checkpoint': {'keep': 3}}");
    run(session, "mkdir folder; printf abc >first; ln -s first link");
    const json_t *named = EXPECT(act(session, "checkpoints", "{'name': 'start'}"), 201,
                                 "{'name': 'start', 'files': 2, 'bytes': 3}");
    EXPECT_ERROR(act(session, "checkpoints", "{'name': 'start'}"), 409, "conflict", "start");
    const char *ids[10];
    for (size_t i = 0; i < COUNT_OF(ids); i++) {
        run(session, noise("data", "1M"));
        ids[i] = make_checkpoint(session, NULL);
    }

    const json_t *kept = checkpoints_of(session);
    EXPECT_JSON(kept, format("[%s, {}, {}, {'id': '%s'}]", dump(named), ids[9]));
    EXPECT_ERROR(act(session, "rollback", format("{'checkpoint': '%s'}", ids[6])), 404, "not_found",
                 ids[6]);
    WAIT_UNTIL(stored_bytes() < 4 * MIB);
    roll_back(session, "start");
    cr_assert_str_eq(run(session, "echo *"), "first folder link\n");
    destroy(session);
    await_empty_store();
}

E2E(checkpoints, storage_follows_the_change_and_is_shared_and_compressed) {
    SERVE();
    const struct session *session = create("{}");
    run_saved(session, noise("data", "8M"));
    WAIT_UNTIL(stored_bytes() >= 8 * MIB);
    run_saved(session, "cp data copy; (echo inserted; cat data) >shifted; seq 9 | cat >>data");
    run_saved(session, "yes | head -c 16M >text");
    const struct session *copy = fork_of(session, "{}");
    run_saved(copy, "mv data renamed");
    cr_assert_lt(stored_bytes(), 12 * MIB);

    const char *sum = run(copy, "cksum *");
    hibernate(copy);
    destroy(session);
    cr_assert_str_eq(run(copy, "cksum *"), sum);
    destroy(copy);
    await_empty_store();
}

/* Each round lets go of the very chunks that another session is saving. */
E2E(checkpoints, collection_never_takes_what_a_save_is_sharing) {
    SERVE(.template = POOL_OF(2) ", checkpoint: {keep: 1}");
    const struct session *stays = create("{}");
    for (int round = 0; round < 8; round++) {
        const char *write = format("seq %d00000 %d99999 >data", round + 1, round + 1);
        const struct session *leaves = create("{}");
        run_saved(leaves, write);
        struct call *save = begin_exec(stays, write, "");
        client_run((uint64_t)round * 3);
        destroy(leaves);
        EXPECT(call_wait(save), 200, "{'saved': true}");
        hibernate(stays);
        cr_assert_str_eq(run(stays, "wc -l <data"), "100000\n");
    }
    destroy(stays);
    await_empty_store();
}

E2E(checkpoints, a_rollback_discards_the_sandbox_and_can_be_undone) {
    SERVE();
    const struct session *session = create("{'checkpoint': {'when': 'idle'}}");
    const char *untouched = make_checkpoint(session, "untouched");
    run(session, "echo 1 >file");
    const char *first = make_checkpoint(session, "first");
    run(session, "echo 2 >file; touch second");
    const char *second = make_checkpoint(session, NULL);
    run(session, "touch unsaved");
    struct call *command = begin_stream(session, "echo up; sleep 600", "");
    WAIT_UNTIL(*streamed(command, "stdout"));

    EXPECT(act(session, "rollback", ""), 200,
           format("{'state': 'running', 'generation': 2, 'checkpoint': '%s'}", second));
    EXPECT_JSON(stream_exit(command), "{'status': 'lost'}");
    cr_assert_str_eq(run(session, "echo *"), "file second\n");
    WAIT_UNTIL(!*traces_of(session->sandbox));

    suspend(session);
    EXPECT_JSON(roll_back(session, "first"), format("{'checkpoint': '%s'}", first));
    await_event_of(session, "session.rolled_back", format("'checkpoint': '%s'", first));
    cr_assert_str_eq(run(session, "cat *"), "1\n");
    hibernate(session);
    roll_back(session, untouched);
    cr_assert_str_empty(run(session, "ls -A"));
    EXPECT_JSON(roll_back(session, second), "{'generation': 5}");
    cr_assert_str_eq(run(session, "cat file"), "2\n");
    cr_assert_eq(metric("warmbox_crashes_total", NULL), 0);
}

E2E(checkpoints, a_fork_inherits_the_request_and_the_latest_files_and_then_goes_its_own_way) {
    SERVE();
    const struct session *source =
        create("{'env': {'A': 'source', 'B': 'source'}, 'labels': {'team': 'red'},"
               " 'limits': {'pids': 64}, 'idle': {'suspend': 30}, 'checkpoint': {'when': 'idle'}}");
    run(source, "echo 1 >lines");
    make_checkpoint(source, "first");
    run_unsaved(source, "echo 2 >>lines");

    const struct session *copy =
        fork_of(source, "{'env': {'B': 'fork'}, 'labels': {'try': '1'}, 'expires_in': 600}");
    EXPECT_JSON(copy->json, "{'limits': {'pids': 64}, 'idle': {'suspend_seconds': 30},"
                            " 'checkpoint_policy': {'when': 'idle'}, 'labels': {'try': '1'}}");
    cr_assert_eq(json_object_size(at(copy->json, "labels")), 1);
    cr_assert_float_eq(seconds_at(copy->json, "expires_at") - seconds_at(copy->json, "created_at"),
                       600, 0.01);
    cr_assert_str_eq(run(copy, "echo $A $B >>lines; cat lines"), "1\n2\nsource fork\n");
    EXPECT(exec(source, "cat lines", ""), 200, "{'stdout': '1\\n2\\n', 'generation': 1}");

    hibernate(source);
    const struct session *early = fork_of(source, "{'checkpoint': 'first'}");
    EXPECT_JSON(early->json, "{'labels': {'team': 'red'}}");
    cr_assert_gt(seconds_at(early->json, "expires_at"), seconds_at(source->json, "expires_at"));
    EXPECT_STATE(source, "hibernated");
    destroy(source);
    EXPECT_ERROR(act(source, "fork", ""), 410, "ended", "deleted");
    crash(early);
    cr_assert_str_eq(run(early, "cat lines"), "1\n");
}

E2E(checkpoints, many_forks_at_once_each_get_the_files_and_one_with_no_room_leaves_nothing) {
    enum { FORKS = 8 };
    SERVE(.native = format("max_sandboxes: %d", FORKS + 1));
    const struct session *source = create("{}");
    run(source, "echo text >file");
    struct call *forks[FORKS];
    for (int i = 0; i < FORKS; i++)
        forks[i] = begin_act(source, "fork", "");
    for (int i = 0; i < FORKS; i++)
        cr_assert_str_eq(run(session_from(call_wait(forks[i])), "cat file"), "text\n");

    EXPECT_ERROR(act(source, "fork", "{'wait': 0}"), 503, "at_capacity", "");
    cr_assert_eq(count_at(get("/v1/sessions"), "sessions"), FORKS + 1);
}

static const char *listing_of_archive(const struct session *session, const char *folder) {
    const struct call *tar = CALL(.path = under(session, format("archive?path=%s", folder)));
    EXPECT(tar, 200, NULL);
    const char *const *argv = ARGV("sh", "-c", "tar -tv --full-time | sort -k 6");
    return EXPECT_EXIT(kept_outcome(process_run(argv, &tar->body)), 0);
}

E2E(checkpoints, the_files_of_a_hibernated_session_are_read_with_no_sandbox) {
    SERVE(.template = NO_POOL);
    const struct session *session = create("{}");
    run(session, "mkdir -p a/b; seq 100000 >a/big; echo home >~/file; echo tmp >/tmp/file; "
                 "cd a/b; echo text >file; chmod 640 file; ln file twin; mkfifo pipe; "
                 "ln -s file to-file; ln -s /tmp to-tmp; ln -s loop loop; ln -s /etc/passwd out");
    const json_t *listing = get(under(session, "dir?path=a/b"));
    const char *archive = listing_of_archive(session, "a");
    hibernate(session);

    EXPECT_JSON(get(under(session, "dir?path=a/b")), dump(listing));
    EXPECT_JSON(get(under(session, "dir")), "{'entries': [{'name': 'a', 'type': 'dir'}]}");
    cr_assert_str_eq(listing_of_archive(session, "a"), archive);
    cr_assert(text_equal(file_text(session, "a/big"), numbered_lines(100000)));
    cr_assert_str_eq(file_text(session, "/home/user/file"), "home\n");
    cr_assert_str_eq(file_text(session, "a/b/to-file"), "text\n");
    cr_assert_str_eq(file_text(session, "a/b/twin"), "text\n");
    cr_assert_str_eq(file_text(session, "a/../a/b/to-tmp/file"), "tmp\n");
    EXPECT_ERROR(get_file(session, "missing"), 404, "not_found", "missing");
    EXPECT_ERROR(get_file(session, "/etc/passwd"), 404, "not_found", "");
    EXPECT_ERROR(get_file(session, "a/b/out"), 404, "not_found", "");
    EXPECT_ERROR(get_file(session, "a/b/loop"), 400, "invalid", "loop");
    EXPECT_ERROR(get_file(session, "a/b/pipe"), 400, "invalid", "pipe");
    EXPECT_ERROR(get_file(session, "a"), 400, "invalid", "");
    EXPECT_STATE(session, "hibernated");
    cr_assert_eq(metric("warmbox_sandbox_starts_total", NULL), 1);

    EXPECT(api("DELETE", under(session, "files?path=a"), NULL), 204, NULL);
    EXPECT_STATE(session, "running");
}

E2E(checkpoints, an_untouched_volume_sleeps_is_read_and_is_forked_with_none) {
    SERVE();
    const struct session *session = create("{}");
    EXPECT_JSON(hibernate(session), "{'checkpoint': null}");
    EXPECT_JSON(checkpoints_of(session), "[]");
    EXPECT_JSON(get(under(session, "dir")), "{'entries': []}");
    EXPECT_ERROR(get_file(session, "file"), 404, "not_found", "file");
    expect_working(fork_of(session, "{}"));
    expect_working(session);
    cr_assert_eq(stored_bytes(), 0);
}

E2E(checkpoints, a_session_has_at_most_256_with_a_name) {
    SERVE(.yaml = "redis: {fsync: everysec}");
    const struct session *session = create("{}");
    run(session, "touch file");
    for (int i = 0; i < 256; i++)
        make_checkpoint(session, format("%d", i));
    EXPECT_ERROR(act(session, "checkpoints", "{'name': 'more'}"), 413, "too_large", "256");
    make_checkpoint(session, NULL);
    run_saved(session, "touch other");
}

E2E(checkpoints, deleting_one_frees_its_room_and_its_name_but_not_the_one_in_use) {
    SERVE();
    const struct session *session = create("{'checkpoint': {'when': 'idle'}}");
    run(session, noise("data", "2M"));
    const char *id = make_checkpoint(session, "large");
    const char *path = under(session, format("checkpoints/%s", id));
    EXPECT_ERROR(api("DELETE", path, NULL), 409, "conflict", "stands on");
    run(session, "rm data");
    make_checkpoint(session, NULL);
    cr_assert_gt(stored_bytes(), 2 * MIB);
    EXPECT_EXIT(cli((const char *[]){ "rm-checkpoint", session->id, "large", NULL }), 0);
    WAIT_UNTIL(stored_bytes() < MIB);
    EXPECT_ERROR(api("DELETE", path, NULL), 404, "not_found", id);
    make_checkpoint(session, "large");
}
