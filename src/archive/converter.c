#include "archive/converter.h"

#include <locale.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/param.h>

#include "archive/tar.h"
#include "base/buffer.h"
#include "base/memory.h"

#define MAX_CONVERTERS 64
#define HIGH_WATER ((size_t)256 * 1024) /* of each of the two queues */

/* libarchive recodes names by the locale, so each thread has the one that leaves them alone. In
 * "C" it reads them as bytes, where a UTF-8 locale would compose their accents. In "C.UTF-8" it
 * writes them as they are, and marks as binary only those that are not UTF-8. */
static const struct direction {
    int (*convert)(const struct conduit *conduit, struct wb_error *err);
    const char *locale;
} directions[] = {
    [TAR_TO_ENTRIES] = { .convert = tar_to_entries, .locale = "C" },
    [ENTRIES_TO_TAR] = { .convert = entries_to_tar, .locale = "C.UTF-8" },
};

struct converter {
    const struct direction *direction;
    uv_thread_t thread;
    uv_async_t news; /* wakes the loop */

    /* The loop's own. */
    struct converter_events events;
    void *data;
    bool paused, awaits_drain, reported;

    /* Shared, under the lock. Only the loop sets `ended` and `freed`. */
    uv_mutex_t lock;
    uv_cond_t changed; /* wakes the thread */
    struct buffer input, output;
    bool ended, freed, finished;
    struct wb_error outcome; /* the thread's own until `finished` */
};

static atomic_int converter_count;

static int cancelled(struct wb_error *err) {
    return wb_fail(err, WB_SYSTEM, "the conversion was cancelled");
}

static ssize_t thread_read(void *data, char *bytes, size_t size, struct wb_error *err) {
    struct converter *converter = data;
    uv_mutex_lock(&converter->lock);
    while (converter->input.size == 0 && !converter->ended && !converter->freed)
        uv_cond_wait(&converter->changed, &converter->lock);
    bool freed = converter->freed;
    size_t taken = MIN(size, converter->input.size);
    memcpy(bytes, buffer_text(&converter->input), taken);
    buffer_consume(&converter->input, taken);
    uv_mutex_unlock(&converter->lock);
    (void)uv_async_send(&converter->news);
    return freed ? cancelled(err) : (ssize_t)taken;
}

static int thread_write(void *data, const char *bytes, size_t size, struct wb_error *err) {
    struct converter *converter = data;
    uv_mutex_lock(&converter->lock);
    while (converter->output.size >= HIGH_WATER && !converter->freed)
        uv_cond_wait(&converter->changed, &converter->lock);
    bool freed = converter->freed;
    if (!freed)
        buffer_append(&converter->output, bytes, size);
    uv_mutex_unlock(&converter->lock);
    (void)uv_async_send(&converter->news);
    return freed ? cancelled(err) : 0;
}

/* An archive is often followed by padding. */
static void skip_input(struct converter *converter) {
    char skipped[16 * 1024];
    while (thread_read(converter, skipped, sizeof skipped, &converter->outcome) > 0)
        continue;
}

static void convert(struct converter *converter) {
    const struct direction *direction = converter->direction;
    locale_t locale = newlocale(LC_CTYPE_MASK, direction->locale, NULL);
    if (!locale) {
        (void)wb_fail_errno(&converter->outcome, "load the locale %s", direction->locale);
        return;
    }
    (void)uselocale(locale);
    struct conduit conduit = { .read = thread_read, .write = thread_write, .data = converter };
    if (direction->convert(&conduit, &converter->outcome) == 0)
        skip_input(converter);
    (void)uselocale(LC_GLOBAL_LOCALE);
    freelocale(locale);
}

static void thread_main(void *data) {
    struct converter *converter = data;
    convert(converter);
    uv_mutex_lock(&converter->lock);
    converter->finished = true;
    uv_mutex_unlock(&converter->lock);
    (void)uv_async_send(&converter->news);
}

