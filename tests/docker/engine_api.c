/* Calls to an engine: to a real one, and to a stand-in for what a real one cannot be made to say.
 */
#include <fcntl.h>
#include <pthread.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "docker/desk.h"

#define HEAD(status) "HTTP/1.1 " #status " -\r\nContent-Type: application/json\r\n\r\n"
#define VERSIONS(oldest, newest)                                                                   \
    HEAD(200) "{\"MinAPIVersion\": \"" #oldest "\", \"ApiVersion\": \"" #newest "\"}"
#define CURRENT VERSIONS(1.24, 1.45)
#define SILENCE "silence" /* until the caller hangs up */
#define ENDLESS "endless"

static struct {
    const char *const *replies; /* one for each connection */
    const char *path;
    int listener;
    pthread_t thread;
    struct buffer heard; /* the first line of each request */
    atomic_bool is_silent;
} stand_in;

static void answer(int fd, const char *reply) {
    char bytes[64 * 1024] = "";
    (void)recv(fd, bytes, sizeof bytes - 1, 0);
    buffer_printf(&stand_in.heard, "%.*s\n", (int)strcspn(bytes, "\r"), bytes);
    if (text_equal(reply, SILENCE)) {
        stand_in.is_silent = true;
        (void)recv(fd, bytes, sizeof bytes, 0);
    } else if (text_equal(reply, ENDLESS)) {
        (void)send(fd, HEAD(200), strlen(HEAD(200)), MSG_NOSIGNAL);
        while (send(fd, bytes, sizeof bytes, MSG_NOSIGNAL) > 0) {
        }
    } else {
        (void)send(fd, reply, strlen(reply), MSG_NOSIGNAL);
    }
}

static void *serve(void *nothing) {
    for (const char *const *reply = stand_in.replies; *reply; reply++) {
        AUTO_FD int fd = accept(stand_in.listener, NULL, NULL);
        answer(fd, *reply);
    }
    return nothing;
}

static void stand_in_for_engine(const char *const *replies) {
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    stand_in.path = format("%s/engine.sock", desk.folder);
    TEXT_COPY(address.sun_path, stand_in.path);
    stand_in.replies = replies;
    stand_in.listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    cr_assert_eq(bind(stand_in.listener, (struct sockaddr *)&address, sizeof address), 0);
    cr_assert_eq(listen(stand_in.listener, 8), 0);
    cr_assert_eq(pthread_create(&stand_in.thread, NULL, serve, NULL), 0);
    desk_connect(format("unix://%s", stand_in.path));
}

static const char *heard(void) {
    pthread_join(stand_in.thread, NULL);
    return buffer_text(&stand_in.heard);
}

static int ask_for_info(void) {
    json_auto_t *reply = NULL;
    return docker_api_ask(desk.api, "GET", NULL, &reply, &desk.err, "/info");
}

static void expect_version(const char *versions, const char *agreed) {
    stand_in_for_engine(ARGV(versions, HEAD(200), HEAD(200)));
    EXPECT_OK(ask_for_info());
    EXPECT_OK(ask_for_info());
    cr_assert_str_eq(heard(), format("GET /version HTTP/1.1\nGET /v%s/info HTTP/1.1\n"
                                     "GET /v%s/info HTTP/1.1\n",
                                     agreed, agreed));
}

DESK(engine_api, an_older_engine_is_spoken_to_in_its_own_version) {
    expect_version(VERSIONS(1.12, 1.41), "1.41");
}

DESK(engine_api, a_newer_engine_is_spoken_to_in_the_newest_version_that_we_know) {
    expect_version(VERSIONS(1.44, 1.90), "1.51");
}

DESK(engine_api, no_version_is_below_the_engines_minimum) {
    expect_version(VERSIONS(1.80, 1.100), "1.80");
}

DESK(engine_api, an_engine_that_is_too_old_or_is_none_is_refused) {
    stand_in_for_engine(ARGV(VERSIONS(1.12, 1.40), HEAD(404) "<html>"));
    EXPECT_FAILURE(ask_for_info(), WB_UNSUPPORTED, "upgrade it to 20.10");
    EXPECT_FAILURE(ask_for_info(), WB_UNSUPPORTED, "is no Docker engine");
    heard();
}

DESK(engine_api, an_engine_that_was_replaced_between_calls_is_agreed_with_anew) {
    stand_in_for_engine(ARGV(VERSIONS(1.12, 1.41),
                             HEAD(400) "{\"message\": \"client version 1.41 is too old.\"}",
                             VERSIONS(1.44, 1.45), HEAD(200)));
    EXPECT_OK(ask_for_info());
    EXPECT_TEXT(heard(), "GET /v1.45/info");
}

DESK(engine_api, a_refusal_has_the_engines_words_and_a_code_for_its_status) {
    stand_in_for_engine(ARGV(CURRENT, HEAD(400) "{\"message\": \"bad\"}",
                             HEAD(409) "{\"message\": \"busy\"}", HEAD(502) "proxy down\nmore"));
    EXPECT_FAILURE(ask_for_info(), WB_INVALID, "bad");
    EXPECT_FAILURE(ask_for_info(), WB_CONFLICT, "busy");
    EXPECT_FAILURE(ask_for_info(), WB_SYSTEM, "502: proxy down");
    heard();
}

