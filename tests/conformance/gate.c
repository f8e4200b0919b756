/* The agent's way out, with the test in the place of the daemon's proxy. */
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "conformance/client.h"
#include "wire/tunnel.h"

#define PYTHON(code)                                                                               \
    "python3 -uc 'import os, socket, struct, threading\n"                                          \
    "def dial(host=\"127.0.0.1\", port=7079): return socket.create_connection((host, port))\n"     \
    "def rest(s): return s.makefile(\"rb\").read()\n"                                              \
    "def fate(*place):\n"                                                                          \
    "    try: return rest(dial(*place)).decode()\n"                                                \
    "    except OSError as e: return type(e).__name__\n" code "'"
#define ECHO_ONCE PYTHON("s = dial(); s.sendall(b\"echo\"); s.shutdown(1); print(rest(s).decode())")

static struct client *client;
static size_t opened, ended, broken;
static struct stream *streams[TUNNEL_MAX_OPEN]; /* by order of opening */
/* What the test does with a new tunnel, which otherwise echoes. */
static void (*greet)(struct stream *stream, const char *host, uint16_t port);

static void on_data(void *stream, const char *bytes, size_t size) {
    stream_pause(stream, !stream_write(stream, bytes, size));
}

static void on_drained(void *stream) {
    stream_pause(stream, false);
}

static void on_end(void *stream) {
    ended++;
    stream_close(stream, false);
}

static void on_reset(void *stream, const struct wb_error *why) {
    (void)why;
    broken++;
    stream_close(stream, true);
}

static void on_tunnel(void *data, struct stream *stream, const char *host, uint16_t port) {
    static const struct stream_events echo = { on_data, on_end, on_drained, on_reset };
    (void)data;
    streams[opened++ % TUNNEL_MAX_OPEN] = stream;
    stream_watch(stream, &echo, stream);
    if (greet)
        greet(stream, host, port);
}

static void on_link_broken(void *data, const struct wb_error *why) {
    (void)data;
    cr_assert_fail("%s: %s", rig.config.name, why->message);
}

static void take_over(void) {
    static const struct link_events events = { .tunnel = on_tunnel, .broken = on_link_broken };
    int socket;
    client_detach(client);
    CHECK_OK(rig_attach(&client->sandbox, &socket));
    client->link = link_open(&rig.loop, socket, &events, NULL);
    struct call *call = call_new();
    link_hello(client->link, 1, &call_events, call);
    CHECK_OK(call_wait(call)->error);
}

static struct wb_error gate(bool stands_in, const char *roots, const char *extra) {
    struct call *call = call_new();
    link_gate(client->link, &(struct gate_spec){ stands_in, roots, extra }, &call_events, call);
    return call_wait(call)->error;
}

static void begin(bool stands_in) {
    client = client_claim();
    take_over();
    CHECK_OK(gate(stands_in, "", ""));
}

static struct call *start(const char *script) {
    return client_start(client, script, (struct job_spec){ 0 });
}

Conformance(gate, tunnels_carry_bytes_both_ways_and_half_close, ISOLATED) {
    begin(false);
    CHECK_PRINTS(client,
                 PYTHON("sent = os.urandom(5 << 20); same = []\n"
                        "def send(s): s.sendall(sent); s.shutdown(1)\n"
                        "def echo():\n"
                        "    s = dial(); threading.Thread(target=send, args=[s]).start()\n"
                        "    same.append(rest(s) == sent)\n"
                        "every = [threading.Thread(target=echo) for _ in range(6)]\n"
                        "[t.start() for t in every]; [t.join() for t in every]; print(sum(same))"),
                 "6\n");
}

static void say_and_cut(struct stream *stream, const char *host, uint16_t port) {
    (void)host, (void)port;
    stream_write(stream, "half", 4);
    stream_close(stream, true);
}

