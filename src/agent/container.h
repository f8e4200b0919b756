/* container.h: in a container, the agent does for itself what a provider does on a host. */
#pragma once

/* Fills in the rest of `box`, and confines this process. Fails with errno. */
int container_settle(void);
