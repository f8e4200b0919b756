/* Adds our layer to an image, in a container that is never started: nothing of the image runs. The
 * engine puts each entry in place of whatever is there, a link included. */
#include <unistd.h>

#include "base/fd.h"
#include "base/memory.h"
#include "base/text.h"
#include "image/accounts.h"
#include "loop/json.h"
#include "providers/docker/images_private.h"
#include "providers/host/launcher.h"

enum { USER_ID = 1000 };

struct fitting {
    const struct images *images;
    const char *from, *shell;
    struct buffer agent;
    json_t *config; /* of the result */
    struct images_tag tag;
    char container[80];
};

static void fitting_done(struct fitting *fitting) {
    buffer_done(&fitting->agent);
    json_decref(fitting->config);
}

static int read_agent(struct buffer *agent, struct wb_error *err) {
    AUTO_FD int fd = launcher_load_static_agent(err);
    if (fd < 0)
        return -1;
    size_t size = (size_t)lseek(fd, 0, SEEK_END);
    if (pread(fd, buffer_reserve(agent, size), size, 0) != (ssize_t)size)
        return wb_fail_errno(err, "read the agent");
    buffer_commit(agent, size);
    return 0;
}

static void pack_layer(const struct fitting *fitting, const char *their_passwd,
                       const char *their_group, struct buffer *tar) {
    AUTO_BUFFER struct buffer passwd = { 0 };
    AUTO_BUFFER struct buffer group = { 0 };
    accounts_passwd(&passwd, their_passwd, fitting->shell ?: "");
    accounts_group(&group, their_group);
    const struct buffer *agent = &fitting->agent;
    const struct images_entry layer[] = {
        { ".warmbox", .mode = 0755 },
        { &DOCKER_AGENT_PATH[1], .mode = 0555, .bytes = agent->data, .size = agent->size },
        { "etc", .mode = 0755 },
        { "etc/group", .mode = 0644, .bytes = group.data, .size = group.size },
        { "etc/passwd", .mode = 0644, .bytes = passwd.data, .size = passwd.size },
        { "home", .mode = 0755 },
        { "home/user", .mode = 0755, .owner = USER_ID },
        { "run", .mode = 0755 },
        { "tmp", .mode = 01777 },
        { "workspace", .mode = 0755, .owner = USER_ID },
        { 0 },
    };
    images_pack(tar, layer);
}

/* The config names the image, which settles what the layer takes from it. */
static void choose_tag(struct fitting *fitting) {
    AUTO_BUFFER struct buffer ingredients = { 0 };
    fitting->config = json_pack("{ss ss s{s[s]} s{ss ss ss}}", "User", "1000:1000", "WorkingDir",
                                "/workspace", "Healthcheck", "Test", "NONE", "Labels",
                                DOCKER_OWNER_LABEL, docker_api_owner(fitting->images->api),
                                IMAGES_FROM_LABEL, fitting->from, IMAGES_FITTING_LABEL, "");
    json_object_set_new(json_object_get(fitting->config, "Labels"), DOCKER_BARE_LABEL,
                        json_string(fitting->shell ? "yes" : "")); /* no other's shell is given */
    json_append(&ingredients, fitting->config);
    pack_layer(fitting, "", "", &ingredients);
    fitting->tag = images_tag(fitting->images, "fitted", &ingredients);
}

/* The owner's label, which it could inherit, is emptied: it is no sandbox, and so no orphan. */
static int create_container(struct fitting *fitting, struct wb_error *err) {
    const struct images *images = fitting->images;
    json_auto_t *request = json_pack(
        "{ss s[s] ss ss s{ss ss} s{ss}}", "Image", fitting->from, "Entrypoint", DOCKER_AGENT_PATH,
        "User", "0:0", "WorkingDir", "/", "Labels", DOCKER_OWNER_LABEL, "", IMAGES_FITTING_LABEL,
        docker_api_owner(images->api), "HostConfig", "NetworkMode", "none");
    struct docker_call call = { .method = "POST",
                                .path = "/containers/create",
                                .json = request,
                                .abandoned = images->abandoned };
    json_auto_t *reply = NULL;
    if (docker_api_call(images->api, &call, &reply, err) < 0)
        return -1;
    TEXT_COPY(fitting->container, images_text(reply, "Id"));
    return 0;
}

/* If this fails, a collection will do it. An engine that hangs must not hold up a shutdown. */
static void remove_container(const struct fitting *fitting) {
    AUTO_FREE char *path = xasprintf("/containers/%s?v=1&force=1", fitting->container);
    struct docker_call call = { .method = "DELETE",
                                .path = path,
                                .abandoned = fitting->images->abandoned };
    (void)docker_api_call(fitting->images->api, &call, NULL, &(struct wb_error){ 0 });
}

static int choose_shell(struct fitting *fitting, struct wb_error *err) {
    AUTO_FREE char *path = xasprintf("/containers/%s/archive?path=/bin/bash", fitting->container);
    struct docker_call call = { .method = "HEAD",
                                .path = path,
                                .abandoned = fitting->images->abandoned };
    bool has_bash = docker_api_call(fitting->images->api, &call, NULL, err) == 0;
    fitting->shell = has_bash ? "/bin/bash" : "/bin/sh";
    return call.status ? 0 : -1;
}

static int put_layer(struct fitting *fitting, struct wb_error *err) {
    const struct images *images = fitting->images;
    AUTO_BUFFER struct buffer passwd = { 0 };
    AUTO_BUFFER struct buffer group = { 0 };
    if ((!fitting->shell && choose_shell(fitting, err) < 0) ||
        images_read_file(images, fitting->container, "/etc/passwd", &passwd, err) < 0 ||
        images_read_file(images, fitting->container, "/etc/group", &group, err) < 0)
        return -1;
    AUTO_BUFFER struct buffer tar = { 0 };
    pack_layer(fitting, buffer_text(&passwd), buffer_text(&group), &tar);
    AUTO_FREE char *path = xasprintf("/containers/%s/archive?path=/", fitting->container);
    return images_send(images, "PUT", path, &tar, err);
}

static int make(struct fitting *fitting, json_t **fitted, struct wb_error *err) {
    const struct images *images = fitting->images;
    if (create_container(fitting, err) < 0)
        return -1;
    bool is_made =
        put_layer(fitting, err) == 0 &&
        images_snapshot(images, fitting->container, fitting->config, &fitting->tag, err) == 0;
    remove_container(fitting);
    return is_made ? images_inspect(images, fitting->tag.text, fitted, err) : -1;
}

int images_fit(const struct images *images, const char *from, const char *shell,
               char id[WB_DIGEST_SIZE], struct wb_error *err) {
    __attribute__((cleanup(fitting_done))) struct fitting fitting = { .images = images,
                                                                      .from = from,
                                                                      .shell = shell };
    if (read_agent(&fitting.agent, err) < 0)
        return -1;
    choose_tag(&fitting);
    json_auto_t *fitted = NULL;
    int found = images_find(images, fitting.tag.text, &fitted, err);
    if (found < 0 || (!found && make(&fitting, &fitted, err) < 0))
        return wb_explain(err, "add the agent to it");
    text_copy(id, WB_DIGEST_SIZE, images_text(fitted, "Id"));
    return 0;
}
