#include "operation.h"

#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "files/files.h"

static FILE *scratch;

void workspace_open(void) {
    scratch = scratch_enter();
    sh("mkdir ws; touch in");
}

void workspace_close(void) {
    (void)pclose(scratch);
}

/* Without capabilities, root is held to a file's mode like any other owner. */
static bool drop_privileges(void) {
    struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };
    return syscall(SYS_capset, &header, none) == 0 && prctl(PR_SET_DUMPABLE, 0) == 0 &&
           prctl(PR_SET_PDEATHSIG, SIGKILL) == 0;
}

pid_t operation_start(char *const *argv, int in_fd, int out_fd) {
    AUTO_FD int err_fd = creat("err", 0644);
    pid_t child = fork();
    if (child != 0)
        return child;
    (void)umask(077);
    if (dup2(in_fd, 0) < 0 || dup2(out_fd, 1) < 0 || dup2(err_fd, 2) < 0 || chdir("ws") < 0 ||
        !drop_privileges())
        abort();
    closefrom(3);
    _exit(files_run(argv));
}

void expect_outcome(char *const *argv, enum wb_code code, const char *phrase) {
    AUTO_FD int in_fd = open("in", O_RDONLY);
    AUTO_FD int out_fd = creat("out", 0644);
    int status = 0;
    cr_assert_gt(waitpid(operation_start(argv, in_fd, out_fd), &status, 0), 0);
    AUTO_BUFFER struct buffer message = load("err");
    cr_expect(status == W_EXITCODE((int)code, 0) && strstr(message.data, phrase) &&
                  (code != WB_OK || message.size == 0),
              "%s %.80s: status %#x, \"%s\"", argv[0], argv[1], status, message.data);
}

static int append(void *out, const char *bytes, size_t size, struct wb_error *err) {
    (void)err;
    buffer_append(out, bytes, size);
    return 0;
}

void feed_entries(const struct entry *entries, size_t count) {
    struct wb_error err;
    AUTO_BUFFER struct buffer stream = { 0 };
    AUTO_ENTRY_WRITER struct entry_writer writer = { .write = append, .sink = &stream };
    for (size_t i = 0; i < count; i++) {
        struct entry entry = entries[i];
        entry.size = entry.type == ENTRY_FILE ? strlen(entry.path) : 0;
        entry.mode = entry.mode ? entry.mode : 0755;
        entry.target = entry.target ? entry.target : "";
        struct entry_piece piece = { .bytes = entry.path, .size = entry.size };
        cr_assert_eq(entry_write(&writer, &entry, &err), 0);
        cr_assert_eq(entry_write_piece(&writer, piece, &err), 0);
    }
    cr_assert_eq(entry_write_end(&writer, &err), 0);
    save("in", stream.data, stream.size);
}

static ssize_t read_fd(void *fd, char *bytes, size_t size, struct wb_error *err) {
    (void)err;
    return read(*(int *)fd, bytes, size);
}

const char *entries_put_out(void) {
    static struct buffer lines;
    buffer_done(&lines);
    AUTO_FD int fd = open("out", O_RDONLY);
    AUTO_ENTRY_READER struct entry_reader reader = { .read = read_fd, .source = &fd };
    struct wb_error err = { 0 };
    struct entry entry;
    int more;
    while ((more = entry_read(&reader, &entry, &err)) > 0)
        buffer_printf(&lines, "%s %c%s%s\n", entry.path, "fdlhpo"[entry.type],
                      *entry.target ? " " : "", entry.target);
    cr_assert_eq(more, 0, "%s", err.message);
    return buffer_text(&lines);
}
