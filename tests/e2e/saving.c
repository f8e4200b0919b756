/* What is saved, and when. */
#include "states.h"

#define PYTHON(program) "python3 -c \"" program "\""

static const char make_tree[] =
    "set -e; mkdir -p a/b empty locked; echo '#!/bin/sh' >a/b/run.sh; chmod 755 a/b/run.sh; "
    "echo home >~/.profile; echo temporary >/tmp/file; : >nothing; "
    "echo odd >\"$(printf 'caf\\351 \\n-')\"; "
    "echo shared >first; ln first a/second; ln first third; "
    "ln -s a/b link; ln -s /missing dangling; mkfifo pipe; "
    "truncate -s 1G sparse; echo middle | dd of=sparse bs=1M seek=500 conv=notrunc status=none; "
    "head -c 1M /dev/urandom >random; echo secret >locked/file; chmod 0 locked/file; "
    "chmod 500 locked; chmod 1777 empty; touch -d '2001-02-03 04:05:06.789' first a; " PYTHON(
        "import os; os.setxattr('first', 'user.note', b'a\\0b')");

static const char describe_tree[] =
    "set -e; find /workspace ~ /tmp -mindepth 1 \\( -type d -printf '%p %m %T@ %u\\n' "
    "-o -printf '%p %y %m %T@ %u %s %n %l\\n' \\) | sort | cat -v; "
    "cat ~/.profile /tmp/* caf* a/second random | sha256sum; "
    "dd if=sparse bs=1M skip=500 count=1 status=none | sha256sum; "
    "test $(stat -c %b sparse) -lt 8192; test first -ef third; " PYTHON(
        "import os; print(os.getxattr('first', 'user.note'))");

static void expect_exact_tree_after_each_kind_of_restore(void) {
    const struct session *session = create("{}");
    run_saved(session, make_tree);
    const char *tree = run(session, describe_tree);
    crash(session);
    cr_assert_str_eq(run(session, describe_tree), tree);

    run_saved(session, "mv a/b moved; rm link; mkdir link; rmdir empty; echo file >empty; "
                       "echo more >>first; chmod 600 random; chmod 700 locked; rm -f locked/file");
    tree = run(session, describe_tree);
    cr_assert_str_eq(run(fork_of(session, "{}"), describe_tree), tree);
    run(session, "cd /tmp; " PYTHON("import socket; socket.socket(socket.AF_UNIX).bind('socket')"));
    hibernate(session);
    cr_assert_str_eq(run(session, describe_tree), tree);
    run(session, "moved/run.sh");
}

E2E(saving, the_whole_volume_comes_back_exactly_but_for_sockets) {
    SERVE();
    expect_exact_tree_after_each_kind_of_restore();
}

E2E(saving, a_volume_in_memory_comes_back_as_exactly) {
    SERVE(.native = "storage: memory");
    expect_exact_tree_after_each_kind_of_restore();
}

E2E(saving, each_kind_of_call_that_says_saved_has_been) {
    SERVE();
    const struct session *session = create("{}");
    run_saved(session, "true");
    EXPECT_JSON(get(session->path), "{'checkpoint': null, 'save_error': null}");

    EXPECT(put_file(session, "in/put", "1"), 200, "{'saved': true}");
    EXPECT_TEXT(text_at(crash(session), "checkpoint"), "c-");
    const struct call *tar = CALL(.path = under(session, "archive?path=in"));
    EXPECT(CALL(.method = "PUT", .path = under(session, "archive?path=tar"), .body = tar->body.data,
                .body_size = tar->body.size),
           200, "{'saved': true}");
    crash(session);
    const struct call *removal = api("DELETE", under(session, "files?path=in"), NULL);
    EXPECT_TEXT(call_header(removal, "Warmbox-Saved"), "true");
    crash(session);
    EXPECT_JSON(stream_exit(begin_stream(session, "printf 2 >streamed", "")), "{'saved': true}");
    crash(session);
    EXPECT(exec(session, "printf 3 >failed; exit 1", ""), 200, "{'saved': true}");
    crash(session);
    const char *job = background(session, "read -r _; printf 4 >job", "'stdin': true");
    EXPECT(api("POST", format("%s/stdin", job), "{'eof': true}"), 200, NULL);
    EXPECT_JSON(await_exit(job), "{'saved': true}");
    crash(session);
    cr_assert_str_eq(run(session, "cat tar/put streamed failed job; test ! -e in"), "1234");
    EXPECT(exec(session, "sleep 600", "'background': true"), 200, "{'saved': false}");
}

