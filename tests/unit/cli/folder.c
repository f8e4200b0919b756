#include <archive.h>
#include <archive_entry.h>
#include <criterion/criterion.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/memory.h"
#include "cli/folder.h"

#define ENTRIES(...) ((const struct entry[]){ __VA_ARGS__, { 0 } })

struct entry {
    const char *name;
    mode_t mode;
    const char *link; /* a hard one, unless the mode says otherwise */
};

/* Holds the folder "in", and beside it the file "outside". */
static char *scratch;

static void set_up(void) {
    const char *folder = getenv("TMPDIR");
    scratch = xasprintf("%s/warmbox-test-XXXXXX", folder ? folder : P_tmpdir);
    cr_assert(mkdtemp(scratch) && chdir(scratch) == 0 && mkdir("in", 0700) == 0);
    AUTO_FD int fd = open(".", O_RDONLY | O_CLOEXEC);
    cr_assert_eq(file_replace(fd, "outside", "old", 0600), 0);
    umask(022);
}

static int remove_one(const char *path, const struct stat *status, int type, struct FTW *walk) {
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static void tear_down(void) {
    nftw(scratch, remove_one, 8, FTW_DEPTH | FTW_PHYS);
    free(scratch);
}

TestSuite(folder, .init = set_up, .fini = tear_down);

static void write_entry(struct archive *tar, const struct entry *entry) {
    struct archive_entry *header = archive_entry_new();
    archive_entry_set_pathname(header, entry->name);
    archive_entry_set_mode(header, entry->mode);
    if (S_ISLNK(entry->mode))
        archive_entry_set_symlink(header, entry->link);
    else if (entry->link)
        archive_entry_set_hardlink(header, entry->link);
    else if (S_ISREG(entry->mode))
        archive_entry_set_size(header, 3);
    cr_assert_eq(archive_write_header(tar, header), ARCHIVE_OK);
    archive_write_data(tar, "new", 3);
    archive_entry_free(header);
}

static int unpack_file(int fd) {
    struct wb_error err;
    lseek(fd, 0, SEEK_SET);
    int result = folder_unpack(fd, "in", &err);
    cr_assert_eq(chdir(scratch), 0);
    return result;
}

static int unpack(const struct entry *entries) {
    AUTO_FD int fd = memfd_create("tar", MFD_CLOEXEC);
    struct archive *tar = archive_write_new();
    archive_write_set_format_gnutar(tar);
    archive_write_open_fd(tar, fd);
    for (; entries->name; entries++)
        write_entry(tar, entries);
    archive_write_free(tar);
    return unpack_file(fd);
}

static void expect_file(const char *path, const char *text, mode_t mode) {
    AUTO_BUFFER struct buffer content = { 0 };
    struct stat status = { 0 };
    cr_expect(file_read(AT_FDCWD, path, 99, &content) == 0 && lstat(path, &status) == 0, "%s",
              path);
    cr_expect_str_eq(buffer_text(&content), text);
    cr_expect(status.st_mode == (S_IFREG | mode) && status.st_nlink == 1, "%s", path);
}

Test(folder, a_hostile_archive_touches_nothing_outside_the_folder) {
    AUTO_FREE char *absolute = xasprintf("%s/outside", scratch);
    const mode_t file = S_IFREG | 0777, link = S_IFLNK | 0777;
    cr_expect_eq(unpack(ENTRIES({ "../outside", file })), -1);
    cr_expect_eq(unpack(ENTRIES({ absolute, file })), -1);
    cr_expect_eq(unpack(ENTRIES({ "up", link, ".." }, { "up/outside", file })), -1);
    cr_expect_eq(unpack(ENTRIES({ "hard", file, "../outside" })), -1);
    cr_expect_eq(unpack(ENTRIES({ "hard", file, absolute })), -1);
    cr_expect_eq(unpack(ENTRIES({ "hard", file, "up/outside" })), -1);
    cr_expect_eq(unpack(ENTRIES({ ".", link, ".." }, { "outside", file })), -1);
    cr_expect_eq(unpack(ENTRIES({ "device", S_IFCHR | 0666 })), -1);
    cr_expect_eq(unpack(ENTRIES({ "to", link, absolute }, { "to", file })), 0);
    cr_expect_eq(unpack(ENTRIES({ "up/", S_IFDIR | 0777 }, { "up/outside", file })), 0);
    expect_file("outside", "old", 0600);
}

Test(folder, an_unpacked_file_loses_its_set_id_bits) {
    cr_assert_eq(unpack(ENTRIES({ "a/program", S_IFREG | 06777 })), 0);
    expect_file("in/a/program", "new", 0755);
}

Test(folder, names_modes_and_links_survive_a_round_trip) {
    AUTO_FD int tar = memfd_create("tar", MFD_CLOEXEC), deep = folder_open(AT_FDCWD, "a/é", 0700);
    cr_assert(file_replace(deep, "caf\xE9\n", "text", 0750) == 0 && symlink("/no", "a/link") == 0);
    struct wb_error err;
    cr_assert(folder_pack("a", tar, &err) == 0 && chdir(scratch) == 0);
    cr_assert_eq(unpack_file(tar), 0);
    expect_file("in/é/caf\xE9\n", "text", 0750);
    char target[8] = "";
    cr_expect_eq(readlink("in/link", target, sizeof target - 1), 3);
    cr_expect_str_eq(target, "/no");
}
