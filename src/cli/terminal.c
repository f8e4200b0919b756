#include "cli/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

json_t *terminal_size(void) {
    struct winsize size;
    if (ioctl(STDIN_FILENO, TIOCGWINSZ, &size) < 0 || !size.ws_col || !size.ws_row)
        size = (struct winsize){ .ws_col = 80, .ws_row = 24 };
    return json_pack("{si si}", "cols", size.ws_col, "rows", size.ws_row);
}

/* TCSANOW, here and below: it keeps what was typed ahead, and waits for no reader of the output. */
void terminal_make_raw(struct terminal *terminal) {
    if (tcgetattr(STDIN_FILENO, &terminal->before) < 0)
        return;
    struct termios raw = terminal->before;
    cfmakeraw(&raw);
    terminal->is_raw = tcsetattr(STDIN_FILENO, TCSANOW, &raw) == 0;
}

void terminal_restore(struct terminal *terminal) {
    if (terminal->is_raw)
        (void)tcsetattr(STDIN_FILENO, TCSANOW, &terminal->before);
    terminal->is_raw = false;
}
