/* counters.h - the kernel's counts of a whole process, named as in Counters of wire.proto.
 * A row here gives the segment, the agent and the analysis that figure. The hook must read it, and
 * since the segment then grows, SEGMENT_VERSION must rise. */
#pragma once

#define COUNTERS_OF_KERNEL(X) \
    X(minor_faults)           \
    X(major_faults)           \
    X(voluntary_switches)     \
    X(involuntary_switches)   \
    X(file_read_bytes)        \
    X(file_written_bytes)     \
    X(syscall_read_bytes)     \
    X(syscall_written_bytes)

#define COUNTERS_OF_HARDWARE(X) \
    X(cycles)                   \
    X(instructions)             \
    X(cache_misses)
