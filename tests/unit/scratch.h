/* scratch.h: a folder to work in, a shell to look at it with, and seeded trees to put in it. */
#pragma once

#include <criterion/criterion.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/memory.h"

/* NOLINTBEGIN(cert-env33-c): the scripts are the tests' own. */

/* Makes a folder and moves into it. It is removed when the result is passed to pclose, or when this
 * process dies. */
static inline FILE *scratch_enter(void) {
    const char *base = getenv("TMPDIR");
    AUTO_FREE char *path = xasprintf("%s/warmbox-test-XXXXXX", base ? base : "/tmp");
    cr_assert(mkdtemp(path) && chdir(path) == 0);
    (void)umask(022);
    return popen("read -r _; chmod -R u+rwx . 2>/dev/null; rm -rf \"$PWD\"", "we");
}

/* Runs a script, which must succeed. Its output lasts until the next call. */
static inline const char *sh(const char *script) {
    static struct buffer out;
    buffer_done(&out);
    AUTO_FREE char *strict = xasprintf("set -e; export LC_ALL=C; %s", script);
    FILE *pipe = popen(strict, "re");
    cr_assert(pipe);
    for (size_t got; (got = fread(buffer_reserve(&out, BUFSIZ), 1, BUFSIZ, pipe)) > 0;)
        buffer_commit(&out, got);
    cr_assert_eq(pclose(pipe), 0, "failed: %s\n%s", script, out.data);
    return out.data;
}

/* NOLINTEND(cert-env33-c) */

static inline void expect_output(const char *script, const char *expected) {
    const char *out = sh(script);
    cr_expect(strcmp(out, expected) == 0, "%s\ngave: %s\n not: %s", script, out, expected);
}

static inline void save(const char *path, const void *bytes, size_t size) {
    AUTO_FD int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    cr_assert(fd >= 0 && fd_write_all(fd, bytes, size) == 0, "cannot write %s", path);
}

static inline struct buffer load(const char *path) {
    struct buffer bytes = { 0 };
    cr_assert_eq(file_read(AT_FDCWD, path, INT_MAX, &bytes), 0, "cannot read %s", path);
    return bytes;
}

/* Compares names, types, modes, times, link counts, targets and contents. */
static inline void expect_same_trees(const char *a, const char *b) {
    AUTO_FREE char *script = xasprintf(
        "show() (cd $1; find . -mindepth 1 -printf '%%p %%y %%m %%T@ %%n %%l\\0' | sort -z;"
        "        find . -type f -print0 | sort -z | xargs -0r cksum);"
        "show %s >a.shown; show %s >b.shown; diff -a a.shown b.shown | tr '\\0' '\\n' | cat -v",
        a, b);
    expect_output(script, "");
}

static inline unsigned below(unsigned *seed, unsigned bound) {
    return (unsigned)rand_r(seed) % bound;
}

static inline char *random_path(unsigned *seed, const char *folder, unsigned number) {
    static const char *const stems[] = {
        "plain",        "with space",   "-dash",   "line\nbreak", "back\\slash",      "..dots",
        "caf\xc3\xa9s", "cafe\xcc\x81", "caf\xe9", "\xff\xfe",    "\xf0\x9f\x93\xa6",
    };
    const char *stem = stems[below(seed, COUNT_OF(stems))];
    int digits = below(seed, 6) ? 1 : 200;
    return xasprintf("%s/%s%0*u", folder, stem, digits, number);
}

static inline void random_file(unsigned *seed, const char *path) {
    static const unsigned sizes[] = { 0, 1, 511, 512, 513, 65535, 65536, 65537, 300000 };
    unsigned size = sizes[below(seed, COUNT_OF(sizes))];
    AUTO_FREE unsigned char *bytes = xcalloc(size, 1);
    for (unsigned i = 0; i < size; i++)
        bytes[i] = (unsigned char)below(seed, 256);
    save(path, bytes, size);
    cr_assert_eq(chmod(path, 0400 | below(seed, 01000)), 0);
}

/* Makes `folder` and fills it with every kind of entry, under awkward names. */
static inline void random_tree(unsigned *seed, const char *folder, unsigned depth) {
    AUTO_FREE char *last_file = NULL;
    cr_assert_eq(mkdir(folder, 0700), 0);
    for (unsigned left = depth ? 2 + below(seed, 8) : 0; left > 0; left--) {
        AUTO_FREE char *path = random_path(seed, folder, left);
        unsigned kind = below(seed, 8);
        if (kind < 2) {
            random_tree(seed, path, depth - 1);
        } else if (kind == 2) {
            AUTO_FREE char *target = random_path(seed, below(seed, 2) ? ".." : "/missing", left);
            cr_assert_eq(symlink(target, path), 0);
        } else if (kind == 3) {
            cr_assert_eq(mkfifo(path, below(seed, 01000)), 0);
        } else if (kind == 4 && last_file) {
            cr_assert_eq(link(last_file, path), 0);
        } else {
            random_file(seed, path);
            free(last_file);
            last_file = xstrdup(path);
        }
        struct timespec times[2] = { { .tv_nsec = UTIME_OMIT } };
        times[1].tv_sec = below(seed, 2000000000);
        times[1].tv_nsec = below(seed, 1000000000);
        cr_assert_eq(utimensat(AT_FDCWD, path, times, AT_SYMLINK_NOFOLLOW), 0);
    }
    cr_assert_eq(chmod(folder, 0500 | below(seed, 02000)), 0);
}
