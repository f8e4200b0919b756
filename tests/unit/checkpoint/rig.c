#include "unit/checkpoint/rig.h"

#include <inttypes.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/param.h>
#include <utlist.h>

#include "checkpoint/object.h"
#include "unit/scratch.h"

struct rig rig;

static FILE *scratch;
static struct buffer answer, changes;
static struct saving *savings;
static struct reading *readings;

static int append(void *buffer, const char *bytes, size_t size, struct wb_error *err) {
    (void)err;
    buffer_append(buffer, bytes, size);
    return 0;
}

static struct entry_writer writer = { .write = append, .sink = &changes };

void rig_begin(void) {
    (void)signal(SIGPIPE, SIG_IGN);
    scratch = scratch_enter();
    rig.tenant = "acme";
    rig.quota_bytes = NEVER;
    rig.config = (struct config){ .state_dir = getcwd(NULL, 0), .redis.timeout_ms = 60000 };
    struct wb_error err = { 0 };
    cr_assert_eq(uv_loop_init(&rig.loop), 0);
    rig.redis = redis_open(&rig.loop, &rig.config, NULL, NULL, &err);
    cr_assert(rig.redis, "%s", err.message);
    rig.checkpoints = checkpoints_open(&rig.loop, rig.redis, &rig.config, &err);
    cr_assert(rig.checkpoints, "%s", err.message);
}

static void free_transfers(void) {
    for (struct saving *saving; (saving = savings); free(saving)) {
        savings = saving->next;
        let_go(saving);
    }
    for (struct reading *reading; (reading = readings); free(reading)) {
        readings = reading->next;
        checkpoint_read_free(reading->read);
        buffer_done(&reading->output);
        buffer_done(&reading->told);
    }
}

void rig_end(void) {
    free_transfers();
    checkpoints_close(rig.checkpoints);
    collect_all();
    cr_expect_str_eq(ask("keys '*'"), "");
    redis_close(rig.redis);
    uv_run(&rig.loop, UV_RUN_DEFAULT);
    cr_expect_eq(uv_loop_close(&rig.loop), 0);
    buffer_done(&answer);
    entry_writer_done(&writer);
    free(rig.config.state_dir);
    pclose(scratch);
}

void rig_limit(uint64_t max_bytes) {
    rig.config.store_max_bytes = max_bytes;
    checkpoints_configure(rig.checkpoints, &rig.config);
}

const char *ask(const char *format, ...) {
    char command[1024] = "redis-cli -s redis/redis.sock ";
    va_list args;
    va_start(args, format);
    (void)vsnprintf(command + strlen(command), sizeof command - strlen(command), format, args);
    va_end(args);
    const char *output = sh(command);
    buffer_done(&answer);
    buffer_append(&answer, output, *output ? strlen(output) - 1 : 0);
    return buffer_text(&answer);
}

uint64_t used_bytes(void) {
    return strtoull(ask("get wb:1:usage"), NULL, 10);
}

void wait_for_holds(long count) {
    while (strtol(ask("zcard wb:1:holds"), NULL, 10) != count)
        uv_run(&rig.loop, UV_RUN_ONCE);
}

static void on_collected(void *more, const struct redis_reply *reply) {
    cr_assert_eq(reply->count, 3, "%s", reply->error.message);
    *(int *)more = *reply->values[0] != '\0';
}

/* As another daemon would. */
void collect_all(void) {
    struct strings arguments = { (char *[]){ "0", "", "", NULL }, 3 };
    for (int more = 1; more;) {
        more = -1;
        redis_run(rig.redis, SCRIPT_COLLECT, &arguments, on_collected, &more);
        RUN_UNTIL(more >= 0);
    }
}

void put(struct entry entry) {
    struct wb_error err = { 0 };
    entry.target = entry.target ? entry.target : "";
    entry.mode = entry.mode ? entry.mode : entry.type == ENTRY_DIR ? 0755 : 0644;
    cr_assert_eq(entry_write(&writer, &entry, &err), 0, "%s", err.message);
}

void put_piece(uint64_t offset, const char *bytes, size_t size) {
    (void)entry_write_piece(&writer, (struct entry_piece){ offset, bytes, size }, NULL);
}

void put_bytes(const char *path, const char *bytes, size_t size) {
    PUT(FILE, path, .size = size);
    put_piece(0, bytes, size);
}

void put_text(const char *path, const char *text) {
    put_bytes(path, text, strlen(text));
}

/* erand48's generator is fixed by POSIX, so these bytes are the same everywhere. */
char *noise(unsigned seed, size_t size) {
    unsigned short state[3] = { 1, (unsigned short)seed, (unsigned short)(seed >> 16) };
    char *bytes = xcalloc(size + 1, 1);
    for (size_t i = 0; i < size; i++)
        bytes[i] = (char)(nrand48(state) >> 16);
    return bytes;
}

void put_noise(const char *path, unsigned seed, size_t size) {
    AUTO_FREE char *bytes = noise(seed, size);
    put_bytes(path, bytes, size);
}

struct buffer take_changes(void) {
    (void)entry_write_end(&writer, NULL);
    return buffer_take(&changes);
}

static void on_drained(void *data) {
    ((struct saving *)data)->blocked = false;
}

static void on_saved(void *data, const struct wb_error *outcome, const struct wb_tree *tree) {
    struct saving *saving = data;
    saving->done = true;
    saving->error = *outcome;
    saving->tree = *tree;
}

struct saving *save_begin(const struct saving *parent) {
    static const struct checkpoint_save_events events = { on_drained, on_saved };
    struct saving *saving = NEW(struct saving);
    LL_PREPEND(savings, saving);
    saving->save = checkpoint_save_new(rig.checkpoints, rig.tenant, rig.quota_bytes,
                                       parent ? &parent->tree : &saving->tree, &events, saving);
    return saving;
}

