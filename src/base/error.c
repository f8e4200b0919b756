#include <warmbox/error.h>

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Formats into a copy first, since the arguments may point into `err`. */
__attribute__((format(printf, 3, 0))) static void compose(struct wb_error *err, const char *cause,
                                                          const char *format, va_list args) {
    char text[sizeof err->message];
    (void)vsnprintf(text, sizeof text, format, args);
    if (cause) {
        size_t used = strlen(text);
        (void)snprintf(text + used, sizeof text - used, ": %.*s", (int)(sizeof text - used), cause);
    }
    memcpy(err->message, text, strlen(text) + 1);
}

int wb_fail(struct wb_error *err, enum wb_code code, const char *format, ...) {
    va_list args;
    va_start(args, format);
    compose(err, NULL, format, args);
    va_end(args);
    err->code = code;
    err->retry_after_ms = 0;
    return -1;
}

int wb_fail_errno(struct wb_error *err, const char *format, ...) {
    int cause = errno;
    va_list args;
    va_start(args, format);
    compose(err, strerror(cause), format, args);
    va_end(args);
    err->code = WB_SYSTEM;
    err->retry_after_ms = 0;
    errno = cause;
    return -1;
}

int wb_explain(struct wb_error *err, const char *format, ...) {
    va_list args;
    va_start(args, format);
    struct wb_error cause = *err;
    compose(err, cause.message, format, args);
    va_end(args);
    return -1;
}
