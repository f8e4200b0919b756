/* Owners come and go, and the agent keeps its jobs and its deadlines. */
#include <string.h>

#include "base/clock.h"
#include "conformance/client.h"
#include "conformance/traces.h"

static bool is_gone(struct client *client) {
    return rig_attach(&client->sandbox, NULL).code == WB_GONE;
}

Conformance(owners, a_later_owner_finds_the_jobs_and_their_output, ANY) {
    struct client *first = client_claim();
    struct call *job =
        client_start(first, "echo one; until [ -e go ]; do sleep 0.02; done; echo two; exit 5",
                     (struct job_spec){ 0 });
    call_await_text(job, "one");
    client_detach(first);

    struct client *second = client_rival(first);
    CHECK(client_attach(second, 2)->claimed);
    CHECK(client_view(second, job->job, VIEW_SO_FAR)->result.job.status == JOB_RUNNING);
    CHECK_PRINTS(second, "touch go", "");
    struct call *rest = client_view(second, job->job, VIEW_FOLLOW);
    CHECK(!strcmp(call_text(rest, STREAM_OUT), "one\ntwo\n") && rest->result.job.exit_code == 5);
}

Conformance(owners, a_result_is_repeated_until_it_is_acknowledged, ANY) {
    struct client *client = client_claim();
    /* It cannot get far ahead of its reader, so it ends only after this owner has gone. */
    struct call *job =
        client_start(client, "exec -a $SLEEPER head -c 16M /dev/zero", (struct job_spec){ 0 });
    AWAIT(job->output[STREAM_OUT].size > 0);
    client_detach(client);
    AWAIT(traces_of_sleepers() == 0);

    CHECK_OK(client_attach(client, 2)->error);
    AWAIT(client->finished_count == 1);
    CHECK(client->finished.id == job->job && client->finished.produced[STREAM_OUT] == 16 * MIB);
    client_lease(client, NEVER, HOUR_MS); /* a round trip, behind the acknowledgement */

    CHECK_OK(client_attach(client, 3)->error);
    client_lease(client, NEVER, HOUR_MS);
    CHECK(client->finished_count == 0);
}

Conformance(owners, a_lower_epoch_is_refused_and_a_higher_one_takes_over, ANY) {
    struct client *owner = client_claim();
    struct client *rival = client_rival(owner);
    CHECK_OK(client_attach(owner, 5)->error);
    CHECK_CODE(client_attach(rival, 4)->error, WB_CONFLICT);
    CHECK_PRINTS(owner, "echo still", "still\n");
    CHECK_OK(client_attach(rival, 6)->error);
    AWAIT(owner->broken);
    CHECK_PRINTS(rival, "echo mine", "mine\n");
}

static uint64_t last_number(const struct call *call) {
    uint64_t last = 0;
    for (char *rest = (char *)call_text(call, STREAM_OUT); strchr(rest, '\n'); rest++)
        last = strtoull(rest, &rest, 10);
    return last;
}

/* Looking would make an owner, so the job's own timestamps must show when it stopped. */
Conformance(owners, the_workload_freezes_at_its_deadline_with_no_owner_and_thaws, ANY) {
    const uint64_t freeze_in_ms = 300;
    const uint64_t absence_ms = 3 * SECOND_MS;
    struct client *client = client_claim();
    struct call *ticker =
        client_start(client, "while :; do date +%s%3N; sleep 0.02; done", (struct job_spec){ 0 });
    call_await_text(ticker, "\n");
    client_lease(client, freeze_in_ms, HOUR_MS);
    client_detach(client);
    uint64_t return_ms = clock_unix_ms() + absence_ms;
    AWAIT(clock_unix_ms() > return_ms);

    CHECK_OK(client_attach(client, 2)->error);
    CHECK(last_number(client_view(client, ticker->job, VIEW_SO_FAR)) < return_ms - SECOND_MS);
    CHECK_CODE(client_start(client, "true", (struct job_spec){ 0 })->result.error, WB_CONFLICT);
    client_lease(client, NEVER, HOUR_MS);
    AWAIT(last_number(client_view(client, ticker->job, VIEW_SO_FAR)) > return_ms);
}

Conformance(owners, the_sandbox_ends_at_its_deadline_with_no_owner_even_if_frozen, ANY) {
    struct client *client = client_claim();
    CHECK_PRINTS(client, "setsid " SLEEPER " &", "");
    AWAIT(client_sleepers(client) == 1);
    client_lease(client, 0, 500);
    client_detach(client);
    AWAIT(is_gone(client));
    AWAIT(traces_of_sleepers() == 0);
}

Conformance(owners, an_unclaimed_sandbox_ends_when_its_owner_goes, ANY) {
    struct client *client = client_new();
    CHECK_PRINTS(client, "setsid " SLEEPER " &", "");
    AWAIT(client_sleepers(client) == 1);
    client_detach(client);
    AWAIT(is_gone(client));
    AWAIT(traces_of_sleepers() == 0);
    CHECK(rig_listed(client->sandbox.id) == 1);
}
