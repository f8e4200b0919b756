/* The command cp. */
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/memory.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/folder.h"
#include "cli/outcome.h"
#include "cli/print.h"
#include "cli/remote.h"
#include "cli/signals.h"

#define PERMISSIONS 0777

/* A path in a session. */
struct place {
    struct http_client *client;
    const char *session, *path;
};

/* The colon of ID:PATH; NULL in a local path, which "./" makes of any name. */
static const char *session_colon(const char *operand) {
    size_t length = strcspn(operand, ":/");
    return length > 0 && operand[length] == ':' ? operand + length : NULL;
}

static bool ends_in_slash(const char *path) {
    return *path && path[strlen(path) - 1] == '/';
}

/* Where `source` lands in the folder `target`. One with no name, such as "a/.", is its contents. */
static char *path_inside(const char *target, const char *source) {
    AUTO_FREE char *copy = xstrdup(source);
    const char *name = basename(copy);
    if (text_equal(name, ".") || text_equal(name, "..") || text_equal(name, "/"))
        return xstrdup(target);
    return xasprintf("%s%s%s", target, ends_in_slash(target) ? "" : "/", name);
}

static int send_to(const struct place *place, const char *route, const char *mode,
                   struct http_call *call, struct wb_error *err) {
    AUTO_FREE char *base = remote_session_path(place->session, route);
    AUTO_BUFFER struct buffer path = { 0 };
    buffer_puts(&path, base);
    remote_add_query(&path, "path", place->path);
    remote_add_query(&path, "mode", mode);
    call->path = path.data;
    return remote_send(place->client, call, err);
}

/* 1 or 0. It fails rather than guess, since the answer decides where the copy lands. */
static int is_remote_folder(const struct place *place, struct wb_error *err) {
    struct http_call call = { .method = "GET" };
    int result = send_to(place, "/dir", NULL, &call, err);
    buffer_done(&call.reply);
    if (result == 0 || err->code == WB_TOO_LARGE)
        return 1;
    bool is_about_path = err->code == WB_NOT_FOUND || err->code == WB_INVALID ||
                         err->code == WB_CONFLICT || err->code == WB_FORBIDDEN;
    return is_about_path ? 0 : -1;
}

/* Archives pass through a file, so that a copy starts only once its whole source has been read. */
static int open_spool(struct wb_error *err) {
    const char *folder = getenv("TMPDIR");
    AUTO_FREE char *path = xasprintf("%s/warmbox-XXXXXX", folder && *folder ? folder : P_tmpdir);
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0)
        return wb_fail_errno(err, "cannot make %s (TMPDIR names the folder)", path);
    unlink(path);
    return fd;
}

static int put(const struct place *place, const char *route, const char *mode, int fd,
               struct wb_error *err) {
    struct http_call call = { .method = "PUT", .upload_fd = &fd };
    if (send_to(place, route, mode, &call, err) < 0)
        return -1;
    json_auto_t *reply = json_loads(buffer_text(&call.reply), 0, NULL);
    buffer_done(&call.reply);
    outcome_warn_unsaved(place->client, place->session, reply);
    return 0;
}

static int upload_folder(const char *source, const struct place *target, struct wb_error *err) {
    AUTO_FD int spool = open_spool(err);
    if (spool < 0 || folder_pack(source, spool, err) < 0)
        return -1;
    lseek(spool, 0, SEEK_SET);
    return put(target, "/archive", NULL, spool, err);
}