Conformance(gate, a_reset_passes_in_each_direction, ISOLATED) {
    begin(false);
    CHECK_PRINTS(client,
                 PYTHON("s = dial(); s.send(b\"x\"); s.recv(1)\n"
                        "s.setsockopt(1, socket.SO_LINGER, struct.pack(\"ii\", 1, 0)); s.close()"),
                 "");
    AWAIT(broken == 1);
    greet = say_and_cut;
    CHECK_PRINTS(client, PYTHON("print(fate())"), "ConnectionResetError\n");
}

static void say_much_and_close(struct stream *stream, const char *host, uint16_t port) {
    static const char much[3000000];
    (void)host, (void)port;
    stream_write(stream, much, sizeof much);
    stream_close(stream, false);
}

Conformance(gate, a_clean_close_delivers_all_to_a_client_that_is_still_sending, ISOLATED) {
    begin(false);
    greet = say_much_and_close;
    CHECK_PRINTS(client, PYTHON("s = dial(); s.sendall(bytes(20 << 20)); print(len(rest(s)))"),
                 "3000000\n");
}

static void say_place(struct stream *stream, const char *host, uint16_t port) {
    AUTO_FREE char *place = xasprintf("%s:%d", host, port);
    stream_write(stream, place, strlen(place));
    stream_close(stream, false);
}

Conformance(gate, a_stand_in_leads_to_its_name_and_no_other_address_leads_anywhere, ISOLATED) {
    begin(true);
    greet = say_place;
    CHECK_PRINTS(client,
                 PYTHON("print(fate(\"One.Example\", 443), fate(\"two.example.\", 80), fate())\n"
                        "print(fate(\"127.0.0.1\", 80), fate(\"127.200.0.1\", 443))"),
                 "one.example:443 two.example:80 :7079\n"
                 "ConnectionResetError ConnectionResetError\n");
    CHECK(opened == 3);
}

/* The first goes through getaddrinfo with AI_ADDRCONFIG, and the second through c-ares. */
Conformance(gate, node_resolves_names_with_only_loopback, ISOLATED) {
    begin(true);
    greet = say_place;
    CHECK_PRINTS(
        client,
        "node -e 'net.connect(80, \"a.example\").pipe(process.stdout)' &&"
        "node -e 'dns.resolve4(\"a.example\", (e, all) => console.log(\"\", e ?? all[0]))'",
        "a.example:80 127.128.0.1\n");
}

Conformance(gate, a_taken_port_fails_the_request_and_the_rest_works, ISOLATED) {
    begin(false);
    struct call *server =
        start(PYTHON("s = socket.create_server((\"127.0.0.1\", 80)); print(\"up\"); s.accept()"));
    call_await_text(server, "up");
    struct wb_error refusal = gate(true, "", "");
    CHECK(refusal.code == WB_CONFLICT && strstr(refusal.message, "port 80"));
    greet = say_place;
    CHECK_PRINTS(client, PYTHON("print(fate(\"a.example\", 443)); dial(port=80)"),
                 "a.example:443\n");
    call_wait(server);
}

Conformance(gate, a_later_request_opens_and_closes_ports_and_leaves_tunnels_alone, ISOLATED) {
    begin(true);
    struct call *reader = start(PYTHON("print(fate(\"a.example\", 80))"));
    AWAIT(opened == 1);
    CHECK_OK(gate(false, "", ""));
    CHECK_PRINTS(client, PYTHON("print(fate(\"b.example\", 80), fate(\"127.128.0.1\", 80))"),
                 "gaierror ConnectionRefusedError\n");
    CHECK_OK(gate(true, "", ""));
    say_place(streams[0], "still", 1);
    call_await_text(reader, "still:1");
}

