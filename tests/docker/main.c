#include <criterion/criterion.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "docker/engine.h"
#include "support/client.h"

#define HOST_VARIABLE "WARMBOX_TEST_SHARED_ENGINE" /* each test is a new program */

const char *shared_engine(void) {
    if (geteuid() != 0)
        cr_skip_test("a Docker engine needs root");
    return getenv(HOST_VARIABLE);
}

static bool run_with_engine(struct criterion_test_set *tests) {
    struct docker *engine = NULL;
    if (geteuid() == 0) {
        engine = docker_new();
        docker_start(engine);
        client_close();
        docker_share_network(engine->host);
        setenv(HOST_VARIABLE, engine->host, true);
    }
    bool passed = criterion_run_all_tests(tests);
    docker_free(engine);
    return passed;
}

int main(int argc, char **argv) {
    (void)signal(SIGPIPE, SIG_IGN);
    struct criterion_test_set *tests = criterion_initialize();
    bool passed = !criterion_handle_args(argc, argv, true) || run_with_engine(tests);
    criterion_finalize(tests);
    return !passed;
}
