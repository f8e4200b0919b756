/* The command mcp. This thread alone reads and writes the protocol, and waits only in one poll, so
 * neither a slow tool nor a client that does not read can keep it from stopping. */
#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/memory.h"
#include "cli/command.h"
#include "cli/mcp/protocol.h"
#include "cli/print.h"
#include "cli/signals.h"

#define READ_BYTES (64 * KIB)
#define MAX_UNSENT_BYTES MIB /* past it, no more requests are read */
#define FINISH_MS (5 * SECOND_MS)
#define CANCEL_MS (5 * SECOND_MS)

enum phase {
    SERVING,
    FINISHING, /* the input has ended, and calls may still finish, as for a script's pipe */
    CANCELING, /* they kill their commands */
    STOPPING,  /* they give up on that too */
};

struct server {
    struct mcp_protocol protocol;
    int signal_fd, stop_fd;
    enum phase phase;
    uint64_t phase_ends_ms;
    bool is_unheard; /* the output is closed */
    int signal;
    struct wb_error failure; /* of the output, unless its reader has simply left */
};

static void enter(struct server *server, enum phase phase) {
    if (phase <= server->phase)
        return;
    const struct mcp_workers *workers = &server->protocol.workers;
    uint64_t length_ms = phase == FINISHING ? FINISH_MS : phase == CANCELING ? CANCEL_MS : NEVER;
    server->phase = phase;
    server->phase_ends_ms = clock_after(clock_steady_ms(), length_ms);
    for (size_t i = 0; phase >= CANCELING && i < workers->count; i++)
        mcp_worker_cancel(workers->all[i]);
    if (phase == STOPPING)
        eventfd_write(server->stop_fd, 1);
}

static void read_input(struct server *server) {
    char bytes[READ_BYTES];
    ssize_t size = read(STDIN_FILENO, bytes, sizeof bytes);
    if (size > 0) {
        mcp_reader_receive(&server->protocol.reader, bytes, (size_t)size);
    } else if (size == 0 || errno != EAGAIN) {
        mcp_reader_end(&server->protocol.reader);
        enter(server, FINISHING);
    }
}

/* A pipe that polls as writable takes PIPE_BUF bytes without blocking, and perhaps no more. */
static void write_output(struct server *server, short events) {
    struct buffer *output = &server->protocol.output;
    bool is_open = events == POLLOUT;
    ssize_t written = is_open ? write(STDOUT_FILENO, output->data, MIN(output->size, PIPE_BUF)) : 0;
    if (written > 0)
        buffer_consume(output, (size_t)written);
    if (is_open && (written >= 0 || errno == EAGAIN))
        return;
    if (written < 0 && errno != EPIPE && errno != ECONNRESET)
        wb_fail_errno(&server->failure, "cannot write to standard output");
    server->is_unheard = true;
    enter(server, CANCELING);
}

static void await_events(struct server *server, uint64_t due_ms) {
    enum { INPUT, OUTPUT, SIGNALS, WORKERS };
    size_t unsent = server->protocol.output.size;
    bool reads = server->phase == SERVING && unsent < MAX_UNSENT_BYTES;
    struct pollfd fds[] = {
        [INPUT] = { .fd = reads ? STDIN_FILENO : -1, .events = POLLIN },
        [OUTPUT] = { .fd = server->is_unheard ? -1 : STDOUT_FILENO,
                     .events = unsent ? POLLOUT : 0 },
        [SIGNALS] = { .fd = server->signal_fd, .events = POLLIN },
        [WORKERS] = { .fd = server->protocol.workers.finished_fd, .events = POLLIN },
    };
    uint64_t wait_ms = clock_until(clock_steady_ms(), MIN(due_ms, server->phase_ends_ms));
    (void)poll(fds, COUNT_OF(fds), (int)MIN(wait_ms, HOUR_MS));
    if (fds[INPUT].revents)
        read_input(server);
    if (fds[OUTPUT].revents)
        write_output(server, fds[OUTPUT].revents);
    if (fds[SIGNALS].revents) {
        server->signal = signals_take(server->signal_fd);
        enter(server, CANCELING);
    }
    if (clock_steady_ms() >= server->phase_ends_ms)
        enter(server, server->phase + 1);
}

static bool is_done(const struct server *server) {
    bool owes_output =
        server->protocol.output.size > 0 && !server->is_unheard && server->phase < STOPPING;
    return server->phase > SERVING && server->protocol.workers.count == 0 && !owes_output;
}

static int serve(struct mcp_session *session, int signal_fd, int finished_fd,
                 struct wb_error *err) {
    struct server server = { .signal_fd = signal_fd,
                             .stop_fd = session->stop_fd,
                             .phase_ends_ms = NEVER };
    mcp_protocol_init(&server.protocol, session, finished_fd);
    for (uint64_t due_ms = NEVER; !is_done(&server);
         due_ms = mcp_protocol_advance(&server.protocol))
        await_events(&server, due_ms);
    enter(&server, STOPPING);
    mcp_protocol_done(&server.protocol);
    if (mcp_session_end(session, err) < 0)
        return -1;
    if (server.failure.code)
        return wb_fail(err, server.failure.code, "%s", server.failure.message);
    return server.signal ? EXIT_SIGNAL + server.signal : EXIT_SUCCESS;
}

/* The session is saved, but unless it is asked for, its files do not outlast it. */
static json_t *claim_request(const struct invocation *call) {
    json_auto_t *asked = cli_claim_request(call);
    json_t *request = json_pack("{s{si}}", "checkpoint", "retain", 0);
    json_object_update_recursive(request, asked);
    return request;
}

int cli_mcp(const struct invocation *call, struct wb_error *err) {
    const char *id = invocation_text(call, OPTION_IN_SESSION);
    if (id && invocation_refuse_claim(call, OPTION_BIT(OPTION_IN_SESSION), err) < 0) {
        print_complaint("%s", err->message);
        return EXIT_USAGE;
    }
    AUTO_FD int stop_fd = eventfd(0, EFD_CLOEXEC),
                finished_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (stop_fd < 0 || finished_fd < 0)
        return wb_fail_errno(err, "cannot make an eventfd");
    AUTO_FD int signal_fd = signals_hold_all(err);
    if (signal_fd < 0)
        return -1;
    if (isatty(STDIN_FILENO))
        print_complaint("serving MCP on standard input and output, for a client that starts this "
                        "command; Ctrl-D ends it");
    json_auto_t *claim = claim_request(call);
    struct mcp_session session = {
        .id = id, .claim = claim, .stop_fd = stop_fd, .claiming = PTHREAD_MUTEX_INITIALIZER
    };
    return serve(&session, signal_fd, finished_fd, err);
}
