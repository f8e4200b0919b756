#include "chaos/model.h"

#include <openssl/sha.h>
#include <utlist.h>

#include "e2e/harness.h"

struct state {
    struct digest digest;
    bool may_land_late;
    long last_generation; /* in which it may; 0 until an audit tells */
    struct state *next;
};

static const char *const paths[MODEL_FILES] = {
    "/workspace/f0",     "/workspace/f1", "/workspace/f2",   "/workspace/d/f3", "/workspace/d/e/f4",
    "/home/user/d/e/f5", "/home/user/f6", "/tmp/d/e/f/g/f7", "/tmp/f8",
};

const char model_audit_script[] =
    "find /workspace /home/user /tmp -type f -name 'f?' -exec sha256sum {} +\n"
    "cat ledger | sort | uniq -c | awk '{ print ($1 == 1 ? \"ran\" : \"twice\"), $2 }'\n"
    "cat beats | awk '$0 != NR { print \"garbled\", NR } END { print \"beats\", NR }'";

const char model_writer_script[] =
    "n=$(cat beats | wc -l); while echo $((n += 1)) >>beats; do sleep 0.1; done";

const char *model_path(size_t file) {
    return paths[file];
}

struct digest digest_of(const struct buffer *contents) {
    unsigned char hash[SHA256_DIGEST_LENGTH];
    struct digest digest;
    SHA256((const unsigned char *)buffer_text(contents), contents->size, hash);
    text_hex(digest.text, hash, sizeof hash);
    return digest;
}

void model_init(struct model *model) {
    *model = (struct model){ 0 };
    for (size_t file = 0; file < MODEL_FILES; file++)
        model_wrote(model, file, (struct digest){ "" }, SAVED);
}

/* Keeps only the writes that may still land in that generation. */
static void forget(struct state **states, long generation) {
    struct state *all = *states;
    *states = NULL;
    for (struct state *state = all, *next; state; state = next) {
        next = state->next;
        if (state->last_generation == 0)
            state->last_generation = generation;
        if (state->may_land_late && state->last_generation >= generation)
            LL_PREPEND(*states, state);
        else
            free(state);
    }
}

void model_done(struct model *model) {
    for (size_t file = 0; file < MODEL_FILES; file++)
        for (struct state *state = model->states[file], *next; state; state = next) {
            next = state->next;
            free(state);
        }
    buffer_done(&model->commands);
}

void model_wrote(struct model *model, size_t file, struct digest digest, enum fate fate) {
    if (fate == SAVED)
        forget(&model->states[file], 0);
    struct state *state = NEW(struct state);
    *state = (struct state){ .digest = digest, .may_land_late = fate == UNKNOWN };
    LL_PREPEND(model->states[file], state);
}

void model_ran(struct model *model, unsigned number) {
    buffer_printf(&model->commands, "ran %u\n", number);
}

void model_moved(struct model *model) {
    for (size_t file = 0; file < MODEL_FILES; file++)
        for (struct state *state = model->states[file]; state; state = state->next)
            state->may_land_late = false;
}

void model_check(const struct model *model, size_t file, struct digest found, const char *who) {
    AUTO_BUFFER struct buffer allowed = { 0 };
    for (const struct state *state = model->states[file]; state; state = state->next) {
        if (text_equal(state->digest.text, found.text))
            return;
        buffer_printf(&allowed, " \"%.12s\"", state->digest.text);
    }
    cr_assert_fail("%s: %s is \"%.12s\", and may be only%s", who, paths[file], found.text,
                   buffer_text(&allowed));
}

static struct digest listed_digest(const char *output, size_t file) {
    struct digest digest = { "" };
    AUTO_FREE char *name = xasprintf("  %s\n", paths[file]);
    const char *end = strstr(output, name);
    if (end)
        TEXT_COPY(digest.text, end - (sizeof digest.text - 1));
    return digest;
}

static void check_ledger(const struct model *model, const char *output, const char *who) {
    if (strstr(output, "twice"))
        cr_assert_fail("%s: a command ran twice:\n%s", who, output);
    for (const char *line = buffer_text(&model->commands); *line;) {
        size_t length = strcspn(line, "\n") + 1;
        if (!memmem(output, strlen(output), line, length))
            cr_assert_fail("%s: the ledger has lost \"%s\"", who, first_line(line));
        line += length;
    }
}

static long checked_beats(const struct model *model, const char *output, const char *who) {
    const char *line = strstr(output, "beats ");
    long beats = line ? strtol(line + strlen("beats "), NULL, 10) : -1;
    if (strstr(output, "garbled") || beats < model->beats)
        cr_assert_fail("%s: %ld beats were saved, and now:\n%s", who, model->beats, output);
    return beats;
}

void model_audit(struct model *model, const char *output, long generation, bool saved,
                 const char *who) {
    for (size_t file = 0; file < MODEL_FILES; file++) {
        struct digest found = listed_digest(output, file);
        model_check(model, file, found, who);
        if (saved)
            forget(&model->states[file], generation);
        model_wrote(model, file, found, UNSAVED);
    }
    check_ledger(model, output, who);
    long beats = checked_beats(model, output, who);
    if (saved)
        model->beats = beats;
}
