/* segment_stacks.h - the callers of --hotspots.
 *
 * The kernel copies the top of the main thread's stack into a ring of the agent's. Only the rank
 * can read its unwind tables, but it may go long without a call. So the agent keeps the words that
 * may be return addresses or frame pointers, and queues those here. The hook unwinds them in a
 * later call, and counts them in the frames of segment_paths.h. */
#pragma once

#include <stdint.h>

enum {
    STACKS_PERIOD_NS = 30303031, /* 33 a second */
    STACKS_COPIED_BYTES = 16 * 1024,
    STACKS_COPIED_WORDS = STACKS_COPIED_BYTES / sizeof(uint64_t),
    STACKS_QUEUE_WORDS = 64 * 1024,
    STACKS_VALUE_BITS = 48,
};

#define STACKS_VALUE_MASK ((UINT64_C(1) << STACKS_VALUE_BITS) - 1)

/* As the kernel numbers them. It gives them in that order. */
#ifdef __aarch64__
#define STACKS_REGISTERS (UINT64_C(0xf) << 29)
#else
#define STACKS_REGISTERS (UINT64_C(0x7) << 6)
#endif

/* A PERF_RECORD_SAMPLE, as the hook asks for them. */
struct stacks_record {
    uint32_t type;
    uint16_t misc;
    uint16_t size;
    uint32_t process;
    uint32_t thread;
    uint64_t at_ns;
    uint64_t abi;
    uint64_t frame_pointer;
#ifdef __aarch64__
    uint64_t link;
#endif
    uint64_t stack_pointer;
    uint64_t code;
    uint64_t asked_bytes;
    uint64_t words[STACKS_COPIED_WORDS];
    uint64_t copied_bytes;
};

/* Its words follow. Each has its place in the copy above STACKS_VALUE_BITS. */
struct stacks_head {
    uint32_t words;
    uint32_t samples; /* that it stands for */
    uint64_t code;
    uint64_t stack_pointer;
    uint64_t frame_pointer;
    uint64_t link;
};
enum { STACKS_HEAD_WORDS = sizeof(struct stacks_head) / sizeof(uint64_t) };

/* Word n is at n % STACKS_QUEUE_WORDS. The hook writes only `read`. */
struct segment_stacks {
    uint64_t read;
    uint64_t written;
    uint64_t words[STACKS_QUEUE_WORDS];
};
