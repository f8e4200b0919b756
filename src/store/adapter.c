#include "store/adapter.h"

#include <stdbool.h>
#include <string.h>

#include "base/memory.h"

struct adapter {
    uv_poll_t poll;
    redisAsyncContext *context; /* NULL once it has gone */
    int events;
    bool congested; /* the last write left something over */
    void (*progress)(void *data);
    void (*gone)(void *data);
    void *data;
};

static void on_ready(uv_poll_t *poll, int status, int events) {
    struct adapter *adapter = CONTAINER_OF(poll, struct adapter, poll);
    if (status < 0) { /* libuv has stopped polling; hiredis finds the cause as it tries */
        adapter->events = 0;
        events = UV_READABLE | UV_WRITABLE;
    }
    if (events & UV_READABLE || adapter->congested)
        adapter->progress(adapter->data);
    if (adapter->context && events & UV_READABLE)
        redisAsyncHandleRead(adapter->context);
    if (adapter->context && events & UV_WRITABLE) {
        redisAsyncHandleWrite(adapter->context);
        adapter->congested = adapter->events & UV_WRITABLE;
    }
}

static void want(struct adapter *adapter, int event, int wanted) {
    int events = wanted ? adapter->events | event : adapter->events & ~event;
    if (events != adapter->events)
        (void)uv_poll_start(&adapter->poll, events, on_ready);
    adapter->events = events;
}

static void add_read(void *adapter) {
    want(adapter, UV_READABLE, 1);
}

static void drop_read(void *adapter) {
    want(adapter, UV_READABLE, 0);
}

static void add_write(void *adapter) {
    want(adapter, UV_WRITABLE, 1);
}

static void drop_write(void *adapter) {
    want(adapter, UV_WRITABLE, 0);
}

static void on_closed(uv_handle_t *handle) {
    free(CONTAINER_OF(handle, struct adapter, poll));
}

static void clean_up(void *data) {
    struct adapter *adapter = data;
    memset(&adapter->context->ev, 0, sizeof adapter->context->ev);
    adapter->context = NULL;
    uv_close((uv_handle_t *)&adapter->poll, on_closed);
    adapter->gone(adapter->data);
}

void adapter_attach(uv_loop_t *loop, redisAsyncContext *context, void (*progress)(void *data),
                    void (*gone)(void *data), void *data) {
    struct adapter *adapter = NEW(struct adapter);
    *adapter =
        (struct adapter){ .context = context, .progress = progress, .gone = gone, .data = data };
    (void)uv_poll_init(loop, &adapter->poll, context->c.fd);
    context->ev.data = adapter;
    context->ev.addRead = add_read;
    context->ev.delRead = drop_read;
    context->ev.addWrite = add_write;
    context->ev.delWrite = drop_write;
    context->ev.cleanup = clean_up;
}
