/* An agent that breaks the protocol costs its own sandbox, and nothing else. */
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "states.h"
#include "wire/message.h"
#include "wire/tunnel.h"

/* Appends the frames of one round. The rounds go on until the daemon hangs up. */
typedef void misdeed(struct buffer *out, uint32_t round);

static void malformed(struct buffer *out, uint32_t round) {
    (void)round;
    frame_put_head(out, 0, MSG_FINISHED, 0);
}

static void oversized(struct buffer *out, uint32_t round) {
    (void)round;
    frame_put_head(out, 1, MSG_OUTPUT, INT32_MAX);
}

static void endless_strays(struct buffer *out, uint32_t round) {
    frame_put_number(out, 1000000, MSG_OUTPUT, round);
}

static void endless_results(struct buffer *out, uint32_t round) {
    size_t begun = frame_begin(out, 0, MSG_FINISHED);
    job_info_put(out, &(struct job_info){ .id = UINT64_MAX - round, .status = JOB_EXITED });
    frame_end(out, begun);
}

static void endless_tunnels(struct buffer *out, uint32_t round) {
    size_t begun = frame_begin(out, TUNNEL_FIRST_CHANNEL + round, MSG_TUNNEL);
    put_string(out, "");
    put_number(out, GATE_PROXY_PORT, 2);
    frame_end(out, begun);
}

static void endless_credits(struct buffer *out, uint32_t round) {
    if (round == 0)
        endless_tunnels(out, round);
    frame_put_number(out, TUNNEL_FIRST_CHANNEL, MSG_CREDIT, 0);
}

static misdeed *const misdeeds[] = { malformed,       oversized,       endless_strays,
                                     endless_results, endless_tunnels, endless_credits };

/* Returns its channel, or 0 if the daemon hangs up first. */
static uint32_t await_frame(int daemon, enum message_type type) {
    AUTO_BUFFER struct buffer in = { 0 };
    struct frame frame;
    while (read(daemon, buffer_reserve(&in, 1), 1) == 1) {
        buffer_commit(&in, 1);
        if (frame_peek(&in, SIZE_MAX, &frame) == 0)
            continue;
        if (frame.type == type)
            return frame.channel;
        buffer_consume(&in, in.size);
    }
    return 0;
}

static bool win_trust(int daemon) {
    AUTO_BUFFER struct buffer out = { 0 };
    size_t begun = frame_begin(&out, await_frame(daemon, MSG_HELLO), MSG_DONE);
    outcome_put(&out, &(struct wb_error){ 0 });
    put_number(&out, WIRE_VERSION, 4);
    put_number(&out, true, 1);
    frame_end(&out, begun);
    return fd_write_all(daemon, out.data, out.size) == 0 && await_frame(daemon, MSG_GATE);
}

static _Noreturn void play_agent(int listener, misdeed *commit) {
    int daemon;
    do
        daemon = accept(listener, NULL, NULL);
    while (daemon >= 0 && !win_trust(daemon));
    struct buffer out = { 0 };
    for (uint32_t round = 0; fd_write_all(daemon, out.data, out.size) == 0;)
        for (buffer_consume(&out, out.size); out.size < 64 * KIB;)
            commit(&out, round++);
    _exit(0);
}

/* The provider takes whoever called listen for the agent, and waits for that process to end. */
static pid_t replace_agent(const struct session *session, misdeed *commit) {
    const char *path =
        format("%s/providers/native/sandboxes/%s", warmbox->state_dir, session->sandbox);
    AUTO_FD int folder = open(path, O_PATH | O_DIRECTORY);
    AUTO_FD int listener = socket(AF_UNIX, SOCK_STREAM, 0);
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    TEXT_COPY(address.sun_path, format("/proc/self/fd/%d/agent.sock", folder));
    cr_assert_eq(unlink(address.sun_path), 0);
    cr_assert_eq(bind(listener, (struct sockaddr *)&address, sizeof address), 0);
    pid_t impostor = fork();
    if (impostor == 0) {
        (void)prctl(PR_SET_PDEATHSIG, SIGKILL);
        (void)signal(SIGPIPE, SIG_IGN);
        if (dup2(listener, STDIN_FILENO) < 0 || listen(STDIN_FILENO, 8) < 0)
            _exit(1);
        closefrom(STDERR_FILENO + 1);
        play_agent(STDIN_FILENO, commit);
    }
    cr_assert_gt(impostor, 0);
    int listening = 0;
    WAIT_UNTIL(getsockopt(listener, SOL_SOCKET, SO_ACCEPTCONN, &listening,
                          &(socklen_t){ sizeof listening }) == 0 &&
               listening);
    return impostor;
}

E2E(hostile_agent, malformed_oversized_and_endless_frames_cost_only_their_own_sandbox) {
    const struct session *victims[COUNT_OF(misdeeds)];
    pid_t impostors[COUNT_OF(misdeeds)];
    limit_quarantine();
    SERVE(.template = NO_POOL);
    const struct session *bystander = create("{}");
    const char *job = background(bystander, GATE "echo unharmed", "");
    for (size_t i = 0; i < COUNT_OF(misdeeds); i++)
        run_saved(victims[i] = create("{}"), "echo kept >file");
    uint64_t usual_bytes = daemon_peak_bytes();

    daemon_stop(warmbox, SIGTERM);
    for (size_t i = 0; i < COUNT_OF(misdeeds); i++)
        impostors[i] = replace_agent(victims[i], misdeeds[i]);
    daemon_start(warmbox);

    for (size_t i = 0; i < COUNT_OF(misdeeds); i++) {
        expect_working(bystander);
        const char *verdict =
            format("\"session\":\"%s\",\"detail\":\"the sandbox's agent broke the protocol",
                   victims[i]->id);
        WAIT_UNTIL(strstr(daemon_log(), verdict));
        cr_assert_eq(process_wait(impostors[i]), 0);
        EXPECT(exec(victims[i], "cat file", ""), 200, "{'stdout': 'kept\\n', 'generation': 2}");
        WAIT_UNTIL(!*traces_of(victims[i]->sandbox));
    }
    open_gate(bystander);
    EXPECT_JSON(await_exit(job), "{'stdout': 'unharmed\\n', 'generation': 1}");
    cr_assert_lt(daemon_peak_bytes(), usual_bytes + 64 * MIB);
}
