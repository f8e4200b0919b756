/* terminal.h: the terminal on standard input, while it stands in for a command's. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <termios.h>

struct terminal {
    bool is_raw;
    struct termios before;
};

/* As the API takes it: `{cols, rows}`. 80 by 24 for a terminal that has no size. */
json_t *terminal_size(void);
/* Every key becomes input, Ctrl-C too, and nothing is echoed or translated. */
void terminal_make_raw(struct terminal *terminal);
/* Accepts a zeroed one. */
void terminal_restore(struct terminal *terminal);
