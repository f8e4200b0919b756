#include "config/scope_rules.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"
#include "config/scope_path.h"

const struct secret_place scope_rules_secret_places[] = {
    { ".aws", false },
    { ".azure", true },
    { ".cache/huggingface/stored_tokens", false },
    { ".cache/huggingface/token", false },
    { ".cargo/credentials", false },
    { ".cargo/credentials.toml", false },
    { ".config/containers", false },
    { ".config/gcloud", false },
    { ".config/gh", false },
    { ".config/git/credentials", false },
    { ".config/rclone", false },
    { ".docker", true },
    { ".gem/credentials", false },
    { ".git-credentials", false },
    { ".gnupg", false },
    { ".kube", false },
    { ".local/share/keyrings", false },
    { ".local/state/warmbox", false },
    { ".m2/settings.xml", true },
    { ".netrc", false },
    { ".npmrc", true },
    { ".password-store", false },
    { ".pgpass", false },
    { ".pypirc", true },
    { ".s3cfg", false },
    { ".ssh", false },
    { ".terraform.d", false },
    { ".vault-token", false },
    { 0 },
};

/* No path may be or hold one of these folders. They differ in what may lie beneath them. */
static const struct folder {
    const char *path;
    enum { ANYTHING, READING, NOTHING } beneath;
} system_folders[] = {
    { "/bin", NOTHING },
    { "/boot", NOTHING },
    { "/dev", NOTHING },
    { "/etc", NOTHING },
    { "/home", ANYTHING },
    { "/lib", NOTHING },
    { "/lib32", NOTHING },
    { "/lib64", NOTHING },
    { "/libx32", NOTHING },
    { "/proc", NOTHING },
    { "/root", ANYTHING },
    { "/run", NOTHING },
    { "/sbin", NOTHING },
    { "/sys", NOTHING },
    { "/tmp", ANYTHING },
    { "/usr", READING },
    { "/var/backups", NOTHING },
    { "/var/cache", READING },
    { "/var/lib", ANYTHING },
    { "/var/lib/apt", READING },
    { "/var/lib/cloud", NOTHING },
    { "/var/lib/containerd", NOTHING },
    { "/var/lib/containers", NOTHING },
    { "/var/lib/docker", NOTHING },
    { "/var/lib/dpkg", READING },
    { "/var/lib/etcd", NOTHING },
    { "/var/lib/kubelet", NOTHING },
    { "/var/lib/private", NOTHING },
    { "/var/lib/rancher", NOTHING },
    { "/var/lib/redis", NOTHING },
    { "/var/lib/rpm", READING },
    { "/var/lib/systemd", NOTHING },
    { "/var/lib/warmbox", NOTHING },
    { "/var/log", READING },
    { "/var/mail", NOTHING },
    { "/var/run", NOTHING },
    { "/var/spool", NOTHING },
    { "/var/tmp", ANYTHING },
};

/* What a home's user runs without being asked. */
static const char *const start_up_places[] = {
    ".bash_aliases",   ".bash_login",       ".bash_logout", ".bash_profile",
    ".bashrc",         ".config/autostart", ".config/fish", ".config/git",
    ".config/systemd", ".gitconfig",        ".local/bin",   ".profile",
    ".zprofile",       ".zshenv",           ".zshrc",       "bin",
};

static const char *const volume_folders[] = { "/workspace", "/home/user" };

bool scope_rules_is_secret_place(const char *path, const char *name) {
    if (*name != '.' && !strstr(path, "/.")) /* so that most names of a large tree cost little */
        return false;
    size_t length = strlen(path);
    for (const struct secret_place *place = scope_rules_secret_places; place->name; place++) {
        size_t size = strlen(place->name);
        if (length > size && path[length - size - 1] == '/' &&
            text_equal(path + length - size, place->name))
            return true;
    }
    return false;
}

static int check_secret_places(const char *path, struct wb_error *err) {
    AUTO_FREE char *above = xstrdup(path);
    for (char *slash; (slash = strrchr(above, '/')); *slash = '\0')
        if (scope_rules_is_secret_place(above, slash + 1))
            return wb_fail(err, WB_INVALID,
                           "%.200s is a place for secrets; to let sandboxes use one, name it in "
                           "`credentials`",
                           above);
    return 0;
}