Conformance(gate, certificates_are_written_once_and_through_nothing_that_was_planted, ISOLATED) {
    begin(false);
    CHECK_PRINTS(client, "ls -A /run; ln -s /workspace " GATE_FOLDER, "");
    CHECK_OK(gate(false, "roots", "extra\n"));
    CHECK_PRINTS(client, "ls -A; cd " GATE_FOLDER "; cat *.pem; ln " GATE_BUNDLE_PATH " ../same",
                 "roots\nextra\nextra\n");
    CHECK_OK(gate(false, "roots", "extra\n"));
    CHECK_PRINTS(client,
                 "[ /run/same -ef " GATE_BUNDLE_PATH " ] && echo mine >file &&"
                 "rm " GATE_FOLDER "/* && mkfifo " GATE_BUNDLE_PATH " &&"
                 "ln -s /workspace/file " GATE_EXTRA_PATH,
                 "");
    CHECK_OK(gate(false, "", "new\n"));
    CHECK_PRINTS(client, "cat file " GATE_FOLDER "/*.pem", "mine\nnew\nnew\n");

    CHECK_PRINTS(client, "rm " GATE_EXTRA_PATH "; mkdir " GATE_EXTRA_PATH, "");
    CHECK(strstr(gate(false, "", "newer\n").message, GATE_EXTRA_PATH));
    CHECK_PRINTS(client, "ls -A " GATE_FOLDER " | wc -l; cat " GATE_BUNDLE_PATH, "3\nnewer\n");
}

Conformance(gate, connections_past_the_limit_wait_their_turn, ISOLATED) {
    begin(false);
    struct call *many = start(PYTHON("every = [dial() for _ in range(300)]; print(\"up\")\n"
                                     "while not os.path.exists(\"go\"): os.system(\"sleep .02\")\n"
                                     "for s in every: s.send(b\"x\"); s.shutdown(1)\n"
                                     "print(sum(len(rest(s)) for s in every))"));
    call_await_text(many, "up");
    AWAIT(opened >= TUNNEL_MAX_OPEN);
    CHECK_PRINTS(client, "ls /proc/self/fd", "0\n1\n2\n3\n");
    CHECK(opened == TUNNEL_MAX_OPEN);
    CHECK_PRINTS(client, "touch go", "");
    call_await_text(many, "300");
}

Conformance(gate, floods_of_bytes_connections_and_queries_starve_nothing, ISOLATED) {
    begin(true);
    start("exec 3<>/dev/tcp/127.0.0.1/7079; cat /dev/zero >&3 & cat <&3 >/dev/null");
    start("while :; do printf %020d 0; done >/dev/udp/127.0.0.1/53");
    start("while :; do : </dev/tcp/127.0.0.1/7079; done");
    AWAIT(ended > 3 * TUNNEL_OPENS_PER_SECOND);
    client_lease(client, NEVER, HOUR_MS);
    CHECK_PRINTS(client, "touch file;" ECHO_ONCE, "echo\n");
    struct call *save = call_new();
    link_changes(client->link, &(struct changes_spec){ .mark = 1 }, &call_events, save);
    CHECK_OK(call_wait(save)->error);
    CHECK(save->output[STREAM_OUT].size > 0);
}

/* A lay that gets no input holds the workload for as long as the test likes. */
Conformance(gate, a_tunnel_works_during_a_hold, ISOLATED) {
    begin(false);
    struct call *reader = start("wc -c </dev/tcp/127.0.0.1/7079");
    AWAIT(opened == 1);
    struct channel *lay =
        link_lay(client->link, &(struct changes_spec){ .mark = 1 }, &call_events, call_new());
    static const char piece[TUNNEL_FIRST_WINDOW];
    CHECK(stream_write(streams[0], piece, sizeof piece));
    client_lease(client, NEVER, HOUR_MS); /* a round trip, behind the agent's credit */
    CHECK(stream_write(streams[0], piece, sizeof piece));
    stream_close(streams[0], false);
    channel_cancel(lay);
    call_await_text(reader, "131072");
}

Conformance(gate, tunnels_end_with_their_owner_and_none_opens_until_the_next_asks, ISOLATED) {
    begin(false);
    struct call *reader = start(PYTHON("print(fate(), fate())"));
    AWAIT(opened == 1);
    take_over();
    CHECK(broken == 1);
    CHECK(text_equal(call_text(client_view(client, reader->job, VIEW_FOLLOW), STREAM_OUT),
                     "ConnectionResetError ConnectionResetError\n"));
    CHECK_OK(gate(false, "", ""));
    CHECK_PRINTS(client, ECHO_ONCE, "echo\n");
}
