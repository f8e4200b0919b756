/* Threads, so that none of these waits for another: the caller's copies the output, one sends the
 * input, one passes on signals and renews the lease, and one passes on a terminal's size. Each
 * waits only together with `stop_fd`, so all can be joined. */
#include "cli/relay.h"

#include <errno.h>
#include <limits.h>
#include <openssl/evp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/command.h"
#include "cli/feed.h"
#include "cli/outcome.h"
#include "cli/remote.h"
#include "cli/signals.h"
#include "cli/terminal.h"
#include "loop/json.h"

#define INPUT_CHUNK_BYTES (512 * KIB)
/* Input also fails when the sandbox dies under it, which the exit event then tells better. */
#define EXIT_PATIENCE_MS 2000
#define HANGUP_PATIENCE_MS 2000
#define SIGNALS_BEFORE_GIVING_UP 3

struct relay {
    const struct relay_options *options;
    struct http_client *client;
    struct feed feed;
    struct terminal terminal;
    int began_fd, stop_fd; /* eventfds, readable for good once they are raised */
    int resize_fd;         /* -1 without a terminal */
    char *exec_path;       /* set before `began_fd` is raised */
    json_t *exec;          /* from the exit event */
    /* Whichever thread gives up first says why: with a signal to stand for, or else an error. */
    atomic_bool gave_up;
    int signal;
    struct wb_error error;
};

/* One of the other threads. */
struct helper {
    struct relay *relay;
    struct http_client *client;
    pthread_t thread;
};

static int give_up(struct relay *relay, int signal_number, const struct wb_error *error) {
    if (!atomic_exchange(&relay->gave_up, true)) {
        relay->signal = signal_number;
        if (error)
            relay->error = *error;
    }
    eventfd_write(relay->stop_fd, 1);
    return -1;
}

/* Waits for `fd` or the timeout. False once the relay is stopping. */
static bool await(const struct relay *relay, int fd, short events, int timeout_ms) {
    struct pollfd fds[] = { { .fd = relay->stop_fd, .events = POLLIN },
                            { .fd = fd, .events = events } };
    TEMP_FAILURE_RETRY(poll(fds, COUNT_OF(fds), timeout_ms));
    return !fds[0].revents;
}

/* A command that has ended or closed its input is no failure: its exit event tells the rest. */
static bool is_over(const struct wb_error *err) {
    return err->code == WB_CONFLICT || err->code == WB_ENDED || err->code == WB_NOT_FOUND;
}

static int send_signal(const struct relay *relay, struct http_client *client, int number,
                       struct wb_error *err) {
    AUTO_FREE char *path = xasprintf("%s/signal", relay->exec_path);
    json_auto_t *request = json_pack("{si}", "signal", number);
    return remote_tell(client, "POST", path, request, err);
}

static bool has_begun(const struct relay *relay) {
    return poll(&(struct pollfd){ .fd = relay->began_fd, .events = POLLIN }, 1, 0) > 0;
}

static void pass_signal(struct helper *helper, int number) {
    enum { BEGIN_WAIT_MS = 5000 };
    struct relay *relay = helper->relay;
    struct wb_error err;
    if (!await(relay, relay->began_fd, POLLIN, BEGIN_WAIT_MS))
        return;
    if (!has_begun(relay) || relay->options->on_terminal ||
        (send_signal(relay, helper->client, number, &err) < 0 && !is_over(&err)))
        give_up(relay, number, NULL);
}

/* A wrong size is no reason to end the command. */
static void *pass_sizes(void *data) {
    struct helper *helper = data;
    struct relay *relay = helper->relay;
    while (await(relay, relay->resize_fd, POLLIN, -1) &&
           await(relay, relay->began_fd, POLLIN, -1)) {
        (void)signals_take(relay->resize_fd);
        AUTO_FREE char *path = xasprintf("%s/resize", relay->exec_path);
        json_auto_t *size = terminal_size();
        struct wb_error err;
        (void)remote_tell(helper->client, "POST", path, size, &err);
    }
    return NULL;
}

static void *supervise(void *data) {
    struct helper *helper = data;
    struct cli_lease *lease = helper->relay->options->lease;
    int signal_fd = helper->relay->options->signal_fd, signals = 0;
    while (await(helper->relay, signal_fd, POLLIN, lease ? lease_wait_ms(lease) : -1)) {
        int number = signals_take(signal_fd);
        if (number && ++signals == SIGNALS_BEFORE_GIVING_UP)
            give_up(helper->relay, number, NULL);
        else if (number)
            pass_signal(helper, number);
        if (lease)
            lease_renew(lease, helper->client);
    }
    return NULL;
}

