/* Secrets last through a session's whole life, and show nowhere. The searches run on the host,
 * since a search from inside would bring the secret in. Each must also find something that is
 * there, or it would prove nothing. */
#include <fcntl.h>
#include <inttypes.h>

#include "egress/rig.h"

#define CANARY "canary-that-is-no-secret-5e1f"

/* ASan's shadow and a runtime's reservations are larger than this, and hold no text. */
enum { LARGEST_MAPPING = 128 * MIB };

static bool holds(const struct buffer *bytes, const char *text) {
    return bytes->size > 0 && memmem(bytes->data, bytes->size, text, strlen(text));
}

/* Without its last digits, which depend on what follows. */
static const char *base64_start(const char *text) {
    const struct buffer bytes = { .data = (char *)text, .size = strlen(text) / 3 * 3 };
    return base64_of(&bytes);
}

static void expect_no_secret(const char *place, const struct buffer *bytes, const char *present) {
    static const char *const secrets[] = { SECRET, KEY, USERS_SECRET };
    cr_assert(holds(bytes, present), "%s lacks %s", place, present);
    for (size_t i = 0; i < COUNT_OF(secrets); i++) {
        cr_assert_not(holds(bytes, secrets[i]), "%s holds %s", place, secrets[i]);
        for (size_t skipped = 0; skipped < 3; skipped++)
            cr_assert_not(holds(bytes, base64_start(secrets[i] + skipped)), "%s holds %s in base64",
                          place, secrets[i]);
    }
}

static void expect_none_on_host(const char *script, const char *present) {
    const struct outcome *outcome = kept_outcome(process_run(ARGV("sh", "-c", script), NULL));
    EXPECT_EXIT(outcome, 0);
    expect_no_secret(script, &outcome->out, present);
}

static void expect_none_in_reply(const char *path, const char *present) {
    expect_no_secret(path, &CALL(.path = path)->body, present);
}

static void append_memory(struct buffer *memory, pid_t pid) {
    AUTO_FD int fd = open(format("/proc/%d/mem", pid), O_RDONLY | O_CLOEXEC);
    cr_assert_geq(fd, 0, "cannot read the memory of process %d", pid);
    for (const char *line = on_host(format("grep '^[^ ]* rw' /proc/%d/maps", pid)); *line;
         line = strchr(line, '\n') + 1) {
        uint64_t start = 0;
        uint64_t end = 0;
        cr_assert_eq(sscanf(line, "%" SCNx64 "-%" SCNx64, &start, &end), 2);
        if (end - start > LARGEST_MAPPING)
            continue;
        ssize_t size = pread(fd, buffer_reserve(memory, end - start), end - start, (off_t)start);
        buffer_commit(memory, size > 0 ? (size_t)size : 0);
    }
}

static void expect_none_in_memory(const char *whose, pid_t pid) {
    AUTO_BUFFER struct buffer memory = { 0 };
    append_memory(&memory, pid);
    expect_no_secret(whose, &memory, CANARY);
}

/* The host's pid of the one shell that runs in the sandbox. */
static pid_t shell_of(const struct session *session) {
    const char *pid = on_host(format("echo '%s' | xargs grep -ls '^Name:.bash' | cut -d/ -f3",
                                     processes_of(session->sandbox)));
    cr_assert_eq(count_lines(pid), 1);
    return (pid_t)strtol(pid, NULL, 10);
}

static void expect_none_in_redis(const struct session *session) {
    expect_none_on_host(format("find '%s' -type f -exec cat {} +; true", warmbox->state_dir),
                        session->id);
    const char *dump_path = format("%s/dump.rdb", warmbox->folder);
    embedded_redis(ARGV("CONFIG", "SET", "rdbcompression", "no", "repl-diskless-sync-delay", "0"));
    embedded_redis(ARGV("--rdb", dump_path));
    expect_none_on_host(format("cat '%s'", dump_path), session->id);
}

