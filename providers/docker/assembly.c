#include "providers/docker/assembly.h"

#include "base/fd.h"
#include "base/memory.h"
#include "providers/docker/blueprint.h"
#include "providers/docker/caps.h"
#include "providers/docker/inventory.h"
#include "providers/docker/reach.h"
#include "providers/docker/streams.h"
#include "providers/host/handle.h"
#include "providers/host/sandbox_dir.h"
#include "wire/launch.h"

/* Takes `body`. Returns the container's streams, which it has had from its first moment. */
static int run(struct docker_api *api, const char *name, json_t *body, struct wb_error *err) {
    AUTO_FREE char *path =
        xasprintf("/containers/%s/attach?stream=1&stdin=1&stdout=1&stderr=1", name);
    if (docker_api_ask(api, "POST", body, NULL, err, "/containers/create?name=%s", name) < 0)
        return -1;
    AUTO_FD int streams =
        docker_api_hijack(api, &(struct docker_call){ .method = "POST", .path = path }, err);
    if (streams < 0 ||
        docker_api_ask(api, "POST", NULL, NULL, err, "/containers/%s/start", name) < 0)
        return -1;
    return fd_take(&streams);
}

/* Returns the usher's streams: the volume stays mounted while they are open. */
static int make_volume(struct blueprint *plan, struct wb_error *err) {
    struct docker_api *api = plan->yard->api;
    AUTO_FREE char *name = xasprintf("%s" USHER_SUFFIX, plan->name);
    if (docker_api_ask(api, "POST", blueprint_volume(plan), &plan->volume, err, "/volumes/create") <
        0)
        return -1;
    if (!json_is_string(json_object_get(plan->volume, "Mountpoint")))
        return wb_fail(err, WB_SYSTEM, "the Docker engine does not say where it is mounted");
    AUTO_FD int usher = run(api, name, blueprint_usher(plan), err);
    return usher < 0 || streams_await_ready(usher, err) < 0 ? -1 : fd_take(&usher);
}

static int start_agent(const struct blueprint *plan, int dir, struct wb_error *err) {
    const struct yard *yard = plan->yard;
    AUTO_FD int handover = -1;
    if (yard->link == LINK_SOCKET && (handover = reach_open_handover(dir, err)) < 0)
        return -1;
    AUTO_FD int streams = run(yard->api, plan->name, blueprint_container(plan), err);
    if (streams < 0 ||
        (handover >= 0 && reach_hand_over(yard, plan->id, handover, streams, err) < 0) ||
        streams_await_ready(streams, err) < 0)
        return -1;
    return caps_settle(yard, plan->name, &plan->spec->limits, err);
}

/* Otherwise a commit would succeed, and keep nothing. */
static int check_witness(const struct blueprint *plan, struct wb_error *err) {
    if (docker_api_ask(plan->yard->api, "HEAD", NULL, NULL, err,
                       "/containers/%s/archive?path=" LAUNCH_WITNESS, plan->name) == 0)
        return 0;
    if (err->code != WB_NOT_FOUND)
        return -1;
    return wb_fail(err, WB_UNSUPPORTED,
                   "the runtime hides from the engine what is written to the root: give runsc "
                   "--overlay2=none, or build the image beforehand");
}

static int build(struct blueprint *plan, int dir, struct wb_error *err) {
    if (docker_api_ask(plan->yard->api, "GET", NULL, &plan->image, err, "/images/%s/json",
                       plan->spec->image) < 0)
        return -1;
    AUTO_FD int usher = make_volume(plan, err);
    if (usher < 0)
        return wb_explain(err, "make the sandbox's volume");
    if (start_agent(plan, dir, err) < 0)
        return wb_explain(err, "start the sandbox's container");
    if (plan->spec->for_setup && check_witness(plan, err) < 0)
        return -1;
    return inventory_remove_scaffold(plan->yard, plan->id, err);
}

int assembly_build(const struct yard *yard, struct wb_sandbox *sandbox,
                   const struct wb_sandbox_spec *spec, struct wb_error *err) {
    if (!*spec->image)
        return wb_fail(err, WB_INVALID, "a container needs an image that has been fetched");
    if (caps_check(&spec->limits, err) < 0 || watch_renew(yard->watch, 0, err) < 0 ||
        watch_check_caps(yard->watch, err) < 0)
        return -1;
    AUTO_FD int dir = sandbox_dir_make(yard->sandboxes, sandbox->id, err);
    AUTO_FREE char *name = yard_name(yard, sandbox->id);
    struct blueprint plan = { .yard = yard, .id = sandbox->id, .name = name, .spec = spec };
    int result = dir < 0 ? -1 : build(&plan, dir, err);
    json_decref(plan.image);
    json_decref(plan.volume);
    handle_remember(sandbox, &spec->limits);
    return result;
}
