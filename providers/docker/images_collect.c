/* Removes what is ours and no longer needed. Nothing is forced, and no parent is pruned with its
 * child, so the engine itself refuses to give up what a container uses or the user has. */
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "loop/json.h"
#include "providers/docker/images_private.h"

#define NO_TAG "<none>:<none>" /* before API 1.43 */

/* Returns 1 once it has gone, and 0 if it is in use. */
static int remove_one(const struct images *images, const char *kind, const char *name,
                      const char *query, struct wb_error *err) {
    struct wb_error failure;
    if (docker_api_ask(images->api, "DELETE", NULL, NULL, &failure, "/%s/%s?%s", kind, name,
                       query) == 0 ||
        failure.code == WB_NOT_FOUND)
        return 1;
    if (failure.code == WB_CONFLICT)
        return 0;
    *err = failure;
    return -1;
}

/* No fetch runs beside a collection, so each of these was left by one that was cut short. */
static int remove_fittings(const struct images *images, struct wb_error *err) {
    AUTO_FREE char *filter =
        xasprintf("{\"label\":[\"" IMAGES_FITTING_LABEL "=%s\"]}", docker_api_owner(images->api));
    AUTO_FREE char *escaped = docker_api_escape(filter);
    json_auto_t *containers = NULL;
    int result = docker_api_ask(images->api, "GET", NULL, &containers, err,
                                "/containers/json?all=1&filters=%s", escaped);
    for (size_t i = 0; result >= 0 && i < json_array_size(containers); i++)
        result = remove_one(images, "containers", images_text(json_array_get(containers, i), "Id"),
                            "v=1&force=1", err);
    return result;
}

static const char *label_of(const json_t *image, const char *key) {
    return images_text(json_object_get(image, "Labels"), key);
}

static bool is_our_tag(const struct images *images, const char *tag) {
    return text_starts(tag, images->repository) && tag[strlen(images->repository)] == ':';
}

/* An image loses its tag when two fetches make it at once, and the later one takes the tag. */
static bool is_our_stray(const struct images *images, const json_t *image) {
    json_auto_t *described = NULL;
    return text_equal(label_of(image, DOCKER_OWNER_LABEL), docker_api_owner(images->api)) &&
           images_inspect(images, images_text(image, "Id"), &described, &(struct wb_error){ 0 }) ==
               0 &&
           text_equal(images_text(described, "Comment"), images->signature);
}

/* What to remove it by: nothing, if it is not ours. */
static struct strings our_names(const struct images *images, const json_t *image) {
    AUTO_STRINGS struct strings tags = json_to_strings(json_object_get(image, "RepoTags"));
    struct strings names = { 0 };
    for (size_t i = 0; i < tags.count; i++)
        if (is_our_tag(images, tags.items[i]))
            strings_push(&names, xstrdup(tags.items[i]));
    if ((tags.count == 0 || text_equal(tags.items[0], NO_TAG)) && is_our_stray(images, image))
        strings_push(&names, xstrdup(images_text(image, "Id")));
    return names;
}

struct collection {
    struct images images;
    json_t *all;      /* {id: image} */
    json_t *children; /* {id: how many of the images that remain were made from it} */
    json_t *kept;     /* {id: true} */
};

static json_int_t count_children(struct collection *collection, const char *id, int change) {
    json_int_t count = json_integer_value(json_object_get(collection->children, id)) + change;
    json_object_set_new(collection->children, id, json_integer(count));
    return count;
}

/* Returns 1 if it is no longer ours to keep, and 0 if it stays. */
static int release(struct collection *collection, const json_t *image, struct wb_error *err) {
    const char *id = images_text(image, "Id");
    if (!image || json_object_get(collection->kept, id) || count_children(collection, id, 0) > 0)
        return 0;
    AUTO_STRINGS struct strings names = our_names(&collection->images, image);
    int result = names.count > 0;
    for (size_t i = 0; result > 0 && i < names.count; i++)
        result = remove_one(&collection->images, "images", names.items[i], "noprune=1", err);
    return result;
}

/* Goes from an image to what it was made from, for as long as each can go. */
static int release_line(struct collection *collection, const char *id, struct wb_error *err) {
    int result;
    for (json_t *image;
         (result = release(collection, image = json_object_get(collection->all, id), err)) > 0;) {
        json_object_del(collection->all, id);
        id = label_of(image, IMAGES_FROM_LABEL);
        count_children(collection, id, -1);
    }
    return result;
}

static int remove_images(struct collection *collection, struct wb_error *err) {
    json_auto_t *list = NULL;
    int result =
        docker_api_ask(collection->images.api, "GET", NULL, &list, err, "/images/json?all=1");
    if (result < 0 && err->code == WB_NOT_FOUND) /* containerd's store, during another's removal */
        err->code = WB_UNAVAILABLE;
    size_t i;
    json_t *image;
    json_array_foreach(list, i, image) {
        json_object_set(collection->all, images_text(image, "Id"), image);
        count_children(collection, label_of(image, IMAGES_FROM_LABEL), +1);
    }
    for (i = 0; result == 0 && i < json_array_size(list); i++)
        result = release_line(collection, images_text(json_array_get(list, i), "Id"), err);
    return result;
}

int docker_image_collect(struct docker_api *api, const struct strings *kept, struct wb_error *err) {
    json_auto_t *all = json_object();
    json_auto_t *children = json_object();
    json_auto_t *kept_ids = json_object();
    for (size_t i = 0; i < kept->count; i++)
        json_object_set_new(kept_ids, kept->items[i], json_true());
    struct collection collection = { images_of(api, NULL), all, children, kept_ids };
    return remove_fittings(&collection.images, err) < 0 ? -1 : remove_images(&collection, err);
}
