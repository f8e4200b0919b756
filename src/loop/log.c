#include "loop/log.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdbool.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/units.h"
#include "loop/json.h"

#define MAX_BACKLOG MIB

static struct {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    pthread_t thread;
    bool threaded;
    struct buffer backlog;
    json_int_t dropped;
} logger = { .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER };

static void emit(json_t *line) {
    pthread_mutex_lock(&logger.lock);
    if (logger.backlog.size > MAX_BACKLOG) {
        logger.dropped++;
    } else {
        if (logger.dropped)
            json_object_set_new(line, "lines_dropped", json_integer(logger.dropped));
        logger.dropped = 0;
        json_append(&logger.backlog, line);
        buffer_puts(&logger.backlog, "\n");
    }
    if (!logger.threaded) {
        (void)fd_write_all(STDERR_FILENO, logger.backlog.data, logger.backlog.size);
        buffer_done(&logger.backlog);
    }
    pthread_mutex_unlock(&logger.lock);
    pthread_cond_signal(&logger.changed);
}

void log_line(const char *level, const char *message, ...) {
    json_auto_t *line = json_pack("{so ss ss}", "time", json_time(clock_unix_ms()), "level", level,
                                  "message", message);
    va_list fields;
    va_start(fields, message);
    for (const char *name; (name = va_arg(fields, const char *));) {
        const char *value = va_arg(fields, const char *);
        if (value)
            json_object_set_new(line, name, json_text(value));
    }
    va_end(fields);
    emit(line);
}

static void *write_backlog(void *unused) {
    for (bool more = true; more;) {
        pthread_mutex_lock(&logger.lock);
        while (logger.threaded && logger.backlog.size == 0)
            pthread_cond_wait(&logger.changed, &logger.lock);
        AUTO_BUFFER struct buffer lines = buffer_take(&logger.backlog);
        more = logger.threaded;
        pthread_mutex_unlock(&logger.lock);
        (void)fd_write_all(STDERR_FILENO, lines.data, lines.size);
    }
    return unused;
}

void log_start(void) {
    pthread_mutex_lock(&logger.lock);
    logger.threaded = pthread_create(&logger.thread, NULL, write_backlog, NULL) == 0;
    pthread_mutex_unlock(&logger.lock);
}

void log_stop(void) {
    pthread_mutex_lock(&logger.lock);
    bool threaded = logger.threaded;
    logger.threaded = false;
    pthread_mutex_unlock(&logger.lock);
    pthread_cond_signal(&logger.changed);
    /* A reader that has stalled must not hold up the exit either. */
    struct timespec deadline = { .tv_sec = time(NULL) + 2 };
    if (threaded)
        (void)pthread_timedjoin_np(logger.thread, NULL, &deadline);
}
