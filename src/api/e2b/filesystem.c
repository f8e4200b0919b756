/* The unary calls about files. Each is one operation, whose glimpses are the reply. */
#include <inttypes.h>

#include "api/e2b/data.h"
#include "api/operation.h"
#include "base/memory.h"
#include "base/units.h"
#include "loop/json.h"
#include "wire/glimpse.h"

#define MAX_GLIMPSES (32 * MIB)
#define MAX_DEPTH 4096

enum errand { STAT, LIST, MAKE, MOVE, REMOVE };

static const char *const operations[] = { "stat", "tree", "mkdir", "move", "remove" };

struct inquiry {
    struct call *call;
    enum errand errand;
    char *path, *argument; /* the second may be NULL */
    struct operation operation;
    struct buffer heard, reply;
    bool garbled;
};

static void inquiry_free(void *state) {
    struct inquiry *inquiry = state;
    operation_done(&inquiry->operation);
    free(inquiry->path);
    free(inquiry->argument);
    buffer_done(&inquiry->heard);
    buffer_done(&inquiry->reply);
    free(inquiry);
}

static void render(struct call *call) {
    struct inquiry *inquiry = call->state;
    struct buffer *heard = &inquiry->heard, *reply = &inquiry->reply;
    bool lists = inquiry->errand == LIST;
    size_t count = 0;
    struct glimpse glimpse;
    buffer_puts(reply, lists ? "{\"entries\":[" : heard->size ? "{\"entry\":" : "{");
    for (long size; (size = glimpse_peek(heard, &glimpse)) > 0 && glimpse.mode; count++) {
        json_auto_t *entry =
            e2b_entry_json(inquiry->errand == MOVE ? inquiry->argument : inquiry->path, &glimpse);
        buffer_puts(reply, count ? "," : "");
        json_append(reply, entry);
        buffer_consume(heard, (size_t)size);
    }
    buffer_puts(reply, lists ? "]}\n" : "}\n");
    inquiry->garbled = heard->size > 0 || (!lists && count > 1);
}

static void reply(struct call *call) {
    struct inquiry *inquiry = call->state;
    if (inquiry->garbled)
        call_deny(call, WB_SYSTEM, "the sandbox's answer is garbled");
    else
        call_reply_bytes(call, 200, JSON_TYPE, &inquiry->reply);
}

static void show(struct call *call) {
    call_offload(call, ((struct inquiry *)call->state)->heard.size, render, reply);
}

static void on_output(void *state, const char *bytes, size_t size) {
    struct inquiry *inquiry = state;
    buffer_append(&inquiry->heard, bytes, size);
    if (inquiry->heard.size > MAX_GLIMPSES)
        call_deny(inquiry->call, WB_TOO_LARGE, "the listing is larger than 32MiB");
}

static void on_done(void *state, const struct wb_error *outcome) {
    const struct inquiry *inquiry = state;
    struct call *call = inquiry->call;
    if (outcome->code == WB_CONFLICT && inquiry->errand == MAKE)
        call_reply(
            call, 409,
            json_pack("{ss so}", "code", "already_exists", "message", json_text(outcome->message)));
    else if (outcome->code && !(outcome->code == WB_NOT_FOUND && inquiry->errand == REMOVE))
        call_fail(call, outcome);
    else if (inquiry->errand >= MAKE)
        call_save(call, show);
    else
        show(call);
}

static void begin(struct call *call) {
    static const struct operation_events events = { .output = on_output, .done = on_done };
    struct inquiry *inquiry = call->state;
    struct wb_error err;
    if (operation_start(&inquiry->operation, call,
                        NAMES(operations[inquiry->errand], inquiry->path, inquiry->argument),
                        &events, &err) < 0)
        call_fail(call, &err);
}

static int read_inquiry(const json_t *message, struct inquiry *inquiry, struct wb_error *err) {
    bool moves = inquiry->errand == MOVE;
    const char *name = moves ? "source" : "path";
    uint64_t depth = 1;
    /* The home is too much to lose to an empty variable. */
    if (inquiry->errand >= MOVE && !json_string_length(field(message, name)))
        return wb_fail(err, WB_INVALID, "%s: it is empty", name);
    if (!(inquiry->path = e2b_read_path(message, name, err)) ||
        (moves && !(inquiry->argument = e2b_read_path(message, "destination", err))) ||
        field_quantity(message, "depth", WB_UNIT_COUNT, 0, MAX_DEPTH, &depth, err) < 0)
        return -1;
    if (inquiry->errand == LIST)
        inquiry->argument = xasprintf("%" PRIu64, depth);
    return 0;
}

static void inquire(struct call *call, enum errand errand) {
    struct inquiry *inquiry = call->state = NEW(struct inquiry);
    *inquiry = (struct inquiry){ .call = call, .errand = errand };
    call->free_state = inquiry_free;
    struct wb_error err;
    if (read_inquiry(call->json, inquiry, &err) < 0)
        call_fail(call, &err);
    else
        call_use_session(call, USE_TO_WORK, begin);
}

void e2b_stat(struct call *call) {
    inquire(call, STAT);
}

void e2b_list_folder(struct call *call) {
    inquire(call, LIST);
}

void e2b_make_folder(struct call *call) {
    inquire(call, MAKE);
}

void e2b_move(struct call *call) {
    inquire(call, MOVE);
}

void e2b_remove(struct call *call) {
    inquire(call, REMOVE);
}
