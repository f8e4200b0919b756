/* excerpt.h: the part of a command's output stream that fits in a result. */
#pragma once

#include "cli/mcp/call.h"

struct excerpt {
    const char *name; /* of the stream */
    size_t head_limit, tail_limit;
    uint64_t from;  /* the offset that was asked for */
    uint64_t end;   /* of all that was added; at first, `from` */
    uint64_t start; /* of `head`, which is past `from` if the sandbox no longer had that */
    struct buffer head, tail;
};

void excerpt_done(struct excerpt *excerpt);
/* Offsets only rise, but may leave gaps. */
void excerpt_add(struct excerpt *excerpt, uint64_t offset, const char *bytes, size_t size);
/* Whether more of a stream that has `total` bytes would change the head. */
bool excerpt_wants_more(const struct excerpt *excerpt, uint64_t total);

/* Shows the start and the end of the command `id`'s stream, and how to read what lies between. */
void excerpt_show_ends(struct excerpt *excerpt, struct mcp_call *call, const char *id);
/* Shows the head, and returns the offset at which to go on. */
uint64_t excerpt_show_page(struct excerpt *excerpt, struct mcp_call *call, uint64_t total,
                           bool is_running);