void save_feed(struct saving *saving, const char *bytes, size_t size) {
    for (size_t at = 0; at < size && !saving->done; at += ENTRY_MAX_PIECE) {
        saving->blocked =
            !checkpoint_save_write(saving->save, bytes + at, MIN(size - at, ENTRY_MAX_PIECE));
        RUN_UNTIL(!saving->blocked || saving->done);
    }
}

struct saving *save_finish(struct saving *saving) {
    checkpoint_save_end(saving->save);
    RUN_UNTIL(saving->done);
    return saving;
}

struct saving *try_save(const struct saving *parent) {
    AUTO_BUFFER struct buffer stream = take_changes();
    struct saving *saving = save_begin(parent);
    save_feed(saving, stream.data, stream.size);
    return save_finish(saving);
}

struct saving *must_save(const struct saving *parent) {
    struct saving *saving = try_save(parent);
    cr_assert_eq(saving->error.code, WB_OK, "%s", saving->error.message);
    return saving;
}

void let_go(struct saving *saving) {
    checkpoint_save_free(saving->save);
    saving->save = NULL;
}

bool keep(const struct saving *saved, bool kept) {
    extern const char lua_objects[];
    AUTO_FREE char *script =
        xasprintf("%s return %s('%s', '%s')", lua_objects, kept ? "take_object" : "drop_object",
                  rig.tenant, saved->tree.root);
    save("keep.lua", script, strlen(script));
    const char *said = ask("--eval keep.lua");
    cr_assert(!*said || text_equal(said, "1"), "%s", said);
    return *said;
}

static void on_output(void *data, const char *bytes, size_t size) {
    buffer_append(&((struct reading *)data)->output, bytes, size);
}

static void on_read(void *data, const struct wb_error *outcome) {
    struct reading *reading = data;
    reading->done = true;
    reading->error = *outcome;
    checkpoint_read_free(reading->read);
    reading->read = NULL;
}

struct reading *read_begin(const struct saving *saved, enum checkpoint_view view,
                           const char *path) {
    static const struct checkpoint_read_events events = { on_output, on_read };
    struct reading *reading = NEW(struct reading);
    LL_PREPEND(readings, reading);
    reading->read = checkpoint_read_new(rig.checkpoints, rig.tenant, &saved->tree, view, path,
                                        &events, reading);
    return reading;
}

struct reading *read_finish(struct reading *reading) {
    if (reading->read)
        checkpoint_read_pause(reading->read, false);
    RUN_UNTIL(reading->done);
    return reading;
}

static ssize_t take(void *data, char *bytes, size_t size, struct wb_error *err) {
    (void)err;
    struct entry_piece *rest = data;
    size = MIN(size, rest->size - rest->offset);
    memcpy(bytes, rest->bytes + rest->offset, size);
    rest->offset += size;
    return (ssize_t)size;
}

static void tell_contents(struct buffer *out, struct entry_reader *reader, size_t size) {
    AUTO_FREE char *bytes = xcalloc(size + 1, 1);
    struct entry_piece piece;
    while (entry_read_piece(reader, &piece, &(struct wb_error){ 0 }) > 0)
        memcpy(bytes + piece.offset, piece.bytes, piece.size);
    struct object_id id = object_identify(0, bytes, size);
    buffer_printf(out, " \"%s\"",
                  size <= 20 && strlen(bytes) == size ? bytes : object_hex(&id).text);
}

void tell(struct buffer *out, const struct buffer *stream) {
    struct entry_piece rest = { .bytes = buffer_text(stream), .size = stream->size };
    AUTO_ENTRY_READER struct entry_reader reader = { .read = take, .source = &rest };
    struct wb_error err = { 0 };
    for (struct entry entry; entry_read(&reader, &entry, &err) > 0; buffer_puts(out, "\n")) {
        buffer_printf(out, "%c %s %o %" PRIu64, "fdlhp"[entry.type], entry.path, entry.mode,
                      entry.size);
        if (entry.mtime_ns)
            buffer_printf(out, " @%" PRId64, entry.mtime_ns);
        if (*entry.target)
            buffer_printf(out, " -> %s", entry.target);
        if (entry.xattrs_size) {
            struct object_id id = object_identify(0, entry.xattrs, entry.xattrs_size);
            buffer_printf(out, " +%.8s", object_hex(&id).text);
        }
        if (entry.type == ENTRY_FILE)
            tell_contents(out, &reader, entry.size);
    }
    cr_assert_eq(err.code, WB_OK, "%s", err.message);
}

const char *show(const struct saving *saved, enum checkpoint_view view, const char *path) {
    struct reading *reading = read_finish(read_begin(saved, view, path));
    if (reading->error.code != WB_OK)
        return reading->error.message;
    if (view == CHECKPOINT_GET)
        return buffer_text(&reading->output);
    tell(&reading->told, &reading->output);
    buffer_done(&reading->output);
    return buffer_text(&reading->told);
}

void expect_contents(const struct saving *saved, const char *path, const char *bytes, size_t size) {
    struct reading *reading = read_finish(read_begin(saved, CHECKPOINT_GET, path));
    cr_assert_eq(reading->error.code, WB_OK, "%s", reading->error.message);
    cr_assert(reading->output.size == size &&
                  memcmp(buffer_text(&reading->output), bytes, size) == 0,
              "%s differs", path);
    buffer_done(&reading->output);
}

void expect_noise(const struct saving *saved, const char *path, unsigned seed, size_t size) {
    AUTO_FREE char *bytes = noise(seed, size);
    expect_contents(saved, path, bytes, size);
}
