/* The whole proxy, between a client and servers that the input plays.
 *
 * The input is a script of turns, each ended by TURN: the client's, the newest server's, and so on.
 * A server that has been sent the secret says it in place of each ECHO_MARK. */
#include <glob.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/units.h"
#include "egress/egress.h"
#include "egress/message.h"
#include "fuzz/puppet.h"

#define TURN "\n--\n"
#define ECHO_MARK '$'
#define SECRET "dummy-0123456789"

enum { OPEN, OPEN_SSH, NARROW, KEYED }; /* what each allows: all, port 22, GET /v1, all */

static struct rule rules[] = {
    [OPEN] = { .pattern = { "open.test", PORTS_USUAL } },
    [OPEN_SSH] = { .pattern = { "open.test", 22 } },
    [NARROW] = { .pattern = { "narrow.test", PORTS_USUAL },
                 .methods = { (char *[]){ "GET", NULL }, 1 },
                 .paths = { (char *[]){ "/v1", NULL }, 1 } },
    [KEYED] = { .pattern = { "keyed.test", PORTS_USUAL } },
};
static const struct allowlist allowed = { rules, COUNT_OF(rules) };

static uv_loop_t loop;

static struct gate_terms on_terms(void *data) {
    (void)data;
    return (struct gate_terms){ .template = "default", .template_list = &allowed };
}

static char *on_secret(void *data, const struct credential_config *credential) {
    (void)data, (void)credential;
    return xstrdup(SECRET);
}

static void on_decided(void *faults, const struct gate_decision *decision) {
    REQUIRE(decision->verdict == GATE_ALLOWED || decision->reason);
    REQUIRE(!decision->reason ||
            (!strpbrk(decision->reason, "\r\n") && !strstr(decision->reason, SECRET)));
    REQUIRE(!decision->path || !strchr(decision->path, '?'));
    *(size_t *)faults += decision->verdict != GATE_ALLOWED;
}

static void on_moved(void *data) {
    (void)data;
}

static void remove_folder(const char *folder) {
    AUTO_FREE char *pattern = xasprintf("%s/*", folder);
    glob_t files;
    REQUIRE(glob(pattern, 0, NULL, &files) == 0);
    for (char **file = files.gl_pathv; *file; file++)
        (void)unlink(*file);
    globfree(&files);
    REQUIRE(rmdir(folder) == 0);
}

/* It needs its folder only to make its CA in. */
static struct egress *open_egress(void) {
    static char folder[] = "/tmp/warmbox-fuzz-XXXXXX";
    static struct credential_config credential = { .name = "key",
                                                   .hosts = &rules[KEYED].pattern,
                                                   .host_count = 1,
                                                   .header = "Authorization",
                                                   .value = "Bearer {secret}" };
    static const struct config config = { .state_dir = folder,
                                          .credentials = &credential,
                                          .credential_count = 1 };
    REQUIRE(uv_loop_init(&loop) == 0 && mkdtemp(folder));
    struct wb_error err;
    struct egress *egress = egress_open(&loop, &config, &err);
    REQUIRE(egress);
    remove_folder(folder);
    return egress;
}

static struct gate *open_gate(size_t *faults) {
    static const struct gate_keeper keeper = { on_terms, on_secret, on_decided, on_moved };
    static struct egress *egress;
    egress = egress ? egress : open_egress();
    return gate_new(egress, &keeper, faults);
}

static bool holds(struct input bytes, const char *text) {
    return memmem(bytes.bytes, bytes.size, text, strlen(text));
}

/* Timers of no delay may set others, with nothing for a puppet to do between them. */
static void settle(void) {
    for (int idle_turns = 0; idle_turns < 3;) {
        (void)uv_run(&loop, UV_RUN_NOWAIT);
        idle_turns = puppets_act() ? 0 : idle_turns + 1;
    }
}

/* The mask is promised only for what is neither compressed nor upgraded. */
static bool may_echo(struct input script) {
    for (size_t at = 0; at < script.size; at++) {
        AUTO_FREE char *next = xstrndup(script.bytes + at, MIN(script.size - at, 16));
        if (strcasecmp(next, "content-encoding") == 0 || text_starts(next, " 101"))
            return false;
    }
    return true;
}

static void say(struct puppet *puppet, struct input words, bool echoes) {
    for (size_t i = 0; i < words.size; i++) {
        if (echoes && words.bytes[i] == ECHO_MARK)
            buffer_puts(&puppet->to_say, SECRET);
        else
            buffer_append(&puppet->to_say, &words.bytes[i], 1);
    }
}

/* Without a client, every turn is a server's. At the end, each hangs up. */
static void play(struct input script, struct puppet *client) {
    bool echoes = may_echo(script);
    for (size_t turn = 0; settle(), script.size > 0; turn++) {
        const char *end = memmem(script.bytes, script.size, TURN, strlen(TURN));
        struct input words = take_bytes(&script, end ? (size_t)(end - script.bytes) : SIZE_MAX);
        (void)take_bytes(&script, strlen(TURN));
        if (client && turn % 2 == 0)
            say(client, words, false);
        else if (puppets != client)
            say(puppets, words, echoes && holds(input_of(&puppets->heard), SECRET));
    }
    for (struct puppet *puppet = puppets; puppet; puppet = puppet->next) {
        puppet->hangs_up = true;
        settle();
    }
}

