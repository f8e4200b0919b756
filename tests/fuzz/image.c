/* The names of images, and what comes from a registry. */
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/purge.h"
#include "config/image_name.h"
#include "fuzz/fuzz.h"
#include "image/blueprint.h"
#include "image/challenge.h"
#include "image/choice.h"
#include "image/unpack.h"

bool fuzz_image_name(struct input input) {
    AUTO_FREE char *text = take_text(&input);
    struct image_name name, again;
    struct wb_error err = { 0 };
    if (image_name_parse(text, "/folder", &name, &err) < 0)
        return refused(&err);
    if (name.kind == IMAGE_PATH) {
        REQUIRE(*name.path == '/');
        return true;
    }
    AUTO_FREE char *spelt = image_name_spell(&name);
    REQUIRE(!strpbrk(spelt, " ?#%&\\\"") && !strstr(spelt, "/.") && !strstr(spelt, "//"));
    if (image_name_parse(spelt, "/folder", &again, &err) == 0 && again.kind == IMAGE_REGISTRY)
        REQUIRE(text_equal(name.host, again.host) && text_equal(name.repository, again.repository));
    return true;
}

bool fuzz_challenge(struct input input) {
    AUTO_FREE char *header = take_line(&input);
    AUTO_CHALLENGE struct challenge best = { 0 };
    challenge_read(&best, header);
    REQUIRE(best.scheme != CHALLENGE_NONE || (!best.realm && !best.service));
    REQUIRE(!best.realm || strlen(best.realm) < strlen(header));
    return best.scheme != CHALLENGE_NONE;
}

static void check_blob(const struct blob *blob) {
    REQUIRE(digest_is_valid(blob->digest.text) &&
            strstr(blob->path, DIGEST_HEX(blob->digest.text)));
}

static int read_documents(struct blueprint *blueprint, struct input input, struct wb_error *err) {
    AUTO_FREE char *line = take_line(&input);
    json_auto_t *manifest = json_loads(line, JSON_ALLOW_NUL, NULL);
    const json_t *listed = json_object_get(manifest, "manifests");
    struct blob config;
    if (listed)
        return choice_by_platform(listed, err) && choice_by_name(listed, "v1", err) ? 0 : -1;
    if (blueprint_read_manifest(blueprint, manifest, &config, err) < 0)
        return -1;
    check_blob(&config);
    buffer_append(&blueprint->config, input.bytes, input.size);
    return blueprint_read_config(blueprint, err);
}

/* An index; or a manifest, and on the next line its config. */
bool fuzz_manifest(struct input input) {
    __attribute__((cleanup(blueprint_done))) struct blueprint blueprint = { 0 };
    struct wb_error err = { 0 };
    if (read_documents(&blueprint, input, &err) < 0)
        return refused(&err);
    for (size_t i = 0; i < blueprint.layer_count; i++) {
        check_blob(&blueprint.layers[i].blob);
        REQUIRE(digest_is_valid(blueprint.layers[i].diff_id.text));
    }
    for (size_t i = 0; i < blueprint.env.count; i++)
        REQUIRE(strchr(blueprint.env.items[i], '=') > blueprint.env.items[i]);
    return true;
}

static struct timespec changed_at(int folder, const char *name) {
    struct stat status;
    REQUIRE(fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0);
    return status.st_ctim;
}

static bool is_untouched(int folder, const char *name, struct timespec before) {
    struct timespec now = changed_at(folder, name);
    return now.tv_sec == before.tv_sec && now.tv_nsec == before.tv_nsec;
}

bool fuzz_layer(struct input input) {
    static const struct wb_fetch fetch;
    AUTO_FREE char *path = xasprintf("%s/warmbox-fuzz-XXXXXX", getenv("TMPDIR") ?: "/tmp");
    REQUIRE(mkdtemp(path));
    AUTO_FD int folder = open(path, O_RDONLY | O_DIRECTORY);
    AUTO_FD int top = folder_open(folder, "layer", 0700);
    REQUIRE(top >= 0 && file_replace(folder, "beside", "", 0600) == 0);
    const struct timespec listed = changed_at(folder, "."), written = changed_at(folder, "beside");

    AUTO_FLOW struct flow *tar = flow_of_memory(input.bytes, input.size);
    struct wb_error err = { 0 };
    bool accepted = layer_unpack(tar, top, 0, &fetch, &err) == 0 || refused(&err);
    REQUIRE(is_untouched(folder, ".", listed) && is_untouched(folder, "beside", written));
    REQUIRE(purge_tree(AT_FDCWD, path, NEVER) == 0);
    return accepted;
}
