#include "wire/message.h"

#include <signal.h>

#include <warmbox/limits.h>

#include "base/memory.h"
#include "base/text.h"

void lease_put(struct buffer *out, const struct lease *lease) {
    put_number(out, lease->claimed, 1);
    put_number(out, lease->freeze_in_ms, 8);
    put_number(out, lease->end_in_ms, 8);
}

struct lease lease_get(struct reader *in) {
    struct lease lease;
    lease.claimed = get_choice(in, 1);
    lease.freeze_in_ms = get_number(in, 8);
    lease.end_in_ms = get_number(in, 8);
    return lease;
}

void usage_put(struct buffer *out, const struct usage *usage) {
    put_number(out, usage->cpu_us, 8);
    put_number(out, usage->has_processes, 1);
    put_number(out, usage->has_foreground_job, 1);
}

struct usage usage_get(struct reader *in) {
    struct usage usage;
    usage.cpu_us = get_number(in, 8);
    usage.has_processes = get_choice(in, 1);
    usage.has_foreground_job = get_choice(in, 1);
    return usage;
}

void gauge_put(struct buffer *out, const struct gauge *gauge) {
    put_number(out, gauge->cpu_us, 8);
    put_number(out, gauge->memory_bytes, 8);
    put_number(out, gauge->cache_bytes, 8);
    put_number(out, gauge->disk_bytes, 8);
}

struct gauge gauge_get(struct reader *in) {
    struct gauge gauge;
    gauge.cpu_us = get_number(in, 8);
    gauge.memory_bytes = get_number(in, 8);
    gauge.cache_bytes = get_number(in, 8);
    gauge.disk_bytes = get_number(in, 8);
    return gauge;
}

void view_put(struct buffer *out, const struct view *view) {
    put_number(out, view->mode, 1);
    put_number(out, view->feeds, 1);
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        put_number(out, view->offsets[stream], 8);
}

struct view view_get(struct reader *in) {
    struct view view;
    view.mode = get_choice(in, VIEW_FOLLOW);
    view.feeds = get_choice(in, 1);
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        view.offsets[stream] = get_number(in, 8);
    return view;
}

/* It is repeated in a list, so it carries its size: a later version can still append fields. */
void job_info_put(struct buffer *out, const struct job_info *info) {
    size_t size_at = out->size;
    put_number(out, 0, 1);
    put_number(out, info->id, 8);
    put_number(out, info->status, 1);
    put_number(out, info->exit_code, 1);
    put_number(out, info->signal, 1);
    put_number(out, info->caps_hit, 2);
    put_number(out, info->duration_us, 8);
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        put_number(out, info->produced[stream], 8);
    put_number(out, info->pid, 4);
    put_number(out, info->has_terminal, 1);
    out->data[size_at] = (char)(out->size - size_at - 1);
}

struct job_info job_info_get(struct reader *in) {
    size_t size = get_number(in, 1);
    struct reader fields = { .at = in->at, .left = size <= in->left ? size : 0 };
    in->at += fields.left;
    in->left -= fields.left;

    struct job_info info;
    info.id = get_number(&fields, 8);
    info.status = get_choice(&fields, JOB_KILLED);
    info.exit_code = (uint8_t)get_number(&fields, 1);
    info.signal = (uint8_t)get_choice(&fields, NSIG - 1);
    info.caps_hit = (unsigned)get_number(&fields, 2) & (WB_CAP_BIT(WB_CAP_COUNT) - 1);
    info.duration_us = get_number(&fields, 8);
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        info.produced[stream] = get_number(&fields, 8);
    info.pid = fields.left ? (uint32_t)get_number(&fields, 4) : 0;
    info.has_terminal = fields.left && get_choice(&fields, 1);
    in->failed |= fields.failed;
    return info;
}

void outcome_put(struct buffer *out, const struct wb_error *outcome) {
    put_number(out, outcome->code, 1);
    put_string(out, outcome->code ? outcome->message : "");
}

struct wb_error outcome_get(struct reader *in) {
    struct wb_error outcome = { .code = get_choice(in, WB_CODE_COUNT - 1) };
    TEXT_COPY(outcome.message, get_string(in));
    return outcome;
}

void gate_spec_put(struct buffer *out, const struct gate_spec *spec) {
    put_number(out, spec->stands_in, 1);
    put_string(out, spec->roots ? spec->roots : "");
    put_string(out, spec->extra ? spec->extra : "");
}

struct gate_spec gate_spec_get(struct reader *in) {
    struct gate_spec spec;
    spec.stands_in = get_choice(in, 1);
    spec.roots = get_string(in);
    spec.extra = get_string(in);
    return spec;
}

static void strings_put(struct buffer *out, const char *const *strings) {
    size_t count = 0;
    while (strings && strings[count])
        count++;
    put_number(out, count, 4);
    for (size_t i = 0; i < count; i++)
        put_string(out, strings[i]);
}

static const char **strings_get(struct reader *in) {
    size_t count = get_number(in, 4);
    if (count > in->left) {
        in->failed = true;
        count = 0;
    }
    const char **strings = xcalloc(count + 1, sizeof *strings);
    for (size_t i = 0; i < count; i++)
        strings[i] = get_string(in);
    return strings;
}

void job_spec_put(struct buffer *out, const struct job_spec *spec) {
    put_number(out, spec->id, 8);
    put_number(out, spec->kind, 1);
    put_number(out, spec->open_input, 1);
    put_number(out, spec->columns, 2);
    put_number(out, spec->rows, 2);
    put_number(out, spec->timeout_ms, 8);
    put_number(out, spec->output_limit, 8);
    put_string(out, spec->cwd ? spec->cwd : "");
    strings_put(out, spec->argv);
    strings_put(out, spec->env);
    put_number(out, spec->foreground, 1);
    put_string(out, spec->note ? spec->note : "");
}

struct job_spec job_spec_get(struct reader *in) {
    struct job_spec spec;
    spec.id = get_number(in, 8);
    spec.kind = get_choice(in, JOB_FILES);
    spec.open_input = get_choice(in, 1);
    spec.columns = (uint16_t)get_number(in, 2);
    spec.rows = (uint16_t)get_number(in, 2);
    spec.timeout_ms = get_number(in, 8);
    spec.output_limit = get_number(in, 8);
    spec.cwd = get_string(in);
    spec.argv = strings_get(in);
    spec.env = strings_get(in);
    spec.foreground = get_choice(in, 1);
    spec.note = in->left ? get_string(in) : "";
    in->failed |= !spec.argv[0];
    return spec;
}

void job_spec_done(struct job_spec *spec) {
    free((void *)spec->argv);
    free((void *)spec->env);
}

void changes_spec_put(struct buffer *out, const struct changes_spec *spec) {
    put_number(out, spec->since, 8);
    put_number(out, spec->mark, 8);
    put_number(out, spec->thorough, 1);
    strings_put(out, spec->exclude);
    put_number(out, spec->gentle, 1);
}

struct changes_spec changes_spec_get(struct reader *in) {
    struct changes_spec spec;
    spec.since = get_number(in, 8);
    spec.mark = get_number(in, 8);
    spec.thorough = get_choice(in, 1);
    const char **exclude = strings_get(in);
    for (const char **pattern = exclude; *pattern; pattern++)
        *pattern = xstrdup(*pattern);
    spec.exclude = exclude;
    spec.gentle = get_choice(in, 1);
    return spec;
}

void changes_spec_done(struct changes_spec *spec) {
    for (const char *const *pattern = spec->exclude; *pattern; pattern++)
        free((void *)*pattern);
    free((void *)spec->exclude);
}
