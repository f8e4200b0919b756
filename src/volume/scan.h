/* scan.h: brings the index up to date, by examining what is stirred.
 *
 * Beside a running workload it takes two passes, one before the stream and one after. If the second
 * finds no change and the journal has heard none, the stream is true of the moment between them. */
#pragma once

#include "volume/index.h"

struct scan_spec {
    enum { SCAN_HELD, SCAN_TENTATIVE, SCAN_CONFIRMING } pass;
    bool thorough, has_processes;
    const char *const *exclude;
    uint32_t kept_since; /* nobody will ask for the changes up to this round again */
};

/* Whether a scan would find nothing, as far as a few looks can tell with no hold. */
bool scan_is_needless(void);

void scan_begin(const struct scan_spec *spec);
/* After a tentative pass. */
void scan_begin_confirming(void);
/* Examines one name. Returns 1 while there are more, then 0; or -1, which beside a running workload
 * may only mean that the volume is not still. */
int scan_step(struct wb_error *err);
/* Unless the request was `finished`, leaves to the next what is not reached or not confirmed. */
void scan_end(bool finished);
