/* slack.h: room that only a lay may use. The same files, written in another order, can take a few
 * more blocks of ext4, and a full volume must still fit. Both do nothing on any other volume. */
#pragma once

/* Only while the workload is held. */
void slack_lend(void);
void slack_take_back(void);
