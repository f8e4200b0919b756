#include "files/files.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/memory.h"
#include "base/text.h"
#include "files/operations.h"

static const struct {
    const char *name;
    int (*run)(const char *path, struct wb_error *err);
} path_operations[] = {
    { "get", files_get },   { "remove", files_remove }, { "list", files_list },
    { "pack", files_pack }, { "unpack", files_unpack }, { "lay", files_lay },
    { "stat", files_stat }, { "mkdir", files_mkdir },
};

static const struct {
    const char *name;
    int (*run)(const char *path, const char *argument, struct wb_error *err);
} longer_operations[] = { { "tree", files_tree },
                          { "move", files_move },
                          { "watch", files_watch } };

ssize_t input_read(void *unused, char *bytes, size_t size, struct wb_error *err) {
    (void)unused;
    ssize_t got = fd_read_all(STDIN_FILENO, bytes, size);
    return got < 0 ? wb_fail_errno(err, "read the upload") : got;
}

int output_write(void *unused, const char *bytes, size_t size, struct wb_error *err) {
    (void)unused;
    return fd_write_all(STDOUT_FILENO, bytes, size) < 0 ? wb_fail_errno(err, "write the reply") : 0;
}

int output_flush(struct buffer *out, struct wb_error *err) {
    AUTO_BUFFER struct buffer bytes = buffer_take(out);
    return output_write(NULL, bytes.data, bytes.size, err);
}

static int dispatch(char *const *argv, struct wb_error *err) {
    size_t count = 0;
    while (argv[count])
        count++;
    if (count > 1 && !*argv[1])
        return wb_fail(err, WB_INVALID, "the path is empty");
    if (count >= 3 && text_equal(argv[0], "put"))
        return files_put(argv[1], argv[2], argv + 3, err);
    for (size_t i = 0; i < COUNT_OF(longer_operations); i++)
        if (count == 3 && text_equal(argv[0], longer_operations[i].name))
            return longer_operations[i].run(argv[1], argv[2], err);
    for (size_t i = 0; i < COUNT_OF(path_operations); i++)
        if (count == 2 && text_equal(argv[0], path_operations[i].name))
            return path_operations[i].run(argv[1], err);
    return wb_fail(err, WB_UNSUPPORTED, "unknown file operation, or the wrong arguments for it");
}

int files_run(char *const *argv) {
    struct wb_error err = { 0 };
    (void)umask(0); /* every mode here is meant as it is written */
    if (dispatch(argv, &err) == 0)
        return WB_OK;
    (void)fd_write_all(STDERR_FILENO, err.message, strlen(err.message));
    return (int)err.code;
}
