/* Runs a template's `setup` in a sandbox of its own, and has the provider keep the result. */
#include <ctype.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"
#include "engine/build.h"
#include "loop/log.h"

#define SHOWN_COMMAND 80
#define SHOWN_OUTPUT 300
#define BACKSTOP_MS MINUTE_MS /* the agent ends itself this long after the timeout */

void setup_stop(struct build *build, const struct wb_error *why) {
    struct sandbox *sandbox = build->sandbox;
    if (!sandbox)
        return;
    build->sandbox = NULL;
    sandbox->build = NULL;
    sandbox_stop(sandbox, why);
}

/* With the last line of its output. */
static void explain(const struct build *build, struct wb_error *why) {
    const char *end = buffer_text(&build->output) + build->output.size;
    const char *start = buffer_text(&build->output);
    while (end > start && isspace((unsigned char)end[-1]))
        end--;
    for (const char *at = start; at < end; at++)
        start = *at == '\n' ? at + 1 : start;
    AUTO_FREE char *cause = xstrdup(why->message);
    wb_fail(why, WB_START_FAILED, "`setup` command %zu (%.*s): %s%s%.*s", build->step,
            SHOWN_COMMAND, build->setup.items[build->step - 1], cause, end > start ? ": " : "",
            (int)MIN(end - start, SHOWN_OUTPUT), start);
}

void setup_fail(struct sandbox *sandbox, const struct wb_error *why) {
    struct build *build = sandbox->build;
    struct wb_error failure = *why;
    if (sandbox->link && build->step > 0)
        explain(build, &failure);
    else
        wb_explain(&failure, "`setup`");
    setup_stop(build, &failure);
    build_fail(build, &failure);
}

static void on_committed(struct sandbox *sandbox) {
    struct build *build = sandbox->build;
    struct wb_error why;
    wb_fail(&why, WB_GONE, "its work is done");
    setup_stop(build, &why);
    build_succeed(build);
}

/* An agent that was never claimed ends with its link, and so nothing writes meanwhile. */
static void commit(struct sandbox *sandbox) {
    struct wb_provider *provider = sandbox->site->provider;
    struct build *build = sandbox->build;
    sandbox_detach(sandbox, &(struct wb_error){ .code = WB_GONE });
    provider->vtable->commit(provider, sandbox_op(sandbox, on_committed), &sandbox->ref,
                             build->recipe, &build->image);
}

static void keep_output(struct build *build, const char *bytes, size_t size) {
    struct buffer *output = &build->output;
    for (size_t i = size - MIN(size, BUILD_OUTPUT_BYTES); i < size; i++)
        buffer_append(output, bytes[i] ? &bytes[i] : " ", 1);
    buffer_consume(output, output->size - MIN(output->size, BUILD_OUTPUT_BYTES));
}

static void on_output(void *data, int stream, uint64_t offset, const char *bytes, size_t size) {
    (void)stream, (void)offset;
    const struct sandbox *sandbox = data;
    keep_output(sandbox->build, bytes, size);
}

/* Tools often hide why the proxy refused them. */
void setup_note_denial(struct build *build, const char *reason) {
    AUTO_FREE char *line = xasprintf("warmbox: %s\n", reason);
    keep_output(build, line, strlen(line));
    wb_fail(&build->denial, WB_FORBIDDEN, "%s", reason);
}

static void run_next(struct sandbox *sandbox);

static void on_ended(void *data, const struct channel_result *result) {
    struct sandbox *sandbox = data;
    struct wb_error why = result->error;
    if (!sandbox->build)
        return;
    const struct wb_error *denial = &sandbox->build->denial;
    if (!why.code && job_judge(&result->job, &why) == 0) {
        run_next(sandbox);
        return;
    }
    AUTO_FREE char *how = xstrdup(why.message);
    if (denial->code)
        wb_fail(&why, why.code, "%s, after %s", how, denial->message);
    setup_fail(sandbox, &why);
}

static void run_next(struct sandbox *sandbox) {
    static const struct channel_events events = { .output = on_output, .done = on_ended };
    struct build *build = sandbox->build;
    buffer_done(&build->output);
    build->denial.code = WB_OK;
    if (build->step == build->setup.count) {
        commit(sandbox);
        return;
    }
    const char *command = build->setup.items[build->step++];
    AUTO_STRINGS struct strings env = { 0 };
    gates_add_env(&env, sandbox);
    strings_extend(&env, build->pool->env.items);
    struct job_spec spec = { .id = build->step,
                             .kind = JOB_SHELL,
                             .timeout_ms = NEVER,
                             .output_limit = BUILD_OUTPUT_BYTES,
                             .cwd = "/", /* the workspace is no part of the layer */
                             .argv = (const char *[]){ command, NULL },
                             .env = (const char *const *)env.items };
    log_info("running setup", "template", build->pool->template, "provider", sandbox->site->name,
             "command", command);
    link_start(sandbox->link, &spec, &(struct view){ .mode = VIEW_FOLLOW }, &events, sandbox);
}

static void time_out(struct sandbox *sandbox) {
    struct wb_error why;
    wb_fail(&why, WB_START_FAILED, "ran past setup_timeout (%s)",
            unit_format(WB_UNIT_MS, sandbox->build->timeout_ms).text);
    setup_fail(sandbox, &why);
}

static void begin_commands(struct sandbox *sandbox) {
    uint64_t end_in_ms = sandbox->build->timeout_ms + BACKSTOP_MS;
    sandbox_lease(sandbox, &(struct lease){ .freeze_in_ms = NEVER, .end_in_ms = end_in_ms },
                  run_next);
}

static void attach(struct sandbox *sandbox) {
    sandbox_attach(sandbox, begin_commands);
}

/* It takes room even where there is none: otherwise a full provider could never be upgraded. */
void setup_begin(struct build *build, uint64_t timeout_ms) {
    struct pool *pool = build->pool;
    struct wb_provider *provider = pool->site->provider;
    struct sandbox *sandbox = sandbox_of_pool(pool);
    fleet_adopted(&sandbox->member, &pool->site->room);
    sandbox->build = build;
    build->sandbox = sandbox;
    build->timeout_ms = timeout_ms;
    build->spec = (struct wb_sandbox_spec){ .limits = pool->spec.limits, .for_setup = true };
    TEXT_COPY(build->spec.image, build->image.id);
    sandbox_after(sandbox, timeout_ms, time_out);
    provider->vtable->create(provider, sandbox_op(sandbox, attach), &sandbox->ref, &build->spec);
}
