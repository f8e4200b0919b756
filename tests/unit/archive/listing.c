#include "archive/listing.h"

#include <criterion/criterion.h>

#include "base/memory.h"
#include "wire/entry.h"

static int append(void *out, const char *bytes, size_t size, struct wb_error *err) {
    (void)err;
    buffer_append(out, bytes, size);
    return 0;
}

/* `total` entries, going round the given ones. */
static struct buffer stream_of(const struct entry *entries, size_t count, size_t total) {
    struct wb_error err;
    struct buffer stream = { 0 };
    AUTO_ENTRY_WRITER struct entry_writer writer = { .write = append, .sink = &stream };
    int result = 0;
    for (size_t i = 0; i < total; i++)
        result |= entry_write(&writer, &entries[i % count], &err);
    cr_assert(result == 0 && entry_write_end(&writer, &err) == 0);
    return stream;
}

static const struct entry samples[] = {
    { ENTRY_SYMLINK, "c\xff", 0777, -1000000, 1, "a" },
    { ENTRY_FIFO, "d", 0600, 0, 0, "" },
    { ENTRY_FILE, "a", 04755, 1500000000123456789, 5000000000, "" },
    { ENTRY_DIR, "b", 0755, 0, 4096, "" },
};

Test(listing, entries_are_shown_by_name_as_text) {
    struct wb_error err;
    AUTO_BUFFER struct buffer stream = stream_of(samples, COUNT_OF(samples), COUNT_OF(samples));
    json_auto_t *entries = listing_to_json(stream.data, stream.size, &err);
    AUTO_FREE char *text = json_dumps(entries, JSON_COMPACT | JSON_ENSURE_ASCII);
    cr_expect_str_eq(text,
                     "[{\"name\":\"a\",\"type\":\"file\",\"size\":5000000000,\"mode\":\"4755\","
                     "\"modified_at\":\"2017-07-14T02:40:00.123Z\",\"target\":null},"
                     "{\"name\":\"b\",\"type\":\"dir\",\"size\":4096,\"mode\":\"0755\","
                     "\"modified_at\":\"1970-01-01T00:00:00.000Z\",\"target\":null},"
                     "{\"name\":\"c\\uFFFD\",\"type\":\"symlink\",\"size\":1,\"mode\":\"0777\","
                     "\"modified_at\":\"1969-12-31T23:59:59.999Z\",\"target\":\"a\"},"
                     "{\"name\":\"d\",\"type\":\"other\",\"size\":0,\"mode\":\"0600\","
                     "\"modified_at\":\"1970-01-01T00:00:00.000Z\",\"target\":null}]");
}

Test(listing, half_a_listing_is_an_error_and_an_empty_one_is_not) {
    struct wb_error err;
    AUTO_BUFFER struct buffer whole = stream_of(samples, COUNT_OF(samples), COUNT_OF(samples));
    for (size_t size = 0; size < whole.size; size++)
        cr_expect_null(listing_to_json(whole.data, size, &err));
    AUTO_BUFFER struct buffer empty = stream_of(samples, 1, 0);
    json_auto_t *none = listing_to_json(empty.data, empty.size, &err);
    cr_expect(json_is_array(none) && json_array_size(none) == 0);
}

Test(listing, the_limit_holds_whatever_a_sandbox_sends) {
    struct wb_error err;
    AUTO_BUFFER struct buffer stream = stream_of(samples, 1, ENTRY_MAX_LISTED + 1);
    cr_expect_null(listing_to_json(stream.data, stream.size, &err));
    cr_expect_eq(err.code, WB_TOO_LARGE);
}
