#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "support/daemon.h"
#include "support/wait.h"

static bool has_labels(const char *sample, const char *labels) {
    AUTO_FREE char *copy = xstrdup(labels);
    char *rest = copy;
    for (char *value; (value = strsep(&rest, ","));) {
        const char *name = strsep(&value, "=");
        AUTO_FREE char *pair = xasprintf("%s=\"%s\"", name, value);
        if (!strstr(sample, pair))
            return false;
    }
    return true;
}

static bool is_sample_of(const char *line, const char *name) {
    return text_starts(line, name) && strcspn(line, "{ ") == strlen(name);
}

double metric_sum(const char *scrape, const char *name, const char *labels) {
    AUTO_FREE char *copy = xstrdup(scrape);
    char *rest = copy;
    double sum = 0;
    for (const char *line; (line = strsep(&rest, "\n"));)
        if (is_sample_of(line, name) && (!labels || has_labels(line, labels)))
            sum += strtod(strrchr(line, ' '), NULL);
    return sum;
}

double daemon_metric(const struct daemon *daemon, const char *name, const char *labels) {
    struct call *scrape = call_make(&daemon->api, &(struct request){ .path = "/metrics" });
    if (scrape->status != 200)
        support_fail("/metrics gave %ld: %s", scrape->status, buffer_text(&scrape->body));
    double sum = metric_sum(buffer_text(&scrape->body), name, labels);
    call_free(scrape);
    return sum;
}
