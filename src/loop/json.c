#include "loop/json.h"

#include <string.h>

#include "base/text.h"
#include "base/units.h"

json_t *json_bytes(const char *bytes, size_t size) {
    AUTO_BUFFER struct buffer text = { 0 };
    text_repair(&text, bytes, size);
    return json_stringn_nocheck(buffer_text(&text), text.size);
}

json_t *json_text(const char *text) {
    return text && *text ? json_bytes(text, strlen(text)) : json_null();
}

json_t *json_time(uint64_t unix_ms) {
    return unix_ms ? json_string(unit_format_time(unix_ms).text) : json_null();
}

static int append(const char *bytes, size_t size, void *out) {
    buffer_append(out, bytes, size);
    return 0;
}

void json_append(struct buffer *out, const json_t *value) {
    (void)json_dump_callback(value, append, out, JSON_COMPACT | JSON_REAL_PRECISION(15));
}
