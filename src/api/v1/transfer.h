/* transfer.h: a file operation in the sandbox, or a read of a checkpoint, joined to a request. */
#pragma once

#include <openssl/evp.h>

#include "api/operation.h"
#include "archive/converter.h"

struct transfer;

struct transfer_kind {
    const char *operation; /* of files/files.h */
    bool of_folder;        /* so `path` defaults to the workspace */
    bool uploads;
    enum checkpoint_view view; /* that gives the same; left out if only a sandbox will do */
    /* Runs just before the operation starts. Optional, like the next two. */
    int (*begin)(struct transfer *transfer, struct wb_error *err);
    void (*output)(struct transfer *transfer, const char *bytes, size_t size);
    void (*drained)(struct transfer *transfer);
    void (*succeeded)(struct transfer *transfer);
};

struct transfer {
    struct call *call;
    const struct transfer_kind *kind;
    const char *path, *mode; /* of the request, so only while that lives */
    struct operation operation;
    struct checkpoint_read *read; /* in its place */
    struct converter *converter;  /* NULL without one, and once it is done */

    EVP_MD_CTX *hash;
    uint64_t size;
    bool body_ended;
    struct buffer listing;
    struct wb_error listing_error;
};

void transfer_start(struct call *call, const struct transfer_kind *kind);
/* Holds back its output. */
void transfer_pause(const struct transfer *transfer, bool paused);
