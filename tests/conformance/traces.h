/* traces.h: what a test's sandboxes have on this host, found without asking their provider. */
#pragma once

#include <stddef.h>

/* Cgroups, and files in the state folder, with `name` in their own. */
size_t traces_named(const char *name);
size_t traces_of_loop_devices(void);
size_t traces_of_mounts(void);
size_t traces_of_sleepers(void);

/* Fails the test unless all of that is gone, for the only sandbox that there was. */
void traces_check_none(const char *id);
