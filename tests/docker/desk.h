/* desk.h: what a test of the engine's API or images works with. Each is an owner of its own. */
#pragma once

#include "docker/engine.h"
#include "e2e/harness.h"
#include "providers/docker/images.h"
#include "support/images.h"

#define DESK(suite, name) Test(suite, name, .init = desk_begin, .fini = desk_end)

extern struct desk {
    char folder[128];
    char owner[32];
    const char *host;
    struct docker_api *api;
    struct wb_error err;
} desk;

void desk_begin(void);
void desk_end(void);
void desk_connect(const char *host);

#define EXPECT_OK(result) cr_assert_geq(result, 0, "%s", desk.err.message)
#define EXPECT_FAILURE(result, expected, words)                                                    \
    do {                                                                                           \
        cr_assert_lt(result, 0, "it did not fail");                                                \
        cr_assert_eq(desk.err.code, expected, "code %d: %s", desk.err.code, desk.err.message);     \
        EXPECT_TEXT(desk.err.message, words);                                                      \
    } while (0)

/* Like the harness's, whatever these return lasts until the test ends. Bodies have ' for ". */

const json_t *engine_ask(const char *method, const char *path, const char *body);
bool engine_has_image(const char *name);
size_t our_images(void);
size_t our_fittings(void);

/* A tiny image, or busybox with one more layer, that no other test has. */
struct test_image *small_image(void);
struct test_image *busybox_image(void);
/* Gives it to the engine as its user would, and returns its name. */
const char *user_loads(const struct test_image *image);

int try_fetch(const char *name, struct wb_fetch *options, struct wb_image **image);
struct wb_image *fetch_with(const char *name, struct wb_fetch *options);
#define FETCH(name, ...) fetch_with(name, &(struct wb_fetch){ __VA_ARGS__ })
void collect_but(const char *const *ids);

/* `settings` are further members of the request, each after a comma. Returns the id. */
const char *container_of(const char *image, const char *script, const char *settings);
/* Starts it, and returns its output once it has ended well. */
const char *run_container(const char *id);
/* The same in a new container of the image, which is then removed. */
const char *run_in(const char *image, const char *script);
