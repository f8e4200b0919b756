#include "providers/docker/facts.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"
#include "config/config.h"
#include "providers/docker/docker.h"

#define EXAMINE_TIMEOUT_MS (20 * SECOND_MS)

json_t *facts_fetch(struct docker_api *api, uint64_t timeout_ms, struct wb_error *err) {
    struct docker_call call = { .method = "GET", .path = "/info", .timeout_ms = timeout_ms };
    json_t *facts = NULL;
    if (docker_api_call(api, &call, &facts, err) == 0 && !facts)
        wb_fail(err, WB_SYSTEM, "the Docker engine says nothing of itself");
    return facts;
}

static bool is_set(const json_t *facts, const char *name) {
    return json_is_true(json_object_get(facts, name));
}

static const char *text_of(const json_t *facts, const char *name) {
    return json_string_value(json_object_get(facts, name)) ?: "?";
}

bool facts_have_live_restore(const json_t *facts) {
    return is_set(facts, "LiveRestoreEnabled");
}

int facts_check_caps(const json_t *facts, struct wb_error *err) {
    static const char *const signs[] = {
        [WB_CAP_CPU] = "CpuCfsQuota", [WB_CAP_MEMORY] = "MemoryLimit", [WB_CAP_PIDS] = "PidsLimit"
    };
    for (size_t cap = 0; cap < COUNT_OF(signs); cap++)
        if (!is_set(facts, signs[cap]))
            return wb_fail(err, WB_UNSUPPORTED,
                           "the Docker engine cannot limit %s: give it that cgroup controller, "
                           "which a rootless engine must have delegated on cgroup v2",
                           wb_caps[cap].name);
    return 0;
}

struct examination {
    const struct provider_config *config;
    const json_t *facts;
    void (*report)(const struct finding *finding, void *data);
    void *data;
};

__attribute__((format(printf, 4, 5))) static void find(const struct examination *exam,
                                                       enum finding_level level,
                                                       const char *subject, const char *format,
                                                       ...) {
    char detail[600];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(detail, sizeof detail, format, arguments);
    va_end(arguments);
    exam->report(&(struct finding){ level, subject, detail }, exam->data);
}

static void examine_caps(const struct examination *exam) {
    struct wb_error lack;
    if (facts_check_caps(exam->facts, &lack) < 0)
        find(exam, FINDING_FAILURE, "caps", "%s", lack.message);
    else
        find(exam, FINDING_OK, "caps", "cpu, memory and pids on cgroup v%s",
             text_of(exam->facts, "CgroupVersion"));
}

/* An engine also takes the name of a containerd shim, which it does not list. */
static void examine_runtime(const struct examination *exam) {
    const char *runtime = exam->config->runtime ?: text_of(exam->facts, "DefaultRuntime");
    if (json_object_get(json_object_get(exam->facts, "Runtimes"), runtime))
        find(exam, FINDING_OK, "runtime", "%s", runtime);
    else
        find(exam, text_starts(runtime, "io.containerd.") ? FINDING_WARNING : FINDING_FAILURE,
             "runtime", "the engine lists no runtime \"%s\": add it to `runtimes` in daemon.json",
             runtime);
}

static bool has_security_option(const json_t *facts, const char *option) {
    size_t i;
    const json_t *each;
    json_array_foreach(json_object_get(facts, "SecurityOptions"), i, each)
        if (json_is_string(each) && text_equal(json_string_value(each), option))
            return true;
    return false;
}

static void examine_link(const struct examination *exam) {
    if (exam->config->link == LINK_EXEC)
        find(exam, FINDING_OK, "link", "through the engine");
    else if (has_security_option(exam->facts, "name=userns") ||
             has_security_option(exam->facts, "name=selinux"))
        find(exam, FINDING_FAILURE, "link",
             "with userns-remap or SELinux, containers cannot use this host's sockets: "
             "set `link: exec`");
    else
        find(exam, FINDING_OK, "link", "a socket, if the engine sees the state folder");
}

static void examine_engine(const struct examination *exam) {
    bool outlive = facts_have_live_restore(exam->facts) && exam->config->link == LINK_SOCKET;
    find(exam, FINDING_OK, "engine", "Docker %s; sandboxes %s its restart",
         text_of(exam->facts, "ServerVersion"),
         outlive ? "outlive" : "are restored from checkpoints after");
    examine_caps(exam);
    examine_runtime(exam);
    examine_link(exam);
}

void docker_examine(const struct provider_config *config,
                    void (*report)(const struct finding *finding, void *data), void *data) {
    struct docker_api *api = docker_api_new(config, "nobody");
    struct wb_error failure;
    json_auto_t *facts = facts_fetch(api, EXAMINE_TIMEOUT_MS, &failure);
    const struct examination exam = { config, facts, report, data };
    if (facts)
        examine_engine(&exam);
    else
        find(&exam, FINDING_FAILURE, "engine", "%s", failure.message);
    docker_api_free(api);
}
