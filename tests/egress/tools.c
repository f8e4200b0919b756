/* Real tools work with no flags: without a credential, with one, and up to a denial. */
#include "egress/rig.h"

static const struct session *serve_session(void) {
    SERVE_GATES();
    return create(WITH_USERS_SECRET);
}

static const char *aimed_at(const char *host, const char *script) {
    return format("set -e; host=%s; name=from${host%%%%.*}; %s", host, script);
}

/* The script prints hello, and each of its requests arrives with this Authorization, or none. */
static void expect_hello(const struct session *session, const char *script, const char *host,
                         const char *authorization) {
    const char *to_host = format("{'host': '%s'}", host);
    size_t before = count_received(to_host);
    cr_assert_str_eq(run(session, aimed_at(host, script)), "hello\n");
    const json_t *requests = received(to_host);
    cr_assert_gt(json_array_size(requests), before, "%s asked nothing of %s", script, host);
    for (size_t i = before; i < json_array_size(requests); i++)
        expect_authorization(script, json_array_get(requests, i), authorization);
}

/* The script uses $host, and $name for something that differs with it. The denial comes first,
 * since npm can leave a request on its way when it exits. */
static void expect_tool_to_work(const struct session *session, const char *script) {
    size_t connections = count_received("{'kind': 'connection'}");
    EXPECT_DENIED(session, aimed_at(DENIED, script), DENIED, "egress.allow");
    cr_assert_eq(count_received("{'kind': 'connection'}"), connections);
    expect_hello(session, script, OPEN, NULL);
    expect_hello(session, script, API, "Bearer " SECRET);
}

NETWORK(tools, curl_urllib_and_nodes_fetch_work) {
    const struct session *session = serve_session();
    expect_tool_to_work(session, "curl -fsS https://$host/");
    expect_tool_to_work(session, "python3 -c \"import urllib.request as r;"
                                 "print(r.urlopen('https://$host/').read().decode(), end='')\"");
    expect_tool_to_work(session, "node -e \"fetch('https://$host/').then(reply => {"
                                 "    if (!reply.ok) throw reply.statusText; return reply.text()"
                                 "}).then(text => process.stdout.write(text))\"");
    cr_assert_str_eq(run_client(session, "get https://" OPEN), "hello\n");
    cr_assert_str_eq(run_client(session, "get https://" API), "hello\n");

    const char *denial = run(session, "curl -si http://" DENIED);
    const char *const parts[] = { first_line(denial), strstr(denial, "\r\n\r\n") };
    EXPECT_TEXT(parts[0], "HTTP/1.1 403 ");
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        EXPECT_TEXT(parts[i], DENIED);
        EXPECT_TEXT(parts[i], "egress.allow");
    }
}

NETWORK(tools, pip_installs_into_a_new_venv) {
    const struct session *session = serve_session();
    run(session, "python3 -m venv venv");
    expect_tool_to_work(session, "venv/bin/pip install --index-url https://$host/simple $name >&2;"
                                 "venv/bin/python -m $name");
}

NETWORK(tools, npm_installs) {
    expect_tool_to_work(serve_session(), "mkdir $name-user; cd $name-user;"
                                         "npm install --registry https://$host/npm/ $name >&2;"
                                         "node node_modules/$name");
}

#define COMMIT "git -c user.name=test -c user.email=test@localhost commit -q"

static void expect_pushed(const struct session *session, const char *clone, const char *branch) {
    cr_assert_str_eq(on_host(format("cd '%s/project.git' && git fsck --strict >&2 &&"
                                    "git rev-parse %s",
                                    warmbox->folder, branch)),
                     run(session, format("git -C %s rev-parse HEAD", clone)));
}

/* With many refs git compresses its request, and it sends a large push in chunks. */
NETWORK(tools, git_clones_a_thousand_refs_and_pushes_five_mebibytes) {
    static const char script[] =
        "git clone -q https://$host/git/project.git $name; cd $name;"
        "test $(git branch -r | wc -l) -gt 1000;"
        "head -c 5M /dev/urandom >noise; git -c core.compression=0 add .;" COMMIT
        " -m noise; git push -q origin HEAD:$name; echo hello";
    make_repository(1000);
    const struct session *session = serve_session();

    expect_hello(session, script, OPEN, NULL);
    expect_pushed(session, "fromopen", "fromopen");
    expect_hello(session, script, GIT, basic_for_git(USERS_SECRET));
    expect_pushed(session, "fromgit", "fromgit");
    EXPECT_DENIED(session, aimed_at(DENIED, script), DENIED, "egress.allow");
}

/* Here its hosts are names of the mocks. */
NETWORK(tools, the_example_coding_agent_clones_installs_and_pushes_as_the_end_user) {
    add_certified_host("github.com");
    add_certified_host("api.github.com");
    internet_name(internet, PUBLIC_ADDRESS, "python-mirror.example.com node-mirror.example.com");
    make_repository(0);
    CONFIGURE(.yaml = format("egress: {ca_file: '%s'}", internet->ca_file));
    on_host(format("sed -i '/^templates:/d' '%1$s' && cat '%2$s' >>'%1$s'", warmbox->config_path,
                   CODING_AGENT_YAML));
    daemon_start(warmbox);

    const char *clone = "git clone -q https://github.com/git/project.git";
    cr_assert_neq(
        number_at(exec(create("{'template': 'coding-agent'}"), clone, "")->json, "exit_code"), 0);
    const struct session *session =
        create("{'template': 'coding-agent', 'env': {'GIT_AUTHOR_NAME': 'A User'},"
               " 'secrets': {'git': '" USERS_SECRET "', 'forge': '" USERS_SECRET "'}}");
    run(session, clone);
    run(session, "set -e; cd project; npm install left;"
                 "PYTHONPATH=$(ls /usr/share/python-wheels/pip-*.whl) python3 -m pip install "
                 "--target . right;"
                 "git add package.json right.py; git commit -qm work; git push -q");
    expect_authorization(HERE, last_request(), basic_for_git(USERS_SECRET));
    expect_pushed(session, "project", "main");
    cr_assert_str_eq(run(session, "git -C project log -1 --format=%an"), "A User\n");

    EXPECT_SENT(session,
                "-H \"Authorization: token ${GITHUB_TOKEN:?}\" https://api.github.com/user",
                "Bearer " USERS_SECRET);
    EXPECT_DENIED(session, CURL "-X PUT https://node-mirror.example.com/left", "node-mirror",
                  "egress.allow");
    EXPECT_UNREACHED(session, "https://" OPEN, OPEN, "egress.allow");
}
