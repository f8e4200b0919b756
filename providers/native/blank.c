#include "providers/native/blank.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/memory.h"
#include "base/purge.h"

#define BLANKS "blanks"
#define QUOTE(value) #value
#define AS_TEXT(macro) QUOTE(macro)

struct block {
    off_t offset;
    char bytes[BLANK_BLOCK_SIZE];
};

const char *blank_find_mkfs(void) {
    static const char *const places[] = { "/usr/sbin/mkfs.ext4", "/sbin/mkfs.ext4" };
    for (size_t i = 0; i < COUNT_OF(places); i++)
        if (access(places[i], X_OK) == 0)
            return places[i];
    return NULL;
}

int blank_open_nameless(int folder) {
    return openat(folder, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
}

static int open_zeroes(int folder, uint64_t size, struct wb_error *err) {
    AUTO_FD int image = blank_open_nameless(folder);
    if (image < 0 || ftruncate(image, (off_t)size) < 0)
        return wb_fail_errno(err, "make the volume's image in the state folder");
    return fd_take(&image);
}

/* A volume never outlives a crash of the host, so it has no journal and no spare superblocks. */
static int run_mkfs(int image, struct wb_error *err) {
    const char *mkfs = blank_find_mkfs();
    AUTO_FREE char *path = xasprintf("/proc/%d/fd/%d", getpid(), image);
    char *argv[] = { "mkfs.ext4",
                     "-qF",
                     "-m0",
                     "-G256",
                     "-I256",
                     "-b",
                     AS_TEXT(BLANK_BLOCK_SIZE),
                     "-i",
                     AS_TEXT(BLANK_BYTES_PER_INODE),
                     "-O^has_journal,^resize_inode,sparse_super2",
                     "-Elazy_itable_init=1,nodiscard,num_backup_sb=0,packed_meta_blocks=1",
                     path,
                     NULL };
    pid_t pid;
    int status;
    errno = mkfs ? posix_spawn(&pid, mkfs, NULL, NULL, argv, (char *[]){ NULL }) : ENOENT;
    if (!mkfs || errno || waitpid(pid, &status, 0) < 0)
        return wb_fail_errno(err, "run mkfs.ext4");
    if (status != 0)
        return wb_fail(err, WB_SYSTEM, "mkfs.ext4 failed: check that the state folder has room");
    return 0;
}

static int pack(int image, int blank) {
    static const char zeroes[BLANK_BLOCK_SIZE];
    struct block block = { 0 };
    for (; (block.offset = lseek(image, block.offset, SEEK_DATA)) >= 0;
         block.offset += BLANK_BLOCK_SIZE) {
        block.offset -= block.offset % BLANK_BLOCK_SIZE;
        if (pread(image, block.bytes, sizeof block.bytes, block.offset) < 0)
            return -1;
        if (memcmp(block.bytes, zeroes, sizeof zeroes) != 0 &&
            fd_write_all(blank, &block, sizeof block) < 0)
            return -1;
    }
    return errno == ENXIO ? 0 : -1;
}

static int unpack(int blank, int image) {
    struct block block;
    ssize_t got;
    while ((got = fd_read_all(blank, &block, sizeof block)) == sizeof block)
        if (pwrite(image, block.bytes, sizeof block.bytes, block.offset) != sizeof block.bytes)
            return -1;
    return got == 0 ? 0 : -1;
}

/* The blank gets its name only when it is whole. Another builder may have been quicker. */
static int make_blank(int blanks, const char *name, uint64_t size, struct wb_error *err) {
    AUTO_FD int image = open_zeroes(blanks, size, err);
    if (image < 0 || run_mkfs(image, err) < 0)
        return -1;
    AUTO_FD int blank = blank_open_nameless(blanks);
    if (blank < 0 || pack(image, blank) < 0 || fdatasync(blank) < 0 ||
        (linkat(blank, "", blanks, name, AT_EMPTY_PATH) < 0 && errno != EEXIST))
        return wb_fail_errno(err, "keep an empty volume in the state folder");
    return 0;
}

int blank_make_image(int folder, uint64_t size, struct wb_error *err) {
    size -= size % BLANK_BLOCK_SIZE;
    AUTO_FREE char *name = xasprintf("%" PRIu64, size);
    AUTO_FD int blanks = folder_open(folder, BLANKS, 0700);
    if (blanks < 0)
        return wb_fail_errno(err, "make the folder of empty volumes");
    if (faccessat(blanks, name, F_OK, 0) < 0 && make_blank(blanks, name, size, err) < 0)
        return -1;
    AUTO_FD int image = open_zeroes(folder, size, err);
    if (image < 0)
        return -1;
    AUTO_FD int blank = openat(blanks, name, O_RDONLY | O_CLOEXEC);
    if (blank < 0 || unpack(blank, image) < 0)
        return wb_fail_errno(err, "write the volume's image");
    return fd_take(&image);
}

void blank_forget_all(int folder) {
    (void)purge_tree(folder, BLANKS, NEVER);
}
