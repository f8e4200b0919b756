/* checkpoint.h: names a volume's files at one moment. */
#pragma once

#include <stdint.h>

struct wb_tree {
    char root[65];  /* the SHA-256 of its top object, in hex; "" for an untouched volume */
    uint64_t files; /* entries other than folders */
    uint64_t bytes; /* the sizes of its regular files, each counted once */
};
