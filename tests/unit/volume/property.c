/* Random edits, with requests that are lost, cut short or raced between them. */
#include <sys/wait.h>
#include <sys/xattr.h>

#include "files/files.h"
#include "unit/volume/desk.h"
#include "unit/volume/model.h"

/* Few names, so that edits meet. In a stream "a/b" comes before "a.b", but not by strcmp. */
static char *pick_path(unsigned *seed) {
    static const char *const names[] = { "a", "a.b", "b", "\xff", "skip" };
    struct buffer path = { 0 };
    buffer_puts(&path, below(seed, 5) ? "." : "../tmp");
    for (unsigned depth = 1 + below(seed, 3); depth > 0; depth--)
        buffer_printf(&path, "/%s", names[below(seed, COUNT_OF(names))]);
    return path.data;
}

static int scribble(unsigned *seed, const char *path) {
    AUTO_FD int fd = open(path, O_RDWR | O_CREAT | O_NONBLOCK | O_NOFOLLOW, 0644);
    return (int)pwrite(fd, seed, sizeof *seed, below(seed, 4) ? 0 : below(seed, 100000));
}

/* Most attempts fail, which is as good. */
static int edit(unsigned *seed) {
    AUTO_FREE char *a = pick_path(seed);
    AUTO_FREE char *b = pick_path(seed);
    const struct timespec times[2] = { { .tv_nsec = UTIME_OMIT }, { below(seed, 2), 0 } };
    switch (below(seed, 16)) {
    case 0 ... 2:
        return mkdir(a, 0755);
    case 3 ... 5:
        return scribble(seed, a);
    case 6 ... 7:
        return renameat2(AT_FDCWD, a, AT_FDCWD, b, below(seed, 2) ? RENAME_EXCHANGE : 0);
    case 8:
        return link(a, b);
    case 9 ... 11:
        return remove(a);
    case 12:
        return below(seed, 2) ? symlink("nowhere", a) : mkfifo(a, 0644);
    case 13:
        return chmod(a, 0700 | below(seed, 010000));
    case 14:
        return lsetxattr(a, below(seed, 2) ? "user.a" : "user.b", seed, below(seed, 4), 0);
    default:
        return utimensat(AT_FDCWD, a, times, AT_SYMLINK_NOFOLLOW);
    }
}

static void check_that_a_lay_is_equal(void) {
    AUTO_BUFFER struct buffer stream = { 0 };
    model_write(&stream);
    save("../../stream", stream.data, stream.size);
    (void)sh("mkdir -p ../../copy");
    pid_t pid = fork();
    if (pid == 0)
        _exit(freopen("../../stream", "r", stdin)
                  ? files_run((char *[]){ "lay", "../../copy", NULL })
                  : 1);
    int status;
    cr_assert(waitpid(pid, &status, 0) == pid && status == 0);
    model_check("../../copy", NULL);
}

static struct {
    unsigned *seed, steps_left, bursts_left;
    bool edited, swapped;
} race;

/* An exchange that is undone hides a tree from the steps between, and leaves few events. */
static void swap_folders(void) {
    race.swapped ^= renameat2(AT_FDCWD, "a", AT_FDCWD, "b", RENAME_EXCHANGE) == 0;
}

static void edit_now_and_then(void) {
    if (race.bursts_left == 0 || race.steps_left-- > 0)
        return;
    race.bursts_left--;
    race.steps_left = below(race.seed, 6);
    race.edited = true;
    if (below(race.seed, 3) == 0)
        swap_folders();
    for (unsigned edits = below(race.seed, 8); edits > 0; edits--)
        (void)edit(race.seed);
}

/* With no journal, an edit behind the last look is rightly left to the next request. */
static void race_a_gentle_request(unsigned *seed) {
    race = (typeof(race)){ seed, below(seed, 80), below(seed, 4) };
    desk.meanwhile = edit_now_and_then;
    if (desk_save_gently() && (desk.setting < WITH_A_JOURNAL || !race.edited))
        model_check(changes_top(), desk.spec.exclude);
    if (race.swapped)
        swap_folders();
}

static void play_round(unsigned *seed) {
    for (unsigned edits = below(seed, 40); edits > 0; edits--)
        (void)edit(seed);
    for (unsigned races = below(seed, 3); races > 0; races--)
        race_a_gentle_request(seed);
    if (below(seed, 3) == 0) { /* its stream is never stored */
        (void)desk_ask(below(seed, 60));
        desk.spec.mark++;
        return;
    }
    if (below(seed, 30) == 0)
        desk.spec.since = MARK_UNKNOWN;
    (void)desk_save();
    desk.spec.thorough = below(seed, 4) == 0;
    if (desk.spec.thorough && desk.setting < WITH_A_JOURNAL)
        EXPECT_PATHS(desk_save(), "");
    desk.spec.thorough = false;
}

VolumeTest(property, the_streams_add_up_to_the_volume_and_lay_as_an_equal_one, ALWAYS) {
    const char *chosen = getenv("WARMBOX_TEST_SEED");
    unsigned seed =
        (unsigned)strtoul(chosen ? chosen : "1", NULL, 10) * SETTING_COUNT + desk.setting;
    desk.spec.exclude = (const char *[]){ "skip", NULL };
    random_tree(&seed, "../home/user/tree", 2);
    for (int lays = 0; lays < 3; lays++) {
        for (int round = 0; round < 50; round++)
            play_round(&seed);
        (void)desk_save();
        check_that_a_lay_is_equal();
    }
}
