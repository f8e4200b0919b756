/* A store that has lost something, is full, or has been killed. */
#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/strings.h"
#include "unit/checkpoint/rig.h"

TestSuite(faults, .init = rig_begin, .fini = rig_end);

static struct saving *save_sample(void) {
    put_noise("tmp/large", 1, 100 * KIB);
    put_text("tmp/small", "small");
    return must_save(NULL);
}

static struct strings object_keys(void) {
    struct strings keys = { 0 };
    AUTO_FREE char *lines = xstrdup(ask("keys 'wb:1:object:*'"));
    for (char *rest = lines, *key; (key = strsep(&rest, "\n"));)
        strings_push(&keys, xstrdup(key));
    cr_assert_geq(keys.count, 3);
    return keys;
}

static void expect_lost(const struct saving *saved, const char *how) {
    const struct wb_error *error = &read_finish(read_begin(saved, CHECKPOINT_VOLUME, NULL))->error;
    cr_expect(error->code == WB_CHECKPOINT_LOST && strstr(error->message, how), "%s",
              error->message);
}

Test(faults, any_missing_object_is_noticed_and_a_later_save_stores_it_again) {
    struct saving *first = save_sample();
    uint64_t used = used_bytes();
    AUTO_STRINGS struct strings keys = object_keys();
    for (size_t i = 0; i < keys.count; i++) {
        ask("del %s", keys.items[i]);
        expect_lost(first, "is missing");
        let_go(save_sample());
        expect_noise(first, "/tmp/large", 1, 100 * KIB);
    }
    cr_expect_eq(used_bytes(), used);
}

Test(faults, any_damaged_object_is_noticed_and_a_later_save_replaces_it) {
    struct saving *saved = save_sample();
    AUTO_STRINGS struct strings keys = object_keys();
    for (size_t i = 0; i < keys.count; i++) {
        const char *key = keys.items[i];
        long last = strtol(ask("strlen %s", key), NULL, 10) - 1;
        long places[] = { 0, 1, 2, last };
        for (size_t at = 0; at < COUNT_OF(places); at++) {
            ask("bitfield %s incrby u8 '#%ld' 1", key, places[at]);
            expect_lost(saved, "is damaged");
            let_go(save_sample());
        }
    }
    expect_noise(saved, "/tmp/large", 1, 100 * KIB);
}

Test(faults, a_save_on_a_tree_that_redis_has_lost_says_so) {
    put_noise("tmp/large", 1, MIB);
    struct saving *parent = must_save(NULL);
    ask("flushall");
    put_text("workspace/new", "new");
    cr_expect_eq(try_save(parent)->error.code, WB_CHECKPOINT_LOST);
    cr_expect_eq(try_save(parent)->error.code, WB_CHECKPOINT_LOST, "even with no change");
    cr_expect_eq(used_bytes(), 0);
}

/* Adds ever smaller files until not even a tiny one fits. */
static struct saving *fill(struct saving *saved) {
    unsigned count = 0;
    for (size_t size = 512 * KIB; size > 0;) {
        AUTO_FREE char *path = xasprintf("workspace/%03u", count++);
        put_noise(path, count, size);
        struct saving *next = try_save(saved);
        if (next->error.code == WB_OK)
            saved = next;
        else
            size /= 4;
        cr_assert(next == saved || next->error.code == WB_STORE_FULL, "%s", next->error.message);
    }
    return saved;
}

Test(faults, a_full_store_refuses_only_new_data) {
    rig_limit(2 * MIB);
    struct saving *first = save_sample(), *full = fill(first);
    cr_expect_eq(checkpoints_usage(rig.checkpoints).max_bytes, 2 * MIB);
    PUT(REMOVED, "workspace/000");
    must_save(full);
    cr_expect_leq(used_bytes(), 2 * MIB);

    rig_limit(1);
    cr_expect_str_eq(save_sample()->tree.root, first->tree.root);
    expect_noise(full, "/tmp/large", 1, 100 * KIB);
}

Test(faults, the_limit_stays_below_the_memory_of_redis) {
    cr_expect_leq(checkpoints_usage(rig.checkpoints).max_bytes, uv_get_total_memory() / 4);
    cr_expect_gt(checkpoints_usage(rig.checkpoints).max_bytes, 0);
    ask("config set maxmemory 100000000");
    save_sample();
    cr_expect_eq(checkpoints_usage(rig.checkpoints).max_bytes, 60000000);
    rig_limit(GIB);
    RUN_UNTIL(checkpoints_usage(rig.checkpoints).max_bytes == 70000000);
}