/* No bytes close the input. */
static int send_input(struct helper *helper, const unsigned char *bytes, size_t size,
                      struct wb_error *err) {
    AUTO_FREE unsigned char *encoded = xcalloc(size / 3 + 2, 4);
    EVP_EncodeBlock(encoded, bytes, (int)size);
    AUTO_FREE char *path = xasprintf("%s/stdin", helper->relay->exec_path);
    json_auto_t *request =
        json_pack("{ss ss sb}", "data", encoded, "encoding", "base64", "eof", size == 0);
    json_auto_t *reply = remote_call(helper->client, "POST", path, request, REMOTE_PATIENT, err);
    return reply ? 0 : wb_explain(err, "cannot pass on the input");
}

static int copy_input(struct helper *helper, struct wb_error *err) {
    AUTO_FREE unsigned char *chunk = xcalloc(1, INPUT_CHUNK_BYTES);
    for (ssize_t size = -1; size != 0 && await(helper->relay, STDIN_FILENO, POLLIN, -1);) {
        size = read(STDIN_FILENO, chunk, INPUT_CHUNK_BYTES);
        if (size < 0 && errno == EAGAIN)
            continue;
        /* A background job's terminal, and what nohup leaves as input, have nothing to give. */
        if (size < 0 && errno != EBADF && !(errno == EIO && isatty(STDIN_FILENO)))
            return wb_fail_errno(err, "cannot read standard input");
        size = MAX(size, 0);
        if (size == 0 && helper->relay->options->on_terminal) /* raw input ends only by a hang-up */
            give_up(helper->relay, SIGHUP, NULL);
        else if (send_input(helper, chunk, (size_t)size, err) < 0)
            return !is_over(err) && await(helper->relay, -1, 0, EXIT_PATIENCE_MS) ? -1 : 0;
    }
    return 0;
}

static void *pass_input(void *data) {
    struct helper *helper = data;
    struct wb_error err;
    if (helper->relay->options->pass_input &&
        await(helper->relay, helper->relay->began_fd, POLLIN, -1) && copy_input(helper, &err) < 0)
        give_up(helper->relay, 0, &err);
    return NULL;
}

/* A pipe that polls as writable takes PIPE_BUF bytes without blocking, and perhaps no more. */
static int write_output(struct relay *relay, int fd, const unsigned char *bytes, size_t size,
                        struct wb_error *err) {
    for (size_t done = 0; done < size;) {
        if (!await(relay, fd, POLLOUT, -1))
            return wb_fail(err, WB_SYSTEM, "interrupted");
        ssize_t written = write(fd, bytes + done, MIN(size - done, PIPE_BUF));
        if (written < 0 && errno != EAGAIN) {
            wb_fail_errno(err, "cannot write the command's output");
            return give_up(relay, errno == EPIPE ? SIGPIPE : 0, err);
        }
        done += (size_t)MAX(written, 0);
    }
    return 0;
}

static int on_output(struct relay *relay, int fd, const char *base64, struct wb_error *err) {
    size_t length = strlen(base64);
    AUTO_FREE unsigned char *bytes = xcalloc(1, length + 1);
    int size = EVP_DecodeBlock(bytes, (const unsigned char *)base64, (int)length);
    size -= (int)(length - strcspn(base64, "=")); /* OpenSSL counts the padding */
    if (size < 0)
        return wb_fail(err, WB_SYSTEM, "the daemon sent output that is not base64");
    return write_output(relay, fd, bytes, (size_t)size, err);
}

static int on_event(void *data, const char *type, json_t *event, struct wb_error *err) {
    struct relay *relay = data;
    if (text_equal(type, "stdout"))
        return on_output(relay, STDOUT_FILENO, remote_text(event, "data"), err);
    if (text_equal(type, "stderr"))
        return on_output(relay, STDERR_FILENO, remote_text(event, "data"), err);
    if (text_equal(type, "exit") && !relay->exec)
        relay->exec = json_incref(event);
    return 0;
}

static int on_bytes(void *data, const char *bytes, size_t size, struct wb_error *err) {
    struct relay *relay = data;
    return feed_receive(&relay->feed, bytes, size, err);
}

static void on_began(void *data) {
    struct relay *relay = data;
    const char *id = http_client_header(relay->client, "Warmbox-Exec-Id");
    if (!id)
        return;
    AUTO_BUFFER struct buffer rest = { 0 };
    buffer_puts(&rest, "/execs/");
    http_client_escape(&rest, id);
    relay->exec_path = remote_session_path(relay->options->session, rest.data);
    if (relay->options->on_terminal) /* only now, so that Ctrl-C ends the wait for a sandbox */
        terminal_make_raw(&relay->terminal);
    eventfd_write(relay->began_fd, 1);
}

