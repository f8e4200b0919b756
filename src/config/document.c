#include "config/document.h"

#include <jansson.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <utlist.h>
#include <yaml.h>

#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"

/* libyaml's own loader bounds neither nesting nor aliases, so the tree is built from its events. */
struct builder {
    const struct buffer *yaml;
    yaml_parser_t parser;
    yaml_event_t event;
    struct node *anchors; /* a map of copies */
    size_t nodes, text_bytes;
    struct wb_error *err;
};

void node_free(struct node *node) {
    if (!node)
        return;
    HASH_CLEAR(hh, node->by_key);
    struct node *child, *next;
    DL_FOREACH_SAFE(node->children, child, next)
        node_free(child);
    free(node->key);
    free(node->text);
    free(node);
}

static struct node *find(const struct node *map, const char *key) {
    struct node *found;
    HASH_FIND_STR(map->by_key, key, found);
    return found;
}

const struct node *node_get(const struct node *map, const char *key) {
    const struct node *found = map ? find(map, key) : NULL;
    return found && found->kind != NODE_NULL ? found : NULL;
}

static void append_path(struct buffer *out, const struct node *node) {
    if (node->parent)
        append_path(out, node->parent);
    if (node->key)
        buffer_printf(out, "%s%.64s", out->size ? "." : "", node->key);
}

void node_locate(struct buffer *out, const struct node *node) {
    AUTO_BUFFER struct buffer path = { 0 };
    append_path(&path, node);
    buffer_printf(out, "%zu: %s%s", node->line, buffer_text(&path), path.size ? ": " : "");
}

int node_fail(const struct node *node, struct wb_error *err, const char *format, ...) {
    char cause[sizeof err->message];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(cause, sizeof cause, format, args);
    va_end(args);
    AUTO_BUFFER struct buffer place = { 0 };
    node_locate(&place, node);
    return wb_fail(err, WB_INVALID, "%s%s", place.data, cause);
}

static size_t current_line(const struct builder *builder) {
    return builder->event.start_mark.line + 1;
}

static int refuse(const struct builder *builder, const char *cause) {
    return wb_fail(builder->err, WB_INVALID, "%zu: %s", current_line(builder), cause);
}

static size_t line_at(const struct buffer *yaml, size_t offset) {
    size_t line = 1;
    for (size_t i = 0; i < offset && i < yaml->size; i++)
        line += yaml->data[i] == '\n';
    return line;
}

static int refuse_syntax(const struct builder *builder) {
    const yaml_parser_t *parser = &builder->parser;
    const struct buffer *yaml = builder->yaml;
    if (parser->error == YAML_READER_ERROR) /* which has an offset and no line */
        return wb_fail(builder->err, WB_INVALID, "%zu: %s; save the file as UTF-8 text",
                       line_at(yaml, parser->problem_offset), parser->problem);
    AUTO_BUFFER struct buffer context = { 0 };
    if (parser->context)
        buffer_printf(&context, " %s from line %zu", parser->context,
                      parser->context_mark.line + 1);
    if (parser->buffer.pointer < parser->buffer.last && *parser->buffer.pointer == '\t')
        buffer_puts(&context, "; indent with spaces, not tabs");
    if (parser->context && strstr(parser->context, "an alias"))
        buffer_puts(&context, "; quote a value that starts with *");
    const char *odd_space = strstr(buffer_text(yaml), "\xC2\xA0");
    if (odd_space)
        buffer_printf(&context, "; line %zu has a non-breaking space",
                      line_at(yaml, (size_t)(odd_space - yaml->data)));
    return wb_fail(builder->err, WB_INVALID, "%zu: bad YAML: %s%s", parser->problem_mark.line + 1,
                   parser->problem, buffer_text(&context));
}

static int advance(struct builder *builder) {
    yaml_event_delete(&builder->event);
    return yaml_parser_parse(&builder->parser, &builder->event) ? 0 : refuse_syntax(builder);
}

static struct node *add_child(struct node *parent, const char *key, size_t line) {
    struct node *child = NEW(struct node);
    *child = (struct node){ .parent = parent, .line = line, .key = key ? xstrdup(key) : NULL };
    DL_APPEND(parent->children, child);
    parent->count++;
    if (key)
        HASH_ADD_KEYPTR(hh, parent->by_key, child->key, strlen(child->key), child);
    return child;
}

