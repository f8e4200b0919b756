/* Gives each target its seeds. A seed's name says whether its parser is to accept it, so that none
 * goes stale unnoticed when a format changes. */
#include <criterion/criterion.h>
#include <fcntl.h>
#include <glob.h>
#include <signal.h>

#include "base/fd.h"
#include "base/units.h"
#include "fuzz/fuzz.h"

#define AUTO_GLOB __attribute__((cleanup(globfree)))

static glob_t list(const char *folder) {
    glob_t found;
    cr_assert(chdir(SEEDS) == 0 && chdir(folder) == 0 && glob("*", 0, NULL, &found) == 0,
              "%s/%s has nothing", SEEDS, folder);
    return found;
}

/* ASan sees the end of the copy, as it does under libFuzzer. */
static bool accepts(fuzz_target *target, struct input seed) {
    AUTO_FREE char *copy = xrealloc(NULL, seed.size + (seed.size == 0));
    memcpy(copy, seed.bytes, seed.size);
    return target((struct input){ copy, seed.size });
}

static void replay(const char *name) {
    (void)signal(SIGPIPE, SIG_IGN);
    AUTO_GLOB glob_t seeds = list(name);
    for (char **file = seeds.gl_pathv; *file; file++) {
        AUTO_BUFFER struct buffer seed = { 0 };
        cr_assert_eq(file_read(AT_FDCWD, *file, MIB, &seed), 0, "cannot read %s/%s", name, *file);
        cr_log_info("%s", *file);
        bool accepted = accepts(fuzz_find(name), input_of(&seed));
        cr_expect_neq(accepted, text_starts(*file, "bad-"), "%s/%s was %s", name, *file,
                      accepted ? "accepted" : "refused");
        if (seed.size > 0) /* whatever its verdict, a seed that is cut short breaks no property */
            (void)accepts(fuzz_find(name), (struct input){ seed.data, seed.size / 2 });
    }
}

#define AS_TEST(name)                                                                              \
    Test(name, its_properties_hold_for_every_seed) {                                               \
        replay(#name);                                                                             \
    }
FUZZ_TARGETS(AS_TEST)

Test(seeds, every_folder_has_a_target) {
    AUTO_GLOB glob_t folders = list(".");
    for (char **name = folders.gl_pathv; *name; name++)
        cr_expect(fuzz_find(*name), "no target is named %s", *name);
}
