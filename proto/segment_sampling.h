/* segment_sampling.h - the part of a segment for --hotspots, untouched in any other rank.
 *
 * The hook opens the kernel's samplers and sends them with its offer. The agent reads their rings,
 * so samples are taken in whatever the rank does, and outlive it. From here the agent learns what
 * the rings do not say: which files were mapped before, and when a thread was inside MPI.
 * Instants are on CLOCK_MONOTONIC, as the samples' are. */
#pragma once

#include <stdint.h>
#include <unistd.h>

enum {
    /* 99 a second: in step with neither the kernel's tick nor a round number of milliseconds. */
    SAMPLING_PERIOD_NS = 10101010,
    SAMPLING_MAIN_RING_BYTES = 32 * 1024, /* at least */
    SAMPLING_MOST_EVENTS = 250,           /* one message carries 253 descriptors; see offer.h */
    SAMPLING_MAPPINGS = 2048,
    SAMPLING_PATH_BYTES = 512,
    SAMPLING_BUILD_ID_BYTES = 32,
    SAMPLING_LOGS = 64,
    SAMPLING_PAUSE_LOG = SAMPLING_LOGS - 1, /* the others go with the threads' blocks */
    SAMPLING_LOG_ROWS = 4096,
};

/* The records of a ring follow one page, and take a power of two of whole pages. */
static inline size_t sampling_ring_data_bytes(size_t least_bytes)
{
    const size_t page_bytes = (size_t)getpagesize();
    return least_bytes > page_bytes ? least_bytes : page_bytes;
}

/* As SamplingState in wire.proto. */
enum segment_sampling_state {
    SAMPLING_NOT_ASKED,
    SAMPLING_ON,
    SAMPLING_SOME_THREADS,
    SAMPLING_FORBIDDEN,
    SAMPLING_SECCOMP,
    SAMPLING_UNSUPPORTED,
    SAMPLING_NO_DESCRIPTORS,
    SAMPLING_NO_MEMORY,
    SAMPLING_NO_VIEW,
    SAMPLING_FAILED,
};

/* A PERF_RECORD_SAMPLE, as the hook asks for them. */
struct sampling_record {
    uint32_t type;
    uint16_t misc;
    uint16_t size;
    uint64_t address;
    uint32_t process;
    uint32_t thread;
    uint64_t at_ns;
};

/* Executable memory, and the part of a file that it shows. */
struct segment_mapping {
    uint64_t start;
    uint64_t bytes;
    uint64_t file_offset;
    uint32_t build_id_bytes;
    uint8_t build_id[SAMPLING_BUILD_ID_BYTES];
    char path[SAMPLING_PATH_BYTES];
};

/* A call, a spin or a pause that is over. */
struct segment_span {
    uint64_t from_ns;
    uint64_t until_ns;
    uint32_t thread; /* 0 for a pause */
};

struct segment_sampling {
    /* Written before each offer of samplers. The first of those samples the main thread alone. */
    struct segment_sampling_head {
        uint64_t opened_ns; /* 0 if it has no ring until the agent gives it one */
        uint32_t process;
        uint32_t main_thread;
        uint32_t mapping_count;
        uint32_t has_stacks; /* the second is that of segment_stacks.h */
    } head;
    struct segment_log_head {
        uint64_t written; /* span n is in row n % SAMPLING_LOG_ROWS */
        uint32_t thread;  /* that has the block now */
    } log_heads[SAMPLING_LOGS];
    struct segment_mapping mappings[SAMPLING_MAPPINGS];
    struct segment_span logs[SAMPLING_LOGS][SAMPLING_LOG_ROWS];
};
