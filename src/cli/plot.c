#include "cli/plot.h"

#include <math.h>
#include <sys/param.h>

#define SIZED_COLOUR "#d9601a"
#define FIXED_COLOUR "#2f6db5"
#define DEMAND_COLOUR "#b9c0c9"
/* The hit rate's axis counts nines, from 68% to 99.97%. */
#define FEWEST_NINES 0.5
#define MOST_NINES 3.5

struct frame {
    double left, top, width, height;
    double x_end, y_start, y_end;
};

static double x_of(const struct frame *frame, double x) {
    return frame->left + frame->width * x / frame->x_end;
}

static double y_of(const struct frame *frame, double y) {
    return frame->top + frame->height * (frame->y_end - y) / (frame->y_end - frame->y_start);
}

static double span_of(const struct replay *replay) {
    return fmax(replay->arrivals[replay->count - 1], 1);
}

static size_t column_of(const struct replay *replay, double time) {
    return MIN((size_t)(time / span_of(replay) * PLOT_COLUMNS), PLOT_COLUMNS - 1);
}

void plot_watch(void *data, double now, size_t target) {
    struct plot *plot = data;
    size_t column = column_of(plot->replay, now), last = column_of(plot->replay, now + 1);
    do
        plot->targets[column] = fmax(plot->targets[column], (double)target);
    while (++column < last);
}

/* 1, 2 or 5 times a power of ten, for about five ticks. */
static double tick_step(double end) {
    double step = pow(10, floor(log10(end / 2.5)));
    return step * (end / step > 15 ? 5 : end / step > 6 ? 2 : 1);
}

static void draw_rule(struct buffer *out, const struct frame *frame, double y, double label,
                      const char *unit) {
    buffer_printf(out,
                  "<path d='M%g %.1fh%g' stroke='#e3e6ea'/>"
                  "<text x='%g' y='%.1f' text-anchor='end'>%g%s</text>\n",
                  frame->left, y_of(frame, y), frame->width, frame->left - 8, y_of(frame, y) + 4,
                  label, unit);
}

static void draw_axes(struct buffer *out, const struct frame *frame, const char *title,
                      const char *x_name) {
    double bottom = frame->top + frame->height, step = tick_step(frame->x_end);
    buffer_printf(out, "<text x='%g' y='%g' font-size='15' font-weight='600'>%s</text>\n",
                  frame->left, frame->top - 14, title);
    for (int tick = 0; tick * step <= frame->x_end; tick++)
        buffer_printf(out, "<text x='%.1f' y='%g' text-anchor='middle'>%g</text>\n",
                      x_of(frame, tick * step), bottom + 18, tick * step);
    buffer_printf(out,
                  "<path d='M%g %gh%g' stroke='#6b7480'/>"
                  "<text x='%g' y='%g' text-anchor='middle'>%s</text>\n",
                  frame->left, bottom, frame->width, frame->left + frame->width / 2, bottom + 38,
                  x_name);
}

static double nines_of(double hit_rate) {
    return fmax(FEWEST_NINES, fmin(-log10(1 - hit_rate), MOST_NINES));
}

static void draw_curve(struct buffer *out, const struct frame *frame, const struct plot *plot,
                       bool fixed) {
    const char *colour = fixed ? FIXED_COLOUR : SIZED_COLOUR;
    AUTO_BUFFER struct buffer points = { 0 };
    for (const struct trial *trial = plot->trials; trial < plot->trials + plot->trial_count;
         trial++) {
        const struct score *score = fixed ? &trial->fixed : &trial->sized;
        double x = x_of(frame, score->idle_seconds / 3600);
        double y = y_of(frame, nines_of(score_hit_rate(score)));
        buffer_printf(&points, "%.1f,%.1f ", x, y);
        buffer_printf(out,
                      "<circle cx='%.1f' cy='%.1f' r='%d' fill='%s'>"
                      "<title>goal %g%%: %.2f%% for %.4g hours</title></circle>\n",
                      x, y, trial == plot->chosen ? 7 : 3, colour, 100 * trial->goal,
                      100 * score_hit_rate(score), score->idle_seconds / 3600);
    }
    buffer_printf(out, "<polyline points='%s' fill='none' stroke='%s' stroke-width='2'/>\n",
                  buffer_text(&points), colour);
}

