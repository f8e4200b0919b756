#include "cli/mcp/excerpt.h"

#include <sys/param.h>

#include "base/text.h"

void excerpt_done(struct excerpt *excerpt) {
    buffer_done(&excerpt->head);
    buffer_done(&excerpt->tail);
}

static bool head_is_open(const struct excerpt *excerpt) {
    return excerpt->head.size == 0 || (excerpt->head.size < excerpt->head_limit &&
                                       excerpt->start + excerpt->head.size == excerpt->end);
}

void excerpt_add(struct excerpt *excerpt, uint64_t offset, const char *bytes, size_t size) {
    if (excerpt->head.size == 0)
        excerpt->start = offset;
    else if (offset != excerpt->end)
        buffer_done(&excerpt->tail);
    excerpt->end = offset;
    size_t taken = head_is_open(excerpt) ? MIN(size, excerpt->head_limit - excerpt->head.size) : 0;
    buffer_append(&excerpt->head, bytes, taken);
    buffer_append(&excerpt->tail, bytes + taken, size - taken);
    if (excerpt->tail.size > excerpt->tail_limit)
        buffer_consume(&excerpt->tail, excerpt->tail.size - excerpt->tail_limit);
    excerpt->end = offset + size;
}

bool excerpt_wants_more(const struct excerpt *excerpt, uint64_t total) {
    return excerpt->end < total && head_is_open(excerpt);
}

/* Returns the offset after what it has shown. */
static uint64_t show_head(const struct excerpt *excerpt, struct mcp_call *call, bool is_cut) {
    const char *bytes = buffer_text(&excerpt->head);
    size_t size = excerpt->head.size - (is_cut ? text_unfinished(bytes, excerpt->head.size) : 0);
    if (text_equal(excerpt->name, "stderr"))
        mcp_note(call, "stderr");
    if (excerpt->start > excerpt->from)
        mcp_note(call, "%lu bytes of %s were not kept", excerpt->start - excerpt->from,
                 excerpt->name);
    buffer_append(&call->text, bytes, size);
    return excerpt->start + size;
}

static void drop_half_character(struct buffer *text) {
    for (int i = 0; i < 3 && text->size > 0 && (*text->data & 0xC0) == 0x80; i++)
        buffer_consume(text, 1);
}

void excerpt_show_ends(struct excerpt *excerpt, struct mcp_call *call, const char *id) {
    if (excerpt->head.size == 0)
        return;
    bool is_cut = excerpt->start + excerpt->head.size + excerpt->tail.size < excerpt->end;
    uint64_t next = show_head(excerpt, call, is_cut);
    if (is_cut) {
        drop_half_character(&excerpt->tail);
        mcp_note(call,
                 "truncated: %lu bytes left out; call read_output with id %s and %s_offset %lu",
                 excerpt->end - excerpt->tail.size - next, id, excerpt->name, next);
    }
    buffer_append(&call->text, buffer_text(&excerpt->tail), excerpt->tail.size);
}

uint64_t excerpt_show_page(struct excerpt *excerpt, struct mcp_call *call, uint64_t total,
                           bool is_running) {
    if (excerpt->head.size == 0)
        excerpt->start = MAX(total, excerpt->from);
    if (excerpt->start + excerpt->head.size == excerpt->from)
        return excerpt->from;
    bool is_full = excerpt->head.size == excerpt->head_limit;
    return show_head(excerpt, call, is_full || (is_running && head_is_open(excerpt)));
}
