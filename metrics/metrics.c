#include <warmbox/metrics.h>

#include <assert.h>
#include <inttypes.h>
#include <uthash.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "base/text.h"
#include "metrics/families.h"

/* The buckets' upper bounds, in seconds. */
static const double bounds[] = { 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5,
                                 1,      2.5,   5,      10,    30,   60,    120,  300, 600 };

struct series {
    char *labels;                       /* the key: as they are written between the braces */
    double value;                       /* of a histogram, the sum */
    uint64_t count;                     /* of observations */
    uint64_t at_most[COUNT_OF(bounds)]; /* the observations within each bound */
    UT_hash_handle hh;
};

struct wb_metrics {
    struct series *series[WB_METRIC_COUNT];
};

struct wb_metrics *wb_metrics_new(void) {
    return NEW(struct wb_metrics);
}

void wb_metrics_free(struct wb_metrics *metrics) {
    if (!metrics)
        return;
    for (enum wb_metric metric = 0; metric < WB_METRIC_COUNT; metric++)
        wb_metrics_clear(metrics, metric);
    free(metrics);
}

void wb_metrics_clear(struct wb_metrics *metrics, enum wb_metric metric) {
    struct series *series = metrics->series[metric];
    HASH_CLEAR(hh, metrics->series[metric]);
    for (struct series *next; series; series = next) {
        next = series->hh.next;
        free(series->labels);
        free(series);
    }
}

/* One invalid byte would make Prometheus reject the whole scrape. */
static void put_label(struct buffer *out, const char *name, const char *value) {
    AUTO_BUFFER struct buffer text = { 0 };
    text_repair(&text, value, strlen(value));
    buffer_printf(out, "%s%s=\"", out->size > 0 ? "," : "", name);
    for (const char *at = buffer_text(&text); *at; at++) {
        if (strchr("\\\"\n", *at))
            buffer_puts(out, "\\");
        buffer_append(out, *at == '\n' ? "n" : at, 1);
    }
    buffer_puts(out, "\"");
}

static struct series *series_for(struct wb_metrics *metrics, enum wb_metric metric,
                                 const char *const *values) {
    const char *const *names = metric_families[metric].labels;
    AUTO_BUFFER struct buffer labels = { 0 };
    for (size_t i = 0; names[i]; i++)
        put_label(&labels, names[i], values[i]);
    const char *key = buffer_text(&labels);
    unsigned length = (unsigned)labels.size;

    struct series *series;
    HASH_FIND(hh, metrics->series[metric], key, length, series);
    if (!series) {
        series = NEW(struct series);
        series->labels = xstrdup(key);
        HASH_ADD_KEYPTR(hh, metrics->series[metric], series->labels, length, series);
    }
    return series;
}

void wb_metrics_add(struct wb_metrics *metrics, enum wb_metric metric, const char *const *labels,
                    double amount) {
    enum metric_type type = metric_families[metric].type;
    assert(type == METRIC_GAUGE || (type == METRIC_COUNTER && amount >= 0));
    series_for(metrics, metric, labels)->value += amount;
}

void wb_metrics_observe(struct wb_metrics *metrics, enum wb_metric metric,
                        const char *const *labels, double seconds) {
    assert(metric_families[metric].type == METRIC_HISTOGRAM);
    struct series *series = series_for(metrics, metric, labels);
    series->value += seconds;
    series->count++;
    for (size_t i = 0; i < COUNT_OF(bounds); i++)
        series->at_most[i] += seconds <= bounds[i];
}

static void render_sample(struct buffer *out, const char *name, const char *suffix,
                          const char *labels, double value) {
    if (*labels)
        buffer_printf(out, "%s%s{%s} %.15g\n", name, suffix, labels, value);
    else
        buffer_printf(out, "%s%s %.15g\n", name, suffix, value);
}

static void render_histogram(struct buffer *out, const char *name, const struct series *series) {
    const char *labels = series->labels;
    const char *comma = *labels ? "," : "";
    for (size_t i = 0; i < COUNT_OF(bounds); i++)
        buffer_printf(out, "%s_bucket{%s%sle=\"%g\"} %" PRIu64 "\n", name, labels, comma, bounds[i],
                      series->at_most[i]);
    buffer_printf(out, "%s_bucket{%s%sle=\"+Inf\"} %" PRIu64 "\n", name, labels, comma,
                  series->count);
    render_sample(out, name, "_sum", labels, series->value);
    render_sample(out, name, "_count", labels, (double)series->count);
}

void wb_metrics_render(const struct wb_metrics *metrics, struct buffer *out) {
    static const char *const type_names[] = {
        [METRIC_GAUGE] = "gauge", [METRIC_COUNTER] = "counter", [METRIC_HISTOGRAM] = "histogram"
    };
    for (enum wb_metric metric = 0; metric < WB_METRIC_COUNT; metric++) {
        const struct metric_family *family = &metric_families[metric];
        buffer_printf(out, "# HELP %s %s\n# TYPE %s %s\n", family->name, family->help, family->name,
                      type_names[family->type]);
        for (const struct series *series = metrics->series[metric]; series;
             series = series->hh.next) {
            if (family->type == METRIC_HISTOGRAM)
                render_histogram(out, family->name, series);
            else
                render_sample(out, family->name, "", series->labels, series->value);
        }
    }
}