static void on_closed(uv_handle_t *news) {
    struct converter *converter = news->data;
    uv_cond_destroy(&converter->changed);
    uv_mutex_destroy(&converter->lock);
    buffer_done(&converter->input);
    buffer_done(&converter->output);
    free(converter);
}

/* What the thread has for the loop. */
struct news {
    struct buffer output;
    bool finished;
};

static struct news collect(struct converter *converter) {
    uv_mutex_lock(&converter->lock);
    struct news news = { .finished = converter->finished };
    if (!converter->paused)
        news.output = buffer_take(&converter->output);
    uv_cond_signal(&converter->changed);
    uv_mutex_unlock(&converter->lock);
    return news;
}

static bool has_room(struct converter *converter) {
    uv_mutex_lock(&converter->lock);
    bool room = converter->input.size < HIGH_WATER;
    uv_mutex_unlock(&converter->lock);
    return room;
}

static bool is_heard(const struct converter *converter) {
    return !converter->freed && !converter->reported;
}

/* Once the thread has finished, the queues need no lock. */
static bool can_report(const struct converter *converter) {
    return converter->outcome.code != WB_OK || (!converter->paused && converter->output.size == 0);
}

static void on_news(uv_async_t *handle) {
    struct converter *converter = handle->data;
    struct news news = collect(converter);
    if (news.output.size > 0 && is_heard(converter))
        converter->events.output(converter->data, news.output.data, news.output.size);
    buffer_done(&news.output);
    if (converter->awaits_drain && is_heard(converter) && has_room(converter)) {
        converter->awaits_drain = false;
        converter->events.drained(converter->data);
    }
    if (news.finished && is_heard(converter) && can_report(converter)) {
        converter->reported = true;
        converter->events.done(converter->data, &converter->outcome);
    }
    if (news.finished && converter->freed) {
        (void)uv_thread_join(&converter->thread); /* it has nothing left to do but return */
        uv_close((uv_handle_t *)handle, on_closed);
    }
}

struct converter *converter_new(uv_loop_t *loop, enum conversion conversion,
                                const struct converter_events *events, void *data,
                                struct wb_error *err) {
    if (converter_count >= MAX_CONVERTERS) {
        (void)wb_fail(err, WB_THROTTLED, "%d archives are already being transferred; try again",
                      MAX_CONVERTERS);
        return NULL;
    }
    struct converter *converter = NEW(struct converter);
    converter->direction = &directions[conversion];
    converter->events = *events;
    converter->data = data;
    /* On Linux these three take no resource that can run out. */
    (void)uv_mutex_init(&converter->lock);
    (void)uv_cond_init(&converter->changed);
    (void)uv_async_init(loop, &converter->news, on_news);
    converter->news.data = converter;
    int status = uv_thread_create(&converter->thread, thread_main, converter);
    if (status < 0) {
        (void)wb_fail(err, WB_THROTTLED, "start a thread for the archive: %s", uv_strerror(status));
        uv_close((uv_handle_t *)&converter->news, on_closed);
        return NULL;
    }
    converter_count++;
    return converter;
}

static void raise_flag(struct converter *converter, bool *flag) {
    uv_mutex_lock(&converter->lock);
    *flag = true;
    uv_cond_signal(&converter->changed);
    uv_mutex_unlock(&converter->lock);
}

void converter_free(struct converter *converter) {
    if (!converter)
        return;
    converter_count--;
    raise_flag(converter, &converter->freed);
    (void)uv_async_send(&converter->news);
}

bool converter_write(struct converter *converter, const void *bytes, size_t size) {
    uv_mutex_lock(&converter->lock);
    if (!converter->finished)
        buffer_append(&converter->input, bytes, size);
    bool room = converter->input.size < HIGH_WATER;
    uv_cond_signal(&converter->changed);
    uv_mutex_unlock(&converter->lock);
    if (!room)
        converter->awaits_drain = true;
    return room;
}

void converter_end(struct converter *converter) {
    raise_flag(converter, &converter->ended);
}

void converter_pause(struct converter *converter, bool paused) {
    converter->paused = paused;
    if (!paused)
        (void)uv_async_send(&converter->news);
}
