/* The command line, and the event streams, traces and MCP messages that the CLI reads. */
#include "base/strings.h"
#include "cli/command.h"
#include "cli/feed.h"
#include "cli/mcp/reader.h"
#include "cli/trace.h"
#include "fuzz/fuzz.h"
#include "loop/json.h"

/* It lacks --secret, which reads the file or the variable that it names. */
static const struct command command = { .usage = "ID PROGRAM",
                                        .min_operands = 2,
                                        .max_operands = INT_MAX,
                                        .runs_program = true,
                                        .options = ~OPTION_BIT(OPTION_SECRET) };

/* The operands are some of the arguments, untouched and in their order. */
static void check_operands(const struct invocation *call, char *const *arguments) {
    for (int i = 0; i < call->operand_count; i++) {
        do
            REQUIRE(*++arguments);
        while (*arguments != call->operands[i]);
    }
    REQUIRE(!call->operands[call->operand_count]);
    REQUIRE(call->options[OPTION_HELP] || call->operand_count >= command.min_operands);
}

/* An argument a line. */
bool fuzz_options(struct input input) {
    AUTO_STRINGS struct strings arguments = { 0 };
    strings_push(&arguments, xstrdup("exec"));
    while (input.size > 0)
        strings_push(&arguments, take_line(&input));
    __attribute__((cleanup(invocation_done))) struct invocation call = { 0 };
    struct wb_error err = { 0 };
    if (invocation_parse(&call, &command, (int)arguments.count, arguments.items, &err) < 0)
        return refused(&err);
    check_operands(&call, arguments.items);
    for (int id = 0; id < OPTION_COUNT; id++) {
        AUTO_FREE char *sendable = json_dumps(call.options[id], JSON_ENCODE_ANY);
        REQUIRE(sendable || !call.options[id] || id == OPTION_CONFIG); /* a path is any bytes */
    }
    return true;
}

static int note_event(void *out, const char *type, json_t *event, struct wb_error *err) {
    (void)err;
    REQUIRE(event && !strpbrk(type, "\r\n"));
    buffer_printf(out, "%s\n", type);
    json_append(out, event);
    return 0;
}

static bool read_feed(struct input input, size_t step, struct buffer *out) {
    __attribute__((cleanup(feed_done))) struct feed feed = { .handle = note_event, .data = out };
    struct wb_error err = { 0 };
    while (input.size > 0) {
        struct input piece = take_bytes(&input, step);
        if (feed_receive(&feed, piece.bytes, piece.size, &err) < 0)
            return refused(&err);
    }
    return true;
}

bool fuzz_feed(struct input input) {
    return parse_in_any_pieces(read_feed, input, NULL);
}

bool fuzz_trace(struct input input) {
    AUTO_FREE char *text = take_text(&input);
    __attribute__((cleanup(trace_done))) struct trace trace = { 0 };
    struct wb_error err = { 0 };
    if (trace_parse(&trace, text, strlen(text), NULL, &err) < 0)
        return refused(&err);
    REQUIRE(trace.count >= 2 && trace.arrivals[0] == 0);
    for (size_t i = 1; i < trace.count; i++)
        REQUIRE(trace.arrivals[i - 1] <= trace.arrivals[i] &&
                trace.arrivals[i] <= TRACE_MAX_DAYS * 86400.0);
    return true;
}

struct mcp_findings {
    struct buffer *out;
    bool refused;
};

static void note_message(void *data, json_t *id, const char *method, json_t *params) {
    struct mcp_findings *findings = data;
    REQUIRE((!id || rpc_is_id(id)) && (!params || json_is_object(params)));
    json_auto_t *message = json_pack("[O? s O?]", id, method, params);
    REQUIRE(message);
    json_append(findings->out, message);
}

static void note_refusal(void *data, json_t *id, enum rpc_code code, const char *message) {
    struct mcp_findings *findings = data;
    REQUIRE((json_is_null(id) || rpc_is_id(id)) && *message);
    REQUIRE(code == RPC_PARSE_ERROR || code == RPC_INVALID_REQUEST);
    json_auto_t *refusal = json_pack("[O i o]", id, code, json_text(message));
    json_append(findings->out, refusal);
    findings->refused = true;
}

/* Whatever came before it, a good line is still read. */
static bool read_mcp(struct input input, size_t step, struct buffer *out) {
    static const char ping[] = "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"ping\"}\n";
    struct mcp_findings findings = { .out = out };
    struct mcp_reader reader = { .handle = note_message,
                                 .refuse = note_refusal,
                                 .data = &findings };
    while (input.size > 0) {
        struct input piece = take_bytes(&input, step);
        mcp_reader_receive(&reader, piece.bytes, piece.size);
    }
    mcp_reader_receive(&reader, "\n", 1);
    size_t before = out->size;
    mcp_reader_receive(&reader, ping, strlen(ping));
    REQUIRE(text_equal(buffer_text(out) + before, "[1,\"ping\",null]"));
    mcp_reader_done(&reader);
    return !findings.refused;
}

bool fuzz_mcp(struct input input) {
    return parse_in_any_pieces(read_mcp, input, NULL);
}
