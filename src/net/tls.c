#include "net/tls.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/units.h"
#include "loop/timer.h"
#include "loop/work.h"
#include "net/codec.h"

#define HANDSHAKE_SECONDS 10

struct tls {
    struct stream stream;
    uv_loop_t *loop;
    struct stream *carrier; /* NULL once only the memory is left */
    struct codec *codec;
    struct timer *wake, *deadline;
    struct buffer plain; /* decoded, and not yet delivered */
    bool paused, awaits_drain;
    bool told_end;
    bool silent; /* it has been closed, or has raised `broken` */
    bool closed;
    bool carrier_full, carrier_ended;
};

static struct tls *tls_of(struct stream *stream) {
    return CONTAINER_OF(stream, struct tls, stream);
}

static bool has_failed(const struct tls *tls) {
    return tls->codec->failure.code != WB_OK;
}

static bool has_room(const struct tls *tls) {
    return tls->codec->established &&
           (has_failed(tls) || (!tls->carrier_full && tls->codec->held.size == 0));
}

static void on_released(void *data) {
    struct tls *tls = data;
    codec_free(tls->codec);
    buffer_done(&tls->plain);
    free(tls);
}

static void release(struct tls *tls, bool cut) {
    stream_close(tls->carrier, cut);
    tls->carrier = NULL;
    timer_free(tls->wake);
    timer_free(tls->deadline);
    work_defer(tls->loop, on_released, tls);
}

/* Brings the carrier up to date with the codec. A pause does not hold the handshake up. */
static void drive_carrier(struct tls *tls) {
    struct codec *codec = tls->codec;
    AUTO_BUFFER struct buffer outgoing = buffer_take(&codec->outgoing);
    if (outgoing.size > 0 && !stream_write(tls->carrier, outgoing.data, outgoing.size))
        tls->carrier_full = true;
    if (codec->sent_end && !tls->carrier_ended) {
        tls->carrier_ended = true;
        stream_end(tls->carrier);
    }
    if (!tls->closed)
        stream_pause(tls->carrier, has_failed(tls) || (codec->established && tls->paused));
    else if (codec->established || has_failed(tls) || codec->held.size == 0)
        release(tls, codec->established && !codec->sent_end);
}

enum event { EVENT_NONE, EVENT_DATA, EVENT_END, EVENT_DRAINED, EVENT_BROKEN };

static enum event next_event(const struct tls *tls) {
    if (tls->silent || !tls->stream.events)
        return EVENT_NONE;
    if (tls->awaits_drain && has_room(tls))
        return EVENT_DRAINED;
    if (!tls->paused && tls->plain.size > 0)
        return EVENT_DATA;
    if (!tls->paused && tls->codec->heard_end && !tls->told_end)
        return EVENT_END;
    return has_failed(tls) && tls->plain.size == 0 ? EVENT_BROKEN : EVENT_NONE;
}

static bool raise_next(struct tls *tls) {
    const struct stream_events *events = tls->stream.events;
    switch (next_event(tls)) {
    case EVENT_DATA: {
        AUTO_BUFFER struct buffer plain = buffer_take(&tls->plain);
        events->data(tls->stream.data, plain.data, plain.size);
        return true;
    }
    case EVENT_END:
        tls->told_end = true;
        events->end(tls->stream.data);
        return true;
    case EVENT_DRAINED:
        tls->awaits_drain = false;
        events->drained(tls->stream.data);
        return true;
    case EVENT_BROKEN:
        tls->silent = true;
        events->broken(tls->stream.data, &tls->codec->failure);
        return true;
    case EVENT_NONE:
        break;
    }
    return false;
}

/* The one place where events begin. */
static void advance(void *data) {
    struct tls *tls = data;
    if (tls->codec->established)
        timer_set(tls->deadline, NEVER);
    if (tls->plain.size == 0)
        buffer_done(&tls->plain);
    drive_carrier(tls);
    while (raise_next(tls))
        continue;
}

/* After an owner's call: what it leads to is raised from the loop. */
static void settle(struct tls *tls) {
    drive_carrier(tls);
    if (next_event(tls) != EVENT_NONE)
        timer_set(tls->wake, 0);
}

static void on_data(void *data, const char *bytes, size_t size) {
    struct tls *tls = data;
    codec_decode(tls->codec, bytes, size, &tls->plain);
    advance(tls);
}

static void on_end(void *data) {
    struct tls *tls = data;
    codec_decode_end(tls->codec);
    advance(tls);
}

static void on_drained(void *data) {
    struct tls *tls = data;
    tls->carrier_full = false;
    advance(tls);
}

static void on_broken(void *data, const struct wb_error *why) {
    struct tls *tls = data;
    if (!has_failed(tls))
        tls->codec->failure = *why;
    advance(tls);
}

static void on_deadline(void *data) {
    struct wb_error why;
    (void)wb_fail(&why, WB_UPSTREAM, "the TLS handshake took more than %d s", HANDSHAKE_SECONDS);
    on_broken(data, &why);
}

static bool tls_write(struct stream *stream, const void *bytes, size_t size) {
    struct tls *tls = tls_of(stream);
    codec_encode(tls->codec, bytes, size);
    settle(tls);
    tls->awaits_drain |= !has_room(tls);
    return has_room(tls);
}

static void tls_pause(struct stream *stream, bool paused) {
    tls_of(stream)->paused = paused;
    settle(tls_of(stream));
}

static void tls_end(struct stream *stream) {
    codec_encode_end(tls_of(stream)->codec);
    settle(tls_of(stream));
}

/* What was written before the handshake keeps it going, up to its deadline. */
static void tls_close(struct stream *stream, bool cut) {
    struct tls *tls = tls_of(stream);
    tls->closed = tls->silent = true;
    if (cut)
        release(tls, true);
    else
        tls_end(stream);
}

struct stream *tls_wrap(uv_loop_t *loop, struct stream *carrier, SSL *ssl, const char *heard,
                        size_t heard_size) {
    static const struct stream_vtable vtable = {
        .write = tls_write, .pause = tls_pause, .end = tls_end, .close = tls_close
    };
    static const struct stream_events events = {
        .data = on_data, .end = on_end, .drained = on_drained, .broken = on_broken
    };
    struct tls *tls = NEW(struct tls);
    *tls = (struct tls){ .stream.vtable = &vtable,
                         .loop = loop,
                         .carrier = carrier,
                         .codec = codec_new(ssl),
                         .wake = timer_new(loop, advance, tls),
                         .deadline = timer_new(loop, on_deadline, tls),
                         .paused = true };
    timer_set(tls->deadline, HANDSHAKE_SECONDS * SECOND_MS);
    stream_watch(carrier, &events, tls);
    codec_decode(tls->codec, heard, heard_size, &tls->plain);
    drive_carrier(tls);
    return &tls->stream;
}
