#include "api/e2b/parts.h"

#include <string.h>
#include <sys/param.h>

#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"

#define MAX_BOUNDARY 70 /* as in RFC 2046 */
#define MAX_HEAD (16 * KIB)
#define MAX_SKIPPED MIB /* of all that is no file's */
#define INFLATED_AT_ONCE (128 * KIB)
#define GZIP_ONLY (16 + MAX_WBITS)

/* The value of `name` among a header's parameters, or NULL. Browsers escape a quote as %22, and
 * other clients with a backslash. */
static char *parameter_of(const char *header, const char *name) {
    for (const char *at = header + strcspn(header, ";\r"); *at == ';'; at += strcspn(at, ";\r")) {
        at += 1 + strspn(at + 1, " \t");
        size_t length = strcspn(at, "=;\r");
        bool is_wanted = length == strlen(name) && strncasecmp(at, name, length) == 0;
        at += length + (at[length] == '=');
        bool quoted = *at == '"';
        AUTO_BUFFER struct buffer value = { 0 };
        for (at += quoted; *at && !strchr(quoted ? "\"\r" : "; \t\r", *at); at++) {
            bool is_quote = quoted && text_starts(at, "%22");
            at += is_quote ? 2 : quoted && text_starts(at, "\\\"") && !strchr(";\r", at[2]);
            buffer_append(&value, is_quote ? "\"" : at, 1);
        }
        if (is_wanted)
            return xstrdup(buffer_text(&value));
    }
    return NULL;
}

int parts_init(struct parts *parts, const char *content_type, const char *content_encoding,
               struct wb_error *err) {
    static const char multipart[] = "multipart/form-data";
    *parts =
        (struct parts){ .inflates = content_encoding && strcasecmp(content_encoding, "gzip") == 0 };
    if (parts->inflates && inflateInit2(&parts->inflater, GZIP_ONLY) != Z_OK)
        abort();
    if (content_encoding && !parts->inflates && strcasecmp(content_encoding, "identity") != 0)
        return wb_fail(err, WB_INVALID, "the only Content-Encoding is gzip");
    if (!content_type || strncasecmp(content_type, multipart, strlen(multipart)) != 0)
        return 0;
    AUTO_FREE char *boundary = parameter_of(content_type, "boundary");
    if (!boundary || !*boundary || strlen(boundary) > MAX_BOUNDARY)
        return wb_fail(err, WB_INVALID, "a form needs a boundary of 1 to %d characters",
                       MAX_BOUNDARY);
    parts->delimiter = xasprintf("\r\n--%s", boundary);
    parts->stage = SKIPPING;
    buffer_puts(&parts->plain, "\r\n"); /* so that the first delimiter looks like the others */
    return 0;
}

void parts_done(struct parts *parts) {
    if (parts->inflates)
        (void)inflateEnd(&parts->inflater);
    buffer_done(&parts->input);
    buffer_done(&parts->plain);
    buffer_done(&parts->data);
    free(parts->name);
    free(parts->delimiter);
}

/* Returns whether it got anywhere, or -1. */
static int inflate_some(struct parts *parts, struct wb_error *err) {
    z_stream *inflater = &parts->inflater;
    if (parts->inflated_all && (parts->input.size == 0 || inflateReset(inflater) != Z_OK))
        return 0;
    uInt given = (uInt)MIN(parts->input.size, MIB);
    inflater->next_in = (Bytef *)parts->input.data;
    inflater->avail_in = given;
    inflater->next_out = (Bytef *)buffer_reserve(&parts->plain, INFLATED_AT_ONCE);
    inflater->avail_out = INFLATED_AT_ONCE;
    int status = inflate(inflater, Z_NO_FLUSH);
    buffer_commit(&parts->plain, INFLATED_AT_ONCE - inflater->avail_out);
    buffer_consume(&parts->input, given - inflater->avail_in);
    parts->inflated_all = status == Z_STREAM_END;
    if (status == Z_BUF_ERROR && !parts->input_ended)
        return 0;
    if (status != Z_OK && status != Z_STREAM_END)
        return wb_fail(err, WB_INVALID, "the body is not whole gzip");
    return 1;
}

