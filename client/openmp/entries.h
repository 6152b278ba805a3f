/* entries.h - the functions of libgomp that we wrap, without their prefix GOMP_. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef void (*outlined)(void *data);

/* What follows a region's function, data and number of threads: parameters, then arguments. */
#define TAKES_NOTHING (), ()
#define TAKES_ONE (, unsigned first), (, first)
#define TAKES_TWO (, unsigned count, unsigned flags), (, count, flags)
#define TAKES_RANGE (, long from, long to, long step), (, from, to, step)
#define TAKES_CHUNKS (, long from, long to, long step, long chunk), (, from, to, step, chunk)
#define TAKES_RANGE_FLAGS \
    (, long from, long to, long step, unsigned flags), (, from, to, step, flags)
#define TAKES_CHUNKS_FLAGS \
    (, long from, long to, long step, long chunk, unsigned flags), (, from, to, step, chunk, flags)

/* These run a whole region. */
#define EACH_REGION(X)                                        \
    X(parallel, TAKES_ONE)                                    \
    X(parallel_sections, TAKES_TWO)                           \
    X(parallel_loop_static, TAKES_CHUNKS_FLAGS)               \
    X(parallel_loop_dynamic, TAKES_CHUNKS_FLAGS)              \
    X(parallel_loop_guided, TAKES_CHUNKS_FLAGS)               \
    X(parallel_loop_nonmonotonic_dynamic, TAKES_CHUNKS_FLAGS) \
    X(parallel_loop_nonmonotonic_guided, TAKES_CHUNKS_FLAGS)  \
    X(parallel_loop_runtime, TAKES_RANGE_FLAGS)               \
    X(parallel_loop_nonmonotonic_runtime, TAKES_RANGE_FLAGS)  \
    X(parallel_loop_maybe_nonmonotonic_runtime, TAKES_RANGE_FLAGS)

/* After these, which GCC used up to 4.8, the caller does its own share and calls parallel_end. */
#define EACH_START(X)                            \
    X(parallel_start, TAKES_NOTHING)             \
    X(parallel_sections_start, TAKES_ONE)        \
    X(parallel_loop_static_start, TAKES_CHUNKS)  \
    X(parallel_loop_dynamic_start, TAKES_CHUNKS) \
    X(parallel_loop_guided_start, TAKES_CHUNKS)  \
    X(parallel_loop_runtime_start, TAKES_RANGE)

/* Each takes and returns one word at most. */
#define EACH_WAIT(X)         \
    X(barrier, )             \
    X(barrier_cancel, )      \
    X(loop_end, )            \
    X(loop_end_cancel, )     \
    X(sections_end, )        \
    X(sections_end_cancel, ) \
    X(single_copy_start, )   \
    X(single_copy_end, )     \
    X(taskwait, )            \
    X(taskwait_depend, )     \
    X(taskgroup_end, )       \
    X(workshare_task_reduction_unregister, )

/* With whether it makes a loop of tasks. */
#define EACH_TASK(X) X(task, false) X(taskloop, true) X(taskloop_ull, true)

#define EACH_ENTRY(X) \
    EACH_REGION(X)    \
    EACH_START(X) X(parallel_reductions, ) X(parallel_end, ) EACH_WAIT(X) EACH_TASK(X)

#define ENTRY_CONSTANT(name, ...) ENTRY_##name,
enum gomp_entry { EACH_ENTRY(ENTRY_CONSTANT) ENTRY_COUNT };

static inline bool entry_starts_region(enum gomp_entry entry)
{
    return entry < ENTRY_parallel_end;
}

static inline bool entry_is_wait(enum gomp_entry entry)
{
    return !entry_starts_region(entry) && entry < ENTRY_task;
}
