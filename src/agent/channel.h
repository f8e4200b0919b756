/* channel.h: the owner's open views of jobs, each with flow control of its own. */
#pragma once

#include "agent/job.h"

/* Opens the channel that `request` asks for, and appends MSG_OPENED or a refusal. */
void channel_open(struct buffer *out, const struct frame *request, struct job *job,
                  const struct view *view);
/* Takes a frame for an open channel. One for a channel that has ended meanwhile is ignored. */
void channel_receive(struct frame *frame);

void channels_watch(void);
/* Feeds input, and appends credit, output and MSG_DONE as they become due. */
void channels_advance(struct buffer *out);
void channels_close(void);

void channel_put_output(struct buffer *out, uint32_t id, int stream, uint64_t offset,
                        const char *bytes, size_t size);
/* Appends MSG_DONE for a request whose answer is a yes or a no. */
void channel_put_verdict(struct buffer *out, uint32_t id, const struct wb_error *outcome, bool yes);
/* Appends MSG_DONE, with the job's info if there is a job and no error. */
void channel_put_done(struct buffer *out, uint32_t id, const struct wb_error *outcome,
                      const struct job *job);
