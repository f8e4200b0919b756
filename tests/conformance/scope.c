/* The host's paths, as a provider shows them. Each is a folder of dummies that the test makes. */
#include <assert.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/memory.h"
#include "conformance/client.h"
#include "providers/native/survey.h"

#define HOSTED (ISOLATED | ON_THIS_HOST)

/* These two run a script in the test's folder, which has the same path on both sides. */
#define IN_FOLDER(script) "cd '%s' && { " script "\n}", rig.state_dir
#define ON_HOST(script) on_host(xasprintf(IN_FOLDER(script)))
#define CHECK_INSIDE(client, script, expected)                                                     \
    do {                                                                                           \
        AUTO_FREE char *moved_ = xasprintf(IN_FOLDER(script));                                     \
        CHECK_PRINTS(client, moved_, expected);                                                    \
    } while (0)

static void on_host(char *script) {
    AUTO_FREE char *owned = script;
    cr_assert_eq(system(owned), 0, "%s: %s", rig.config.name, owned); /* NOLINT: our own text */
}

static void give(struct strings *list, const char *name) {
    strings_push(list, xasprintf("%s/%s", rig.state_dir, name));
}

static void check_refused(const char *words) {
    struct wb_sandbox sandbox = rig_name();
    struct wb_error outcome = rig_create(&sandbox);
    cr_assert(outcome.code == WB_INVALID && strstr(outcome.message, words), "%s: got %d: %s",
              rig.config.name, outcome.code, outcome.message);
}

/* By way of the folder, since its path is too long for a socket's. */
static int listen_at(const char *name) {
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    AUTO_FD int folder = open(rig.state_dir, O_PATH | O_CLOEXEC);
    (void)snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/%s", folder, name);
    int server = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    CHECK(bind(server, (struct sockaddr *)&address, sizeof address) == 0);
    CHECK(chmod(address.sun_path, 0777) == 0 && listen(server, 1) == 0);
    return server;
}

Conformance(scope, a_read_path_is_shown_alone_and_cannot_be_changed, HOSTED) {
    ON_HOST("mkdir -m 700 data && mkdir beside && echo rows >data/file && chmod 600 data/file &&"
            "echo one >single && ln -s ../beside data/out && ln -s data alias");
    give(&rig.read, "data");
    give(&rig.read, "single");
    give(&rig.read, "alias");
    struct client *client = client_new();
    CHECK_INSIDE(client, "ls; cat data/file single alias/file; test ! -e data/out",
                 "alias\ndata\nsingle\nrows\none\nrows\n");
    CHECK_INSIDE(client,
                 "(echo >data/file; echo >single; touch data/new new; chmod 777 data; rm data/file)"
                 " 2>&1 | grep -c Read-only",
                 "6\n");
}

Conformance(scope, a_sandbox_writes_as_the_owner_and_paths_nest_either_way, HOSTED) {
    ON_HOST("mkdir -p out/way/fixed data/free && touch data/old &&"
            " { [ $(id -u) != 0 ] || chown -R 4321:765 out; }");
    give(&rig.write, "out");
    give(&rig.write, "data/free");
    give(&rig.read, "out/way/fixed");
    give(&rig.read, "data");
    struct client *client = client_new();
    CHECK_INSIDE(client,
                 "cp -p data/old out && echo made >out/file && touch data/free/file out/way/file &&"
                 "! touch data/file && ! touch out/way/fixed/file && ! mv out/way out/aside &&"
                 "ls -l out/file | cut -d' ' -f3,4",
                 "user user\n");
    ON_HOST("grep -q made out/file && test -e data/free/file &&"
            "[ \"$(ls -ln out/file | cut -d' ' -f3,4)\" = \"$(ls -lnd out | cut -d' ' -f3,4)\" ]");
}

