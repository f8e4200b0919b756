/* launch.h: how a provider starts the agent.
 *
 *     warmbox-agent serve --listen=FD [--cgroup=FD] [--join=FD]... [--memory-events=FD] ...
 *
 * It starts as the sandbox's user, in the workspace, whose parent holds the volume's other roots
 * (wire/entry.h), all untouched. Its environment is the base of every
 * command's. Commands inherit its seccomp filter and no_new_privs, but none of its capabilities or
 * descriptors.
 *
 * As PID 1 it heeds no signal. Otherwise SIGTERM makes it kill all its descendants and exit. It
 * also exits, in the same way, at its end deadline, and when it is unclaimed and has no owner. */
#pragma once

/* A listening stream socket, where owners attach. */
#define LAUNCH_LISTEN "listen"
/* The workload's cgroup in the v2 tree, as an open folder. The agent makes a child of it for each
 * command, clones into that, and writes cgroup.freeze. Without it, each command has a subreaper. */
#define LAUNCH_CGROUP "cgroup"
/* The `tasks` file of a v1 cgroup that each command joins, open for writing. At most 4. */
#define LAUNCH_JOIN "join"
/* Files of "name count" lines, open for reading, that tell of cap hits: they hold `oom_kill`, `max`
 * and `nr_throttled`. */
#define LAUNCH_MEMORY_EVENTS "memory-events"
#define LAUNCH_PIDS_EVENTS "pids-events"
#define LAUNCH_CPU_STAT "cpu-stat"
/* A file, open for reading, that holds the workload's memory cap in bytes. */
#define LAUNCH_MEMORY_LIMIT "memory-limit"
/* A non-blocking inotify instance for the agent's own use. Without it, the agent makes one. */
#define LAUNCH_JOURNAL "journal"
/* ext4's `reserved_clusters` for the volume, open for reading and writing. A lay borrows some. */
#define LAUNCH_RESERVE "reserve"
/* A file, open for reading, that holds a seccomp program of at most 256 instructions. Each command
 * runs under it too; the agent and its file operations do not. */
#define LAUNCH_COMMAND_FILTER "command-filter"
/* No value: the workspace is a capped volume, so its being full is a cap hit. */
#define LAUNCH_CAPPED_VOLUME "capped-volume"
/* No value: commands keep the agent's capabilities. For a sandbox that runs a `setup` as root. */
#define LAUNCH_PRIVILEGED "privileged"
