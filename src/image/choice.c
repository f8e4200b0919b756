#include "image/choice.h"

#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "config/image_name.h"
#include "image/blueprint.h"

#define HOST_PLATFORM "linux/" HOST_ARCHITECTURE
#define MAX_LISTED 400 /* bytes of a message */

enum fit { FIT_NONE, FIT_UNSTATED, FIT_OTHER_VARIANT, FIT_EXACT };

static void add_to_list(struct buffer *list, const char *item) {
    if (list->size < MAX_LISTED)
        buffer_printf(list, "%s%.200s", list->size ? ", " : "", item);
}

static char *spell_platform(const json_t *platform) {
    const char *variant = document_text(platform, "variant");
    return xasprintf("%.20s/%.20s%s%.20s", document_text(platform, "os"),
                     document_text(platform, "architecture"), *variant ? "/" : "", variant);
}

static enum fit fit_of(const json_t *platform) {
    const char *os = document_text(platform, "os");
    const char *architecture = document_text(platform, "architecture");
    const char *variant = document_text(platform, "variant");
    if ((*os && !text_equal(os, "linux")) ||
        (*architecture && !text_equal(architecture, HOST_ARCHITECTURE)))
        return FIT_NONE;
    if (!*architecture)
        return FIT_UNSTATED;
    return !*variant || text_equal(variant, HOST_VARIANT) ? FIT_EXACT : FIT_OTHER_VARIANT;
}

int choice_check_platform(const json_t *config, struct wb_error *err) {
    AUTO_FREE char *platform = spell_platform(config);
    if (fit_of(config) == FIT_NONE)
        return wb_fail(err, WB_UNSUPPORTED, "it is for %s, and this host is " HOST_PLATFORM,
                       platform);
    return 0;
}

static const char *annotation(const json_t *descriptor, const char *key) {
    return document_text(json_object_get(descriptor, "annotations"), key);
}

/* BuildKit lists these beside the images that they describe. */
static bool is_attestation(const json_t *descriptor) {
    return *annotation(descriptor, "vnd.docker.reference.type") ||
           *annotation(descriptor, "io.containerd.manifest.subject") ||
           text_equal(document_text(json_object_get(descriptor, "platform"), "os"), "unknown");
}

const json_t *choice_by_platform(const json_t *manifests, struct wb_error *err) {
    AUTO_BUFFER struct buffer offered = { 0 };
    const json_t *best = NULL, *descriptor;
    enum fit best_fit = FIT_NONE;
    size_t i;
    json_array_foreach(manifests, i, descriptor) {
        const json_t *platform = json_object_get(descriptor, "platform");
        if (is_attestation(descriptor))
            continue;
        AUTO_FREE char *spelt = spell_platform(platform);
        add_to_list(&offered, spelt);
        if (fit_of(platform) > best_fit) {
            best = descriptor;
            best_fit = fit_of(platform);
        }
    }
    if (!best)
        wb_fail(err, WB_NOT_FOUND, "it has no image for " HOST_PLATFORM ", only for: %s",
                offered.data ?: "nothing");
    return best;
}

static const char *identity_of(const json_t *image) {
    return *document_text(image, "digest") ? document_text(image, "digest")
                                           : document_text(image, "Config");
}

static void add_name(struct strings *names, const char *name) {
    if (name && *name)
        strings_push(names, xstrdup(name));
}

/* The first is the one to show. */
static struct strings names_of(const json_t *image) {
    struct strings names = { 0 };
    const json_t *tag;
    size_t i;
    json_array_foreach(json_object_get(image, "RepoTags"), i, tag)
        add_name(&names, json_string_value(tag));
    add_name(&names, annotation(image, "io.containerd.image.name"));
    add_name(&names, annotation(image, "org.opencontainers.image.ref.name"));
    strings_push(&names, xstrdup(identity_of(image)));
    return names;
}

static char *spell_in_full(const char *text) {
    struct image_name name;
    struct wb_error ignored;
    return image_name_parse(text, "", &name, &ignored) < 0 ? xstrdup(text)
                                                           : image_name_spell(&name);
}

static bool answers_to(const json_t *image, const char *choice) {
    AUTO_STRINGS struct strings names = names_of(image);
    AUTO_FREE char *wanted = spell_in_full(choice);
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i], *colon = strrchr(name, ':');
        AUTO_FREE char *full = spell_in_full(name);
        if (text_equal(full, wanted) || (colon && text_equal(colon + 1, choice)))
            return true;
    }
    return false;
}

static bool same_name(const json_t *a, const json_t *b) {
    AUTO_STRINGS struct strings of_a = names_of(a);
    AUTO_STRINGS struct strings of_b = names_of(b);
    return (of_a.count == 1 && of_b.count == 1) || text_equal(of_a.items[0], of_b.items[0]);
}

/* One image may be listed under several names, or once for each of its platforms. */
static bool are_one_image(const json_t *images) {
    const json_t *first = json_array_get(images, 0), *image;
    size_t i;
    json_array_foreach(images, i, image) {
        const json_t *platform = json_object_get(image, "platform");
        bool is_sibling = platform && same_name(first, image) &&
                          !json_equal(platform, json_object_get(first, "platform"));
        if (!is_sibling && !text_equal(identity_of(first), identity_of(image)))
            return false;
    }
    return true;
}

static struct buffer list_names(const json_t *images) {
    struct buffer list = { 0 };
    const json_t *image;
    size_t i;
    json_array_foreach(images, i, image) {
        AUTO_STRINGS struct strings names = names_of(image);
        if (!is_attestation(image))
            add_to_list(&list, names.items[0]);
    }
    return list;
}

const json_t *choice_by_name(const json_t *images, const char *choice, struct wb_error *err) {
    json_auto_t *matches = json_array();
    json_t *image;
    size_t i;
    json_array_foreach(images, i, image)
        if (!is_attestation(image) && (!*choice || answers_to(image, choice)))
            json_array_append(matches, image);
    bool found = json_array_size(matches) > 0;
    if (found && are_one_image(matches))
        return choice_by_platform(matches, err);
    AUTO_BUFFER struct buffer list = list_names(found ? matches : images);
    if (found)
        wb_fail(err, WB_INVALID,
                "it holds several images; choose one, as oci:PATH:NAME or "
                "docker-archive:PATH:NAME, of: %s",
                list.data);
    else if (list.data)
        wb_fail(err, WB_NOT_FOUND, "it holds no image named %.100s, only: %s", choice, list.data);
    else
        wb_fail(err, WB_NOT_FOUND, "it holds no image");
    return NULL;
}
