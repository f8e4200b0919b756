#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "config/image_name.h"
#include "loop/json.h"
#include "providers/docker/images_private.h"

static json_t *configured(const json_t *described, const char *key) {
    return json_object_get(json_object_get(described, "Config"), key);
}

static struct images_tag set_up_tag(const struct images *images, const char *base,
                                    const char *recipe) {
    AUTO_BUFFER struct buffer ingredients = { 0 };
    buffer_printf(&ingredients, "%s %s", base, recipe);
    return images_tag(images, "set-up", &ingredients);
}

/* A commit leaves out what was put into a volume. */
static int check_volumes(const json_t *base, struct wb_error *err) {
    static const char *const ours[] = { "", "etc", ".warmbox", NULL };
    const char *path;
    json_t *nothing;
    json_object_foreach(configured(base, "Volumes"), path, nothing) {
        const char *name = path + strspn(path, "/");
        AUTO_FREE char *first = xstrndup(name, strcspn(name, "/"));
        const char *rest = name + strlen(first);
        if (text_index(first, ours) >= 0 && !rest[strspn(rest, "/")])
            return wb_fail(err, WB_UNSUPPORTED,
                           "it declares a VOLUME at %.80s, where warmbox must add files: build it "
                           "without that",
                           path);
    }
    return 0;
}

int docker_image_fetch(struct docker_api *api, struct wb_fetch *fetch, struct wb_image *image,
                       struct wb_error *err) {
    struct images images = images_of(api, &fetch->abandoned);
    bool is_bare = fetch->name->kind == IMAGE_NONE;
    json_auto_t *base = NULL;
    json_auto_t *set_up = NULL;
    *image = (struct wb_image){ 0 };
    if (images_get_base(&images, fetch, &base, err) < 0 || check_volumes(base, err) < 0)
        return -1;
    const char *base_id = images_text(base, "Id");
    struct images_tag tag = set_up_tag(&images, base_id, fetch->recipe ?: "");
    if ((fetch->recipe && images_find(&images, tag.text, &set_up, err) < 0) ||
        images_fit(&images, images_text(set_up ?: base, "Id"), is_bare ? "/bin/bash" : NULL,
                   image->id, err) < 0)
        return -1;
    TEXT_COPY(image->digest, is_bare ? "" : base_id);
    image->env = json_to_strings(configured(base, "Env"));
    image->is_set_up = set_up != NULL;
    return 0;
}

/* A commit keeps each of the container's variables that it is not given. A name alone unsets. */
static json_t *env_without_containers(const struct strings *env, const json_t *container) {
    json_t *result = json_of_strings(env);
    json_auto_t *own = json_of_pairs(env);
    AUTO_STRINGS struct strings added = json_to_strings(configured(container, "Env"));
    for (size_t i = 0; i < added.count; i++) {
        added.items[i][strcspn(added.items[i], "=")] = '\0';
        if (!json_object_get(own, added.items[i]))
            json_array_append_new(result, json_string(added.items[i]));
    }
    return result;
}

/* It keeps the labels too, by which a later container could pass for the setup's sandbox. */
static json_t *labels_without_containers(const struct images *images, const char *from,
                                         const json_t *container) {
    json_t *result = json_pack("{ss ss}", DOCKER_OWNER_LABEL, docker_api_owner(images->api),
                               IMAGES_FROM_LABEL, from);
    const char *key;
    json_t *value;
    json_object_foreach(configured(container, "Labels"), key, value) {
        if (text_starts(key, "warmbox.") && !json_object_get(result, key))
            json_object_set_new(result, key, json_string(""));
    }
    return result;
}

/* The result is fitted anew, since the setup was root and may have changed the agent or `user`. */
int docker_image_commit(struct docker_api *api, const char *container, const char *recipe,
                        struct wb_image *image, struct wb_error *err) {
    struct images images = images_of(api, NULL);
    json_auto_t *described = NULL;
    if (docker_api_ask(api, "GET", NULL, &described, err, "/containers/%s/json", container) < 0)
        return -1;
    json_auto_t *config =
        json_pack("{so so}", "Env", env_without_containers(&image->env, described), "Labels",
                  labels_without_containers(&images, image->id, described));
    struct images_tag tag = set_up_tag(&images, image->digest, recipe);
    json_auto_t *set_up = NULL;
    if (images_snapshot(&images, container, config, &tag, err) < 0 ||
        images_inspect(&images, tag.text, &set_up, err) < 0 ||
        images_fit(&images, images_text(set_up, "Id"), NULL, image->id, err) < 0)
        return -1;
    image->is_set_up = true;
    return 0;
}