static void draw_trade(struct buffer *out, const struct plot *plot) {
    static const double rules[] = { 0.8, 0.9, 0.95, 0.98, 0.99, 0.995, 0.999 };
    struct frame frame = { 70, 70, 790, 260, 1.0 / 3600, FEWEST_NINES, MOST_NINES };
    for (size_t i = 0; i < plot->trial_count; i++)
        frame.x_end = fmax(frame.x_end, 1.05 / 3600 *
                                            fmax(plot->trials[i].sized.idle_seconds,
                                                 plot->trials[i].fixed.idle_seconds));
    for (size_t i = 0; i < sizeof rules / sizeof *rules; i++)
        draw_rule(out, &frame, nines_of(rules[i]), 100 * rules[i], "%");
    draw_axes(out, &frame, "Hit rate against idle cost", "idle sandbox-hours");
    draw_curve(out, &frame, plot, true);
    draw_curve(out, &frame, plot, false);
}

/* The most claims that arrived within one cold start, which is what a pool must hold. */
static void measure_demand(const struct replay *replay, double *demand) {
    for (size_t first = 0, i = 0; i < replay->count; i++) {
        while (replay->arrivals[first] + replay->cold_start < replay->arrivals[i])
            first++;
        size_t column = column_of(replay, replay->arrivals[i]);
        demand[column] = fmax(demand[column], (double)(i - first + 1));
    }
}

static void draw_steps(struct buffer *out, const struct frame *frame, const double *values,
                       const char *style) {
    buffer_printf(out, "<path %s d='M%g %.1f", style, frame->left, y_of(frame, 0));
    for (int column = 0; column < PLOT_COLUMNS; column++)
        buffer_printf(out, "V%.1fh%.3f", y_of(frame, values[column]), frame->width / PLOT_COLUMNS);
    buffer_printf(out, "V%.1f'/>\n", y_of(frame, 0));
}

static void draw_course(struct buffer *out, const struct plot *plot) {
    double span = span_of(plot->replay), fixed = (double)plot->chosen->fixed_size;
    bool in_hours = span > 3 * 3600;
    double demand[PLOT_COLUMNS] = { 0 };
    measure_demand(plot->replay, demand);
    struct frame frame = { 70, 420, 790, 200, span / (in_hours ? 3600 : 60), 0, fmax(fixed, 4) };
    for (int column = 0; column < PLOT_COLUMNS; column++)
        frame.y_end = fmax(frame.y_end, fmax(demand[column], plot->targets[column]));
    double step = tick_step(frame.y_end);
    for (int tick = 0; tick * step <= frame.y_end; tick++)
        draw_rule(out, &frame, tick * step, tick * step, "");
    draw_steps(out, &frame, demand, "fill='" DEMAND_COLOUR "'");
    draw_steps(out, &frame, plot->targets,
               "fill='none' stroke-width='1.5' stroke='" SIZED_COLOUR "'");
    buffer_printf(out, "<path d='M%g %.1fh%g' stroke-width='2' stroke='" FIXED_COLOUR "'/>\n",
                  frame.left, y_of(&frame, fixed), frame.width);
    draw_axes(out, &frame, "The pool's size at the chosen goal", in_hours ? "hours" : "minutes");
}

static void draw_key(struct buffer *out, int x, const char *colour, const char *name) {
    buffer_printf(
        out,
        "<rect x='%d' y='14' width='12' height='12' fill='%s'/><text x='%d' y='24'>%s</text>\n", x,
        colour, x + 18, name);
}

void plot_draw(const struct plot *plot, struct buffer *out) {
    buffer_puts(out, "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 900 680' width='900' "
                     "height='680' font-family='sans-serif' font-size='12' fill='#252b33'>\n"
                     "<rect width='900' height='680' fill='white'/>\n");
    draw_key(out, 420, SIZED_COLOUR, "self-sizing");
    draw_key(out, 530, FIXED_COLOUR, "best fixed size");
    draw_key(out, 665, DEMAND_COLOUR, "claims within one cold start");
    draw_trade(out, plot);
    draw_course(out, plot);
    buffer_puts(out, "</svg>\n");
}
