#include "cli/mcp/session.h"

#include <poll.h>
#include <string.h>

static void *renew(void *data) {
    struct mcp_session *session = data;
    struct pollfd stop = { .fd = session->stop_fd, .events = POLLIN };
    while (poll(&stop, 1, lease_wait_ms(&session->lease)) < 1)
        lease_renew(&session->lease, session->renewer);
    return NULL;
}

static int end_lease(struct mcp_session *session, struct wb_error *err) {
    AUTO_CLIENT struct http_client *client = session->renewer;
    session->renewer = NULL;
    http_client_cancel_on(client, -1);
    return lease_end(&session->lease, client, err);
}

static int claim(struct mcp_session *session, struct http_client *client, struct wb_error *err) {
    if (lease_claim(&session->lease, client, session->claim, err) < 0)
        return wb_explain(err, "cannot get a sandbox");
    session->renewer = http_client_clone(client);
    http_client_cancel_on(session->renewer, session->stop_fd);
    int cause = pthread_create(&session->thread, NULL, renew, session);
    if (cause != 0) {
        (void)end_lease(session, err);
        return wb_fail(err, WB_SYSTEM, "cannot start a thread: %s", strerror(cause));
    }
    session->id = session->lease.id;
    session->generation = 1;
    return 0;
}

const char *mcp_session_open(struct mcp_session *session, struct http_client *client,
                             struct wb_error *err) {
    pthread_mutex_lock(&session->claiming);
    if (!session->id)
        (void)claim(session, client, err);
    const char *id = session->id;
    pthread_mutex_unlock(&session->claiming);
    return id;
}

bool mcp_session_has_moved_on(struct mcp_session *session, uint64_t generation) {
    uint64_t seen = session->generation;
    while (generation > seen)
        if (atomic_compare_exchange_weak(&session->generation, &seen, generation))
            return seen > 0;
    return false;
}

int mcp_session_end(struct mcp_session *session, struct wb_error *err) {
    if (!session->renewer)
        return 0;
    pthread_join(session->thread, NULL);
    return end_lease(session, err);
}
