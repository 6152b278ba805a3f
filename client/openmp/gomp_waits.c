/* gomp_waits.c - the waits inside a region of libgomp, and the tasks that a thread runs meanwhile.
 * A task's data is laid out by the compiler and copied by libgomp, so nothing of ours fits in it.
 * Instead each task construct is given one of a fixed number of runners, which knows its function.
 */
#include "client/openmp/meter.h"
#include "client/openmp/numbers.h"
#include "client/openmp/runtime.h"

#include <stddef.h>

#define WAIT(name, ...)                                                                        \
    EXPORTED uintptr_t GOMP_##name(uintptr_t argument)                                         \
    {                                                                                          \
        const struct runtime *runtime = runtime_of(__builtin_return_address(0), ENTRY_##name); \
        __typeof__(&GOMP_##name) next = runtime_entry(runtime, ENTRY_##name);                  \
        return runtime->is_timed ? meter_wait(next, argument) : next(argument);                \
    }

EACH_WAIT(WAIT)

enum { RUNNERS = 256 };

static outlined constructs[RUNNERS];

static __attribute__((noinline)) void run_task(void *data, size_t runner)
{
    const bool was_working = meter_work(true);
    const outlined function = LOAD_RELAXED(constructs[runner]);
    const struct runtime runtime = *runtime_of((const void *)function, ENTRY_task);
    const struct runtime *outer = runtime_enter(&runtime);
    function(data);
    runtime_enter(outer);
    meter_work(was_working);
}

/* clang-format off */
#define EACH_RUNNER(X)                                                                   \
    SIXTEEN(X, 0x0) SIXTEEN(X, 0x1) SIXTEEN(X, 0x2) SIXTEEN(X, 0x3) SIXTEEN(X, 0x4) SIXTEEN(X, 0x5) \
    SIXTEEN(X, 0x6) SIXTEEN(X, 0x7) SIXTEEN(X, 0x8) SIXTEEN(X, 0x9) SIXTEEN(X, 0xa) SIXTEEN(X, 0xb) \
    SIXTEEN(X, 0xc) SIXTEEN(X, 0xd) SIXTEEN(X, 0xe) SIXTEEN(X, 0xf)
#define RUNNER(number) static void run_##number(void *data) { run_task(data, number); }
/* clang-format on */

EACH_RUNNER(RUNNER)

/* A table of addresses would have to be relocated in every process that we are loaded into. */
static outlined runner_at(size_t runner)
{
#define RUNNER_CASE(number) \
    case number:            \
        return run_##number;
    switch (runner) {
        EACH_RUNNER(RUNNER_CASE)
    default:
        return NULL;
    }
}

static outlined runner_of(outlined function)
{
    for (size_t probe = 0; probe < RUNNERS; probe++) {
        const size_t runner = ((uintptr_t)function / 16 + probe) % RUNNERS;
        outlined held = LOAD_RELAXED(constructs[runner]);
        if (!held && __atomic_compare_exchange_n(&constructs[runner], &held, function, false,
                                                 __ATOMIC_RELAXED, __ATOMIC_RELAXED))
            held = function;
        if (held == function)
            return runner_at(runner);
    }
    meter_set_gap(SEGMENT_GAP_MANY_TASKS);
    return function;
}

/* A loop of tasks is mostly the wait for them. The maker of a task with dependences waits for those
 * if libgomp runs it at once: under if(0), and whenever the queue is long. */
static bool is_work(bool is_loop, uintptr_t task_flags)
{
    enum { HAS_DEPENDENCES = 1 << 3 };
    return !is_loop && !(task_flags & HAS_DEPENDENCES);
}

/* Releases of GCC differ in how many words they pass, so these carry the most that any does. The
 * call must not be a tail call, which would write to words of the stack that are the caller's. */
#define EACH_WORD(X) X(0), X(1), X(2), X(3), X(4), X(5), X(6), X(7), X(8), X(9)
#define WORD_PARAMETER(n) uintptr_t word##n
#define WORD(n) word##n

#define TASK(name, is_loop)                                                               \
    EXPORTED void GOMP_##name(outlined function, EACH_WORD(WORD_PARAMETER))               \
    {                                                                                     \
        const struct runtime *runtime = runtime_of((const void *)function, ENTRY_##name); \
        __typeof__(&GOMP_##name) next = runtime_entry(runtime, ENTRY_##name);             \
        const bool is_timed = runtime->is_timed && meter_has_slot();                      \
        const bool was_working = is_timed && meter_work(is_work(is_loop, word5));         \
        next(is_timed ? runner_of(function) : function, EACH_WORD(WORD));                 \
        if (is_timed)                                                                     \
            meter_work(was_working);                                                      \
        KEEP_FRAME;                                                                       \
    }

EACH_TASK(TASK)