Test(faults, a_full_store_leaves_redis_room_for_other_writes) {
    ask("config set maxmemory 16mb");
    rig_limit(GIB);
    put_noise("tmp/large", 1, 16 * MIB);
    struct saving *failed = try_save(NULL);
    cr_expect(strstr(failed->error.message, "store.max_bytes"), "%s", failed->error.message);
    fill(NULL);
    cr_expect_str_eq(ask("set other value"), "OK");
    ask("del other");
}

Test(faults, a_redis_at_its_memory_limit_still_reads_and_collects) {
    struct saving *saved = save_sample();
    keep(saved, true);
    ask("setrange ballast 9000000 x");
    ask("config set maxmemory 8mb");
    put_text("tmp/new", "new");
    struct saving *refused = try_save(saved);
    cr_expect(refused->error.code == WB_STORE_FULL && strstr(refused->error.message, "maxmemory"),
              "%s", refused->error.message);
    expect_noise(saved, "/tmp/large", 1, 100 * KIB);
    keep(saved, false);
    let_go(saved);
    RUN_UNTIL(checkpoints_usage(rig.checkpoints).bytes == 0);
    ask("del ballast");
}

static void kill_redis(void) {
    pid_t pid =
        (pid_t)strtol(strstr(ask("info server"), "process_id:") + strlen("process_id:"), NULL, 10);
    cr_assert(pid > 0 && kill(pid, SIGKILL) == 0);
    RUN_UNTIL(!redis_is_up(rig.redis));
}

Test(faults, redis_comes_back_from_a_kill_in_the_middle_of_a_write) {
    struct saving *saved = save_sample();
    keep(saved, true);
    put_noise("tmp/torn", 2, 200 * KIB);
    must_save(saved);
    kill_redis();
    glob_t logs; /* Redis 7 has a folder of them */
    cr_assert_eq(glob("redis/{,appendonlydir/}*.aof", GLOB_BRACE, NULL, &logs), 0);
    const char *newest = logs.gl_pathv[logs.gl_pathc - 1];
    struct stat status;
    cr_assert(stat(newest, &status) == 0 && truncate(newest, status.st_size - 50000) == 0);
    globfree(&logs);

    RUN_UNTIL(redis_is_up(rig.redis));
    cr_expect_lt(used_bytes(), 200 * KIB, "none of the torn batch is left");
    put_noise("tmp/torn", 2, 200 * KIB);
    expect_noise(must_save(saved), "/tmp/large", 1, 100 * KIB);
    keep(saved, false);
}

Test(faults, an_outage_is_not_taken_for_a_loss) {
    struct saving *saved = save_sample();
    cr_assert_eq(rename("redis/redis.sock", "redis/hidden.sock"), 0);
    ask("-s redis/hidden.sock client kill type normal");
    RUN_UNTIL(!redis_is_up(rig.redis));
    cr_expect_eq(read_finish(read_begin(saved, CHECKPOINT_VOLUME, NULL))->error.code,
                 WB_UNAVAILABLE);
    put_text("tmp/new", "new");
    cr_expect_eq(try_save(saved)->error.code, WB_UNAVAILABLE);

    cr_assert_eq(rename("redis/hidden.sock", "redis/redis.sock"), 0);
    RUN_UNTIL(redis_is_up(rig.redis));
    expect_noise(saved, "/tmp/large", 1, 100 * KIB);
}

Test(faults, the_permissions_that_the_manual_lists_are_enough) {
    ask("acl setuser default -@all resetkeys '~wb:*' +@scripting +@string +@hash +@list "
        "+@sortedset +expire "
        "+@stream +exists +del +unlink +scan +select +info +ping +acl");
    put_noise("tmp/large", 1, 2 * MIB);
    struct saving *saved = must_save(NULL);
    expect_noise(saved, "/tmp/large", 1, 2 * MIB);
    let_go(saved);
    RUN_UNTIL(checkpoints_usage(rig.checkpoints).bytes == 0);
    ask("acl setuser default +@all allkeys");
}