static int upload(const char *source, struct place target, struct wb_error *err) {
    if (text_equal(source, "-"))
        return put(&target, "/files", NULL, STDIN_FILENO, err);
    AUTO_FD int fd = open(source, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return wb_fail_errno(err, "%s", source);
    AUTO_FREE char *inside = path_inside(target.path, source);
    int into_folder = ends_in_slash(target.path) ? 1 : is_remote_folder(&target, err);
    if (into_folder < 0)
        return -1;
    if (into_folder)
        target.path = inside;
    if (S_ISDIR(status.st_mode))
        return upload_folder(source, &target, err);
    AUTO_FREE char *mode = xasprintf("%03o", status.st_mode & PERMISSIONS);
    return put(&target, "/files", S_ISREG(status.st_mode) ? mode : NULL, fd, err);
}

static int on_bytes(void *fd, const char *bytes, size_t size, struct wb_error *err) {
    return fd_write_all(*(int *)fd, bytes, size) < 0 ? wb_fail_errno(err, "cannot write") : 0;
}

static int get(const struct place *place, const char *route, int fd, struct wb_error *err) {
    struct http_call call = { .method = "GET", .receive = on_bytes, .data = &fd };
    return send_to(place, route, NULL, &call, err);
}

static int download_folder(const struct place *source, const char *target, struct wb_error *err) {
    AUTO_FD int spool = open_spool(err);
    if (spool < 0 || get(source, "/archive", spool, err) < 0)
        return -1;
    lseek(spool, 0, SEEK_SET);
    AUTO_FD int folder = folder_open(AT_FDCWD, target, PERMISSIONS);
    return folder < 0 ? wb_fail_errno(err, "%s", target) : folder_unpack(spool, target, err);
}

static int download_beside(const struct place *source, const char *target, mode_t mode,
                           struct wb_error *err) {
    AUTO_FREE char *copy = xstrdup(target);
    AUTO_FREE char *draft = xasprintf("%s/.warmbox-XXXXXX", dirname(copy));
    AUTO_FD int fd = mkostemp(draft, O_CLOEXEC);
    if (fd < 0)
        return wb_fail_errno(err, "%s", target);
    int result = get(source, "/files", fd, err);
    if (result == 0 && (fchmod(fd, mode) < 0 || fsync(fd) < 0 || rename(draft, target) < 0))
        result = wb_fail_errno(err, "%s", target);
    if (result < 0)
        unlink(draft);
    return result;
}

/* Signals are held meanwhile, so that Ctrl-C leaves no draft. */
static int replace_file(const struct place *source, const char *target, mode_t mode,
                        struct wb_error *err) {
    AUTO_FD int signal_fd = signals_hold(err);
    if (signal_fd < 0)
        return -1;
    http_client_cancel_on(source->client, signal_fd);
    int result = download_beside(source, target, mode, err);
    http_client_cancel_on(source->client, -1);
    signals_release();
    return result;
}

static mode_t new_file_mode(void) {
    mode_t mask = umask(0);
    umask(mask);
    return DEFFILEMODE & ~mask;
}

static int download_file(const struct place *source, const char *target, struct wb_error *err) {
    struct stat old;
    if (stat(target, &old) < 0)
        return replace_file(source, target, new_file_mode(), err);
    if (S_ISREG(old.st_mode)) {
        AUTO_FREE char *real = realpath(target, NULL);
        return real ? replace_file(source, real, old.st_mode & PERMISSIONS, err)
                    : wb_fail_errno(err, "%s", target);
    }
    AUTO_FD int fd = open(target, O_WRONLY | O_CLOEXEC); /* such as a pipe, or /dev/null */
    return fd < 0 ? wb_fail_errno(err, "%s", target) : get(source, "/files", fd, err);
}

static int download(struct place source, const char *target, struct wb_error *err) {
    int is_folder = is_remote_folder(&source, err);
    if (is_folder < 0)
        return -1;
    if (text_equal(target, "-"))
        return get(&source, is_folder ? "/archive" : "/files", STDOUT_FILENO, err);
    struct stat status;
    AUTO_FREE char *inside = path_inside(target, source.path);
    if (ends_in_slash(target) || (stat(target, &status) == 0 && S_ISDIR(status.st_mode))) {
        /* The user did not name this link, and an earlier copy out of a sandbox may have made it.
         */
        if (!text_equal(inside, target) && lstat(inside, &status) == 0 && S_ISLNK(status.st_mode))
            return wb_fail(err, WB_INVALID, "%s is a link; remove it, or name it as the target",
                           inside);
        target = inside;
    }
    return (is_folder ? download_folder : download_file)(&source, target, err);
}

int cli_cp(const struct invocation *call, struct wb_error *err) {
    const char *source = call->operands[0], *target = call->operands[1];
    bool outward = session_colon(source);
    if (outward == (session_colon(target) != NULL)) {
        print_complaint(
            "exactly one side must be ID:PATH; put ./ before a local name with a colon");
        return EXIT_USAGE;
    }
    AUTO_CLIENT struct http_client *client = remote_find(err);
    if (!client)
        return -1;
    const char *operand = outward ? source : target, *colon = session_colon(operand);
    AUTO_FREE char *session = xstrndup(operand, (size_t)(colon - operand));
    struct place place = { client, session, colon[1] ? colon + 1 : "." };
    return outward ? download(place, target, err) : upload(source, place, err);
}
