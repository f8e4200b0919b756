/* What a save adds to the store, and what it asks of Redis. */
#include "unit/checkpoint/rig.h"

TestSuite(cost, .init = rig_begin, .fini = rig_end);

static uint64_t growth(void) {
    static uint64_t before;
    uint64_t now = used_bytes(), grown = now - before;
    before = now;
    return grown;
}

/* Noise in 2,000 files of 3,000 bytes or so. */
static void put_packages(const char *folder, int64_t mtime_ns) {
    PUT(DIR, folder);
    for (unsigned i = 0; i < 2000; i++) {
        AUTO_FREE char *path = xasprintf("%s/%04u.js", folder, i), *bytes = noise(i, 2000 + i);
        PUT(FILE, path, .size = 2000 + i, .mtime_ns = mtime_ns);
        put_piece(0, bytes, 2000 + i);
    }
}

static uint64_t statistic(const char *section, const char *name) {
    const char *line = strstr(ask("info %s", section), name);
    return line ? strtoull(line + strlen(name), NULL, 10) : 0;
}

Test(cost, equal_contents_are_shared_within_a_tenant_and_not_across) {
    put_noise("tmp/a", 1, 2 * MIB);
    struct saving *first = must_save(NULL);
    cr_expect_gt(growth(), 2 * MIB);
    put_noise("workspace/b", 1, 2 * MIB);
    must_save(NULL);
    cr_expect_lt(growth(), 16 * KIB);

    rig.tenant = "other";
    cr_expect_eq(read_finish(read_begin(first, CHECKPOINT_GET, "/tmp/a"))->error.code,
                 WB_CHECKPOINT_LOST);
    put_noise("tmp/a", 1, 2 * MIB);
    cr_expect_str_eq(must_save(NULL)->tree.root, first->tree.root);
    cr_expect_gt(growth(), 2 * MIB);
}

Test(cost, the_same_small_files_at_another_place_and_time_are_not_sent_again) {
    put_packages("tmp/one", 1);
    must_save(NULL);
    uint64_t first = growth(), sent = statistic("stats", "total_net_input_bytes:");
    put_text("workspace/before", "moves the first cut");
    put_packages("workspace/node_modules", 2);
    must_save(NULL);
    cr_expect_lt(growth(), first / 20);
    cr_expect_lt(statistic("stats", "total_net_input_bytes:") - sent, first / 8);
}

Test(cost, a_byte_inserted_into_a_large_file_costs_about_one_chunk) {
    size_t size = 8 * MIB;
    AUTO_FREE char *bytes = noise(1, size);
    put_bytes("tmp/large", bytes, size);
    struct saving *first = must_save(NULL);
    growth();
    memmove(bytes + MIB + 1, bytes + MIB, size - MIB);
    put_bytes("tmp/large", bytes, size + 1);
    expect_contents(must_save(first), "/tmp/large", bytes, size + 1);
    cr_expect_lt(growth(), 256 * KIB);
}

Test(cost, one_file_among_thousands_costs_one_pack_one_read_and_one_write) {
    put_packages("tmp/many", 1);
    struct saving *first = must_save(NULL);
    growth();
    ask("config resetstat");
    put_text("tmp/many/1000.js", "changed");
    struct saving *second = must_save(first);
    cr_expect_leq(statistic("commandstats", "cmdstat_mget:calls="), 2);
    cr_expect_eq(statistic("commandstats", "cmdstat_incrby:calls="), 1);
    cr_expect_lt(growth(), 256 * KIB);
    cr_expect_str_eq(show(second, CHECKPOINT_GET, "/tmp/many/1000.js"), "changed");
    expect_noise(first, "/tmp/many/1000.js", 1000, 3000);
}

Test(cost, zeros_cost_nothing_and_come_back_as_holes) {
    size_t size = 4 * MIB;
    AUTO_FREE char *bytes = xcalloc(size, 1);
    bytes[MIB] = bytes[MIB + 100 * KIB] = bytes[3 * MIB] = 'x';
    put_bytes("tmp/sparse", bytes, size);
    struct saving *saved = must_save(NULL);
    cr_expect_lt(growth(), 4 * KIB);
    cr_expect_lt(read_finish(read_begin(saved, CHECKPOINT_VOLUME, NULL))->output.size, 12 * KIB);
    expect_contents(saved, "/tmp/sparse", bytes, size);
}

Test(cost, neither_a_restore_nor_an_idle_collector_writes) {
    put_noise("tmp/a", 1, MIB);
    struct saving *saved = must_save(NULL);
    keep(saved, true);
    let_go(saved);
    wait_for_holds(0);
    collect_all();
    uint64_t written = statistic("persistence", "aof_current_size:");
    cr_expect_eq(read_finish(read_begin(saved, CHECKPOINT_VOLUME, NULL))->error.code, WB_OK);
    collect_all();
    cr_expect_eq(statistic("persistence", "aof_current_size:"), written);
    keep(saved, false);
}
