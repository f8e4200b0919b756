/* claim.h: warmbox's side of the race. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "support/daemon.h"

#define TEMPLATE_WARM "default"
#define TEMPLATE_SLOW "slow" /* its `start` takes 2 s */
#define TEMPLATE_COLD "cold" /* it has no pool */

/* Starts the daemon with those templates, and otherwise on its defaults. */
void claim_start_daemon(struct daemon *daemon);

/* Microseconds from sending a claim to the reply of a first `echo WORD`. Fails unless the word
 * comes back and the claim was as `warm` as expected. Returns once the sandbox is dead. */
uint64_t claim_time_us(const struct daemon *daemon, const char *template, bool warm,
                       const char *word);

/* Waits until refilling and destroying are over. The slow pool only has to hold a member. */
void claim_await_quiet(const struct daemon *daemon);
/* Waits until the slow pool is full too, and returns the members of all pools. */
size_t claim_await_full(const struct daemon *daemon);
