/* The command simulate. */
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <sys/param.h>

#include "base/fd.h"
#include "base/memory.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/plot.h"
#include "cli/print.h"
#include "cli/trace.h"

#define MAX_COLD_START_SECONDS 3600

static const double usual_goals[] = { 0.9, 0.95, 0.98, 0.99, 0.995 };

static double number_or(const struct invocation *call, enum option_id id, double otherwise) {
    return call->options[id] ? json_number_value(call->options[id]) : otherwise;
}

static int load(const struct invocation *call, struct trace *trace, struct wb_error *err) {
    const char *path = invocation_text(call, OPTION_TRACE);
    AUTO_BUFFER struct buffer text = { 0 };
    if (file_read(AT_FDCWD, text_equal(path, "-") ? "/dev/stdin" : path, TRACE_MAX_BYTES, &text) <
        0)
        return errno == EFBIG ? wb_fail(err, WB_TOO_LARGE, "%s is larger than %s", path,
                                        unit_format(WB_UNIT_BYTES, TRACE_MAX_BYTES).text)
                              : wb_fail_errno(err, "cannot read %s", path);
    buffer_puts(&text, "\n"); /* so that an empty one has bytes too */
    if (trace_parse(trace, text.data, text.size, invocation_text(call, OPTION_TEMPLATE), err) < 0)
        return wb_explain(err, "%s", path);
    return 0;
}

static struct trial try_goal(const struct replay *replay, struct sizing_terms terms,
                             struct plot *plot) {
    size_t size = replay_best_fixed(replay, terms.hit_rate);
    return (struct trial){
        .goal = terms.hit_rate,
        .sized = replay_run(replay, terms, plot ? plot_watch : NULL, plot),
        .fixed = replay_run(replay, (struct sizing_terms){ size, size, 0 }, NULL, NULL),
        .fixed_size = size,
    };
}

/* `trials` has room for one more than the usual goals. */
static void try_usual_goals(struct plot *plot, struct trial *trials, struct sizing_terms terms) {
    struct trial chosen = *plot->chosen;
    size_t count = 0, next = 0;
    for (; next < COUNT_OF(usual_goals) && usual_goals[next] < chosen.goal - 1e-9; next++) {
        terms.hit_rate = usual_goals[next];
        trials[count++] = try_goal(plot->replay, terms, NULL);
    }
    plot->chosen = &trials[count];
    trials[count++] = chosen;
    for (; next < COUNT_OF(usual_goals); next++) {
        terms.hit_rate = usual_goals[next];
        if (terms.hit_rate > chosen.goal + 1e-9)
            trials[count++] = try_goal(plot->replay, terms, NULL);
    }
    plot->trial_count = count;
}

static json_t *cost_ratio(const struct trial *trial) {
    return json_real(round(1e4 * trial->sized.idle_seconds / trial->fixed.idle_seconds) / 1e4)
               ?: json_null();
}

static void print_as_json(const struct replay *replay, const struct trial *trial) {
    /* clang-format off */
    json_auto_t *result = json_pack("{sI sI sf sf so s{sI sf sf}}",
        "claims", (json_int_t)replay->count,
        "scored_claims", (json_int_t)trial->sized.claims,
        "hit_rate", score_hit_rate(&trial->sized),
        "idle_seconds", round(trial->sized.idle_seconds * 1e3) / 1e3,
        "cost_ratio", cost_ratio(trial),
        "best_fixed",
            "size", (json_int_t)trial->fixed_size,
            "hit_rate", score_hit_rate(&trial->fixed),
            "idle_seconds", round(trial->fixed.idle_seconds * 1e3) / 1e3);
    /* clang-format on */
    print_json(result);
}

