/* process.h - what an unprivileged agent can know of a rank's process: its death, its use
 * of the CPU, and whether it is stopped. */
#pragma once

#include "agentd/rank/task_state.h"
#include "common/error.h"

#include <event2/event.h>
#include <stdbool.h>
#include <sys/types.h>

struct process;

/* Never blocks, whatever the descriptor is. */
bool process_is_pidfd(int fd);

/* Takes `pidfd`, which may be -1 or no pidfd at all. `pid` is 0 if outside our PID namespace.
 * A death activates `wake`. */
struct process *process_create(pid_t pid, int pidfd, struct event *wake, struct error *err);
void process_destroy(struct process *process);

/* As of the event loop's last iteration, or the last process_probe. */
bool process_is_dead(const struct process *process);

/* The time since we learnt of the death; 0 while the process lives. */
uint64_t process_dead_for_ns(const struct process *process);

/* Asks the kernel whether the process lives. Unless `always`, only if there is no pidfd. */
void process_probe(struct process *process, bool always);

/* A descriptor that is known to be a pidfd; -1 if there is none. */
int process_pidfd(const struct process *process);

/* 0 if unknown. */
uint64_t process_cpu_ns(const struct process *process);

/* Of its main thread. Without /proc, its CPU time and no wait. */
struct task_times process_times(const struct process *process);

enum process_halt {
    PROCESS_NOT_HALTED, /* or there is no telling */
    PROCESS_STOPPED,    /* by a signal or a freezer */
    PROCESS_TRACED,     /* held by a debugger, or by strace for a moment */
};
enum process_halt process_halt_of(const struct process *process);
