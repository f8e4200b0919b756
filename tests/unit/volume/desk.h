/* desk.h: a volume in a scratch folder, with this process as both its agent and its workload. The
 * working directory is its workspace. */
#pragma once

#include <criterion/parameterized.h>

#include "unit/scratch.h"
#include "volume/changes.h"

enum setting { ON_DISK, IN_MEMORY, WITH_FEW_WATCHES, WITH_NO_JOURNAL, SETTING_COUNT };

/* A test that runs in each of the first `count` settings. */
#define VolumeTest(suite, rule, count)                                                             \
    static void suite##_##rule##_body(void);                                                       \
    ParameterizedTestParameters(suite, rule) {                                                     \
        static enum setting all[] = { ON_DISK, IN_MEMORY, WITH_FEW_WATCHES, WITH_NO_JOURNAL };     \
        return cr_make_param_array(enum setting, all, count);                                      \
    }                                                                                              \
    ParameterizedTest(const enum setting *setting, suite, rule, .fini = desk_close) {              \
        desk_open(*setting);                                                                       \
        suite##_##rule##_body();                                                                   \
    }                                                                                              \
    static void suite##_##rule##_body(void)
#define ALWAYS SETTING_COUNT
#define WITH_A_JOURNAL WITH_FEW_WATCHES

extern struct desk {
    enum setting setting;
    struct changes_spec spec; /* of the next request */
    struct buffer stream;     /* of the last one */
    struct wb_error error;
    void (*meanwhile)(void); /* runs between the steps of a gentle request, if it is set */
} desk;

void desk_open(enum setting setting);
void desk_close(void);

/* Asks for changes, and gives up after that many turns. Returns whether it got them all. */
bool desk_ask(size_t turns);
/* Asks gently. If the answer is steady, applies it to the model and returns true. */
bool desk_save_gently(void);
/* Asks, and applies the stream to the model. Returns its paths, on lines, with "-" for removals. */
const char *desk_take(void);
/* The same, and checks that the model is then equal to the volume. */
const char *desk_save(void);
/* Runs the script, and then saves. */
const char *after(const char *script);

#define EXPECT_PATHS(got, expected)                                                                \
    do {                                                                                           \
        const char *got_ = got;                                                                    \
        cr_expect(strcmp(got_, expected) == 0, "setting %d gave:\n%s", desk.setting, got_);        \
    } while (0)
