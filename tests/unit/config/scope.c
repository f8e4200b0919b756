/* Which of the host's paths a config may give away. Every secret here is a dummy. */
#include "config/scope.h"

#include <sched.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/memory.h"
#include "config/scope_rules.h"
#include "support.h"

enum { READ, WRITE };

static char folder[] = "/tmp/warmbox-scope-XXXXXX";
static struct strings kept;
static struct template_config template = { .name = "t" };
static struct credential_config credential;
static struct tenant_config tenant;
static struct config config = { .templates = &template,
                                .template_count = 1,
                                .credentials = &credential,
                                .credential_count = 1,
                                .tenants = &tenant,
                                .tenant_count = 1 };
static char *config_path;

static char *keep(char *text) {
    strings_push(&kept, text);
    return text;
}

/* A relative name is in the test's folder. */
static char *at(const char *name) {
    return keep(*name == '/' ? xstrdup(name) : xasprintf("%s/%s", folder, name));
}

static void shell(const char *script) {
    cr_assert_eq(system(script), 0, "%s", script); /* NOLINT: our own text */
}

static void set_up(void) {
    cr_assert(mkdtemp(folder) && chdir(folder) == 0);
    config.state_dir = at("daemon/state");
    shell("mkdir -p daemon/state/inner data/sub out && touch data/file");
}

static void tear_down(void) {
    shell(keep(xasprintf("rm -r %s", folder)));
    strings_done(&template.read);
    strings_done(&template.write);
    strings_done(&kept);
}

TestSuite(scope, .init = set_up, .fini = tear_down);

static void allows(const char *name, bool writable) {
    struct wb_error err = { 0 };
    cr_expect_eq(scope_check(&config, config_path, at(name), writable, &err), 0, "%s", err.message);
}

static void refuses(const char *name, bool writable, const char *words) {
    struct wb_error err = { 0 };
    cr_expect_eq(scope_check(&config, config_path, at(name), writable, &err), -1, "%s", name);
    cr_expect(err.code == WB_INVALID && strstr(err.message, words), "%s: got \"%s\", not \"%s\"",
              name, err.message, words);
}

Test(scope, a_folder_or_a_file_of_its_own_is_allowed_also_through_a_link) {
    shell("ln -s data/../data alias && mkdir data.ssh .sshd daemon/state2");
    static const char *const names[] = { "data",     "data/file", "alias",        "alias/sub",
                                         "data.ssh", ".sshd",     "daemon/state2" };
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        allows(names[i], READ);
        allows(names[i], WRITE);
    }
    allows("/usr/share", READ);
}

Test(scope, what_is_not_a_plain_path_to_a_folder_or_a_file_is_refused) {
    shell("mkfifo fifo && ln -s loop loop && ln -s missing dangling");
    refuses("missing", READ, "No such file");
    refuses("dangling", READ, "No such file");
    refuses("loop", READ, "symbolic links");
    refuses("fifo", READ, "name a folder or a regular file");
    refuses("data/../out", READ, "absolute path");
    refuses("data//sub", READ, "absolute path");
    refuses("data/\n", READ, "control character");
    refuses(keep(xasprintf("%01024d", 0)), READ, "longer than 1024");
    strings_push(&template.read, xstrdup(at("out")));
    strings_push(&template.write, xstrdup(at("out")));
    refuses("out", WRITE, "both `read` and `write`");
}

Test(scope, system_folders_and_the_sandboxes_own_are_refused) {
    static const char *const paths[] = {
        "/",
        "/etc",
        "/etc/ssl",
        "/proc/1",
        "/sys",
        "/dev/shm",
        "/run/docker.sock",
        "/var",
        "/usr",
        "/root",
        "/var/lib",
        "/var/tmp",
        "/home",
        "/var/lib/docker/volumes",
        "/tmp",
        "/bin",
        "/boot",
        "/var/run/crio",
        "/var/lib/redis",
    };
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        refuses(paths[i], READ, "system folder");
    refuses("/usr/share", WRITE, "can only be read");
    refuses("/home/alice", WRITE, "a home folder");
    refuses("/workspace", READ, "has its own /workspace");
    refuses("/home/user/project", READ, "has its own /home/user");
    shell("ln -s /etc settings && ln -s / everything");
    refuses("settings", READ, "it leads to /etc");
    refuses("everything/usr/share", WRITE, "can only be read");
}

Test(scope, a_place_for_secrets_is_refused_from_above_within_and_through_a_link) {
    shell("mkdir -p home/.ssh/keys cloud/.config/gcloud && touch .netrc && ln -s home/.ssh keys &&"
          "ln -s data .aws");
    refuses("home", READ, "contains .ssh");
    refuses("cloud", READ, "contains .config/gcloud");
    static const char *const names[] = { "home/.ssh", "home/.ssh/keys", "cloud/.config/gcloud",
                                         ".netrc",    "keys",           "keys/keys",
                                         ".aws" };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        refuses(names[i], READ, "is a place for secrets");
}

Test(scope, a_project_with_its_own_npmrc_or_docker_folder_is_allowed) {
    shell("mkdir data/.docker && touch data/.npmrc");
    allows("data", READ);
    refuses("data/.npmrc", READ, "is a place for secrets");
}

