#include "image/flow.h"

#include <ctype.h>
#include <errno.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/memory.h"
#include "base/units.h"

struct file_flow {
    struct flow flow;
    const struct wb_fetch *fetch;
    int fd;
    off_t offset;
    char piece[FLOW_PIECE];
};

struct memory_flow {
    struct flow flow;
    const void *bytes;
    size_t size;
};

int fetch_go_on(const struct wb_fetch *fetch, struct wb_error *err) {
    return fetch->abandoned ? wb_fail(err, WB_UNAVAILABLE, "the fetch was abandoned") : 0;
}

int fetch_failed(struct wb_error *err) {
    for (char *at = err->message; *at; at++)
        if (iscntrl((unsigned char)*at))
            *at = '?';
    return -1;
}

void flow_release(struct flow **flow) {
    if (*flow)
        (*flow)->close(*flow);
    *flow = NULL;
}

static ssize_t read_file(struct flow *flow, const void **bytes, struct wb_error *err) {
    struct file_flow *file = CONTAINER_OF(flow, struct file_flow, flow);
    if (fetch_go_on(file->fetch, err) < 0)
        return -1;
    ssize_t got = TEMP_FAILURE_RETRY(pread(file->fd, file->piece, FLOW_PIECE, file->offset));
    if (got < 0)
        return wb_fail_errno(err, "cannot read it");
    file->offset += got;
    *bytes = file->piece;
    return got;
}

/* Never past the end, so that a file that was cut short is found to be. */
static off_t skip_file(struct flow *flow, off_t size) {
    struct file_flow *file = CONTAINER_OF(flow, struct file_flow, flow);
    struct stat status;
    if (fstat(file->fd, &status) < 0 || status.st_size < file->offset)
        return 0;
    off_t skipped = MIN(size, status.st_size - file->offset);
    file->offset += skipped;
    return skipped;
}

static void close_file(struct flow *flow) {
    struct file_flow *file = CONTAINER_OF(flow, struct file_flow, flow);
    fd_release(&file->fd);
    free(file);
}

struct flow *flow_of_file(int fd, const struct wb_fetch *fetch) {
    struct file_flow *file = NEW(struct file_flow);
    file->flow = (struct flow){ .read = read_file, .skip = skip_file, .close = close_file };
    file->fetch = fetch;
    file->fd = fd;
    return &file->flow;
}

static ssize_t read_memory(struct flow *flow, const void **bytes, struct wb_error *err) {
    (void)err;
    struct memory_flow *memory = CONTAINER_OF(flow, struct memory_flow, flow);
    size_t size = memory->size;
    memory->size = 0;
    *bytes = memory->bytes;
    return (ssize_t)size;
}

static void close_memory(struct flow *flow) {
    free(CONTAINER_OF(flow, struct memory_flow, flow));
}

struct flow *flow_of_memory(const void *bytes, size_t size) {
    struct memory_flow *memory = NEW(struct memory_flow);
    *memory = (struct memory_flow){ { .read = read_memory, .close = close_memory }, bytes, size };
    return &memory->flow;
}

int flow_collect(struct flow *flow, size_t limit, struct buffer *out, struct wb_error *err) {
    const void *bytes;
    ssize_t got;
    while ((got = flow->read(flow, &bytes, err)) > 0) {
        if (out->size + (size_t)got > limit)
            return wb_fail(err, WB_TOO_LARGE, "it is larger than %s",
                           unit_format(WB_UNIT_BYTES, limit).text);
        buffer_append(out, bytes, (size_t)got);
    }
    return (int)got;
}

int flow_drain(struct flow *flow, struct wb_error *err) {
    const void *bytes;
    ssize_t got;
    while ((got = flow->read(flow, &bytes, err)) > 0)
        continue;
    return (int)got;
}
