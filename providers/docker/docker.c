/* Calls to the engine block, so each operation is a chore. */
#include "providers/docker/docker.h"

#include "base/memory.h"
#include "loop/work.h"
#include "providers/docker/assembly.h"
#include "providers/docker/caps.h"
#include "providers/docker/images.h"
#include "providers/docker/inventory.h"
#include "providers/docker/reach.h"
#include "providers/host/chore.h"
#include "providers/host/handle.h"
#include "providers/host/headroom.h"
#include "providers/host/sandbox_dir.h"

/* Neither a warm claim nor the probe of health queues behind a refill or a pull. */
enum lane { CREATING, CLAIMING, DESTROYING, LISTING, IMAGING, LANE_COUNT };
static const unsigned rooms[LANE_COUNT] = {
    [CREATING] = 4, [CLAIMING] = 8, [DESTROYING] = 4, [LISTING] = 2, [IMAGING] = 8
};

struct docker_provider {
    struct wb_provider provider;
    struct yard yard;
    uv_loop_t *loop;
    struct chores lanes[LANE_COUNT];
};

/* The arguments of whichever operation it is. */
struct order {
    const struct yard *yard;
    struct wb_provider_op *op;
    struct wb_sandbox *sandbox;
    const struct wb_sandbox_spec *spec;
    const struct wb_limits *limits;
    struct wb_listing *page;
    struct wb_fetch *fetch;
    struct wb_image *image;
    const char *recipe;
    const struct strings *kept;
};

static struct docker_provider *docker_of(struct wb_provider *provider) {
    return CONTAINER_OF(provider, struct docker_provider, provider);
}

static void on_complete(void *data) {
    struct wb_provider_op *op = data;
    op->done(op);
}

static void complete(struct wb_provider *provider, struct wb_provider_op *op) {
    work_defer(docker_of(provider)->loop, on_complete, op);
}

/* Clears the outcome, or completes the operation if its id is not fit for a path. */
static bool admit(struct wb_provider *provider, struct wb_provider_op *op,
                  const struct wb_sandbox *sandbox) {
    op->error = (struct wb_error){ 0 };
    if (sandbox_dir_name_is_valid(sandbox->id))
        return true;
    wb_fail(&op->error, WB_INVALID, "a sandbox's id consists of a-z, 0-9 and '-'");
    complete(provider, op);
    return false;
}

static void submit(struct wb_provider *provider, enum lane lane, chore_work *work,
                   struct order order) {
    order.yard = &docker_of(provider)->yard;
    chore_start(&docker_of(provider)->lanes[lane], order.op, work, &order, sizeof order);
}

static int work_create(void *arguments, struct wb_error *err) {
    const struct order *order = arguments;
    return assembly_build(order->yard, order->sandbox, order->spec, err);
}

static void create(struct wb_provider *provider, struct wb_provider_op *op,
                   struct wb_sandbox *sandbox, const struct wb_sandbox_spec *spec) {
    if (admit(provider, op, sandbox))
        submit(provider, CREATING, work_create,
               (struct order){ .op = op, .sandbox = sandbox, .spec = spec });
}

static int work_attach(void *arguments, struct wb_error *err) {
    const struct order *order = arguments;
    return order->op->stream = reach_through_engine(order->yard, order->sandbox->id, err);
}

static void attach(struct wb_provider *provider, struct wb_provider_op *op,
                   struct wb_sandbox *sandbox) {
    const struct yard *yard = &docker_of(provider)->yard;
    op->stream = -1;
    if (!admit(provider, op, sandbox))
        return;
    if (yard->link == LINK_EXEC) {
        submit(provider, CLAIMING, work_attach, (struct order){ .op = op, .sandbox = sandbox });
        return;
    }
    op->stream = sandbox_dir_connect(yard->sandboxes, sandbox->id, &sandbox->pid, &op->error);
    complete(provider, op);
}

static int work_narrow(void *arguments, struct wb_error *err) {
    const struct order *order = arguments;
    return caps_narrow(order->yard, order->sandbox, *order->limits, err);
}

static void narrow(struct wb_provider *provider, struct wb_provider_op *op,
                   struct wb_sandbox *sandbox, const struct wb_limits *limits) {
    if (!admit(provider, op, sandbox))
        return;
    if (handle_differs(sandbox, limits))
        submit(provider, CLAIMING, work_narrow,
               (struct order){ .op = op, .sandbox = sandbox, .limits = limits });
    else
        complete(provider, op);
}

