#include <stdlib.h>
#include <string.h>

#include "base/units.h"
#include "support.h"

static void expect_node_a(const char *bytes, size_t size) {
    struct wb_error err = { 0 };
    struct config *config = try_bytes(bytes, size, &err);
    cr_assert(config, "%s", err.message);
    cr_expect_str_eq(config->node, "a");
    config_free(config);
}
#define EXPECT_NODE_A(literal) expect_node_a(literal, sizeof(literal) - 1)

Test(document, a_file_reads_the_same_however_it_was_saved) {
    EXPECT_NODE_A("\xEF\xBB\xBFnode: a\r\n\r\nqueue:\r\n  size: 1\r\n");
    EXPECT_NODE_A("\xFF\xFEn\0o\0d\0e\0:\0 \0a\0");
    EXPECT_NODE_A("{\n\t\"node\":\"a\",\n\t\"queue\": {\"size\": 1}\n}");
    EXPECT_NODE_A("---\nnode: a\n---\n");
}

Test(document, an_emoji_reads_as_json_escapes_it) {
    struct config *config =
        load("{\"templates\": {\"t\": {\"start\": \"\\ud83d\\uDE00 \\\\ud83d \\ud55c\"}}}");
    cr_expect_str_eq(config->templates->start, "😀 \\ud83d 한");
    config_free(config);
}

Test(document, broken_yaml_is_refused_with_its_line) {
    refused("node: a\nqueue:\n\tsize: 1", "indent with spaces");
    refused("node:\u00A0z\nqueue: {}", "line 1 has a non-breaking space");
    refused("node: a\nqueue: {size: 1", "from line 2");
    refused("node: a\n# caf\xE9 \n", ":2: invalid trailing UTF-8 octet; save the file as UTF-8");
    refused("node: a\n\nnode: b", ":3: node: duplicate key, first given on line 1");
    refused("node: a\n---\nnode: b", ":3: a second YAML document");
    refused("node: \"a\\0b\"", "NUL");
    refused("node: !env NODE", "tags are not read");
    refused("[a]: b", "a key must be plain text");
    refused("- a", ":1: expected a map");
}

Test(document, templates_share_settings_through_anchors_and_their_own_keys_win) {
    struct config *config = load("templates:\n  a: &base {start: x, ready: y}\n"
                                 "  b: {ready: z, <<: *base}\n  c: *base\n");
    cr_expect_str_eq(config_template(config, "b")->start, "x");
    cr_expect_str_eq(config_template(config, "b")->ready, "z");
    cr_expect_str_eq(config_template(config, "c")->ready, "y");
    config_free(config);
}

Test(document, size_nesting_and_aliases_are_bounded) {
    AUTO_BUFFER struct buffer large = { 0 }, deep = { 0 }, laughs = { 0 };
    while (large.size <= MIB)
        buffer_puts(&large, "# comment\n");
    refused(large.data, "larger than 1MiB");
    while (deep.size < MIB)
        buffer_puts(&deep, "[");
    refused(deep.data, "nested more than 16 deep");
    buffer_puts(&laughs, "a0: &a0 x\n");
    for (int i = 0; i < 12; i++)
        buffer_printf(&laughs, "a%d: &a%d [*a%d,*a%d,*a%d,*a%d]\n", i + 1, i + 1, i, i, i, i);
    refused(laughs.data, "with aliases expanded");
    refused("a: &a [*a]", "no anchor");
}

Test(document, a_damaged_file_loads_or_gives_one_located_line) {
    static const char clean[] = "listen: 127.0.0.1:1\nredis: {url: 'redis://h/1'}\nproviders:\n"
                                "  p: {type: native, unenforced: [cpu]}\ntemplates:\n"
                                "  a: &a {providers: [p], env: {A: b}, pool: {min: 1}}\n"
                                "  b: {<<: *a, idle: {suspend: 1s}, egress: {allow: []}}\n";
    static const char damage[] = "{}[]:,&*!|>'\"#-~\n\t a0\xFF";
    unsigned seed = 1;
    for (int round = 0; round < 5000; round++) {
        char yaml[sizeof clean];
        memcpy(yaml, clean, sizeof clean);
        for (int hits = round % 3; hits >= 0; hits--) {
            size_t at = (size_t)rand_r(&seed) % sizeof clean;
            yaml[at] = damage[(size_t)rand_r(&seed) % sizeof damage];
        }
        struct wb_error err;
        struct config *config = try_bytes(yaml, sizeof yaml - 1, &err);
        if (!config && (atoi(strchr(err.message, ':') + 1) < 1 || strchr(err.message, '\n')))
            cr_assert_fail("round %d: %s", round, err.message);
        config_free(config);
    }
}