static void print_as_table(const struct plot *plot) {
    json_auto_t *rows = json_array();
    for (const struct trial *trial = plot->trials; trial < plot->trials + plot->trial_count;
         trial++)
        /* clang-format off */
        json_array_append_new(rows, json_pack("{so so so sI so so so}",
            "goal", json_sprintf("%g%%%s", 100 * trial->goal, trial == plot->chosen ? " <" : ""),
            "hit_rate", json_sprintf("%.2f%%", 100 * score_hit_rate(&trial->sized)),
            "idle_hours", json_sprintf("%.3f", trial->sized.idle_seconds / 3600),
            "best_fixed", (json_int_t)trial->fixed_size,
            "its_hit_rate", json_sprintf("%.2f%%", 100 * score_hit_rate(&trial->fixed)),
            "its_idle_hours", json_sprintf("%.3f", trial->fixed.idle_seconds / 3600),
            "cost_ratio", cost_ratio(trial)));
    /* clang-format on */
    const struct replay *replay = plot->replay;
    printf("%zu claims in %.3g hours, of which %zu are scored; a cold start takes %g s.\n\n",
           replay->count, replay->arrivals[replay->count - 1] / 3600, plot->chosen->sized.claims,
           replay->cold_start);
    print_table(rows, PRINT_FIELDS("goal", "hit_rate", "idle_hours", "best_fixed", "its_hit_rate",
                                   "its_idle_hours", "cost_ratio"));
    puts("\nThe best fixed size is the smallest that meets the goal, chosen with hindsight.");
}

static int write_plot(const struct plot *plot, const char *path, struct wb_error *err) {
    AUTO_BUFFER struct buffer svg = { 0 };
    plot_draw(plot, &svg);
    AUTO_FD int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    return fd < 0 || fd_write_all(fd, svg.data, svg.size) < 0
               ? wb_fail_errno(err, "cannot write %s", path)
               : 0;
}

static const char *misuse(const struct invocation *call, const struct replay *replay,
                          const struct sizing_terms *terms) {
    if (!call->options[OPTION_TRACE] || !call->options[OPTION_COLD_START])
        return "simulate needs --trace FILE and --cold-start DURATION";
    if (replay->cold_start <= 0 || replay->cold_start > MAX_COLD_START_SECONDS)
        return "--cold-start: it must be from 1ms to 1h";
    if (replay->warmup >= 1)
        return "--warmup: it must leave something to score";
    if (text_equal(invocation_text(call, OPTION_TRACE), invocation_text(call, OPTION_SVG)))
        return "--svg: that would overwrite the trace";
    return terms->min > terms->max ? "--min is above --max" : NULL;
}

int cli_simulate(const struct invocation *call, struct wb_error *err) {
    struct replay replay = { .cold_start = number_or(call, OPTION_COLD_START, 0),
                             .warmup = number_or(call, OPTION_WARMUP, 0.1) };
    struct sizing_terms terms = { (size_t)number_or(call, OPTION_MIN, 0),
                                  (size_t)number_or(call, OPTION_MAX, SIZING_MAX),
                                  number_or(call, OPTION_HIT_RATE, 0.99) };
    if (misuse(call, &replay, &terms)) {
        print_complaint("%s", misuse(call, &replay, &terms));
        return EXIT_USAGE;
    }
    __attribute__((cleanup(trace_done))) struct trace trace = { 0 };
    if (load(call, &trace, err) < 0)
        return -1;
    replay.arrivals = trace.arrivals;
    replay.count = trace.count;

    const char *svg = invocation_text(call, OPTION_SVG);
    struct trial trials[COUNT_OF(usual_goals) + 1];
    struct plot plot = { .replay = &replay, .trials = trials, .chosen = trials };
    trials[0] = try_goal(&replay, terms, &plot);
    if (svg || !call->options[OPTION_JSON])
        try_usual_goals(&plot, trials, terms);
    if (svg && write_plot(&plot, svg, err) < 0)
        return -1;
    if (call->options[OPTION_JSON])
        print_as_json(&replay, plot.chosen);
    else
        print_as_table(&plot);
    return 0;
}