Conformance(scope, a_command_leaves_no_privilege_on_the_host, HOSTED) {
    ON_HOST("mkdir out && echo program >out/old && chmod 4755 out/old");
    give(&rig.write, "out");
    AUTO_FREE char *script = xasprintf(
        "cd '%s/out' && touch file && chmod 755 file && cat old && python3 -S -c '\n"
        "import ctypes, errno, os, stat\n"
        "def call(*words):\n"
        "    libc = ctypes.CDLL(None, use_errno=True)\n"
        "    if libc.syscall(*words) < 0: raise OSError(ctypes.get_errno(), \"\")\n"
        "def attempt(action, *arguments):\n"
        "    try: action(*arguments); print(\"done\")\n"
        "    except OSError as e: print(errno.errorcode[e.errno], end=\" \")\n"
        "for mode in 0o4755, 0o2755:\n"
        "    attempt(os.chmod, \"file\", mode)\n"
        "    attempt(os.fchmod, os.open(\"file\", os.O_RDONLY), mode)\n"
        "    attempt(os.open, \"new\", os.O_CREAT, mode)\n"
        "    attempt(os.open, \".\", os.O_TMPFILE | os.O_WRONLY, mode)\n"
        "    attempt(os.mknod, \"new\", stat.S_IFREG | mode)\n"
        "attempt(os.mknod, \"new\", stat.S_IFCHR)\n"
        "attempt(call, %d, -100, b\"file\", -100, b\"new\", 4)\n"
        "attempt(os.setxattr, \"file\", \"security.capability\", bytes([0, 0, 0, 2] + [0] * 16))\n"
        "attempt(call, %d, -100, b\"new\", 0, 24)' | xargs -n1 | uniq -c | xargs",
        rig.state_dir, SYS_renameat2, SYS_openat2);
    CHECK_PRINTS(client_new(), script, "13 EPERM 1 ENOSYS\n");
    ON_HOST("[ \"$(ls out | xargs)\" = 'file old' ] && test ! -u out/file -a ! -g out/file");
}

Conformance(scope, secrets_sockets_and_fifos_further_down_are_masked, HOSTED) {
    ON_HOST(
        "for top in data out; do mkdir -p $top/a/.ssh $top/a/.config/gcloud $top/a/b $top/keys;"
        "for f in a/.ssh/id a/.netrc a/.config/gcloud/key keys/id; do echo dummy >$top/$f; done;"
        "echo dummy >$top/.npmrc; echo plain >$top/a/.config/plain; mkfifo $top/a/b/fifo; ln -s "
        "../keys $top/a/.aws;"
        "done");
    AUTO_FD int first = listen_at("data/a/b/socket");
    AUTO_FD int second = listen_at("out/a/b/socket");
    give(&rig.read, "data");
    give(&rig.write, "out");
    CHECK_INSIDE(client_new(),
                 "stat --format=%%F */a/b/* | uniq; grep -rh . .; ! touch out/a/.ssh/id &&"
                 "! rm out/a/.netrc && ! mv out/a out/moved && touch out/a/b/new",
                 "regular empty file\nplain\nplain\n");
    ON_HOST("grep -q dummy out/a/.ssh/id out/a/.netrc && test -S out/a/b/socket");
}

/* Only the host's root can make the mount that refuses this. */
Conformance(scope, with_root_a_fifo_that_appears_later_in_a_read_path_takes_no_writer, HOSTED) {
    ON_HOST("mkdir data");
    give(&rig.read, "data");
    struct client *client = client_new();
    ON_HOST("mkfifo -m 666 data/fifo");
    CHECK_INSIDE(client, "if (: <>data/fifo); then echo open; else echo refused; fi",
                 geteuid() == 0 ? "refused\n" : "open\n");
}

Conformance(scope, a_link_that_a_sandbox_could_have_made_is_not_followed, HOSTED) {
    ON_HOST("mkdir -p out/part private/.ssh");
    give(&rig.changeable, "out");
    give(&rig.write, "out");
    CHECK_INSIDE(client_new(), "rmdir out/part && ln -s ../private out/part", "");
    strings_done(&rig.write);
    give(&rig.read, "out/part");
    check_refused("a symbolic link that a sandbox or another user can change");
}

Conformance(scope, each_path_is_judged_again_for_each_sandbox, HOSTED) {
    give(&rig.read, "data");
    check_refused("No such file");
    ON_HOST("mkdir .ssh && ln -s .ssh data");
    check_refused("a place for secrets");
}

Conformance(scope, nothing_past_the_limits_of_the_search_is_shown, HOSTED) {
    static_assert(SURVEY_MAX_DEPTH == 128 && SURVEY_MAX_HIDDEN == 1000, "as in the scripts");
    ON_HOST("way=data/$(seq -s/ 128 | tr -d 0-9 | sed 's,/,d/,g') && mkdir -p $way/d &&"
            "touch $way/shown $way/d/hidden");
    give(&rig.read, "data");
    CHECK_INSIDE(client_new(), "find data -type f | sed 's,.*/,,'", "shown\n");
    ON_HOST("cd data && mkfifo $(seq 1000)");
    check_refused("more than 1000");
}
