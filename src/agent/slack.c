#include "agent/slack.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>
#include <sys/statvfs.h>

#include "agent/box.h"
#include "base/fd.h"
#include "base/memory.h"

#define SHARE_OF_CAP 32

static uint64_t usual_reserve; /* 0 unless some is lent */

static void set_reserve(uint64_t blocks) {
    AUTO_FREE char *text = xasprintf("%" PRIu64, blocks);
    (void)fd_write_all(box.reserve, text, strlen(text)); /* sysfs heeds no offset */
}

/* A lowered cap is part of the reserve. ext4 needs some of the rest, to write out what it holds. */
void slack_lend(void) {
    struct statvfs volume;
    if (box.reserve < 0 || statvfs(".", &volume) < 0)
        return;
    usual_reserve = box_read_counter(box.reserve, "\n");
    uint64_t cap = volume.f_blocks - usual_reserve;
    if (usual_reserve)
        set_reserve(usual_reserve - MIN(usual_reserve * 3 / 4, cap / SHARE_OF_CAP));
}

void slack_take_back(void) {
    if (usual_reserve)
        set_reserve(usual_reserve);
    usual_reserve = 0;
}
