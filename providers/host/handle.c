#include "providers/host/handle.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/text.h"

void handle_remember(struct wb_sandbox *sandbox, const struct wb_limits *limits) {
    AUTO_BUFFER struct buffer text = { 0 };
    for (int cap = 0; cap < WB_PROVIDER_CAPS; cap++)
        buffer_printf(&text, "%s%" PRIu64, cap ? " " : "", limits->of[cap]);
    TEXT_COPY(sandbox->handle, text.data);
}

struct wb_limits handle_recall(const struct wb_sandbox *sandbox) {
    struct wb_limits limits = { 0 };
    char *rest = (char *)sandbox->handle;
    for (int cap = 0; cap < WB_PROVIDER_CAPS; cap++)
        limits.of[cap] = strtoull(rest, &rest, 10);
    return limits;
}

bool handle_differs(const struct wb_sandbox *sandbox, const struct wb_limits *wanted) {
    struct wb_limits before = handle_recall(sandbox);
    for (int cap = 0; cap < WB_PROVIDER_CAPS; cap++)
        if (wanted->of[cap] && wanted->of[cap] != before.of[cap])
            return true;
    return false;
}

int handle_fill_in(const struct wb_sandbox *sandbox, struct wb_limits *wanted,
                   struct wb_error *err) {
    struct wb_limits before = handle_recall(sandbox);
    for (int cap = 0; cap < WB_PROVIDER_CAPS; cap++) {
        if (!wanted->of[cap])
            wanted->of[cap] = before.of[cap];
        if (wanted->of[cap] > before.of[cap] || wanted->of[cap] < wb_caps[cap].min)
            return wb_fail(err, WB_INVALID,
                           "the %s limit can only be lowered, and not below its minimum",
                           wb_caps[cap].name);
    }
    return 0;
}
