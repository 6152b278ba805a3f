/* procfs.h - what we read from /proc and /sys. These may change errno. */
#pragma once

#include "proto/segment_counters.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* As read, but the bytes are not among the program's in procfs_counts. */
ssize_t procfs_read(int descriptor, void *out, size_t size);

/* Moves a new descriptor off the number of a standard stream, which a program that has closed one
 * may still write to. Passes -1 through. */
int procfs_above_streams(int descriptor);

/* Whether the kernel itself keeps time by the counter that ticks_cpu reads. */
bool procfs_trusts_cpu_counter(void);

/* 0 if unknown. */
uint64_t procfs_peak_rss_bytes(void);

/* What counts against RLIMIT_MEMLOCK as pinned; SEGMENT_UNKNOWN_COUNT if unknown. */
uint64_t procfs_pinned_kibibytes(void);

/* The main program's file, also under `ld.so PROGRAM`, by the name that it had if it is deleted. */
void procfs_executable(char *path, size_t size);

/* Since the process began. */
struct segment_counts procfs_counts(void);

/* How long the calling thread has been ready to run and not running. False if unknown. */
bool procfs_core_wait_ns(uint64_t *ns);

/* Returns how many threads the process has, which may be more than there is room for, or 0. */
size_t procfs_list_threads(pid_t *threads, size_t room);

bool procfs_parent_is(const char *command);

/* True unless the calling thread is known to be free of seccomp. */
bool procfs_may_filter_calls(void);

/* Whether it has a driver for the processor's counters. */
bool procfs_has_pmu(void);

/* kernel.perf_event_paranoid, or 0. */
long procfs_perf_paranoia(void);
