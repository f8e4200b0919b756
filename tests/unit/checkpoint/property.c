/* Any tree, after any edits, reads back equal, and has the root of a save from nothing. */
#include <sys/param.h>

#include "unit/checkpoint/rig.h"

#define ROUNDS 12
#define MAX_FILES 6000

TestSuite(property, .init = rig_begin, .fini = rig_end);

struct file {
    struct entry entry; /* owns its path */
    unsigned seed;      /* of its contents */
    bool changed;
};

static struct file files[MAX_FILES], removals[MAX_FILES];
static size_t file_count, removal_count;
static unsigned short state[3];

static size_t below(size_t limit) {
    return (size_t)(erand48(state) * (double)limit);
}

/* Noise, with runs of zeros in some files. */
static char *contents_of(const struct file *file) {
    size_t size = file->entry.size;
    char *bytes = noise(file->seed, size);
    unsigned short runs[3] = { (unsigned short)file->seed };
    for (unsigned i = 0; size > 0 && i < file->seed % 4; i++) {
        size_t from = nrand48(runs) % 3 ? (size_t)nrand48(runs) % size : 0;
        memset(bytes + from, 0,
               nrand48(runs) % 4 ? (size_t)nrand48(runs) % (size - from) : size - from);
    }
    return bytes;
}

/* Zeros are sent, or left as holes, as chance has it. */
static void put_file(const struct file *file) {
    put(file->entry);
    if (file->entry.type != ENTRY_FILE)
        return;
    AUTO_FREE char *bytes = contents_of(file);
    bool has_holes = below(2);
    for (size_t at = 0, size; at < file->entry.size; at += size) {
        size = 1 + below(40000);
        size = MIN(size, file->entry.size - at);
        if (!has_holes || bytes[at] || memcmp(bytes + at, bytes + at + 1, size - 1) != 0)
            put_piece(at, bytes + at, size);
    }
}

static void drop_within(struct file *list, size_t *count, const char *path) {
    size_t kept = 0, length = strlen(path);
    for (size_t i = 0; i < *count; i++) {
        const char *other = list[i].entry.path;
        if (text_starts(other, path) && (!other[length] || other[length] == '/'))
            free((char *)other);
        else
            list[kept++] = list[i];
    }
    *count = kept;
}

static void remove_path(const char *doomed) {
    char *path = xstrdup(doomed);
    drop_within(files, &file_count, path);
    drop_within(removals, &removal_count, path);
    removals[removal_count++] = (struct file){ .entry = { .type = ENTRY_REMOVED, .path = path } };
}

static size_t any_size(void) {
    size_t dice = below(100);
    return dice < 30   ? 0
           : dice < 90 ? below(900)
           : dice < 98 ? below(34000)
           : dice < 99 ? 32767 + below(3)
                       : below(900000);
}

static struct file any_file(char *path, bool is_folder) {
    static const char xattrs[] = "user.a\0\1\0\0\0b";
    static const enum entry_type types[] = { ENTRY_FILE, ENTRY_FILE,    ENTRY_FILE,
                                             ENTRY_FILE, ENTRY_SYMLINK, ENTRY_FIFO };
    struct entry entry = { .type = is_folder ? ENTRY_DIR : types[below(COUNT_OF(types))],
                           .path = path };
    entry.mode = 0700 | (mode_t)below(010000);
    entry.mtime_ns = (int64_t)below(1000) - 500;
    entry.size = entry.type == ENTRY_FILE ? any_size() : 0;
    entry.target = entry.type == ENTRY_SYMLINK ? "../some where" : "";
    entry.xattrs = xattrs;
    entry.xattrs_size = below(9) ? 0 : sizeof xattrs - 1;
    return (struct file){ .entry = entry, .seed = (unsigned)below(1 << 30), .changed = true };
}

static bool exists(const char *path) {
    for (size_t i = 0; i < file_count; i++)
        if (text_equal(files[i].entry.path, path))
            return true;
    return false;
}

/* Names are made of the bytes that sort next to a slash, and at either end. */
static void add_files(const char *folder, size_t count) {
    for (; count > 0 && file_count < MAX_FILES; count--) {
        char name[6] = "";
        for (size_t length = 1 + below(5); length-- > 0;)
            name[length] = "\1 -0a\xff"[below(6)];
        char *path = xasprintf("%s/%s", folder, name);
        if (exists(path))
            free(path);
        else
            files[file_count++] = any_file(path, below(8) == 0);
    }
}

static bool is_root(const struct file *file) {
    return !strchr(file->entry.path, '/') || text_equal(file->entry.path, "home/user");
}

/* What replaces a folder takes all in it away, with no removal in the stream. */
static void replace(struct file *file) {
    struct file fresh = any_file(xstrdup(file->entry.path), is_root(file) || below(3) == 0);
    if (fresh.entry.type == ENTRY_DIR) {
        free((char *)file->entry.path);
        *file = fresh;
        return;
    }
    drop_within(files, &file_count, fresh.entry.path);
    files[file_count++] = fresh;
}

