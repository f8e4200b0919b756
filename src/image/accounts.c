#include "image/accounts.h"

#include <string.h>

#include "base/text.h"

/* The first match wins, so the id is `user`'s, and a name that the image has for it still works. */
static void add_others(struct buffer *out, const char *file) {
    for (const char *line = file; *line; line += strspn(line, "\n")) {
        int length = (int)strcspn(line, "\n");
        if (length > 0 && !text_starts(line, "user:"))
            buffer_printf(out, "%.*s\n", length, line);
        line += length;
    }
}

/* With an "x", PAM would look for it in /etc/shadow. */
void accounts_passwd(struct buffer *out, const char *file, const char *shell) {
    buffer_printf(out, "user:*:1000:1000:user:/home/user:%s\n", shell);
    add_others(out, *file ? file
                          : "root:x:0:0:root:/:/usr/sbin/nologin\n"
                            "nobody:x:65534:65534:nobody:/:/usr/sbin/nologin\n");
}

void accounts_group(struct buffer *out, const char *file) {
    buffer_puts(out, "user:x:1000:\n");
    add_others(out, *file ? file : "root:x:0:\nnogroup:x:65534:\n");
}
