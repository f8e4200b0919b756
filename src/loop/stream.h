/* stream.h: bytes in both directions, with backpressure, whatever carries them.
 *
 * Events:    run on the loop, never inside a call on that stream, and none comes before
 *            stream_watch. Any call may be made from an event, stream_close too.
 * Ownership: whoever is given a stream must close it, also after `end` or `broken`. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include <warmbox/error.h>

struct stream_events {
    void (*data)(void *data, const char *bytes, size_t size);
    void (*end)(void *data);     /* the other side sends no more, but may still read */
    void (*drained)(void *data); /* after stream_write returned false: there is room again */
    void (*broken)(void *data, const struct wb_error *why); /* the last event; writes are dropped */
};

struct stream {
    const struct stream_vtable *vtable;
    const struct stream_events *events;
    void *data;
};

struct stream_vtable {
    bool (*write)(struct stream *stream, const void *bytes, size_t size);
    void (*pause)(struct stream *stream, bool paused);
    void (*end)(struct stream *stream);
    void (*close)(struct stream *stream, bool cut);
};

/* While paused, neither `data` nor `end` runs. A new stream is paused. */
static inline void stream_pause(struct stream *stream, bool paused) {
    stream->vtable->pause(stream, paused);
}

/* Replaces the events, and ends any pause. */
static inline void stream_watch(struct stream *stream, const struct stream_events *events,
                                void *data) {
    stream->events = events;
    stream->data = data;
    stream_pause(stream, false);
}

/* Always takes a copy. False asks the caller to wait for `drained`. */
static inline bool stream_write(struct stream *stream, const void *bytes, size_t size) {
    return stream->vtable->write(stream, bytes, size);
}

/* Tells the other side, after all that was written, that no more comes. */
static inline void stream_end(struct stream *stream) {
    stream->vtable->end(stream);
}

/* No event follows. What was written is still delivered, within a bounded time, unless `cut`: then
 * the other side sees a reset, and cannot take half a message for a whole one. Accepts NULL. */
static inline void stream_close(struct stream *stream, bool cut) {
    if (stream)
        stream->vtable->close(stream, cut);
}
