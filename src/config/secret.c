#include "config/secret.h"

#include <ctype.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "base/memory.h"
#include "base/text.h"
#include "config/config.h"

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"
/* A shorter secret would be found in innocent text by chance. */
#define SHORTEST_TO_SEARCH 8

void secret_free(char *secret) {
    if (secret)
        explicit_bzero(secret, strlen(secret));
    free(secret);
}

void secret_release(char **secret) {
    secret_free(*secret);
}

void secret_buffer_done(struct buffer *buffer) {
    if (buffer->data)
        explicit_bzero(buffer->data, buffer->size);
    buffer_done(buffer);
}

int secret_check(const char *secret, struct wb_error *err) {
    size_t length = strlen(secret);
    if (length == 0)
        return wb_fail(err, WB_INVALID, "the secret is empty");
    if (length > SECRET_MAX_BYTES)
        return wb_fail(err, WB_INVALID, "the secret is longer than %s",
                       unit_format(WB_UNIT_BYTES, SECRET_MAX_BYTES).text);
    if (strpbrk(secret, "\r\n"))
        return wb_fail(err, WB_INVALID, "the secret has a line break; it must be one line");
    for (const char *at = secret; *at; at++)
        if (iscntrl((unsigned char)*at))
            return wb_fail(err, WB_INVALID, "the secret has a tab or another control character");
    if (*secret == ' ' || secret[length - 1] == ' ')
        return wb_fail(err, WB_INVALID, "the secret starts or ends with a space");
    return 0;
}

bool secret_is_in(const char *text, const char *secret) {
    return strnlen(secret, SHORTEST_TO_SEARCH) < SHORTEST_TO_SEARCH ? text_equal(text, secret)
                                                                    : strstr(text, secret) != NULL;
}

static int expect_utf8(const char *bytes, size_t size, struct wb_error *err) {
    if (!memchr(bytes, '\0', size))
        return 0;
    return wb_fail(err, WB_INVALID, "it is UTF-16 or binary; save it as UTF-8 text");
}

/* Text that is copied from a web page may bring a non-breaking or a zero-width space. */
static const char *const blanks[] = {
    " ", "\t", "\r", "\n", BYTE_ORDER_MARK, "\xC2\xA0", "\xE2\x80\x8B",
};

/* The length of the blank that the bytes start or end with, or 0. */
static size_t blank_at(const char *bytes, size_t size, bool end) {
    for (size_t i = 0; i < COUNT_OF(blanks); i++) {
        size_t length = strlen(blanks[i]);
        if (length <= size && memcmp(bytes + (end ? size - length : 0), blanks[i], length) == 0)
            return length;
    }
    return 0;
}

char *secret_parse(const char *bytes, size_t size, struct wb_error *err) {
    if (expect_utf8(bytes, size, err) < 0)
        return NULL;
    for (size_t blank; (blank = blank_at(bytes, size, false)); size -= blank)
        bytes += blank;
    for (size_t blank; (blank = blank_at(bytes, size, true));)
        size -= blank;
    char *secret = xstrndup(bytes, size);
    if (secret_check(secret, err) == 0)
        return secret;
    secret_free(secret);
    return NULL;
}

int secret_read_text(int dir_fd, const char *path, size_t limit, struct buffer *out,
                     struct wb_error *err) {
    struct stat status;
    AUTO_FD int fd = openat(dir_fd, path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &status) < 0)
        return wb_fail_errno(err, "cannot read %s", path);
    if (!S_ISREG(status.st_mode))
        return wb_fail(err, WB_INVALID, "%s is %s, not a regular file", path,
                       S_ISDIR(status.st_mode) ? "a folder" : "a pipe or a device");
    /* In one piece, so that a growing buffer leaves no copy behind. */
    ssize_t size = fd_read_all(fd, buffer_reserve(out, limit + 1), limit + 1);
    if (size < 0)
        return wb_fail_errno(err, "cannot read %s", path);
    buffer_commit(out, (size_t)size);
    if (out->size > limit)
        return wb_fail(err, WB_INVALID, "%s is larger than %s", path,
                       unit_format(WB_UNIT_BYTES, limit).text);
    return expect_utf8(out->data, out->size, err) < 0 ? wb_explain(err, "%s", path) : 0;
}

char *secret_read(int dir_fd, const char *path, struct wb_error *err) {
    AUTO_SECRET_BUFFER struct buffer text = { 0 };
    if (secret_read_text(dir_fd, path, SECRET_MAX_FILE_BYTES, &text, err) < 0)
        return NULL;
    char *secret = secret_parse(buffer_text(&text), text.size, err);
    if (!secret)
        wb_explain(err, "%s", path);
    return secret;
}

char *secret_read_word(int dir_fd, const char *path, size_t min, size_t max, struct wb_error *err) {
    char *word = secret_read(dir_fd, path, err);
    if (!word)
        return NULL;
    size_t length = 0;
    while (isgraph((unsigned char)word[length]))
        length++;
    if (!word[length] && length >= min && length <= max)
        return word;
    secret_free(word);
    wb_fail(err, WB_INVALID, "%s must hold one word of %zu to %zu ASCII characters", path, min,
            max);
    return NULL;
}
