/* Any tree, after any edits, restores to an equal tree. edit.py makes both from a seed. */
#include <inttypes.h>

#include "workspace/volume.h"

enum { ROUNDS = 8, SAVES_IN_A_ROUND = 3 };

extern const char edit_program[];

struct story {
    uint64_t seed;
    unsigned round;
    const struct session *session;
    const char *manifest; /* what the volume must be */
};

/* The last save of a round holds few edits, so that no other change covers for a missed one. */
static void edit(struct story *story) {
    const char *const counts[SAVES_IN_A_ROUND] = { story->round == 0 ? "150" : "20", "10", "3" };
    for (unsigned save = 0; save < SAVES_IN_A_ROUND; save++) {
        const char *seed = format("%" PRIu64 ".%u.%u", story->seed, story->round, save);
        run_python(story->session, edit_program, ARGV(seed, counts[save]));
    }
    const char *before = story->manifest;
    story->manifest = manifest_of(story->session);
    cr_assert_str_neq(story->manifest, before);
}

static void by_kill(struct story *story) {
    restore_after_kill(story->session);
}

static void by_hibernation(struct story *story) {
    restore_after_hibernation(story->session);
}

static void by_fork(struct story *story) {
    const struct session *source = story->session;
    story->session = session_from(api("POST", under(source, "fork"), "{}"));
    destroy(source);
}

static void by_rollback(struct story *story) {
    const char *checkpoint = text_at(get(story->session->path), "checkpoint");
    run_python(story->session, edit_program, ARGV(format("%u", story->round), "30"));
    EXPECT(
        api("POST", under(story->session, "rollback"), format("{'checkpoint': '%s'}", checkpoint)),
        200, "{'state': 'running'}");
}

static const struct {
    const char *name;
    void (*restore)(struct story *story);
} ways[] = {
    { "a kill", by_kill },
    { "a fork", by_fork },
    { "a rollback", by_rollback },
    { "a hibernation", by_hibernation },
};

static void expect_equal_trees(const char *storage, uint64_t seed) {
    SERVE(.native = format("storage: %s", storage),
          .template = POOL_OF(1) ", idle: {suspend: never, hibernate: never}");
    struct story story = { .seed = seed, .session = create("{}"), .manifest = "" };
    for (; story.round < ROUNDS; story.round++) {
        size_t way = story.round % COUNT_OF(ways);
        edit(&story);
        ways[way].restore(&story);
        expect_manifest(
            story.session, story.manifest,
            format("seed %" PRIu64 ", round %u, after %s", seed, story.round, ways[way].name));
    }
}

static uint64_t seed_or(uint64_t fallback) {
    const char *text = getenv("WARMBOX_TEST_SEED");
    return text ? strtoull(text, NULL, 10) : fallback;
}

E2E(trees, on_the_default_volume_any_tree_after_any_edits_restores_to_an_equal_one) {
    expect_equal_trees("auto", seed_or(1));
}

E2E(trees, on_a_tmpfs_any_tree_after_any_edits_restores_to_an_equal_one) {
    expect_equal_trees("memory", seed_or(2));
}
