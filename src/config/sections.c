/* Walks a map of the file beside its rows in the table. */
#include <assert.h>
#include <string.h>
#include <utlist.h>

#include "base/memory.h"
#include "base/text.h"
#include "config/setting.h"

void settings_apply_defaults(struct reader *reader, const struct setting *rows, void *target) {
    for (const struct setting *row = rows; row->key; row++) {
        void *field = (char *)target + row->offset;
        if (row->read == read_section) {
            settings_apply_defaults(reader, row->rows, field);
        } else if (row->cap) {
            ((struct template_config *)field)->limits.of[row->cap - wb_caps] = row->cap->initial;
        } else if (row->initial) {
            struct node initial = { .kind = NODE_TEXT, .text = (char *)row->initial };
            int result = row->read(reader, row, &initial, field);
            assert(result == 0);
        }
    }
}

static const struct setting *find_row(const struct setting *rows, const char *key) {
    for (; rows->key; rows++)
        if (text_equal(rows->key, key))
            return rows;
    return NULL;
}

bool setting_is_section(const struct setting *row) {
    return row->read == read_section || row->read == read_template_egress ||
           row->read == read_budget;
}

/* The section among `rows` that has the key: a sign of wrong indentation. */
static const char *section_with(const struct setting *rows, const char *key) {
    for (; rows->key; rows++)
        if (setting_is_section(rows) && find_row(rows->rows, key))
            return rows->key;
    return NULL;
}

static int refuse_key(struct reader *reader, const struct setting *rows, const struct node *node) {
    /* Such a key is a piece of a value, and perhaps of a password. */
    if (strpbrk(node->key, ":@"))
        return wb_fail(reader->err, WB_INVALID,
                       "%zu: expected \"key: value\"; put a space after the colon, and quotes "
                       "around a value that has a comma",
                       node->line);
    const char *section = section_with(rows, node->key);
    if (section)
        return node_fail(node, reader->err, "unknown key here; it belongs under \"%s\"", section);
    const char *keys[32] = { 0 };
    for (size_t i = 0; rows[i].key; i++) {
        assert(i + 1 < COUNT_OF(keys));
        keys[i] = rows[i].key;
    }
    return node_fail(node, reader->err, "unknown key; did you mean \"%s\"?",
                     text_nearest(node->key, keys));
}

int settings_read(struct reader *reader, const struct setting *rows, const struct node *map,
                  void *target) {
    if (!map || map->kind == NODE_NULL)
        return 0;
    if (map->kind != NODE_MAP)
        return node_fail(map, reader->err, "expected a map of settings, such as \"%s: ...\"",
                         rows->key);
    const struct node *node;
    DL_FOREACH(map->children, node) {
        const struct setting *row = find_row(rows, node->key);
        if (!row)
            return refuse_key(reader, rows, node);
        if (node->kind != NODE_NULL &&
            row->read(reader, row, node, (char *)target + row->offset) < 0)
            return -1;
    }
    return 0;
}

static bool can_be_never(const struct setting *rows) {
    while (rows->key && !rows->can_be_never)
        rows++;
    return rows->key;
}

int read_section(struct reader *reader, const struct setting *setting, const struct node *node,
                 void *field) {
    if (!node_is_word(node, "never") || !can_be_never(setting->rows))
        return settings_read(reader, setting->rows, node, field);
    for (const struct setting *row = setting->rows; row->key; row++)
        if (row->can_be_never && row->read(reader, row, node, (char *)field + row->offset) < 0)
            return -1;
    return 0;
}

void reader_warn(struct reader *reader, const struct node *node, const char *text) {
    AUTO_BUFFER struct buffer place = { 0 };
    node_locate(&place, node);
    strings_push(reader->warnings, xasprintf("%s:%s%s", reader->path, place.data, text));
}

int locate_error(struct reader *reader, const struct node *node) {
    return node_fail(node, reader->err, "%s", reader->err->message);
}

int read_budget(struct reader *reader, const struct setting *setting, const struct node *node,
                void *field) {
    *(struct budget *)field = NO_BUDGET;
    return node_is_none(node) ? 0 : settings_read(reader, setting->rows, node, field);
}