static int work_destroy(void *arguments, struct wb_error *err) {
    const struct order *order = arguments;
    return inventory_remove(order->yard, order->sandbox->id, err);
}

/* The workload ends at once, however slow or dead the engine is. */
static void destroy(struct wb_provider *provider, struct wb_provider_op *op,
                    struct wb_sandbox *sandbox) {
    if (!admit(provider, op, sandbox))
        return;
    reach_dismiss(&docker_of(provider)->yard, sandbox->id);
    submit(provider, DESTROYING, work_destroy, (struct order){ .op = op, .sandbox = sandbox });
}

static int work_list(void *arguments, struct wb_error *err) {
    const struct order *order = arguments;
    return inventory_list(order->yard, order->page, err);
}

static void list(struct wb_provider *provider, struct wb_provider_op *op, struct wb_listing *page) {
    submit(provider, LISTING, work_list, (struct order){ .op = op, .page = page });
}

static int work_fetch(void *arguments, struct wb_error *err) {
    const struct order *order = arguments;
    return docker_image_fetch(order->yard->api, order->fetch, order->image, err);
}

static void fetch(struct wb_provider *provider, struct wb_provider_op *op, struct wb_fetch *wanted,
                  struct wb_image *image) {
    submit(provider, IMAGING, work_fetch,
           (struct order){ .op = op, .fetch = wanted, .image = image });
}

static int work_commit(void *arguments, struct wb_error *err) {
    const struct order *order = arguments;
    AUTO_FREE char *name = yard_name(order->yard, order->sandbox->id);
    return docker_image_commit(order->yard->api, name, order->recipe, order->image, err);
}

static void commit(struct wb_provider *provider, struct wb_provider_op *op,
                   struct wb_sandbox *sandbox, const char *recipe, struct wb_image *image) {
    if (admit(provider, op, sandbox))
        submit(provider, IMAGING, work_commit,
               (struct order){ .op = op, .sandbox = sandbox, .recipe = recipe, .image = image });
}

static int work_collect(void *arguments, struct wb_error *err) {
    const struct order *order = arguments;
    return docker_image_collect(order->yard->api, order->kept, err);
}

static void collect(struct wb_provider *provider, struct wb_provider_op *op,
                    const struct strings *kept) {
    submit(provider, IMAGING, work_collect, (struct order){ .op = op, .kept = kept });
}

static void abandon(struct wb_provider *provider) {
    docker_api_abandon(docker_of(provider)->yard.api);
}

static void docker_close(struct wb_provider *provider) {
    yard_done(&docker_of(provider)->yard);
    free(docker_of(provider));
}

static const struct wb_provider_vtable vtable = {
    .create = create,
    .attach = attach,
    .narrow = narrow,
    .destroy = destroy,
    .list = list,
    .fetch = fetch,
    .commit = commit,
    .collect = collect,
    .headroom = headroom_of_host,
    .abandon = abandon,
    .close = docker_close,
};

static const struct wb_capabilities capabilities = {
    .caps = { [WB_CAP_CPU] = WB_CAP_SETTABLE,
              [WB_CAP_MEMORY] = WB_CAP_SETTABLE,
              [WB_CAP_PIDS] = WB_CAP_SETTABLE,
              [WB_CAP_DISK] = WB_CAP_FIXED },
    .isolated = true,
    .always_fetches = true,
    .disk_in_memory = true,
};

struct wb_provider *docker_open(const struct wb_provider_context *context,
                                const struct provider_config *config, struct wb_error *err) {
    struct docker_provider *docker = NEW(struct docker_provider);
    docker->provider = (struct wb_provider){ &vtable, capabilities };
    for (int cap = 0; config->runtime && cap < WB_PROVIDER_CAPS; cap++)
        docker->provider.can.caps[cap] = WB_CAP_FIXED; /* runsc cannot update a container */
    docker->loop = context->loop;
    for (int lane = 0; lane < LANE_COUNT; lane++)
        docker->lanes[lane] = (struct chores){ .loop = context->loop, .room = rooms[lane] };
    if (yard_init(&docker->yard, context, config, err) == 0)
        return &docker->provider;
    docker_close(&docker->provider);
    return NULL;
}
