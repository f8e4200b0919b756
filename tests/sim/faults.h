/* faults.h: what goes wrong. Each run has its own choice of faults, and its own rate of them. */
#pragma once

#include <stdbool.h>

enum fault {
    /* The model asks whether these strike. */
    FAULT_CREATE_FAILS,
    FAULT_DESTROY_FAILS,
    FAULT_ATTACH_FAILS,
    FAULT_SLOW_PROVIDER,
    FAULT_SLOW_REPLY,
    FAULT_WRITE_REFUSED,
    FAULT_LAY_FAILS,
    /* These come by themselves. */
    FAULT_SANDBOX_DIES,
    FAULT_CRASH_LOOP,
    FAULT_LINK_BREAKS,
    FAULT_STORE_REPLIES_LOST,
    FAULT_STORE_OUTAGE,
    FAULT_STORE_FULL,
    FAULT_STORE_EMPTIED,
    FAULT_DAEMON_RESTARTS,
    FAULT_HOST_REBOOTS,
    FAULT_CLOCK_AHEAD,
    FAULT_CLOCK_BACK,
    FAULT_COUNT
};

const char *fault_name(enum fault fault);

void faults_begin(void);
/* Only those of the daemon, the store and the messages between them; or none. */
void faults_begin_outages(void);
void faults_stop(void);
/* Whether this run has none at all. */
bool faults_are_off(void);
bool strikes(enum fault fault);
/* Something has begun that a fault in the next moments would catch half done. */
void faults_tempt(void);
