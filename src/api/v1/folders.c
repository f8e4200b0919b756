/* The file operations that stream nothing: listing and removing. */
#include "api/v1/transfer.h"
#include "api/v1/v1.h"
#include "archive/listing.h"
#include "base/units.h"
#include "loop/json.h"

#define MAX_LISTING (64 * MIB)

static void collect(struct transfer *transfer, const char *bytes, size_t size) {
    struct wb_error why;
    if (transfer->listing.size + size <= MAX_LISTING) {
        buffer_append(&transfer->listing, bytes, size);
        return;
    }
    wb_fail(&why, WB_TOO_LARGE, "the listing is larger than 64MiB");
    call_fail(transfer->call, &why);
}

static void render(struct call *call) {
    struct transfer *transfer = call->state;
    AUTO_BUFFER struct buffer raw = buffer_take(&transfer->listing);
    json_auto_t *reply = json_pack(
        "{so}", "entries", listing_to_json(buffer_text(&raw), raw.size, &transfer->listing_error));
    if (reply)
        json_append(&transfer->listing, reply);
    buffer_puts(&transfer->listing, "\n");
}

static void reply(struct call *call) {
    struct transfer *transfer = call->state;
    if (transfer->listing_error.code)
        call_fail(call, &transfer->listing_error);
    else
        call_reply_bytes(call, 200, JSON_TYPE, &transfer->listing);
}

static void listed(struct transfer *transfer) {
    call_offload(transfer->call, transfer->listing.size, render, reply);
}

void v1_list_folder(struct call *call) {
    static const struct transfer_kind kind = {
        .operation = "list",
        .view = CHECKPOINT_LIST,
        .of_folder = true,
        .output = collect,
        .succeeded = listed,
    };
    transfer_start(call, &kind);
}

static void reply_removed(struct call *call) {
    call_add_header(call, "Warmbox-Saved", call->saved ? "true" : "false");
    call_reply(call, 204, NULL);
}

static void removed(struct transfer *transfer) {
    call_save(transfer->call, reply_removed);
}

void v1_delete_file(struct call *call) {
    static const struct transfer_kind kind = { .operation = "remove", .succeeded = removed };
    transfer_start(call, &kind);
}
