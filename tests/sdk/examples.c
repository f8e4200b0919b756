/* The agent loops of docs/examples, each with a human who takes a while, and sandboxes that die. */
#include <fcntl.h>

#include "sdk.h"

#define EXAMPLES REPOSITORY "/docs/examples"
/* Node.js 20 cannot strip types by itself. */
#define TYPESCRIPT(file) "node --input-type=module -e \"$(esbuild " file ")\""

struct example {
    const char *command;
    const char *folder; /* where its commands run */
    const char *lost;   /* what it prints of a command that a crash cut off */
};

static const struct example with_curl = { "./curl.sh", "/workspace", "[lost -, generation 1]" };
static const struct example with_e2b = { TYPESCRIPT("e2b.ts"), "/home/user", "[no result: " };
static const struct example with_openai = { TYPESCRIPT("openai.ts"), "/workspace",
                                            "An error occurred while running the tool" };

struct loop {
    pid_t pid;
    int human_fd;
    const char *out_path;
    struct session session;
};

static const char *printed(const struct loop *loop) {
    return on_host(format("cat '%s'", loop->out_path));
}

static struct session only_session(void) {
    const json_t *list = get("/v1/sessions");
    cr_assert_eq(count_at(list, "sessions"), 1);
    const json_t *json = at(list, "sessions.0");
    return (struct session){ .id = text_at(json, "id"),
                             .path = format("/v1/sessions/%s", text_at(json, "id")),
                             .sandbox = text_at(json, "sandbox.id"),
                             .agent = (pid_t)number_at(json, "sandbox.pid"),
                             .json = json };
}

/* Returns once it has asked its human, and its sandbox sleeps. */
static struct loop start_loop(const struct example *example) {
    SERVE(.template = NO_POOL);
    aim_clients();
    int input[2];
    cr_assert_eq(pipe2(input, O_CLOEXEC), 0);
    struct loop loop = { .human_fd = input[1], .out_path = host_file("out", "") };
    AUTO_FD int in_fd = input[0], out_fd = open(loop.out_path, O_WRONLY | O_CLOEXEC);
    loop.pid =
        process_start(ARGV("sh", "-c", format("cd '%s' && exec %s", EXAMPLES, example->command)),
                      in_fd, out_fd, out_fd);
    WAIT_UNTIL(!process_alive(loop.pid) || strstr(printed(&loop), "Allow it?"));
    EXPECT_TEXT(printed(&loop), "Allow it?");
    loop.session = only_session();
    EXPECT_TEXT(printed(&loop), format("%s is asleep", loop.session.id));
    expect_frozen(&loop.session);
    return loop;
}

static void answer(const struct loop *loop, const char *line) {
    cr_assert_eq(write(loop->human_fd, line, strlen(line)), (ssize_t)strlen(line));
}

/* It must end by itself, in that generation, and leave nothing. Gives all that it printed. */
static const char *finish_loop(struct loop *loop, int generation) {
    WAIT_UNTIL(!process_alive(loop->pid));
    fd_release(&loop->human_fd);
    int status = process_wait(loop->pid);
    cr_assert_eq(status, 0, "%s", printed(loop));
    EXPECT_JSON(get(loop->session.path),
                format("{'end_reason': 'deleted', 'generation': %d}", generation));
    EXPECT_JSON(get("/v1/sessions"), "{'sessions': []}");
    WAIT_UNTIL(!*sandboxes() && !*traces_of(loop->session.sandbox) && !*volumes());
    await_empty_store();
    return printed(loop);
}

static void crash_while_it_waits(const struct example *example) {
    struct loop loop = start_loop(example);
    kill_agent(&loop.session);
    await_state(&loop.session, "hibernated");
    answer(&loop, "y\n");
    EXPECT_TEXT(finish_loop(&loop, 2), "\ndraft.txt:hello\npublished.txt:hello\nworker is gone\n");
}

/* The approved `cp` blocks on a FIFO, and would do so again if anything repeated it. */
static void crash_under_a_command(const struct example *example) {
    struct loop loop = start_loop(example);
    run_saved(&loop.session, format("mkfifo %s/published.txt", example->folder));
    answer(&loop, "y\n");
    WAIT_UNTIL(*run(&loop.session, "pidof cp; true"));
    kill_agent(&loop.session);
    const char *output = finish_loop(&loop, 2);
    EXPECT_TEXT(output, example->lost);
    EXPECT_TEXT(output, "\ndraft.txt:hello\nworker is gone\n");
}

static void refuse(const struct example *example) {
    struct loop loop = start_loop(example);
    answer(&loop, "n\n");
    EXPECT_TEXT(finish_loop(&loop, 1), "\ndraft.txt:hello\nworker runs\n");
}

#define TESTS_OF(name)                                                                             \
    E2E(examples, name##_keeps_its_files_through_a_crash_while_it_waits) {                         \
        crash_while_it_waits(&with_##name);                                                        \
    }                                                                                              \
    E2E(examples, name##_reports_a_lost_command_and_goes_on) {                                     \
        crash_under_a_command(&with_##name);                                                       \
    }                                                                                              \
    E2E(examples, name##_obeys_a_refusal_and_keeps_its_processes) {                                \
        refuse(&with_##name);                                                                      \
    }

TESTS_OF(curl)
TESTS_OF(e2b)
TESTS_OF(openai)

E2E(examples, name_the_versions_that_are_tested) {
    const char *untested = on_host("cd '" REPOSITORY "' && jq -cs 'map(.dependencies | to_entries) "
                                   "| .[0] - .[1]' docs/examples/package.json "
                                   "tests/sdk/node/package.json");
    cr_assert_str_eq(untested, "[]\n");
}