static void check_request(const struct message *request, const struct place *place) {
    struct place named;
    struct wb_error err;
    REQUIRE(fields_count(&request->headers, "Host") == 1);
    REQUIRE(place_parse(fields_find(&request->headers, "Host"), place->port, &named, &err) == 0);
    REQUIRE(text_equal(named.host, place->host));
    REQUIRE(allowlist_permits(&allowed, place, request->method, buffer_text(&request->line)));
}

/* As the server reads them, all requests are allowed: none has been smuggled in another's body. */
static void check_requests(struct puppet *server) {
    for (bool more = true; more && server->heard.size > 0;) {
        struct message request;
        struct wb_error err;
        message_init(&request, HTTP_REQUEST);
        REQUIRE(message_read(&request, &server->heard, &err) == MESSAGE_HEAD);
        check_request(&request, &server->place);
        enum message_step step = message_read(&request, &server->heard, &err);
        REQUIRE(step != MESSAGE_BAD);
        more = step == MESSAGE_END && !fields_find(&request.headers, "Upgrade");
        message_done(&request);
    }
}

static void check_server(struct puppet *server) {
    const struct place *place = &server->place;
    REQUIRE(allowlist_reach(&allowed, place) != REACH_NONE);
    if (holds(input_of(&server->heard), SECRET))
        REQUIRE(server->secure && pattern_matches(&rules[KEYED].pattern, place));
    bool is_tls = !server->secure && (unsigned char)*buffer_text(&server->heard) < ' ';
    bool may_be_unread = pattern_matches(&rules[OPEN_SSH].pattern, place) ||
                         (is_tls && pattern_matches(&rules[OPEN].pattern, place));
    if (!may_be_unread)
        check_requests(server);
}

/* Returns whether any server was sent anything. */
static bool close_gate(struct gate *gate, const struct puppet *client) {
    gate_free(gate);
    settle();
    bool reached = false;
    for (struct puppet *puppet = puppets; puppet; puppet = puppet->next) {
        reached |= puppet != client && puppet->heard.size > 0;
        if (puppet == client)
            REQUIRE(!holds(input_of(&client->heard), SECRET));
        else
            check_server(puppet);
    }
    puppets_free();
    REQUIRE(!uv_loop_alive(&loop));
    return reached;
}

/* libFuzzer learns the secret from the checks, and may then put it where no proxy did. */
static bool knows_secret(struct input input) {
    return holds(input, "dummy-");
}

/* The first line is empty for the proxy port, or has a stand-in's host. The next has its port. */
bool fuzz_proxy(struct input input) {
    if (knows_secret(input))
        return false;
    AUTO_FREE char *host = take_line(&input);
    AUTO_FREE char *port = *host ? take_line(&input) : xstrdup("");
    size_t faults = 0;
    struct gate *gate = open_gate(&faults);
    struct puppet *client = puppet_new();
    gate_accept(gate, &client->stream, host, (uint16_t)strtoul(port, NULL, 10));
    play(input, client);
    return close_gate(gate, client) && faults == 0;
}

struct errand {
    struct fetch *fetch; /* until it is done */
    bool succeeded;
};

static void on_fetched(void *data, struct fetch_result *result) {
    struct errand *errand = data;
    REQUIRE(errand->fetch && !holds(input_of(&result->body), SECRET));
    REQUIRE(!strstr(result->error.message, SECRET));
    for (size_t i = 0; i < result->headers.count; i++)
        REQUIRE(!strstr(result->headers.items[i], SECRET));
    *errand = (struct errand){ .succeeded = !result->error.code || refused(&result->error) };
}

/* A line each: the method, the URL, a header's name, its value, and the body. Then the script. */
bool fuzz_fetch(struct input input) {
    if (knows_secret(input))
        return false;
    AUTO_FREE char *method = take_line(&input);
    AUTO_FREE char *url = take_line(&input);
    AUTO_STRINGS struct strings header = { 0 };
    strings_push(&header, take_line(&input));
    strings_push(&header, take_line(&input));
    AUTO_FREE char *body = take_line(&input);
    const struct fetch_request request = { method, url, &header, body, strlen(body), HOUR_MS };

    size_t faults = 0;
    struct gate *gate = open_gate(&faults);
    struct wb_error err = { 0 };
    struct errand errand = { 0 };
    errand.fetch = gate_fetch(gate, &request, on_fetched, &errand, &err);
    REQUIRE(errand.fetch || !refused(&err));
    play(input, NULL);
    REQUIRE(!errand.fetch);
    return close_gate(gate, NULL) && errand.succeeded;
}
