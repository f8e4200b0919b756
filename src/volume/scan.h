/* scan.h: brings the index up to date, by examining what is stirred. The workload must be held. */
#pragma once

#include "volume/index.h"

struct scan_spec {
    bool thorough, has_processes;
    const char *const *exclude;
    uint32_t kept_since; /* nobody will ask for the changes up to this round again */
};

/* Whether a scan would find nothing, as far as a few looks can tell with no hold. */
bool scan_is_needless(void);

void scan_begin(const struct scan_spec *spec);
/* Examines one name. Returns 1 while there are more, then 0; or -1. */
int scan_step(struct wb_error *err);
/* Leaves what it has not reached to the next one. */
void scan_end(void);
