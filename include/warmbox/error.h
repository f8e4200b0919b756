/* error.h: an error is a value, with a code for programs and a message for people. */
#pragma once

/* The numbers cross the wire and are exit statuses of file operations: only append. */
enum wb_code {
    WB_OK,
    WB_INVALID,
    WB_UNAUTHORIZED,
    WB_FORBIDDEN,
    WB_NOT_FOUND,
    WB_CONFLICT,
    WB_ENDED, /* the session is over */
    WB_TOO_LARGE,
    WB_THROTTLED,
    WB_UNAVAILABLE, /* worth trying again; nothing was done */
    WB_CAPACITY,
    WB_START_FAILED,
    WB_UNSUPPORTED,
    WB_DISK_FULL,
    WB_GONE,            /* the sandbox is dead */
    WB_OUTCOME_UNKNOWN, /* it may have happened; look before repeating it */
    WB_SYSTEM,
    WB_STORE_FULL,      /* no room for checkpoints */
    WB_CHECKPOINT_LOST, /* a part of it is missing from Redis, or damaged */
    WB_QUOTA,           /* a tenant's */
    WB_UPSTREAM,        /* a server outside could not be reached, verified or understood */
    WB_BUDGET,          /* is exhausted */
    WB_CODE_COUNT
};

struct wb_error {
    enum wb_code code;
    unsigned retry_after_ms; /* 0 unless whoever refused named a delay */
    char message[504];       /* inline, so there is nothing to free */
};

/* These fill `err` and return -1, so that failing is one statement. They truncate; never log. */
__attribute__((format(printf, 3, 4))) int wb_fail(struct wb_error *err, enum wb_code code,
                                                  const char *format, ...);
/* WB_SYSTEM, with ": " and the text of errno appended. Keeps errno. */
__attribute__((format(printf, 2, 3))) int wb_fail_errno(struct wb_error *err, const char *format,
                                                        ...);
/* Puts context and ": " before the message, and keeps the code. */
__attribute__((format(printf, 2, 3))) int wb_explain(struct wb_error *err, const char *format, ...);
