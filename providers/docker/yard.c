#include "providers/docker/yard.h"

#include <fcntl.h>

#include "base/fd.h"
#include "base/memory.h"
#include "base/text.h"
#include "providers/host/filter.h"
#include "providers/host/sandbox_dir.h"
#include "wire/launch.h"

static char *hex_of(const struct buffer *bytes) {
    char *hex = xcalloc(2 * bytes->size + 1, 1);
    text_hex(hex, bytes->data, bytes->size);
    return hex;
}

static int compile_filters(struct yard *yard, struct wb_error *err) {
    AUTO_BUFFER struct buffer allowed = { 0 };
    AUTO_BUFFER struct buffer refused = { 0 };
    if (filter_compile(&allowed, err) < 0 || filter_compile_for_containers(&refused, err) < 0)
        return -1;
    AUTO_FREE char *first = hex_of(&allowed);
    AUTO_FREE char *second = hex_of(&refused);
    yard->filters = xasprintf(LAUNCH_FILTERS "=%s,%s", first, second);
    return 0;
}

int yard_init(struct yard *yard, const struct wb_provider_context *context,
              const struct provider_config *config, struct wb_error *err) {
    AUTO_FREE char *owner = xasprintf("%s-%s", context->deployment, config->name);
    yard->api = docker_api_new(config, owner);
    yard->runtime = config->runtime ? xstrdup(config->runtime) : NULL;
    yard->link = config->link;
    yard->sandboxes_path =
        xasprintf("%s/providers/%s/" SANDBOX_DIRS, context->state_dir, config->name);
    yard->sandboxes = folder_open(AT_FDCWD, yard->sandboxes_path, 0700);
    if (yard->sandboxes < 0)
        return wb_fail_errno(err, "make %s", yard->sandboxes_path);
    yard->watch = watch_new(context, yard->api, err);
    return yard->watch ? compile_filters(yard, err) : -1;
}

void yard_done(struct yard *yard) {
    watch_close(yard->watch);
    docker_api_free(yard->api);
    fd_release(&yard->sandboxes);
    free(yard->sandboxes_path);
    free(yard->filters);
    free(yard->runtime);
}

char *yard_name(const struct yard *yard, const char *id) {
    return xasprintf("warmbox-%s.%s", docker_api_owner(yard->api), id);
}