/* Gives a node its kind and text, within the document's bounds. */
static int fill(struct builder *builder, struct node *node, enum node_kind kind, const char *text) {
    size_t depth = 0;
    for (const struct node *above = node->parent; above; above = above->parent)
        depth++;
    if (depth > DOCUMENT_MAX_DEPTH)
        return wb_fail(builder->err, WB_TOO_LARGE, "%zu: nested more than %d deep",
                       current_line(builder), DOCUMENT_MAX_DEPTH);
    builder->text_bytes += (text ? strlen(text) : 0) + (node->key ? strlen(node->key) : 0);
    if (++builder->nodes > DOCUMENT_MAX_NODES || builder->text_bytes > DOCUMENT_MAX_TEXT_MIB * MIB)
        return wb_fail(builder->err, WB_TOO_LARGE,
                       "%zu: more than %d values or %dMiB of text, with aliases expanded",
                       current_line(builder), DOCUMENT_MAX_NODES, DOCUMENT_MAX_TEXT_MIB);
    node->kind = kind;
    node->text = text ? xstrdup(text) : NULL;
    return 0;
}

static int copy(struct builder *builder, struct node *to, const struct node *from) {
    if (fill(builder, to, from->kind, from->text) < 0)
        return -1;
    const struct node *child;
    DL_FOREACH(from->children, child)
        if (copy(builder, add_child(to, child->key, child->line), child) < 0)
            return -1;
    return 0;
}

/* Adds the keys of `source`, a map or a list of maps, that `map` lacks. */
static int merge(struct builder *builder, struct node *map, const struct node *source) {
    if (source->kind != NODE_MAP && source->kind != NODE_LIST)
        return node_fail(source, builder->err, "expected a map to merge");
    const struct node *child;
    DL_FOREACH(source->children, child) {
        if (!child->key && merge(builder, map, child) < 0)
            return -1;
        if (child->key && !find(map, child->key) &&
            copy(builder, add_child(map, child->key, child->line), child) < 0)
            return -1;
    }
    return 0;
}

static int expand_merge_key(struct builder *builder, struct node *map) {
    struct node *source = find(map, "<<");
    if (!source)
        return 0;
    HASH_DEL(map->by_key, source);
    DL_DELETE(map->children, source);
    map->count--;
    int result = merge(builder, map, source);
    node_free(source);
    return result;
}

/* The current scalar as a C string. */
static const char *scalar_text(const struct builder *builder) {
    const char *text = (const char *)builder->event.data.scalar.value;
    if (strlen(text) == builder->event.data.scalar.length)
        return text;
    refuse(builder, "text cannot hold a NUL character");
    return NULL;
}

static int build_scalar(struct builder *builder, struct node *node) {
    const char *text = scalar_text(builder);
    if (!text)
        return -1;
    bool is_null = builder->event.data.scalar.plain_implicit &&
                   (!*text || text_equal(text, "~") || strcasecmp(text, "null") == 0);
    return is_null ? fill(builder, node, NODE_NULL, NULL) : fill(builder, node, NODE_TEXT, text);
}

static int build(struct builder *builder, struct node *node);

static int build_entry(struct builder *builder, struct node *map) {
    if (builder->event.type != YAML_SCALAR_EVENT)
        return refuse(builder, "a key must be plain text");
    const char *key = scalar_text(builder);
    if (!key)
        return -1;
    const struct node *first = find(map, key);
    struct node *entry = add_child(map, key, current_line(builder));
    if (first)
        return node_fail(entry, builder->err, "duplicate key, first given on line %zu",
                         first->line);
    return advance(builder) < 0 ? -1 : build(builder, entry);
}

static int build_item(struct builder *builder, struct node *list) {
    return build(builder, add_child(list, NULL, current_line(builder)));
}

static int build_collection(struct builder *builder, struct node *node, enum node_kind kind) {
    if (fill(builder, node, kind, NULL) < 0)
        return -1;
    while (advance(builder) == 0) {
        yaml_event_type_t type = builder->event.type;
        if (type == YAML_MAPPING_END_EVENT || type == YAML_SEQUENCE_END_EVENT)
            return expand_merge_key(builder, node);
        if ((kind == NODE_MAP ? build_entry : build_item)(builder, node) < 0)
            return -1;
    }
    return -1;
}