/* What follows the home folder in `path`, or NULL if it is in none. */
static const char *after_home(const char *path) {
    const char *rest = scope_path_after("/home", path);
    return rest && *rest ? strchrnul(rest + 1, '/') : scope_path_after("/root", path);
}

static int check_home(const char *path, struct wb_error *err) {
    const char *rest = after_home(path);
    if (rest && !*rest)
        return wb_fail(err, WB_INVALID, "it is a home folder; name a folder inside it");
    for (size_t i = 0; rest && i < COUNT_OF(start_up_places); i++) {
        const char *place = start_up_places[i];
        if (scope_path_after(place, rest + 1) || scope_path_after(rest + 1, place))
            return wb_fail(err, WB_INVALID,
                           "through ~/%s a sandbox could run programs as that user; put it in "
                           "`read`, or name another folder",
                           place);
    }
    return 0;
}

typedef bool holding(const char *outer, const char *inner);

static int check_system_folders(const char *path, bool writable, holding *holds,
                                struct wb_error *err) {
    for (size_t i = 0; i < COUNT_OF(system_folders); i++) {
        const struct folder *folder = &system_folders[i];
        bool inside = folder->beneath != ANYTHING && holds(folder->path, path);
        if (holds(path, folder->path) || (inside && folder->beneath == NOTHING))
            return wb_fail(err, WB_INVALID,
                           "it %s the system folder %s; keep what sandboxes need in a folder of "
                           "its own, such as /srv/NAME",
                           holds(path, folder->path) ? "is or contains" : "is inside",
                           folder->path);
        if (inside && writable)
            return wb_fail(err, WB_INVALID,
                           "it is inside the system folder %s, which can only be read; write to a "
                           "folder such as /srv/NAME",
                           folder->path);
    }
    return writable ? check_home(path, err) : 0;
}

static bool holds_by_name(const char *outer, const char *inner) {
    return scope_path_after(outer, inner);
}

static int check_as_written(const char *path, bool writable, struct wb_error *err) {
    for (size_t i = 0; i < COUNT_OF(volume_folders); i++)
        if (holds_by_name(volume_folders[i], path))
            return wb_fail(err, WB_INVALID,
                           "a sandbox has its own %s; move the files, or bind-mount them "
                           "elsewhere, such as /srv/NAME",
                           volume_folders[i]);
    if (check_secret_places(path, err) < 0)
        return -1;
    return check_system_folders(path, writable, holds_by_name, err);
}

int scope_rules_apply(const char *path, bool writable, struct wb_error *err) {
    if (check_secret_places(path, err) < 0)
        return -1;
    return check_system_folders(path, writable, scope_path_holds, err);
}

static int check_link(const char *link, const struct strings *changeable, struct wb_error *err) {
    struct stat inode;
    AUTO_FREE char *folder = xstrndup(link, (size_t)(strrchr(link, '/') - link));
    bool trusted = lstat(link, &inode) == 0 && (inode.st_uid == 0 || inode.st_uid == geteuid());
    if (trusted && !scope_path_any_holds(changeable, folder))
        return 0;
    return wb_fail(err, WB_INVALID,
                   "%.200s is a symbolic link that a sandbox or another user can change; name the "
                   "real path",
                   link);
}

static int check_kind(const char *path, struct wb_error *err) {
    struct stat inode;
    if (stat(path, &inode) < 0)
        return wb_fail(err, WB_INVALID, "%s; it must be there, within the daemon's reach",
                       strerror(errno));
    if (!S_ISDIR(inode.st_mode) && !S_ISREG(inode.st_mode))
        return wb_fail(err, WB_INVALID,
                       "it is a socket, a FIFO or a device; name a folder or a regular file");
    return 0;
}

char *scope_rules_resolve(const char *path, bool writable, const struct strings *changeable,
                          struct wb_error *err) {
    AUTO_STRINGS struct strings links = { 0 };
    if (check_as_written(path, writable, err) < 0 || check_kind(path, err) < 0)
        return NULL;
    char *real = scope_path_resolve(path, &links);
    int status = real ? scope_rules_apply(real, writable, err)
                      : wb_fail(err, WB_INVALID, "its links form a loop");
    if (status < 0 && real && links.count > 0)
        wb_explain(err, "it leads to %.150s", real);
    for (size_t i = 0; status == 0 && i < links.count; i++)
        status = check_link(links.items[i], changeable, err);
    if (status == 0)
        return real;
    free(real);
    return NULL;
}