DESK(engine_api, a_reply_that_is_cut_short_or_endless_is_never_taken) {
    stand_in_for_engine(ARGV(CURRENT, HEAD(200) "[{", ENDLESS,
                             "HTTP/1.1 200 -\r\nContent-Length: 9\r\n\r\n[]", ""));
    EXPECT_FAILURE(ask_for_info(), WB_SYSTEM, "not JSON");
    EXPECT_FAILURE(ask_for_info(), WB_TOO_LARGE, "over 64 MiB");
    EXPECT_FAILURE(ask_for_info(), WB_OUTCOME_UNKNOWN, "broke off");
    EXPECT_FAILURE(ask_for_info(), WB_OUTCOME_UNKNOWN, "broke off");
    heard();
}

DESK(engine_api, silence_ends_a_call_and_so_does_abandoning_it) {
    stand_in_for_engine(ARGV(CURRENT, SILENCE, CURRENT, HEAD(200), SILENCE));
    struct docker_call call = { .method = "GET", .path = "/a", .abandoned = &stand_in.is_silent };
    EXPECT_FAILURE(docker_api_call(desk.api, &call, NULL, &desk.err), WB_UNAVAILABLE, "abandoned");
    EXPECT_OK(ask_for_info());
    call = (struct docker_call){ .method = "GET", .path = "/b", .timeout_ms = 50 };
    EXPECT_FAILURE(docker_api_call(desk.api, &call, NULL, &desk.err), WB_OUTCOME_UNKNOWN, "silent");
    heard();
}

DESK(engine_api, a_hijacked_stream_loses_no_byte_that_came_with_the_head) {
    stand_in_for_engine(ARGV(CURRENT, HEAD(101) "first"));
    AUTO_FD int fd = docker_api_hijack(
        desk.api, &(struct docker_call){ .method = "POST", .path = "/attach" }, &desk.err);
    char bytes[16] = "";
    EXPECT_OK(fd);
    fd_read_all(fd, bytes, sizeof bytes - 1);
    cr_assert_str_eq(bytes, "first");
    heard();
}

DESK(engine_api, a_socket_that_is_missing_or_closed_to_us_names_the_cure) {
    desk_connect(format("unix://%s/none.sock", desk.folder));
    EXPECT_FAILURE(ask_for_info(), WB_UNAVAILABLE, "start it");

    stand_in_for_engine((const char *[]){ NULL });
    heard();
    uid_t user = geteuid();
    cr_assert_eq(chmod(stand_in.path, 0), 0);
    cr_assert_eq(seteuid(user ?: 65534), 0);
    int result = ask_for_info();
    cr_assert_eq(seteuid(user), 0);
    EXPECT_FAILURE(result, WB_FORBIDDEN, "usermod -aG docker");
}

DESK(engine_api, an_exec_is_a_stream_in_both_directions) {
    desk_connect(shared_engine());
    const char *id = container_of(user_loads(busybox_image()), "sleep 600", "");
    engine_ask("POST", format("/containers/%s/start", id), NULL);
    const json_t *exec = engine_ask("POST", format("/containers/%s/exec", id),
                                    "{'Cmd': ['cat'], 'AttachStdin': true, 'AttachStdout': true}");
    struct docker_call call = { .method = "POST",
                                .path = format("/exec/%s/start", text_at(exec, "Id")),
                                .json = json_of("{}") };
    AUTO_FD int fd = docker_api_hijack(desk.api, &call, &desk.err);
    char frame[10];
    EXPECT_OK(fd);
    cr_assert_eq(fd_write_all(fd, "hi", 2), 0);
    cr_assert_eq(fd_read_all(fd, frame, sizeof frame), sizeof frame);
    cr_assert_arr_eq(frame, "\1\0\0\0\0\0\0\2hi", sizeof frame);

    engine_ask("DELETE", format("/containers/%s?force=1", id), NULL);
    call.path = "/exec/none/start";
    EXPECT_FAILURE(docker_api_hijack(desk.api, &call, &desk.err), WB_NOT_FOUND, "No such exec");
}

DESK(engine_api, calls_fail_while_the_engine_is_dead_and_work_once_it_is_back) {
    struct docker *engine = own_engine();
    engine->live_restore = true;
    docker_start(engine);
    desk_connect(engine->host);
    const char *id = container_of(user_loads(busybox_image()), "sleep 600", "");
    EXPECT_OK(docker_api_ask(desk.api, "POST", NULL, NULL, &desk.err, "/containers/%s/start", id));

    docker_kill(engine);
    EXPECT_FAILURE(ask_for_info(), WB_UNAVAILABLE, "no Docker engine answers");
    docker_start(engine);
    EXPECT_OK(ask_for_info());
    EXPECT_JSON(engine_ask("GET", format("/containers/%s/json", id), NULL),
                "{'State': {'Running': true}}");
}
