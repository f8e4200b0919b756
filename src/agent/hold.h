/* hold.h: keeps the workload still while the volume is read or laid. There is one at a time. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include <warmbox/error.h>

/* WB_CONFLICT if there is one already. */
int hold_check_free(struct wb_error *err);
void hold_begin(void);
/* Takes a hold's turn at the volume, but lets the workload run. */
void hold_begin_gently(void);
void hold_end(void);
bool hold_is_on(void);

/* Returns 1 once the workload is still, 0 after asking the poller for another turn, or -1. */
int hold_settle(struct wb_error *err);
/* Asks the poller for another turn, for a wait that should be short. Fails if it has not been. */
int hold_wait(struct wb_error *err);

/* The daemon has taken or given something. */
void hold_renew(void);
/* Asks the poller for a turn when the daemon will have been silent for too long; then fails. */
int hold_check_patience(struct wb_error *err);

/* A process that starts now must first read `*gate` to its end, unless that is -1. */
int hold_gate(int *gate);
/* Lets processes start with no gate. */
void hold_exempt(bool exempt);

/* A clock that stands still during holds, for commands' deadlines. */
uint64_t hold_free_ms(void);
