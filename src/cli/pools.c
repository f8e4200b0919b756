/* The commands for pools. */
#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/command.h"
#include "cli/print.h"
#include "cli/remote.h"

static json_t *progress_of(const json_t *build) {
    const char *state = remote_text(build, "state");
    double total = json_number_value(json_object_get(build, "total_bytes"));
    if (text_equal(state, "fetching") && total > 0)
        return json_sprintf("fetching, %.1f of %.1f MiB",
                            json_number_value(json_object_get(build, "done_bytes")) / MIB,
                            total / MIB);
    if (text_equal(state, "setup"))
        return json_sprintf("setup, command %.0f of %.0f",
                            json_number_value(json_object_get(build, "step")),
                            json_number_value(json_object_get(build, "steps")));
    return *state ? json_string(state) : json_null();
}

static void print_failed_setup(const json_t *pool, const json_t *build) {
    AUTO_FREE char *output = xstrdup(remote_text(build, "output"));
    if (!*output || !text_equal(remote_text(build, "state"), "failed"))
        return;
    json_auto_t *heading = json_sprintf(
        "The end of the output of `setup`, for %s on %s:", remote_text(pool, "template"),
        remote_text(pool, "provider"));
    putchar('\n');
    print_line(heading);
    char *rest = NULL;
    for (char *line = strtok_r(output, "\r\n", &rest); line; line = strtok_r(NULL, "\r\n", &rest)) {
        json_auto_t *indented = json_sprintf("    %s", line);
        print_line(indented);
    }
}

void cli_print_pools(const json_t *pools) {
    json_auto_t *rows = json_deep_copy(pools);
    size_t i;
    json_t *pool;
    json_array_foreach(rows, i, pool)
        json_object_set_new(pool, "build", progress_of(json_object_get(pool, "build")));
    print_table(rows, PRINT_FIELDS("template", "provider", "state", "ready", "starting", "target",
                                   "min", "max", "build", "last_error"));
    json_array_foreach(pools, i, pool)
        print_failed_setup(pool, json_object_get(pool, "build"));
}

static int show(const struct invocation *call, const char *method, const char *path,
                const json_t *request, struct wb_error *err) {
    json_auto_t *reply = remote_once(method, path, request, err);
    if (!reply)
        return -1;
    if (call->options[OPTION_JSON])
        print_json(reply);
    else
        cli_print_pools(json_object_get(reply, "pools"));
    return 0;
}

int cli_pools(const struct invocation *call, struct wb_error *err) {
    return show(call, "GET", "/v1/pools", NULL, err);
}

static int change(const struct invocation *call, json_t *request, struct wb_error *err) {
    AUTO_FREE char *path = remote_path("/v1/pools", call->operands[0], "");
    invocation_copy(call, OPTION_PROVIDER, request, "provider");
    return show(call, "PATCH", path, request, err);
}

int cli_pools_set(const struct invocation *call, struct wb_error *err) {
    json_auto_t *request = json_object();
    invocation_copy(call, OPTION_MIN, request, "min");
    invocation_copy(call, OPTION_MAX, request, "max");
    invocation_copy(call, OPTION_FOR, request, "expires_in");
    invocation_copy(call, OPTION_DISABLE, request, "disabled");
    if (call->options[OPTION_ENABLE])
        json_object_set_new(request, "disabled", json_false());
    return change(call, request, err);
}

int cli_pools_reset(const struct invocation *call, struct wb_error *err) {
    json_auto_t *request = json_pack("{sn sn sn}", "min", "max", "disabled");
    return change(call, request, err);
}
