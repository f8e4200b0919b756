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