static void pass_output(struct relay *relay) {
    json_t *request = relay->options->request;
    json_object_set_new(request, "encoding", json_string("base64"));
    if (relay->options->pass_input)
        json_object_set_new(request, "stdin", json_true());
    if (relay->options->on_terminal)
        json_object_set_new(request, "pty", terminal_size());
    AUTO_BUFFER struct buffer json = { 0 };
    json_append(&json, request);
    AUTO_FREE char *path = remote_session_path(relay->options->session, "/exec");
    struct http_call call = { .method = "POST",
                              .path = path,
                              .json = json.data,
                              .wants_events = true,
                              .began = on_began,
                              .receive = on_bytes,
                              .data = relay };
    struct wb_error err;
    http_client_cancel_on(relay->client, relay->stop_fd);
    if (remote_send(relay->client, &call, &err) == 0)
        wb_fail(&err, WB_OUTCOME_UNKNOWN, "the daemon ended the stream before the command ended");
    http_client_cancel_on(relay->client, -1);
    give_up(relay, 0, &err); /* which an exit event overrides */
}

static void helper_start(struct helper *helper, struct relay *relay, void *(*work)(void *)) {
    *helper = (struct helper){ .relay = relay, .client = http_client_clone(relay->client) };
    http_client_cancel_on(helper->client, relay->stop_fd);
    int cause = pthread_create(&helper->thread, NULL, work, helper);
    if (cause == 0)
        return;
    struct wb_error err;
    wb_fail(&err, WB_SYSTEM, "cannot start a thread: %s", strerror(cause));
    give_up(relay, 0, &err);
    helper->relay = NULL;
}

static void helper_join(struct helper *helper) {
    if (helper->relay)
        pthread_join(helper->thread, NULL);
    http_client_free(helper->client);
}

/* A shell that is hung up on saves its history and ends its jobs, but for those under nohup. */
static bool ends_at_hangup(struct relay *relay, struct wb_error *err) {
    if (send_signal(relay, relay->client, SIGHUP, err) < 0)
        return false;
    AUTO_FREE char *path = xasprintf("%s?wait=true", relay->exec_path);
    json_auto_t *exec = remote_call(relay->client, "GET", path, NULL, HANGUP_PATIENCE_MS, err);
    return exec != NULL;
}

static void end_command(struct relay *relay) {
    struct wb_error err;
    if (!relay->options->on_terminal || !ends_at_hangup(relay, &err))
        (void)send_signal(relay, relay->client, SIGKILL, &err);
}

static int conclude(struct relay *relay, struct wb_error *err) {
    if (relay->exec && !relay->options->lease)
        outcome_warn_unsaved(relay->client, relay->options->session, relay->exec);
    if (relay->exec)
        return outcome_report(relay->exec);
    if (relay->exec_path && !relay->options->lease) /* a lease's end takes the command with it */
        end_command(relay);
    *err = relay->error;
    return relay->signal ? EXIT_SIGNAL + relay->signal : -1;
}

int relay_run(struct http_client *client, const struct relay_options *options,
              struct wb_error *err) {
    AUTO_FD int began_fd = eventfd(0, EFD_CLOEXEC), stop_fd = eventfd(0, EFD_CLOEXEC);
    if (began_fd < 0 || stop_fd < 0)
        return wb_fail_errno(err, "cannot make an eventfd");
    AUTO_FD int resize_fd = options->on_terminal ? signals_hold_resize(err) : -1;
    if (options->on_terminal && resize_fd < 0)
        return -1;
    struct relay relay = { .options = options,
                           .client = client,
                           .feed = { .handle = on_event, .data = &relay },
                           .began_fd = began_fd,
                           .stop_fd = stop_fd,
                           .resize_fd = resize_fd };
    struct helper supervisor, feeder, sizer = { 0 };
    helper_start(&supervisor, &relay, supervise);
    helper_start(&feeder, &relay, pass_input);
    if (options->on_terminal)
        helper_start(&sizer, &relay, pass_sizes);
    if (!relay.gave_up)
        pass_output(&relay);
    helper_join(&supervisor);
    helper_join(&feeder);
    helper_join(&sizer);
    terminal_restore(&relay.terminal);
    int status = conclude(&relay, err);
    feed_done(&relay.feed);
    json_decref(relay.exec);
    free(relay.exec_path);
    return status;
}
