#include "api/v1/exec.h"

#include "api/v1/v1.h"
#include "base/clock.h"
#include "base/memory.h"

static void exec_free(void *state) {
    struct exec *exec = state;
    if (exec->channel) /* the command goes on, and must get all of its input */
        channel_abandon(exec->channel);
    timer_free(exec->heartbeat);
    strings_done(&exec->argv);
    strings_done(&exec->env);
    buffer_done(&exec->input);
    buffer_done(&exec->reply);
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        buffer_done(&exec->streams[stream].bytes);
    free(exec);
}

struct exec *exec_new(struct call *call) {
    struct exec *exec = NEW(struct exec);
    exec->call = call;
    exec->id = call->exec_id;
    call->state = exec;
    call->free_state = exec_free;
    return exec;
}

/* A request that had no effect gives its key back. */
static void refuse(struct exec *exec, const struct wb_error *why) {
    struct call *call = exec->call;
    if (exec->key_taken && !exec->opened)
        engine_key(call->api->engine, KEY_FORGET, &call->key, command_id_format(exec->id).text,
                   NULL, NULL);
    if (exec->heartbeat)
        call_finish_stream(call, false);
    else
        call_fail(call, why);
}

static void on_opened(void *data, const struct job_info *info) {
    struct exec *exec = data;
    exec->opened = true;
    exec->info = *info;
    if (exec->streaming)
        exec_begin_stream(exec);
    else if (exec->background)
        exec_show_result(exec);
}

static void on_output(void *data, int stream, uint64_t offset, const char *bytes, size_t size) {
    struct exec *exec = data;
    uint64_t limit = session_record(exec->call->session)->limits.of[WB_CAP_OUTPUT];
    struct wb_error why;
    if (exec->streaming || exec->streams[stream].bytes.size + size <= limit) {
        exec_show_output(exec, stream, offset, bytes, size);
        return;
    }
    wb_fail(&why, WB_SYSTEM, "the sandbox's agent sent more than limits.output");
    refuse(exec, &why);
}

/* The command's fate when the agent can no longer tell it. */
static struct job_info without_agent(uint64_t id, enum end_reason reason) {
    bool on_purpose = reason != END_NONE && reason != END_CRASHED;
    return (struct job_info){ .id = id,
                              .status = on_purpose ? JOB_KILLED : JOB_LOST,
                              .caps_hit = reason == END_EXPIRED ? WB_CAP_BIT(WB_CAP_LIFETIME) : 0 };
}

static void on_done(void *data, const struct channel_result *result) {
    struct exec *exec = data;
    enum wb_code code = result->error.code;
    enum end_reason reason = session_record(exec->call->session)->end_reason;
    exec->channel = NULL;
    if (!code) {
        exec->info = result->job;
    } else if ((reason && (exec->starts || exec->view.mode >= VIEW_AT_EXIT)) ||
               (code == WB_NOT_FOUND && exec->starts && exec->repeated)) {
        exec->info = without_agent(exec->id, reason);
        exec->info.duration_us = clock_steady_us() - exec->began_us;
        exec->cut_short_by = reason;
    } else {
        refuse(exec, &result->error);
        return;
    }
    exec_show_result(exec);
}

const struct channel_events exec_events = { .opened = on_opened,
                                            .output = on_output,
                                            .done = on_done };

static struct channel *watch(struct exec *exec, struct wb_error *err) {
    struct link *link = session_link(exec->call->session, err);
    if (exec->repeated)
        exec->view.feeds = false;
    return link ? link_attach(link, exec->id, &exec->view, &exec_events, exec) : NULL;
}

static int check_generation(const struct exec *exec, struct wb_error *err) {
    if (!exec->if_generation || exec->if_generation == exec->generation || exec->repeated)
        return 0;
    return wb_fail(err, WB_CONFLICT, "the session is in generation %lu", exec->generation);
}

static void resume_output(struct call *call) {
    const struct exec *exec = call->state;
    if (exec->channel)
        channel_pause(exec->channel, false);
}

static void open_channel(struct exec *exec) {
    struct call *call = exec->call;
    struct wb_error err;
    exec->began_us = clock_steady_us();
    exec->generation = session_record(call->session)->generation;
    if (check_generation(exec, &err) == 0)
        exec->channel = (exec->act && !exec->repeated ? exec->act : watch)(exec, &err);
    if (!exec->channel) {
        refuse(exec, &err);
        return;
    }
    if (exec->view.feeds) {
        (void)channel_write(exec->channel, exec->input.data, exec->input.size);
        channel_end_input(exec->channel, exec->close_input);
        buffer_done(&exec->input);
    }
    call->on_left = call_free;
    call->on_drained = resume_output;
    if (!call->request)
        call_free(call);
}

static void on_key(void *data, const struct store_result *result) {
    struct exec *exec = data;
    if (result->error.code) {
        call_fail(exec->call, &result->error);
        return;
    }
    exec->repeated = result->repeat_of != NULL;
    exec->key_taken = !exec->repeated;
    if (exec->repeated) {
        exec->id = command_id_parse(result->repeat_of);
        call_add_header(exec->call, "Idempotent-Replayed", "true");
    }
    open_channel(exec);
}

static void take_key(struct call *call) {
    struct exec *exec = call->state;
    if (*call->key.hash)
        engine_key(call->api->engine, KEY_REMEMBER, &call->key, command_id_format(exec->id).text,
                   on_key, exec);
    else
        open_channel(exec);
}

void exec_perform(struct exec *exec) {
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        exec->streams[stream].next = exec->view.offsets[stream];
    call_use_session(exec->call, take_key);
}

static void on_listed(void *data, const struct channel_result *result) {
    struct call *call = data;
    if (result->error.code) {
        call_fail(call, &result->error);
        return;
    }
    json_t *execs = json_array();
    for (size_t i = 0; i < result->job_count; i++)
        if (result->jobs[i].id & COMMAND_ID_BIT)
            json_array_append_new(
                execs, exec_summary(&result->jobs[i], session_record(call->session)->generation));
    call_reply(call, 200, json_pack("{so}", "execs", execs));
}

static void list(struct call *call) {
    static const struct channel_events events = { .done = on_listed };
    struct wb_error err;
    struct link *link = session_link(call->session, &err);
    if (link)
        link_list(link, &events, call);
    else
        call_fail(call, &err);
}

void v1_list_execs(struct call *call) {
    call_use_session(call, list);
}