E2E(saving, a_call_that_changed_nothing_waits_for_no_write) {
    struct redis *redis = own_redis();
    redis_start(redis, "");
    SERVE(.yaml = format("redis: {url: 'unix://%s', timeout: 5m}", redis->socket));
    const struct session *session = create("{}");
    run_saved(session, "mkdir folder; echo text >folder/file");
    const char *checkpoint = text_at(get(session->path), "checkpoint");

    signal_process(redis->pid, SIGSTOP);
    run_saved(session, "ls -R; cat folder/file; touch /run/scratch /dev/shm/scratch");
    signal_process(redis->pid, SIGCONT);
    cr_assert_str_eq(text_at(get(session->path), "checkpoint"), checkpoint);
}

E2E(saving, background_work_is_saved_with_no_call) {
    SERVE(.template = POOL_OF(2));
    const struct session *sessions[] = { create("{}"), create("{}") };
    background(sessions[0], "sleep 0.3; mkdir late; exec sleep 600", "");
    run(sessions[1], "(sleep 0.3; mkdir late) &");
    for (size_t i = 0; i < COUNT_OF(sessions); i++) {
        WAIT_UNTIL(!matches(get(sessions[i]->path), "{'checkpoint': null}"));
        crash(sessions[i]);
        cr_assert_str_eq(run(sessions[i], "ls"), "late\n");
    }
}

E2E(saving, a_write_through_a_mapping_is_saved) {
    SERVE();
    const struct session *session = create("{}");
    run(session, "printf 000 >mapped");
    const char *job =
        background(session,
                   PYTHON("import mmap, os, sys\n"
                          "bytes = mmap.mmap(os.open('mapped', os.O_RDWR), 0)\n"
                          "for line in sys.stdin:\n"
                          "    bytes[:] = line[:3].encode(); print(line, flush=True)"),
                   "'stdin': true");
    for (int word = 111; word <= 222; word += 111) {
        EXPECT(api("POST", format("%s/stdin", job), format("{'data': '%d\\n'}", word)), 200, NULL);
        await_output(job, format("%d", word));
        run_saved(session, "true");
    }
    crash(session);
    cr_assert_str_eq(file_text(session, "mapped"), "222");
}

/* The writer keeps `a` equal to `z` or one ahead. Between them a save has much else to read. */
E2E(saving, the_workload_is_held_still_while_its_changes_are_read) {
    SERVE();
    const struct session *session = create("{}");
    const char *job = background(session,
                                 "head -c 4M /dev/urandom >m; echo | tee a z; "
                                 "while :; do echo >>a; echo >>m; echo >>z; done",
                                 "");
    await_output(job, "\n");
    for (int round = 0; round < 3; round++)
        run(fork_of(session, "{}"), "ahead=$(($(wc -c <a) - $(wc -c <z))); echo $ahead; "
                                    "[ $ahead = 0 ] || [ $ahead = 1 ]");
    EXPECT_JSON(get(job), "{'status': 'running'}");
}

E2E(saving, when_idle_saves_before_sleep_and_a_crash_goes_back_to_that) {
    SERVE();
    const struct session *session = create("{'checkpoint': {'when': 'idle'}}");
    run_unsaved(session, "echo 1 >>lines");
    EXPECT(put_file(session, "put", "text"), 200, "{'saved': false}");
    EXPECT_JSON(get(session->path), "{'checkpoint': null, 'save_error': null}");
    suspend(session);
    WAIT_UNTIL(!matches(get(session->path), "{'checkpoint': null}"));

    const struct call *removal = api("DELETE", under(session, "files?path=put"), NULL);
    EXPECT_TEXT(call_header(removal, "Warmbox-Saved"), "false");
    run_unsaved(session, "echo lost >>lines");
    crash(session);
    cr_assert_str_eq(run(session, "cat lines put"), "1\ntext");
}