static int build_alias(struct builder *builder, struct node *node) {
    const struct node *anchor = find(builder->anchors, (char *)builder->event.data.alias.anchor);
    if (!anchor)
        return node_fail(node, builder->err,
                         "no anchor of this name ends above; quote a value that starts with *");
    return copy(builder, node, anchor);
}

static int keep_anchor(struct builder *builder, const char *name, const struct node *node) {
    if (find(builder->anchors, name))
        return node_fail(node, builder->err, "duplicate anchor &%.64s", name);
    return copy(builder, add_child(builder->anchors, name, node->line), node);
}

/* Builds the value that starts at the current event. */
static int build(struct builder *builder, struct node *node) {
    const yaml_event_t *event = &builder->event;
    if (event->type == YAML_ALIAS_EVENT)
        return build_alias(builder, node);
    /* Scalars, lists and maps share these first two members of the union. */
    const char *tag = (const char *)event->data.scalar.tag;
    const char *name = (const char *)event->data.scalar.anchor;
    if (tag && !text_equal(tag, YAML_STR_TAG))
        return node_fail(node, builder->err, "tags are not read; quote a value that starts with !");
    AUTO_FREE char *anchor = name ? xstrdup(name) : NULL;
    enum node_kind kind = event->type == YAML_MAPPING_START_EVENT ? NODE_MAP : NODE_LIST;
    int result = event->type == YAML_SCALAR_EVENT ? build_scalar(builder, node)
                                                  : build_collection(builder, node, kind);
    return result == 0 && anchor ? keep_anchor(builder, anchor, node) : result;
}

static int build_stream(struct builder *builder, struct node *root) {
    while (advance(builder) == 0) {
        if (builder->event.type == YAML_STREAM_END_EVENT)
            return 0;
        if (builder->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        if (advance(builder) < 0)
            return -1;
        if (builder->event.type == YAML_SCALAR_EVENT && builder->event.data.scalar.length == 0)
            continue; /* a stray "---" */
        if (root->kind != NODE_NULL)
            return refuse(builder, "a second YAML document; remove the \"---\" above it");
        root->line = current_line(builder);
        if (build(builder, root) < 0)
            return -1;
    }
    return -1;
}

/* JSON escapes a character such as an emoji as a surrogate pair, which libyaml refuses. So in a
 * file that is JSON, jansson decodes those pairs first. Every line stays where it is. */
static struct buffer without_surrogate_pairs(const struct buffer *file) {
    enum { PAIR = sizeof "\\ud83d\\ude00" - 1 };
    json_auto_t *json = json_loadb(buffer_text(file), file->size, 0, NULL);
    struct buffer out = { 0 };
    for (size_t at = 0, step; at < file->size; at += step) {
        const char *text = file->data + at;
        bool is_escape = json && *text == '\\';
        if (is_escape && strncasecmp(text, "\\ud", 3) == 0 && text[3] >= '8') {
            AUTO_FREE char *quoted = xasprintf("\"%.*s\"", PAIR, text);
            json_auto_t *character = json_loads(quoted, JSON_DECODE_ANY, NULL);
            buffer_puts(&out, json_string_value(character));
            step = PAIR;
        } else {
            step = is_escape ? 2 : 1;
            buffer_append(&out, text, step);
        }
    }
    return out;
}

struct node *document_parse(const struct buffer *file, struct wb_error *err) {
    AUTO_BUFFER struct buffer yaml = without_surrogate_pairs(file);
    struct builder builder = { .yaml = &yaml, .anchors = NEW(struct node), .err = err };
    if (!yaml_parser_initialize(&builder.parser))
        abort();
    yaml_parser_set_input_string(&builder.parser, (const yaml_char_t *)buffer_text(&yaml),
                                 yaml.size);
    struct node *root = NEW(struct node);
    if (build_stream(&builder, root) < 0) {
        node_free(root);
        root = NULL;
    }
    node_free(builder.anchors);
    yaml_event_delete(&builder.event);
    yaml_parser_delete(&builder.parser);
    return root;
}
