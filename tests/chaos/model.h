/* model.h: what a session's files may be, given all that its client has been told.
 *
 * A saved write leaves its file one allowed state. An unsaved one adds a state. A write whose reply
 * was lost may even land after later ones, until its sandbox is gone. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/buffer.h"

enum { MODEL_FILES = 9 };
enum fate { SAVED, UNSAVED, UNKNOWN };

/* A file's state: the SHA-256 of its contents in hex, or "" if it is absent. */
struct digest {
    char text[65];
};

struct model {
    struct state *states[MODEL_FILES];
    struct buffer commands; /* the lines that the ledger must have */
    long beats;             /* the least that the background writer has written */
};

/* Of an empty volume. */
void model_init(struct model *model);
void model_done(struct model *model);

const char *model_path(size_t file);
struct digest digest_of(const struct buffer *contents);

void model_wrote(struct model *model, size_t file, struct digest digest, enum fate fate);
/* A command that appended its number to the file `ledger` was saved. */
void model_ran(struct model *model, unsigned number);
/* The files are now those of a fork, where no earlier write can land. */
void model_moved(struct model *model);

/* These fail the test unless the model allows what was found. `who` names the session. */
void model_check(const struct model *model, size_t file, struct digest found, const char *who);
/* Takes the output of `model_audit_script`, and settles every doubt that it can. */
void model_audit(struct model *model, const char *output, long generation, bool saved,
                 const char *who);

extern const char model_audit_script[];
/* Appends the next number to the file `beats`, for ever. */
extern const char model_writer_script[];
