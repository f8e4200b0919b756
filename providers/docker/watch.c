#include "providers/docker/watch.h"

#include <pthread.h>
#include <sys/epoll.h>
#include <uv.h>

#include "base/fd.h"
#include "base/memory.h"
#include "providers/docker/facts.h"

/* {"type":["daemon"]}. The one such event is a reload, after which the facts may differ too. */
#define EVENTS "/events?filters=%7B%22type%22%3A%5B%22daemon%22%5D%7D"

struct watch {
    struct docker_api *api;
    void (*doubt)(void *data);
    void *data;
    int epoll; /* holds `events`: any thread may add to it, as none may to the loop */
    uv_poll_t poll;

    pthread_mutex_t lock;
    int events; /* or -1 */
    bool expects_loss;
    struct wb_error lack;
};

static void forget_events(struct watch *watch) {
    (void)pthread_mutex_lock(&watch->lock);
    (void)epoll_ctl(watch->epoll, EPOLL_CTL_DEL, watch->events, NULL);
    fd_release(&watch->events);
    (void)pthread_mutex_unlock(&watch->lock);
}

static void on_stir(uv_poll_t *poll, int status, int events) {
    (void)status, (void)events;
    struct watch *watch = CONTAINER_OF(poll, struct watch, poll);
    forget_events(watch);
    if (watch->doubt)
        watch->doubt(watch->data);
}

struct watch *watch_new(const struct wb_provider_context *context, struct docker_api *api,
                        struct wb_error *err) {
    struct watch *watch = NEW(struct watch);
    *watch = (struct watch){ .api = api,
                             .doubt = context->doubt,
                             .data = context->data,
                             .epoll = epoll_create1(EPOLL_CLOEXEC),
                             .lock = PTHREAD_MUTEX_INITIALIZER,
                             .events = -1,
                             .expects_loss =
                                 true /* as Docker has it, until an engine says otherwise */ };
    if (watch->epoll < 0 || uv_poll_init(context->loop, &watch->poll, watch->epoll) < 0) {
        wb_fail_errno(err, "prepare to watch the Docker engine");
        fd_release(&watch->epoll);
        free(watch);
        return NULL;
    }
    (void)uv_poll_start(&watch->poll, UV_READABLE, on_stir);
    uv_unref((uv_handle_t *)&watch->poll);
    return watch;
}

static void on_closed(uv_handle_t *handle) {
    free(CONTAINER_OF(handle, struct watch, poll));
}

void watch_close(struct watch *watch) {
    if (!watch)
        return;
    uv_close((uv_handle_t *)&watch->poll, on_closed);
    fd_release(&watch->events);
    fd_release(&watch->epoll);
}

static bool is_watching(struct watch *watch) {
    (void)pthread_mutex_lock(&watch->lock);
    bool watching = watch->events >= 0;
    (void)pthread_mutex_unlock(&watch->lock);
    return watching;
}

/* Another thread may have been quicker. */
static void adopt(struct watch *watch, int *events, const json_t *facts) {
    struct epoll_event readable = { .events = EPOLLIN };
    (void)pthread_mutex_lock(&watch->lock);
    watch->expects_loss = !facts_have_live_restore(facts);
    watch->lack = (struct wb_error){ 0 };
    (void)facts_check_caps(facts, &watch->lack);
    if (watch->events < 0 && epoll_ctl(watch->epoll, EPOLL_CTL_ADD, *events, &readable) == 0)
        watch->events = fd_take(events);
    (void)pthread_mutex_unlock(&watch->lock);
}

/* The stream comes first, so that the facts are never those of an earlier engine. */
int watch_renew(struct watch *watch, uint64_t timeout_ms, struct wb_error *err) {
    if (is_watching(watch))
        return 0;
    const struct docker_call call = { .method = "GET", .path = EVENTS, .timeout_ms = timeout_ms };
    AUTO_FD int events = docker_api_hijack(watch->api, &call, err);
    json_auto_t *facts = events < 0 ? NULL : facts_fetch(watch->api, timeout_ms, err);
    if (!facts)
        return -1;
    adopt(watch, &events, facts);
    return 0;
}

bool watch_expects_loss(struct watch *watch) {
    (void)pthread_mutex_lock(&watch->lock);
    bool expects_loss = watch->expects_loss;
    (void)pthread_mutex_unlock(&watch->lock);
    return expects_loss;
}

int watch_check_caps(struct watch *watch, struct wb_error *err) {
    (void)pthread_mutex_lock(&watch->lock);
    *err = watch->lack;
    (void)pthread_mutex_unlock(&watch->lock);
    return err->code ? -1 : 0;
}
