/* A `runtime` with a kernel of its own, which lacks some of Linux's calls. */
#include "e2e/states.h"
#include "support/images.h"

static const char *start_engine(void) {
    struct docker *engine = own_engine();
    const char *runtime = host_file("runsc", "#!/bin/sh\nexec '" RUNSC "' --network=none \"$@\"\n");
    on_host(format("chmod +x '%s'", runtime));
    engine->options = format("--add-runtime=runsc=%s", runtime);
    docker_start(engine);
    return engine->host;
}

E2E(gvisor, commands_files_and_checkpoints_work_and_a_claim_cannot_lower_a_cap) {
    START(.engine = start_engine(), .docker = "runtime: runsc",
          .template = "providers: [docker], " NO_POOL);
    const struct session *session = create("{}");
    cr_assert_str_neq(run(session, "uname -r"), on_host("uname -r"));
    EXPECT(put_file(session, "deep/file", "draft"), 200, NULL);
    EXPECT(put_file(session, "deep/file", "before"), 200, NULL);
    run_saved(session, "ln -s deep/file link; ln deep/file hard");
    run_saved(session, "python3 -Sc 'import mmap; f = open(\"hard\", \"r+b\");"
                       "mmap.mmap(f.fileno(), 0)[:] = b\"mapped\"'");
    hibernate(session);
    cr_assert_str_eq(run(session, "cat link hard; find deep -type f"), "mappedmappeddeep/file\n");
    EXPECT_ERROR(api("POST", "/v1/sessions", "{'limits': {'cpu': 0.5}}"), 501, "unsupported",
                 "cpu");
}
