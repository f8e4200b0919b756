/* What saving and laying a volume must not cost the workload. */
#include "states.h"

/* A hold would cut the write short. It has begun once `first` exists. */
E2E(volumes, a_background_save_interrupts_no_system_call) {
    SERVE();
    const struct session *session = create("{}");
    struct call *call = begin_exec(session,
                                   "perl -e 'print STDERR syswrite STDOUT, q(x) x 1000000' | "
                                   "(first=$(head -c 1); echo $first >first; " GATE "wc -c)",
                                   "");
    WAIT_UNTIL(stored_bytes() > 0);
    open_gate(session);
    call_wait(call);
    EXPECT(call, 200, "{'stdout': '999999\\n', 'stderr': '1000000'}");
}

#define FILL                                                                                       \
    "perl -e 'for (0..9999) { open F, qq(>frame-$_.png); syswrite F, q(x) x 9000 or last }'"
#define CONTENTS "find . -type f | sort | xargs cat | cksum"

E2E(volumes, a_full_volume_wakes_again_and_again_and_keeps_its_cap) {
    SERVE(.templates = "small: {" NO_POOL ", limits: {disk: 32MiB}}");
    const char *claims[] = { "{'template': 'small'}", "{'limits': {'disk': '32MiB'}}" };
    for (size_t i = 0; i < COUNT_OF(claims); i++) {
        const struct session *session = create(claims[i]);
        const char *room = run(session, "stat -f -c %a .");
        for (int cycle = 0; cycle < 2; cycle++) {
            const char *contents = run(session, FILL "; " CONTENTS);
            (void)hibernate(session);
            (void)resume(session);
            cr_assert_str_eq(run(session, CONTENTS), contents);
        }
        /* The folder itself stays larger. */
        const char *left =
            run(session, "rm frame-*; echo $(($(stat -f -c %a .) + $(stat -c %b .) / 8))");
        cr_assert_leq(labs(strtol(left, NULL, 10) - strtol(room, NULL, 10)), 8, "%s of %s", left,
                      room);
        destroy(session);
    }
}

#ifdef __SANITIZE_ADDRESS__ /* it holds on to freed memory */
#define LITTLE_MEMORY "512MiB"
#else
#define LITTLE_MEMORY "8MiB"
#endif

/* Their paths come to 12 MB. */
E2E(volumes, a_restore_needs_no_memory_for_each_folder) {
    SERVE(.template = NO_POOL ", limits: {memory: " LITTLE_MEMORY ", disk: 64MiB}");
    const struct session *session = create("{}");
    run_saved(session, "deep=$(printf '%0250d/' $(seq 15)); mkdir -p $deep; cd $deep;"
                       "seq 3200 | xargs mkdir");
    (void)hibernate(session);
    (void)resume(session);
    cr_assert_str_eq(run(session, "find . -type d | wc -l"), "3216\n");
}
