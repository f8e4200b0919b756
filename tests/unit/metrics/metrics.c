#include <warmbox/metrics.h>

#include "metrics/families.h"
#include "unit/scratch.h"

static struct wb_metrics *metrics;
static FILE *scratch;

static void open_registry(void) {
    scratch = scratch_enter();
    metrics = wb_metrics_new();
}

static void close_registry(void) {
    wb_metrics_free(metrics);
    (void)pclose(scratch);
}

TestSuite(metrics, .init = open_registry, .fini = close_registry, .timeout = 120);

static void scrape(void) {
    AUTO_BUFFER struct buffer text = { 0 };
    wb_metrics_render(metrics, &text);
    save("scraped", text.data, text.size);
}

static void expect_samples(const char *samples) {
    scrape();
    expect_output("sed '/^#/d' scraped", samples);
}

Test(metrics, each_set_of_labels_is_a_series_of_its_own) {
    wb_metrics_add(metrics, WB_METRIC_CLAIMS, WB_LABELS("py", "native", "warm"), 1234567890);
    wb_metrics_add(metrics, WB_METRIC_CLAIMS, WB_LABELS("py", "native", "cold"), 0);
    wb_metrics_add(metrics, WB_METRIC_CLAIMS, WB_LABELS("py", "native", "warm"), 1);
    wb_metrics_add(metrics, WB_METRIC_REDIS_UP, NULL, 1);
    expect_samples(
        "warmbox_redis_up 1\n"
        "warmbox_claims_total{template=\"py\",provider=\"native\",result=\"warm\"} 1234567891\n"
        "warmbox_claims_total{template=\"py\",provider=\"native\",result=\"cold\"} 0\n");
}

Test(metrics, clearing_drops_one_metric_and_no_other) {
    wb_metrics_add(metrics, WB_METRIC_SANDBOXES, WB_LABELS("gone"), 3);
    wb_metrics_add(metrics, WB_METRIC_CLAIMS_WAITING, NULL, 2);
    wb_metrics_clear(metrics, WB_METRIC_SANDBOXES);
    wb_metrics_add(metrics, WB_METRIC_SANDBOXES, WB_LABELS("native"), 1);
    expect_samples("warmbox_sandboxes{provider=\"native\"} 1\nwarmbox_claims_waiting 2\n");
}

Test(metrics, a_label_stays_text) {
    wb_metrics_add(metrics, WB_METRIC_CRASHES, WB_LABELS("a\"} 1\nb\\\xff"), 1);
    expect_samples("warmbox_crashes_total{provider=\"a\\\"} 1\\nb\\\\\xef\xbf\xbd\"} 1\n");
}

Test(metrics, buckets_are_cumulative_and_include_their_bound) {
    const double seconds[] = { 0.0005, 0.5, 601 };
    for (size_t i = 0; i < COUNT_OF(seconds); i++)
        wb_metrics_observe(metrics, WB_METRIC_EXEC_SECONDS, WB_LABELS("t", "p"), seconds[i]);
    scrape();
    expect_output("grep -E '\"(0.0005|0.25|0.5|600|.Inf)\"|_sum|_count' scraped |"
                  "sed 's/warmbox_exec_seconds//; s/template=\"t\",provider=\"p\"//'",
                  "_bucket{,le=\"0.0005\"} 1\n_bucket{,le=\"0.25\"} 1\n_bucket{,le=\"0.5\"} 2\n"
                  "_bucket{,le=\"600\"} 2\n_bucket{,le=\"+Inf\"} 3\n_sum{} 601.5005\n_count{} 3\n");
}

Test(metrics, promtool_finds_no_fault_with_any_metric) {
    const char *const *labels = WB_LABELS("quote\"", "line\nbreak", "\\\xff");
    for (enum wb_metric metric = 0; metric < WB_METRIC_COUNT; metric++) {
        if (metric_families[metric].type == METRIC_HISTOGRAM)
            wb_metrics_observe(metrics, metric, labels, 0.003);
        else
            wb_metrics_add(metrics, metric, labels, 1);
    }
    scrape();
    expect_output("promtool check metrics <scraped 2>&1", "");
}
