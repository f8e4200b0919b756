/* jobs.h: all jobs, and how long their results are kept. */
#pragma once

#include "agent/job.h"

struct job *jobs_start(const struct job_spec *spec, struct wb_error *err);
struct job *jobs_find(uint64_t id, struct wb_error *err);

void jobs_signal(int signal);
bool jobs_have_foreground(void);

void jobs_watch(void);
/* Collects every child that has exited, a job's or an orphan. */
void jobs_reap(void);
/* Appends MSG_FINISHED to `out`, unless that is NULL, for each job that ends. */
void jobs_advance(struct buffer *out);

/* Appends a job_info for each command, oldest first. */
void jobs_list(struct buffer *out);
/* Appends MSG_FINISHED for each result that no owner has acknowledged. */
void jobs_repeat_results(struct buffer *out);
