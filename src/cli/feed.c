#include "cli/feed.h"

#include <string.h>

#include "base/text.h"
#include "base/units.h"

static const char *field(const char *line, const char *prefix) {
    if (!text_starts(line, prefix))
        return NULL;
    line += strlen(prefix);
    return line + (*line == ' ');
}

static int read_line(struct feed *feed, char *line, struct wb_error *err) {
    line[strcspn(line, "\r\n")] = '\0';
    const char *type = field(line, "event:"), *data = field(line, "data:");
    if (type || !*line)
        TEXT_COPY(feed->type, type ? type : "");
    if (!data)
        return 0;
    json_auto_t *event = json_loads(data, 0, NULL);
    if (!event)
        return wb_fail(err, WB_SYSTEM, "the daemon sent an event that is not JSON");
    return feed->handle(feed->data, feed->type, event, err);
}

int feed_receive(struct feed *feed, const char *bytes, size_t size, struct wb_error *err) {
    for (const char *end = bytes + size; bytes < end;) {
        const char *newline = memchr(bytes, '\n', (size_t)(end - bytes));
        const char *next = newline ? newline + 1 : end;
        buffer_append(&feed->line, bytes, (size_t)(next - bytes));
        bytes = next;
        if (feed->line.size > FEED_MAX_LINE_MIB * MIB)
            return wb_fail(err, WB_TOO_LARGE, "an event is larger than %dMiB", FEED_MAX_LINE_MIB);
        if (newline && read_line(feed, feed->line.data, err) < 0)
            return -1;
        if (newline)
            buffer_consume(&feed->line, feed->line.size);
    }
    return 0;
}

void feed_done(struct feed *feed) {
    buffer_done(&feed->line);
}
