#include "cli/daemon_state.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/memory.h"
#include "base/text.h"
#include "config/secret.h"

/* A record lock, unlike flock, is never inherited, and can name its holder. */
static int take_lock(struct daemon_state *state, const char *path, struct wb_error *err) {
    struct flock lock = { .l_type = F_WRLCK };
    state->lock = openat(state->folder, "lock", O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (state->lock >= 0 && fcntl(state->lock, F_SETLK, &lock) == 0)
        return 0;
    if (state->lock < 0 || (errno != EAGAIN && errno != EACCES) ||
        fcntl(state->lock, F_GETLK, &lock) < 0)
        return wb_fail(err, WB_SYSTEM,
                       "cannot lock %s (%s): set state_dir to a folder of this user's", path,
                       strerror(errno));
    return wb_fail(err, WB_CONFLICT,
                   "another warmbox daemon (pid %d) uses the state folder %s: stop it, or set "
                   "another state_dir",
                   lock.l_pid, path);
}

static int write_word(const struct daemon_state *state, const char *name, const char *word,
                      struct wb_error *err) {
    AUTO_FREE char *line = xasprintf("%s\n", word);
    return file_replace(state->folder, name, line, 0600) < 0
               ? wb_fail_errno(err, "cannot write the file %s", name)
               : 0;
}

/* Each is written at the first start, as a prefix and random hex digits. */
static const struct kept_word {
    const char *name, *prefix;
    size_t digits, min, max;
} deployment = { "deployment", "", 16, 16, 16 },
  node = { "node", "n-", 8, 1, CONFIG_NAME_SIZE - 1 },
  token = { "token", "", 64, TOKEN_MIN_LENGTH, TOKEN_MAX_LENGTH };

static char *kept_word(const struct daemon_state *state, const struct kept_word *kept,
                       struct wb_error *err) {
    char random[65];
    text_random(random, kept->digits);
    AUTO_FREE char *fresh = xasprintf("%s%s", kept->prefix, random);
    if (faccessat(state->folder, kept->name, F_OK, 0) < 0 &&
        write_word(state, kept->name, fresh, err) < 0)
        return NULL;
    return secret_read_word(state->folder, kept->name, kept->min, kept->max, err);
}

int daemon_state_open(struct daemon_state *state, const struct config *config,
                      struct wb_error *err) {
    const char *path = config->state_dir;
    *state = (struct daemon_state){ .folder = folder_open(AT_FDCWD, path, 0700), .lock = -1 };
    if (state->folder < 0)
        return wb_fail(err, WB_SYSTEM,
                       "cannot open %s (%s): set state_dir to a folder of this user's", path,
                       strerror(errno));
    if (take_lock(state, path, err) < 0)
        return -1;
    if (config->token_file &&
        !(state->token = secret_read_word(AT_FDCWD, config->token_file, TOKEN_MIN_LENGTH,
                                          TOKEN_MAX_LENGTH, err)))
        return wb_explain(err, "token_file");
    if (!(state->deployment = kept_word(state, &deployment, err)) ||
        !(state->former_node = kept_word(state, &node, err)) ||
        (!state->token && !(state->token = kept_word(state, &token, err))))
        return wb_explain(err, "%s", path);
    state->node = xstrdup(config->node ? config->node : state->former_node);
    return daemon_state_publish(state, NULL, err);
}

int daemon_state_keep_node(const struct daemon_state *state, struct wb_error *err) {
    return text_equal(state->node, state->former_node)
               ? 0
               : write_word(state, node.name, state->node, err);
}

int daemon_state_publish(const struct daemon_state *state, const char *url, struct wb_error *err) {
    if (url)
        return write_word(state, "url", url, err);
    (void)unlinkat(state->folder, "url", 0);
    return 0;
}

void daemon_state_done(struct daemon_state *state) {
    fd_release(&state->lock);
    fd_release(&state->folder);
    free(state->deployment);
    free(state->node);
    free(state->former_node);
    secret_free(state->token);
}
