/* The CPU time of what should use none: an idle daemon, and a frozen workload. */
#include "base/clock.h"
#include "calls.h"
#include "quiet.h"
#include "report.h"
#include "support/wait.h"
#include "usage.h"

static const double target_idle_percent = 0.5;

/* In percent of one core. */
struct load {
    double own, descendants;
};

static struct load watch(pid_t pid, size_t min_processes, uint64_t duration_ms) {
    struct usage before = usage_read(pid);
    if (before.own_ns == 0 || before.processes < min_processes)
        support_fail("/proc does not show the CPU time of process %d and of its children", pid);
    uint64_t start_us = clock_steady_us();
    client_run(duration_ms);
    struct usage after = usage_read(pid);
    double percent_ns = (double)(clock_steady_us() - start_us) * 1000 / 100;
    if (after.processes != before.processes)
        support_fail("%zu processes became %zu while they were watched", before.processes,
                     after.processes);
    uint64_t own_ns = after.own_ns - before.own_ns, all_ns = after.all_ns - before.all_ns;
    return (struct load){ (double)own_ns / percent_ns, (double)(all_ns - own_ns) / percent_ns };
}

bool bench_idle(const struct bench *bench) {
    size_t members = await_full(bench->daemon);
    struct load load = watch(bench->daemon->pid, members, bench->watch_ms);
    report_figures("% of a core",
                   FIGURES({ "The daemon", load.own },
                           { "With its Redis, spawner and agents", load.own + load.descendants }));
    printf("- Sandboxes in full pools: %zu\n", members);
    return report_target("The daemon, in % of a core", load.own, target_idle_percent);
}

/* The session is saved only before sleep, so that no save's process comes or goes meanwhile. */
bool bench_frozen(const struct bench *bench) {
    const struct daemon *daemon = bench->daemon;
    json_auto_t *session =
        ask(daemon, "POST", "/v1/sessions", "{\"checkpoint\": {\"when\": \"idle\"}}");
    json_decref(run_script(daemon, session, "echo >up; while :; do :; done", true));
    json_decref(run_script(daemon, session, "until [ -e up ]; do sleep 0.01; done", false));
    await_quiet(daemon);
    struct load running = watch(agent_of(session), 2, bench->watch_ms);

    json_decref(ask_session(daemon, session, "POST", "/suspend", "{}"));
    await_quiet(daemon);
    struct load frozen = watch(agent_of(session), 2, bench->watch_ms);

    report_figures("% of a core", FIGURES({ "The loop, running", running.descendants },
                                          { "The loop, frozen", frozen.descendants },
                                          { "Its agent meanwhile", frozen.own }));
    return report_target("The frozen loop, in % of a core", frozen.descendants, 0);
}