static void edit(void) {
    struct file *file = &files[below(file_count)];
    size_t dice = below(10);
    if (dice < 2 && !is_root(file))
        remove_path(file->entry.path);
    else if (dice < 6 && !file->changed)
        replace(file);
    else {
        while (file->entry.type != ENTRY_DIR)
            file = &files[below(file_count)];
        add_files(file->entry.path, below(6) ? 1 : below(400));
    }
}

static void renew_root(const char *root, size_t count) {
    remove_path(root);
    files[file_count++] = any_file(xstrdup(root), true);
    add_files(root, count);
}

static int by_path(const void *a, const void *b) {
    return entry_path_compare(((const struct file *)a)->entry.path,
                              ((const struct file *)b)->entry.path);
}

static void put_changes(void) {
    qsort(files, file_count, sizeof *files, by_path);
    qsort(removals, removal_count, sizeof *removals, by_path);
    for (size_t f = 0, r = 0; f < file_count || r < removal_count;) {
        if (r < removal_count && (f == file_count || by_path(&removals[r], &files[f]) <= 0))
            put(removals[r++].entry);
        else if (files[f++].changed)
            put_file(&files[f - 1]);
    }
    while (removal_count > 0)
        free((char *)removals[--removal_count].entry.path);
}

static void put_all(void) {
    for (size_t i = 0; i < file_count; i++) {
        put_file(&files[i]);
        files[i].changed = false;
    }
}

static void expect_model(const struct saving *saved, unsigned round) {
    put_all();
    AUTO_BUFFER struct buffer whole = take_changes(), expected = { 0 };
    tell(&expected, &whole);
    cr_assert(text_equal(show(saved, CHECKPOINT_VOLUME, NULL), expected.data), "round %u", round);
    struct wb_tree totals = { 0 };
    for (size_t i = 0; i < file_count; i++) {
        totals.files += files[i].entry.type != ENTRY_DIR;
        totals.bytes += files[i].entry.size;
    }
    cr_assert(saved->tree.files == totals.files && saved->tree.bytes == totals.bytes, "round %u",
              round);
    const struct file *file = &files[below(file_count)];
    AUTO_FREE char *path = xasprintf("/%s", file->entry.path), *bytes = contents_of(file);
    if (file->entry.type == ENTRY_FILE)
        expect_contents(saved, path, bytes, file->entry.size);
}

static void explore(unsigned short seed, size_t first_files) {
    state[0] = seed;
    for (size_t i = 0; i < COUNT_OF(entry_volume_roots); i++)
        renew_root(entry_volume_roots[i].path, first_files);
    struct saving *saved = NULL;
    for (unsigned round = 0; round < ROUNDS; round++) {
        put_changes();
        struct saving *parent = saved;
        saved = must_save(parent);
        if (parent)
            let_go(parent);
        expect_model(saved, round);
        put_all();
        struct saving *fresh = must_save(NULL);
        cr_assert_str_eq(saved->tree.root, fresh->tree.root, "round %u", round);
        let_go(fresh);
        if (below(4) == 0)
            renew_root(entry_volume_roots[below(3)].path, below(2) * below(first_files));
        for (size_t edits = below(3) ? below(3) : below(30); edits > 0; edits--)
            edit();
    }
    for (size_t i = 0; i < COUNT_OF(entry_volume_roots); i++) {
        drop_within(files, &file_count, entry_volume_roots[i].path);
        drop_within(removals, &removal_count, entry_volume_roots[i].path);
    }
}

Test(property, a_small_tree_survives_any_edits) {
    for (unsigned short seed = 1; seed <= 4; seed++)
        explore(seed, 20);
}

Test(property, a_tree_of_several_levels_survives_any_edits) {
    explore(5, 900);
}

#define RUN 9000

static void put_run(enum entry_type type, size_t from, size_t to) {
    for (size_t i = from; i < to; i++) {
        AUTO_FREE char *path = xasprintf("tmp/%05zu", i);
        put((struct entry){ .type = type, .path = path });
    }
}

/* The last node of each level is ended by the tree's end, and the top one must have two children.
 */
Test(property, a_tree_that_is_cut_or_extended_at_either_end_is_the_same_as_one_made_so) {
    put_run(ENTRY_FIFO, 0, RUN);
    struct saving *whole = must_save(NULL);
    for (size_t cut = 1; cut < RUN; cut += 1 + cut) {
        put_run(ENTRY_REMOVED, 0, RUN - cut);
        const char *tail = must_save(whole)->tree.root;
        put_run(ENTRY_FIFO, RUN - cut, RUN);
        cr_assert_str_eq(tail, must_save(NULL)->tree.root, "the last %zu", cut);

        put_run(ENTRY_REMOVED, cut, RUN);
        struct saving *head = must_save(whole);
        put_run(ENTRY_FIFO, 0, cut);
        cr_assert_str_eq(head->tree.root, must_save(NULL)->tree.root, "the first %zu", cut);
        put_run(ENTRY_FIFO, cut, RUN);
        cr_assert_str_eq(must_save(head)->tree.root, whole->tree.root, "all after %zu", cut);
    }
}
