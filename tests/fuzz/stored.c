/* What goes into Redis and comes back: objects, nodes, changes on their way there, and records. */
#include "base/strings.h"
#include "checkpoint/vetting.h"
#include "fuzz/drip.h"
#include "loop/json.h"
#include "store/record.h"

static int unseal(const struct object_id *id, struct input input, struct buffer *body) {
    static ZSTD_DCtx *decompressor;
    decompressor = decompressor ? decompressor : ZSTD_createDCtx();
    AUTO_BUFFER struct buffer stored = { 0 };
    buffer_append(&stored, input.bytes, input.size);
    struct wb_error err = { 0 };
    int kind = object_unseal(decompressor, id, &stored, body, &err);
    REQUIRE(body->size <= OBJECT_MAX_SIZE && (kind >= 0 || err.code == WB_CHECKPOINT_LOST));
    return kind;
}

static void check_sealing(struct input body) {
    static ZSTD_CCtx *compressor;
    compressor = compressor ? compressor : ZSTD_createCCtx();
    AUTO_BUFFER struct buffer stored = { 0 };
    AUTO_BUFFER struct buffer back = { 0 };
    struct object_id id = object_identify(OBJECT_NODE, body.bytes, body.size);
    object_seal(compressor, OBJECT_NODE, body.bytes, body.size, &stored);
    REQUIRE(unseal(&id, input_of(&stored), &back) == OBJECT_NODE);
    REQUIRE(same_bytes(input_of(&back), body));
}

/* The input is a stored form, which may pass only for the object whose body is "hello". */
bool fuzz_object(struct input input) {
    AUTO_BUFFER struct buffer body = { 0 };
    struct object_id id = object_identify(OBJECT_CONTENTS, "hello", strlen("hello"));
    int kind = unseal(&id, input, &body);
    REQUIRE(kind < 0 ||
            (kind == OBJECT_CONTENTS && same_bytes(input_of(&body), (struct input){ "hello", 5 })));
    check_sealing(take_bytes(&input, OBJECT_MAX_SIZE));
    return kind >= 0;
}

/* The level, and then the body. */
bool fuzz_node(struct input input) {
    __attribute__((cleanup(node_done))) struct node node = { .level = take_byte(&input) };
    buffer_append(&node.body, input.bytes, input.size);
    struct wb_error err = { 0 };
    if (node_decode(&node, &err) < 0)
        return refused(&err);
    AUTO_BUFFER struct buffer again = { 0 };
    for (const struct item *item = node.items; item < node.items + node.count; item++) {
        REQUIRE(item->slice.from + item->slice.size <= item->slice.object_size);
        REQUIRE(node_search(&node, item->key) <= node.count);
        item_encode(&again, node.level, item);
    }
    REQUIRE(same_bytes(input_of(&again), take_bytes(&input, again.size)));
    REQUIRE(input.size == (node.level == 0 ? sizeof(struct object_id) : 0));
    return true;
}

/* The changes apply to an empty volume, so they must have made every folder but the roots. */
static bool lies_in_a_folder(const char *path, const struct strings *folders) {
    const char *root = volume_root_of(path)->path, *slash = strrchr(path, '/');
    if (text_equal(path, root))
        return true;
    AUTO_FREE char *above = xstrndup(path, (size_t)(slash - path));
    return text_equal(above, root) ||
           (folders->items && text_index(above, (const char *const *)folders->items) >= 0);
}

bool fuzz_vetting(struct input input) {
    struct drip drip = { .input = input, .step = SIZE_MAX };
    AUTO_ENTRY_READER struct entry_reader reader = { .read = drip_read,
                                                     .source = &drip,
                                                     .of_changes = true };
    AUTO_STRINGS struct strings folders = { 0 };
    struct vetting vetting = { 0 };
    char last[ENTRY_MAX_PATH + 1] = "";
    struct wb_error err = { 0 };
    struct entry change;
    int more;
    while ((more = entry_read(&reader, &change, &err)) > 0) {
        if (vet_change(&vetting, &change, &err) < 0)
            return refused(&err);
        REQUIRE(volume_root_of(change.path) && change.type != ENTRY_OTHER);
        if (change.type == ENTRY_REMOVED)
            continue;
        REQUIRE(entry_path_compare(last, change.path) < 0);
        REQUIRE(lies_in_a_folder(change.path, &folders));
        TEXT_COPY(last, change.path);
        if (change.type == ENTRY_DIR)
            strings_push(&folders, xstrdup(change.path));
    }
    return more == 0 || refused(&err);
}

static void append_line(struct buffer *out, json_t *taken) {
    json_auto_t *value = taken;
    REQUIRE(value);
    json_append(out, value);
    buffer_puts(out, "\n");
}

/* A record, its env and its head, a line each. */
static bool copy_record(struct input input, struct buffer *out) {
    AUTO_FREE char *fields = take_line(&input);
    AUTO_FREE char *env = take_line(&input);
    AUTO_FREE char *head = take_line(&input);
    struct session_record record;
    if (record_decode(&record, (const char *const[]){ fields, env, head, "" }) < 0)
        return false;
    append_line(out, record_encode(&record));
    append_line(out, record_encode_env(&record));
    append_line(out, head_encode(&record.head));
    json_decref(record_indexes(&record));
    session_record_done(&record);
    return true;
}

bool fuzz_record(struct input input) {
    AUTO_BUFFER struct buffer first = { 0 };
    AUTO_BUFFER struct buffer second = { 0 };
    if (!copy_record(input, &first))
        return false;
    REQUIRE(copy_record(input_of(&first), &second));
    /* Text that is too long for its field is cut, and that may leave half a character. */
    REQUIRE(same_bytes(input_of(&first), input_of(&second)) || strstr(first.data, "\xef\xbf\xbd"));
    return true;
}
