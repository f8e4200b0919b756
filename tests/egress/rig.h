/* rig.h: a daemon and the servers of mocks.py, in an internet of the test's own. */
#pragma once

#include "e2e/states.h"
#include "support/internet.h"

/* All of these resolve to the mocks. Unless a test says otherwise, all but the last are allowed. */
#define OPEN "open.example.com"          /* has no credential */
#define API "api.example.com"            /* gets SECRET as a Bearer token, from a file */
#define GIT "git.example.com"            /* gets a session's own secret, as Basic */
#define KEYED "one.packages.example.com" /* gets KEY in X-Api-Key, from the environment */
#define DENIED "denied.example.com"

#define SECRET "dummy-from-a-file-7f3a9c1e5b"
#define KEY "dummy-from-the-environment-41c7"
#define USERS_SECRET "dummy-of-an-end-user-2d8e4b6a"
#define WITH_USERS_SECRET "{'secrets': {'git': '" USERS_SECRET "'}}"
#define PARENT_ADDRESS "127.0.0.9" /* where the parent proxy's connections come from */

/* A test in that internet, whose daemon is not started yet. */
#define NETWORK(suite, name)                                                                       \
    static void suite##_##name##_inside(void);                                                     \
    E2E(suite, name) {                                                                             \
        rig_enter();                                                                               \
        suite##_##name##_inside();                                                                 \
    }                                                                                              \
    static void suite##_##name##_inside(void)

extern const struct internet *internet;

void rig_enter(void);

/* Each text may be NULL. */
struct gates {
    const char *allow;     /* the entries of the template's list, in place of the usual ones */
    const char *api_hosts; /* in place of API */
    const char *template;  /* its further keys */
    const char *egress;    /* further keys of the top-level `egress` */
    const char *yaml;      /* further top-level lines */
    const char *metrics_listen;
    const char *engine;
};

/* These take the fields of struct gates, and return once they are in force. */
#define SERVE_GATES(...) serve_gates(&(struct gates){ __VA_ARGS__ })
#define RELOAD_GATES(...) reload_gates(&(struct gates){ __VA_ARGS__ })

void serve_gates(const struct gates *gates);
void reload_gates(const struct gates *gates);

/* What the mocks have received. */

/* The entries of their log that match, oldest first. */
const json_t *received(const char *pattern);
size_t count_received(const char *pattern);
const json_t *last_request(void);
/* Makes https://HOST/git/project.git, with a commit on `main` and on each further branch. */
void make_repository(unsigned branches);
/* These add a name for the mocks. Its certificate is signed by the CA, or by nobody. */
void add_certified_host(const char *host);
void add_forged_host(const char *host);
/* Ends every download of /trickle. */
void end_trickles(void);
const char *basic(const char *user, const char *secret);
const char *basic_for_git(const char *secret);

/* Inside a sandbox. */

#define CURL "curl -fsS "
/* For tests that run it often: reading the host's roots takes most of its time. */
#define FEW_ROOTS "--cacert $NODE_EXTRA_CA_CERTS "

/* The standard output of client.py. */
const char *run_client(const struct session *session, const char *arguments);
/* The path of a background download of /trickle, once it is under way. */
const char *begin_trickle(const struct session *session, const char *origin);

/* Runs curl with these arguments, and gives the request as it arrived. */
#define EXPECT_ALLOWED(session, arguments) expect_allowed(HERE, session, arguments)
/* The same, and the request had this Authorization, or none for NULL. */
#define EXPECT_SENT(session, arguments, authorization)                                             \
    expect_authorization(HERE, EXPECT_ALLOWED(session, arguments), authorization)
/* The script fails, no request arrives, and `egress_denied` has both texts. It gives the Exec. */
#define EXPECT_DENIED(session, script, host, words)                                                \
    expect_denied(HERE, session, script, host, words)
/* The same for curl with this URL, and nothing so much as connects to a mock. */
#define EXPECT_UNREACHED(session, url, host, words)                                                \
    expect_unreached(HERE, session, url, host, words)

const json_t *expect_allowed(const char *where, const struct session *session,
                             const char *arguments);
void expect_authorization(const char *where, const json_t *request, const char *authorization);
const json_t *expect_denied(const char *where, const struct session *session, const char *script,
                            const char *host, const char *words);
void expect_unreached(const char *where, const struct session *session, const char *url,
                      const char *host, const char *words);
