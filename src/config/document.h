/* document.h: a YAML file as a tree that knows its lines, with aliases and `<<` expanded. */
#pragma once

#include <stddef.h>
#include <uthash.h>

#include <warmbox/error.h>

#include "base/buffer.h"

#define DOCUMENT_MAX_DEPTH 16
/* Both are counted with aliases expanded. */
#define DOCUMENT_MAX_NODES 200000
#define DOCUMENT_MAX_TEXT_MIB 16

enum node_kind { NODE_NULL, NODE_TEXT, NODE_LIST, NODE_MAP };

struct node {
    enum node_kind kind;
    size_t line; /* of its key, if it has one */
    char *key;   /* NULL unless its parent is a map */
    char *text;  /* NULL unless it is text */
    struct node *parent;
    struct node *children, *prev, *next; /* in the order of the file */
    size_t count;
    struct node *by_key; /* private, like `hh` */
    UT_hash_handle hh;
};

/* An empty file is a null node. An error starts with "LINE: ". */
struct node *document_parse(const struct buffer *file, struct wb_error *err);
void node_free(struct node *node); /* accepts NULL */

/* The value of a key; NULL if it is absent or null, or if `map` is NULL or no map. */
const struct node *node_get(const struct node *map, const char *key);
/* Appends "LINE: dotted.path: ". */
void node_locate(struct buffer *out, const struct node *node);
/* WB_INVALID, located at the node. */
__attribute__((format(printf, 3, 4))) int node_fail(const struct node *node, struct wb_error *err,
                                                    const char *format, ...);