NETWORK(secrecy, a_secret_in_use_shows_nowhere) {
    SERVE_GATES();
    const struct call *created =
        CALL(.method = "POST", .path = "/v1/sessions", .headers = { "Idempotency-Key: once" },
             .body =
                 quoted("{'env': {'MARK': '" CANARY "'}, 'secrets': {'git': '" USERS_SECRET "'}}"));
    const struct session *session = session_from(created);
    EXPECT(CALL(.method = "POST", .path = under(session, "fetch"),
                .headers = { "Idempotency-Key: twice" },
                .body = quoted("{'url': 'https://" GIT "/echo'}")),
           200, "{'status': 200}");
    const char *keeper = background(session,
                                    "replies=$(curl -fsv https://{" API "," GIT "," KEYED "}/echo"
                                    "          https://" GIT "/echo/decoded 2>&1);"
                                    "{ echo \"$replies\"; env; } >seen; echo $MARK; read",
                                    "'stdin': true");
    await_output(keeper, CANARY);
    cr_assert_eq(count_received("{'kind': 'request'}"), 5);

    expect_none_in_memory("the agent", session->agent);
    expect_none_in_memory("the workload", shell_of(session));
    const char *everything = "cat /proc/self/environ; find /workspace /home /tmp /run /etc "
                             "/dev/shm -type f -readable -exec cat {} +";
    expect_no_secret("the sandbox", &exec(session, everything, "")->body, CANARY);
    hibernate(session);
    expect_none_in_reply(under(session, "archive"), CANARY);

    await_event_of(session, "credential.used", "'credential': 'key'");
    expect_no_secret("the create's reply", &created->body, session->id);
    expect_none_in_reply("/v1/sessions", session->id);
    expect_none_in_reply("/v1/events?limit=1000", "credential.used");
    expect_none_in_reply("/metrics", "warmbox_egress_requests_total");
    expect_none_on_host(format("cat '%s'", warmbox->log_path), session->id);
    expect_none_in_redis(session);
}

NETWORK(secrecy, a_secret_in_a_command_is_masked_in_the_audit_trail) {
    SERVE_GATES();
    const struct session *session = create(WITH_USERS_SECRET);
    run(session, "true " CANARY " " SECRET " " USERS_SECRET);
    await_event_of(session, "exec.finished", "");
    expect_none_in_reply("/v1/events?limit=1000", CANARY);
    expect_none_in_redis(session);
}

static void expect_both_sent(const char *when, const struct session *session) {
    expect_authorization(when, expect_allowed(when, session, "https://" API), "Bearer " SECRET);
    expect_authorization(when, expect_allowed(when, session, "https://" GIT),
                         basic_for_git(USERS_SECRET));
    expect_unreached(when, session, "https://" OPEN, OPEN, "egress");
}

NETWORK(secrecy, secrets_and_the_list_outlast_every_sleep_crash_restart_and_fork) {
    SERVE_GATES();
    const struct session *session =
        create("{'egress': ['" API "', '" GIT "'], 'secrets': {'git': '" USERS_SECRET "'}}");
    expect_both_sent("at first", session);
    suspend(session);
    expect_both_sent("after a suspension", session);
    hibernate(session);
    expect_both_sent("after hibernation", session);
    crash(session);
    expect_both_sent("after a crash", session);

    daemon_stop(warmbox, SIGKILL);
    daemon_start(warmbox);
    expect_both_sent("after the daemon was killed", session);
    EXPECT_JSON(get(session->path), "{'generation': 3}");
    hibernate(session);
    cr_assert_eq(daemon_stop(warmbox, SIGTERM), 0);
    daemon_start(warmbox);
    expect_both_sent("after a restart while it was hibernated", session);

    expect_both_sent("in a fork", fork_of(session, "{}"));
    EXPECT_SENT(fork_of(session, "{'secrets': {'git': 'dummy-of-a-fork'}}"), "https://" GIT,
                basic_for_git("dummy-of-a-fork"));
    expect_none_in_redis(session);

    EXPECT(api("PATCH", session->path, "{'secrets': {'api': '" USERS_SECRET "'}}"), 200, NULL);
    EXPECT_JSON(expire(session), "{'secrets_given': []}");
    EXPECT_SENT(fork_of(session, "{}"), "https://" API, NULL); /* nor the configured one */
    EXPECT_SENT(fork_of(session, "{'secrets': {}}"), "https://" API, "Bearer " SECRET);
}
