#include "image/export.h"
int image_fingerprint(struct wb_fetch *f, char p[WB_DIGEST_SIZE], struct wb_error *e) {
    (void)f;
    (void)p;
    return wb_fail(e, WB_SYSTEM, "stub");
}
int image_export(struct wb_fetch *f, const char *t, int fd, struct wb_error *e) {
    (void)f;
    (void)t;
    (void)fd;
    return wb_fail(e, WB_SYSTEM, "stub");
}
