#include "unit/volume/desk.h"

#include "unit/volume/model.h"

struct desk desk;

static FILE *scratch;

static void list_self(struct buffer *pids) {
    pid_t pid = getpid();
    buffer_append(pids, &pid, sizeof pid);
}

void desk_open(enum setting setting) {
    if (setting == IN_MEMORY)
        cr_assert_eq(setenv("TMPDIR", "/dev/shm", true), 0);
    scratch = scratch_enter();
    (void)sh("mkdir -p top/home/user top/tmp top/workspace; chmod 1777 top/tmp");
    cr_assert_eq(chdir("top/workspace"), 0);
    cr_assert_eq(changes_init(&(struct changes_setup){ "..", -1, list_self }), 0);
    desk = (struct desk){ .setting = setting, .spec = { .since = MARK_UNTOUCHED, .mark = 1 } };
}

void desk_close(void) {
    (void)pclose(scratch);
}

bool desk_ask(size_t turns) {
    static const size_t watches[] = { 100000, 100000, [WITH_FEW_WATCHES] = 6, 0 };
    buffer_done(&desk.stream);
    desk.error.code = WB_OK;
    if (changes_are_none(&desk.spec))
        return true;
    changes_begin(&desk.spec, (struct changes_conditions){ true, watches[desk.setting] },
                  &desk.stream);
    int more = 1;
    for (; more > 0 && turns > 0; turns--) {
        more = changes_work(desk.stream.size + 1, 0, &desk.error);
        if (more > 0 && desk.spec.gentle && desk.meanwhile)
            desk.meanwhile();
    }
    bool whole = more == 0 && !changes_were_unsteady();
    changes_end(more == 0);
    return whole;
}

static const char *apply(void) {
    static struct buffer paths;
    buffer_done(&paths);
    model_apply(&desk.stream, &paths);
    if (desk.stream.size > 0)
        desk.spec.since = desk.spec.mark++;
    return paths.size ? paths.data + 1 : "";
}

const char *desk_take(void) {
    cr_assert(desk_ask(SIZE_MAX), "%s", desk.error.message);
    return apply();
}

bool desk_save_gently(void) {
    desk.spec.gentle = true;
    bool steady = desk_ask(SIZE_MAX);
    desk.spec.gentle = false;
    cr_assert_eq(desk.error.code, WB_OK, "%s", desk.error.message);
    if (steady)
        (void)apply();
    return steady;
}

const char *desk_save(void) {
    const char *paths = desk_take();
    model_check(changes_top(), desk.spec.exclude);
    return paths;
}

const char *after(const char *script) {
    (void)sh(script);
    return desk_save();
}