static int refill(struct parts *parts, struct wb_error *err) {
    if (parts->inflates)
        return inflate_some(parts, err);
    AUTO_BUFFER struct buffer input = buffer_take(&parts->input);
    buffer_append(&parts->plain, input.data, input.size);
    return input.size > 0;
}

static enum part_step give(struct parts *parts, size_t size) {
    buffer_append(&parts->data, parts->plain.data, size);
    buffer_consume(&parts->plain, size);
    return size > 0 ? PART_DATA : PART_MORE;
}

/* How many bytes surely come before the next delimiter, and whether that follows them. */
static size_t content_size(const struct parts *parts, bool *delimited) {
    const struct buffer *plain = &parts->plain;
    size_t length = strlen(parts->delimiter);
    const char *found = memmem(buffer_text(plain), plain->size, parts->delimiter, length);
    *delimited = found;
    return found ? (size_t)(found - plain->data) : plain->size - MIN(plain->size, length - 1);
}

static enum part_step read_head(struct parts *parts, struct wb_error *err) {
    static const char field[] = "\r\nContent-Disposition:";
    struct buffer *plain = &parts->plain;
    if (text_starts(buffer_text(plain), "--")) {
        parts->stage = AT_END;
        return PART_MORE;
    }
    const char *end = memmem(buffer_text(plain), MIN(plain->size, MAX_HEAD), "\r\n\r\n", 4);
    if (!end)
        return plain->size < MAX_HEAD
                   ? PART_MORE
                   : wb_fail(err, WB_TOO_LARGE, "a part's head is larger than 16KiB");
    AUTO_FREE char *head = xstrndup(plain->data, (size_t)(end - plain->data));
    buffer_consume(plain, (size_t)(end - plain->data) + 4);
    const char *disposition = strcasestr(head, field) ?: field;
    AUTO_FREE char *role = parameter_of(disposition + 2, "name");
    free(parts->name);
    parts->name = parameter_of(disposition + 2, "filename");
    parts->stage = text_equal(role, "file") ? IN_FILE : SKIPPING;
    parts->skipped += parts->stage == SKIPPING ? strlen(head) + 4 : 0;
    return parts->stage == IN_FILE ? PART_BEGIN : PART_MORE;
}

static enum part_step read_content(struct parts *parts) {
    bool delimited = false, is_file = parts->stage == IN_FILE;
    size_t size = parts->stage == AT_END ? parts->plain.size : content_size(parts, &delimited);
    if (is_file && (size > 0 || !delimited))
        return give(parts, size);
    parts->skipped += size;
    buffer_consume(&parts->plain, size + (delimited ? strlen(parts->delimiter) : 0));
    parts->stage = delimited ? AT_BOUNDARY : parts->stage;
    return is_file ? PART_END : PART_MORE;
}

static enum part_step step(struct parts *parts, struct wb_error *err) {
    if (parts->stage == AT_START) {
        parts->stage = IN_FILE;
        return PART_BEGIN;
    }
    if (!parts->delimiter)
        return give(parts, parts->plain.size);
    if (parts->skipped > MAX_SKIPPED)
        return wb_fail(err, WB_TOO_LARGE,
                       "more than 1MiB of the form is in no part named \"file\"");
    return parts->stage == AT_BOUNDARY ? read_head(parts, err) : read_content(parts);
}

static enum part_step conclude(struct parts *parts, struct wb_error *err) {
    if (parts->stage == AT_END)
        return PARTS_END;
    if (parts->delimiter)
        return wb_fail(err, WB_INVALID, "the form ends before its last boundary");
    parts->stage = AT_END;
    return PART_END;
}

enum part_step parts_read(struct parts *parts, struct wb_error *err) {
    buffer_consume(&parts->data, parts->data.size);
    for (;;) {
        unsigned stage = parts->stage;
        enum part_step next = step(parts, err);
        if (next != PART_MORE)
            return next;
        int progress = parts->stage != stage ? 1 : refill(parts, err);
        if (progress < 0)
            return PART_BAD;
        if (progress == 0)
            return parts->input_ended ? conclude(parts, err) : PART_MORE;
    }
}
