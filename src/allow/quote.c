#include "allow/quote.h"

#include <stdio.h>
#include <string.h>

struct quoted quote(const char *text) {
    enum { SHOWN = 100 };
    const char *at = text[0] == '/' ? NULL : strrchr(text, '@');
    const char *rest = at ? at : text;
    struct quoted quoted;
    (void)snprintf(quoted.text, sizeof quoted.text, "\"%s%.*s%s\"", at ? "..." : "", SHOWN, rest,
                   strlen(rest) > SHOWN ? "..." : "");
    for (char *c = quoted.text; *c; c++)
        if (*c < ' ' || *c > '~')
            *c = '?';
    return quoted;
}
