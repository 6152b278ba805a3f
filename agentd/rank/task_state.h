/* task_state.h - what /proc and the cgroup freezers say of a process's main thread. None of these
 * files needs a lock that the process could hold, as /proc/PID/stat does. `root` is "" but in
 * tests. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct task_times {
    uint64_t running_ns;
    uint64_t queued_ns; /* waiting for a core. The kernel adds a wait when it is over. */
};

/* Zeroes if unknown. */
struct task_times task_times_of(const char *root, pid_t pid);

/* The letter that ps shows; NUL if unknown. */
char task_state(const char *root, pid_t pid);

/* A frozen thread's state is that of a sleeper: S under cgroup v2, and D under v1. */
bool task_is_frozen(const char *root, pid_t pid);