Test(scope, what_a_homes_place_for_secrets_links_to_is_refused) {
    shell("mkdir -p home/dotfiles/ssh home/dotfiles/vim && ln -s dotfiles/ssh home/.ssh &&"
          "mkdir data/sub/gh && ln -s ../data/sub home/.config");
    refuses("home/dotfiles", READ, "contains the target of");
    refuses("home/dotfiles/ssh", READ, "home/.ssh");
    allows("home/dotfiles/vim", READ);
    setenv("HOME", at("home"), true);
    refuses("data", READ, "home/.config/gh");
    shell("chmod 1777 home");
    allows("home/dotfiles", READ);
}

Test(scope, a_project_in_a_home_may_be_written_but_not_what_its_user_runs) {
    static const char *const projects[] = {
        "/root/app", "/home/alice/app", "/home/alice/binaries", "/home/alice/.cache/pip",
        "/opt/app",  "/srv/app"
    };
    struct wb_error err = { 0 };
    for (size_t i = 0; i < COUNT_OF(projects); i++)
        cr_expect_eq(scope_rules_apply(projects[i], WRITE, &err), 0, "%s", err.message);
    cr_expect_eq(scope_rules_apply("/home/alice/.local/bin", READ, &err), 0, "%s", err.message);
    refuses("/root/.bashrc", WRITE, "through ~/.bashrc");
    refuses("/home/alice/.local", WRITE, "through ~/.local/bin");
    refuses("/home/alice/.config/systemd/user", WRITE, "through ~/.config/systemd");
    refuses("/root/.cache/huggingface/token", READ, "is a place for secrets");
}

Test(scope, a_sandbox_cannot_spoil_the_config_by_making_a_place_for_secrets) {
    strings_push(&template.write, xstrdup(at("out")));
    shell("mkdir out/.ssh out/part && ln -s part out/.aws");
    allows("out", WRITE);
    allows("out/part", READ);
}

Test(scope, the_state_folder_is_refused_also_before_it_exists) {
    refuses("daemon", READ, "contains the state folder");
    refuses("daemon/state", READ, "the state folder");
    refuses("daemon/state/inner", READ, "inside the state folder");
    shell("ln -s data alias");
    config.state_dir = at("alias/not/yet");
    refuses("data", READ, "contains the state folder");
}

Test(scope, each_configured_secret_is_refused_by_any_of_its_names) {
    const struct {
        char **setting;
        const char *words;
    } secrets[] = {
        { &config_path, "the config file" },
        { &config.token_file, "the token file" },
        { &config.seal_key_file, "seal_key_file" },
        { &config.tls.key_file, "the TLS key" },
        { &credential.secret_file, "a credential's secret file" },
        { &tenant.token_file, "a tenant's token file" },
    };
    shell("ln -s ../data/file out/link && touch linked && ln linked data/sub/other");
    for (size_t i = 0; i < COUNT_OF(secrets); i++) {
        *secrets[i].setting = at("out/link");
        refuses("data", READ, secrets[i].words);
        refuses("data/file", READ, secrets[i].words);
        refuses("out", WRITE, "a link on the way");
        allows("out", READ);
        *secrets[i].setting = at("linked");
        refuses("data/sub", READ, "another hard link");
        *secrets[i].setting = NULL;
    }
    config.redis.url = keep(xasprintf("unix://%s", at("data/redis.sock")));
    refuses("data", READ, "Redis's socket");
}

Test(scope, what_the_daemon_trusts_may_be_read_but_not_written) {
    config.egress.ca_file = at("data/file");
    allows("data", READ);
    refuses("data", WRITE, "egress.ca_file");
    config.egress.ca_file = NULL;
    config.tls.cert_file = at("data/file");
    refuses("data", WRITE, "the TLS certificate");
}

Test(scope, a_link_in_any_write_path_is_not_followed) {
    shell("ln -s ../data out/planted && ln -s out/planted indirect");
    allows("indirect", READ);
    strings_push(&template.write, xstrdup(at("out")));
    refuses("out/planted/sub", READ, "name the real path");
    refuses("indirect", READ, "name the real path");
}

/* Criterion's worker has threads, so it cannot enter a user namespace itself. */
static bool refuses_once_bound(const char *source, const char *target, const char *name) {
    pid_t child = fork();
    if (child == 0) {
        struct wb_error err = { 0 };
        bool bound = unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0 &&
                     mount(source, target, NULL, MS_BIND | MS_REC, NULL) == 0;
        _exit(!bound || scope_check(&config, NULL, at(name), READ, &err) == 0);
    }
    int status = -1;
    return waitpid(child, &status, 0) == child && status == 0;
}

Test(scope, a_bind_mount_does_not_disguise_a_folder) {
    cr_expect(refuses_once_bound("daemon", "out", "out"));
    cr_expect(refuses_once_bound("daemon/state", "out", "out/inner"));
    cr_expect(refuses_once_bound("daemon", "data/sub", "data"));
    cr_expect(refuses_once_bound("/etc", "data/sub", "data"));
    cr_expect_not(refuses_once_bound("out", "data/sub", "data"));
}

Test(scope, a_secret_in_the_toolchain_is_refused) {
    struct wb_error err = { 0 };
    cr_expect_eq(scope_check_toolchain(&config, NULL, &err), 0, "%s", err.message);
    cr_expect_eq(scope_check_toolchain(&config, "/usr/local/etc/warmbox.yaml", &err), -1);
    cr_expect(strstr(err.message, "every sandbox can read /usr"), "%s", err.message);
    shell("ln -s /usr/local software");
    config.state_dir = at("software/warmbox");
    cr_expect_eq(scope_check_toolchain(&config, NULL, &err), -1);
    cr_expect(strstr(err.message, "the state folder (/usr/local/warmbox)"), "%s", err.message);
}
