/* Requests beside a running workload. property.c races them with random edits. */
#include <sys/mman.h>
#include <time.h>

#include "unit/volume/desk.h"
#include "unit/volume/model.h"
#include "wire/entry.h"

static unsigned steps, due;
static void (*deed)(void);

static void act_when_due(void) {
    if (++steps == due)
        deed();
}

/* Returns whether a request is steady if `act` follows that step of it. */
static bool race(void (*act)(void), unsigned step) {
    steps = 0;
    due = step;
    deed = act;
    desk.meanwhile = act_when_due;
    return desk_save_gently();
}

static void await_next_tick(void) {
    struct timespec start, now;
    (void)clock_gettime(CLOCK_REALTIME, &start);
    do
        (void)clock_gettime(CLOCK_REALTIME_COARSE, &now);
    while (entry_time_to_ns(now) <= entry_time_to_ns(start));
}

static void read_and_write_what_is_excluded(void) {
    AUTO_FD int fd = open("d/f", O_RDONLY | O_NOATIME);
    cr_assert_eq(read(fd, &(char){ 0 }, 1), 1);
    save("skip/new", "x", 1);
    save("d/skip", "x", 1);
}

VolumeTest(gentle, readers_idle_writers_and_excluded_files_leave_it_steady, ALWAYS) {
    desk.spec.exclude = (const char *[]){ "skip", NULL };
    (void)sh("mkdir d skip; echo 1 >d/f; touch d/skip log");
    AUTO_FD int log = open("log", O_WRONLY);
    await_next_tick();
    desk.meanwhile = read_and_write_what_is_excluded;
    cr_assert(log >= 0 && desk_save_gently());
    model_check(changes_top(), desk.spec.exclude);
}

VolumeTest(gentle, its_own_reading_leaves_nothing_to_look_at, WITH_A_JOURNAL) {
    (void)sh("seq 300 | xargs touch");
    cr_assert(desk_save_gently());
    cr_expect(changes_are_none(&desk.spec));
}

static void write_both(void) {
    save("a", &due, sizeof due);
    save("z", &due, sizeof due);
}

static void map_both(void) {
    for (const char *const *name = (const char *[]){ "a", "z", NULL }; *name; name++) {
        AUTO_FD int fd = open(*name, O_RDWR);
        volatile unsigned *word = mmap(NULL, sizeof due, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        cr_assert(word != MAP_FAILED && *word != due);
        *word = due;
        cr_assert_eq(munmap((void *)word, sizeof due), 0);
    }
}

static size_t count_in_stream(unsigned word) {
    size_t count = 0;
    const char *end = desk.stream.data + desk.stream.size;
    for (const char *at = desk.stream.data; (at = memmem(at, (size_t)(end - at), &word, 4)); at++)
        count++;
    return count;
}

VolumeTest(gentle, a_steady_stream_never_has_half_of_a_change, ALWAYS) {
    enum { OLD = 0x7a7b7c7d };
    for (int mapping = 0; mapping < 2; mapping++) {
        size_t unsteady = 0;
        for (unsigned step = 1; step == 1 || steps >= due; step++) {
            due = OLD;
            write_both();
            await_next_tick();
            if (race(mapping ? map_both : write_both, step))
                cr_assert_neq(count_in_stream(OLD), 1, "torn at step %u", step);
            else
                unsteady++;
            (void)desk_save();
        }
        cr_expect_gt(unsteady, 3);
    }
}

static void move_away(void) {
    cr_assert_eq(rename("d", "away"), 0);
}

VolumeTest(gentle, a_folder_that_is_moved_away_and_back_loses_nothing, ALWAYS) {
    (void)after("mkdir d; touch d/f");
    for (unsigned step = 1; step == 1 || steps >= due; step++) {
        AUTO_FREE char *name = xasprintf("d/%u", step % 2);
        (void)unlink(name);
        (void)desk_save();
        save(name, "new", 3);
        await_next_tick();
        (void)race(move_away, step);
        (void)rename("away", "d");
        (void)desk_save();
    }
}

static volatile char *mapping;

static void map_and_keep(void) {
    AUTO_FD int fd = open("f", O_RDWR);
    mapping = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    cr_assert(mapping != MAP_FAILED && *mapping == '1');
}

VolumeTest(gentle, a_file_that_is_mapped_meanwhile_is_unsteady_and_then_followed, ALWAYS) {
    (void)after("echo 1 >f");
    (void)sh("echo 2 >g");
    cr_assert_not(race(map_and_keep, 1));
    *mapping = '2';
    cr_assert(!race(NULL, 0) && desk.stream.size == 0);
    (void)desk_save();
}
