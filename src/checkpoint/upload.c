#include "checkpoint/upload.h"

#include <inttypes.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"

/* Redis works for each object and each child, whatever their sizes, so these count as bytes too. */
#define OBJECT_WEIGHT (2 * KIB)
#define CHILD_WEIGHT 512
/* A smaller batch is sent without first asking what exists, which may cost a durable write. */
#define ASK_FIRST_WEIGHT (512 * KIB)

struct staged {
    struct object_id id;
    unsigned kind;
    size_t from, size, children_size; /* in `bytes`; with no size, it must exist already */
};

void upload_done(struct upload *upload) {
    exchange_done(&upload->put);
    buffer_done(&upload->batch);
    buffer_done(&upload->bytes);
}

static const struct staged *staged_at(const struct upload *upload, size_t at) {
    return (const struct staged *)(const void *)upload->batch.data + at;
}

static size_t staged_count(const struct upload *upload) {
    return upload->batch.size / sizeof(struct staged);
}

static bool is_staged(const struct upload *upload, const struct object_id *id) {
    for (size_t i = 0; i < staged_count(upload); i++)
        if (object_equal(&staged_at(upload, i)->id, id))
            return true;
    return false;
}

static int await_put(struct upload *upload, struct wb_error *err) {
    if (!upload->awaits_put)
        return 0;
    upload->awaits_put = false;
    if (depot_await_call(&upload->put, err) < 0)
        return -1;
    const struct buffer *values = upload->put.values;
    if (upload->put.count < 3)
        return object_lost(err, buffer_text(&values[1]), "missing");
    gauge_set(&upload->depot->commons->gauge, buffer_text(&values[1]), buffer_text(&values[2]));
    if (text_equal(buffer_text(&values[0]), "full"))
        return wb_fail(
            err, WB_STORE_FULL,
            "checkpoints have filled the store's %s bytes: delete checkpoints or sessions, or "
            "raise store.max_bytes and Redis's memory",
            buffer_text(&values[2]));
    if (text_equal(buffer_text(&values[0]), "quota"))
        return wb_fail(err, WB_STORE_FULL,
                       "checkpoints would pass the max_storage of tenant %s, which is %s: delete "
                       "files, checkpoints or sessions, or have it raised",
                       upload->depot->tenant,
                       unit_format(WB_UNIT_BYTES, upload->depot->quota_bytes).text);
    exchange_done(&upload->put);
    return 0;
}

static int hold_existing(struct upload *upload, struct buffer *marks, struct wb_error *err) {
    AUTO_BUFFER struct buffer hexes = { 0 };
    for (size_t i = 0; i < staged_count(upload); i++)
        buffer_puts(&hexes, object_hex(&staged_at(upload, i)->id).text);
    return depot_hold(upload->depot, buffer_text(&hexes), marks, err);
}

static void add_object(struct upload *upload, ZSTD_CCtx *compressor, const struct staged *staged) {
    struct exchange *put = &upload->put;
    const char *body = buffer_text(&upload->bytes) + staged->from;
    exchange_add(put, object_hex(&staged->id).text);
    buffer_append(&put->words, body + staged->size, staged->children_size);
    exchange_end_word(put);
    if (staged->size > 0)
        object_seal(compressor, staged->kind, body, staged->size, &put->words);
    exchange_end_word(put);
}

/* Leaves out the objects that are marked. */
static void send_put(struct upload *upload, const struct buffer *marks) {
    struct commons *commons = upload->depot->commons;
    struct exchange *put = &upload->put;
    depot_begin_call(upload->depot, put, SCRIPT_PUT);
    buffer_printf(&put->words, "%" PRIu64, (uint64_t)commons->gauge.configured_bytes);
    exchange_end_word(put);
    buffer_printf(&put->words, "%" PRIu64, upload->depot->quota_bytes);
    exchange_end_word(put);
    exchange_add(put, upload->may_use_reserve ? "reserve" : "");
    ZSTD_CCtx *compressor = compressors_take(commons->compressors);
    for (size_t i = 0; i < staged_count(upload); i++)
        if (i >= marks->size || marks->data[i] != '1')
            add_object(upload, compressor, staged_at(upload, i));
    compressors_return(commons->compressors, compressor);
    upload->depot->hold->begun = true;
    upload->awaits_put = true;
    exchange_send(put, commons->relay);
}

static int flush(struct upload *upload, bool ask_first, struct wb_error *err) {
    AUTO_BUFFER struct buffer marks = { 0 };
    if (await_put(upload, err) < 0 || (ask_first && hold_existing(upload, &marks, err) < 0))
        return -1;
    if (strspn(buffer_text(&marks), "1") < staged_count(upload))
        send_put(upload, &marks);
    depot_note_moved(upload->depot, upload->bytes.size);
    buffer_consume(&upload->batch, upload->batch.size);
    buffer_consume(&upload->bytes, upload->bytes.size);
    upload->weight = 0;
    return 0;
}

static void stage(struct upload *upload, struct staged staged, const char *body,
                  const char *children) {
    if (is_staged(upload, &staged.id))
        return;
    staged.from = upload->bytes.size;
    staged.children_size = strlen(children);
    buffer_append(&upload->batch, &staged, sizeof staged);
    buffer_append(&upload->bytes, body, staged.size);
    buffer_puts(&upload->bytes, children);
    upload->weight +=
        staged.size + OBJECT_WEIGHT + staged.children_size / OBJECT_HEX_SIZE * CHILD_WEIGHT;
}

int upload_add(struct upload *upload, unsigned kind, const char *body, size_t size,
               const char *children, struct object_id *id, struct wb_error *err) {
    if (upload->weight >= depot_batch_bytes(upload->depot) && flush(upload, true, err) < 0)
        return -1;
    *id = object_identify(kind, body, size);
    stage(upload, (struct staged){ .id = *id, .kind = kind, .size = size }, body, children);
    return 0;
}

int upload_finish(struct upload *upload, const struct object_id *root, struct wb_error *err) {
    stage(upload, (struct staged){ .id = *root }, "", "");
    return flush(upload, upload->weight >= ASK_FIRST_WEIGHT, err) < 0 ? -1 : await_put(upload, err);
}
