/* A delete that Redis could not take is noted in the state folder, so that a daemon which restarts
 * before Redis does cannot mistake it for a crash. */
#include <fcntl.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/memory.h"
#include "engine/private.h"
#include "loop/log.h"

static char *path_of(const struct session *session) {
    return xasprintf("%s/%s.deleted", session->engine->config->state_dir, session->record.id);
}

void tombstone_place(struct session *session) {
    if (session->has_tombstone)
        return;
    AUTO_FREE char *path = path_of(session);
    AUTO_FD int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    session->has_tombstone = file >= 0;
    if (file < 0)
        log_warn("cannot note a delete in the state folder", "session", session->record.id);
}

bool tombstone_find(struct session *session) {
    AUTO_FREE char *path = path_of(session);
    session->has_tombstone = access(path, F_OK) == 0;
    return session->has_tombstone;
}

void tombstone_remove(const struct session *session) {
    AUTO_FREE char *path = session->has_tombstone ? path_of(session) : NULL;
    if (path)
        (void)unlink(path);
}