E2E(saving, when_never_only_freezes_and_a_crash_is_the_end) {
    static const char *const refused[] = { "hibernate", "checkpoints", "rollback", "fork" };
    SERVE(.template = POOL_OF(1) ", idle: {suspend: 100ms, hibernate: 150ms},"
                                 " checkpoint: {when: never}");
    EXPECT_ERROR(api("POST", "/v1/sessions", "{'checkpoint': {'when': 'call'}}"), 400, "invalid",
                 "when");
    const struct session *session = create("{}");
    run_unsaved(session, "echo text >file");
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        expect_error(refused[i], act(session, refused[i], ""), 409, "conflict", "never");
    await_state(session, "suspended");
    client_run(300); /* past idle.hibernate */
    EXPECT(exec(session, "cat file", ""), 200, "{'stdout': 'text\\n', 'generation': 1}");
    cr_assert_eq(stored_bytes(), 0);

    struct call *command = begin_exec(session, "sleep 600", "");
    WAIT_UNTIL(find(at(get(under(session, "execs")), "execs"), "{'status': 'running'}"));
    kill_agent(session);
    EXPECT(call_wait(command), 200, "{'status': 'lost', 'end_reason': 'crashed'}");
    await_end(session, "crashed");
    EXPECT_ERROR(exec(session, "true", ""), 410, "ended", "crashed");
}

E2E(saving, exclude_leaves_out_names_and_paths_and_a_claim_replaces_it) {
    const char *make = "mkdir -p {,src/}{node_modules,build/cache} ~/.npm ~/.config; "
                       "touch {,src/}{node_modules/x,build/cache/x,a.log,a.logs} ~/.npm/x /tmp/x";
    const char *list = "find . ~ /tmp -mindepth 1 | LC_ALL=C sort | xargs";
    SERVE(.template = POOL_OF(1) ", checkpoint: {exclude: [node_modules, '*.log', build/cache,"
                                 " '/tmp/*', /home/user/.npm]}");
    const struct session *session = create("{}");
    run_saved(session, make);
    const char *checkpoint = text_at(get(session->path), "checkpoint");
    run_saved(session, "echo more >>a.log; touch node_modules/y");
    cr_assert_str_eq(text_at(crash(session), "checkpoint"), checkpoint);
    cr_assert_str_eq(run(session, list), "./a.logs ./build ./src ./src/a.logs ./src/build "
                                         "./src/build/cache ./src/build/cache/x "
                                         "/home/user/.config\n");

    session = create("{'checkpoint': {'exclude': []}}");
    run_saved(session, make);
    const char *all = run(session, list);
    hibernate(session);
    cr_assert_str_eq(run(session, list), all);
}

E2E(saving, a_large_volume_is_saved_read_and_restored_in_flat_memory) {
    limit_quarantine();
    SERVE(.yaml = "redis: {fsync: everysec, timeout: 1m}");
    const struct session *session = create("{}");
    uint64_t peak_bytes = daemon_peak_bytes();
    run_saved(session, noise("big", "128M"));
    const char *sum = run(session, "cksum big");
    hibernate(session);

    FILE *nowhere = fopen("/dev/null", "we");
    EXPECT(CALL(.path = under(session, "archive"), .sink = nowhere), 200, NULL);
    (void)fclose(nowhere);
    cr_assert_str_eq(run(session, "cksum big"), sum);
    cr_assert_lt(daemon_peak_bytes() - peak_bytes, 96 * MIB);
}

E2E(saving, a_path_that_is_too_long_fails_the_save_aloud_until_it_is_removed) {
    SERVE();
    const struct session *session = create("{}");
    run_unsaved(session, "echo text >file; mkdir deep; cd deep; name=$(printf %0250d 1); "
                         "for _ in $(seq 17); do mkdir $name; cd $name; done");
    EXPECT_TEXT(text_at(get(session->path), "save_error"), "deep");
    cr_assert_geq(act(session, "hibernate", "")->status, 400);
    run_saved(session, "rm -r deep");
    EXPECT_JSON(hibernate(session), "{'save_error': null}");
    cr_assert_str_eq(file_text(session, "file"), "text\n");
}
