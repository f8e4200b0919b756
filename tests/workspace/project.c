/* A real project goes on working: a git clone, a Python venv and a node_modules. */
#include "workspace/volume.h"

static const char make_clone[] =
    "set -e\n"
    "git config --global user.name test\n"
    "git config --global user.email test@localhost\n"
    "git init -q origin && cd origin\n"
    "printf '.venv\\nnode_modules\\n__pycache__\\n' >.gitignore\n"
    "for package in json email asyncio; do\n"
    "    git gc -q\n"
    "    cp -r $(python3 -c \"import $package; print($package.__path__[0])\") lib-$package\n"
    "    git add . && git commit -qm $package\n"
    "done\n"
    "git clone -q . ../project";

static const char make_venv[] =
    "cd project && python3 -m venv .venv &&"
    ".venv/bin/pip install -q --no-index --find-links /usr/share/python-wheels setuptools";

static void add_node_modules(const struct session *session) {
    FILE *tar = fopen(NODE_MODULES_TAR, "re");
    cr_assert_not_null(tar, "there is no %s: `./dev test` makes it", NODE_MODULES_TAR);
    const struct call *call =
        CALL(.method = "PUT", .path = under(session, "archive?path=project"), .source = tar);
    (void)fclose(tar);
    EXPECT(call, 200, "{'saved': true}");
    const char *files = run(session, "find project/node_modules -type f | wc -l");
    cr_assert_geq(strtol(files, NULL, 10), 20000);
}

static void expect_git_to_work(const struct session *session) {
    cr_assert_str_empty(run(session, "cd project && git fsck --strict && git status --porcelain"));
    run(session, "cd project && date +%N >>notes && git add notes && git commit -qm notes &&"
                 "git push -q origin HEAD:refs/heads/notes");
}

static void expect_python_to_work(const struct session *session) {
    const char *python = "project/.venv/bin/python -c 'import setuptools; print(setuptools)'";
    EXPECT_TEXT(run(session, python), "/workspace/project/.venv/");
    EXPECT_TEXT(run(session, "project/.venv/bin/pip --version"), "/workspace/project/.venv/");
}

static void expect_node_to_work(const struct session *session) {
    const char *node = "cd project && node_modules/.bin/semver --increment minor 1.2.3 && node -e '"
                       "console.log(require(`date-fns`).format(new Date(2020, 1, 29), `EEEE`));"
                       "console.log(require(`core-js-pure/actual/array/at`)([1, 2], -1));"
                       "require(`rxjs`).of(require(`lodash`).sum([3, 4])).subscribe(console.log)'";
    cr_assert_str_eq(run(session, node), "1.3.0\nSaturday\n2\n7\n");
}

static void expect_project_after(const char *when, const struct session *session,
                                 void (*restore)(const struct session *session)) {
    const char *manifest = manifest_of(session);
    restore(session);
    expect_manifest(session, manifest, when);
    expect_git_to_work(session);
    expect_python_to_work(session);
    expect_node_to_work(session);
}

/* The crash comes first: the full scan before a hibernation would mend what the saves had missed.
 */
E2E(project, a_clone_a_venv_and_a_node_modules_work_after_a_crash_and_after_hibernation) {
    SERVE(.template = POOL_OF(1) ", limits: {output: 16MiB}");
    const struct session *session = create("{}");
    run(session, make_clone);
    run(session, make_venv);
    add_node_modules(session);

    expect_project_after("after a crash", session, restore_after_kill);
    expect_project_after("after hibernation", session, restore_after_hibernation);
}
