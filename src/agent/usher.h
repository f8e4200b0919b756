/* usher.h: lays out a new volume, and keeps it mounted until a sandbox has taken it over. */
#pragma once

int usher_run(void);
