/* gomp_regions.c - libgomp has no OMPT, so a region runs a function of ours around the program's.
 * No exception may leave a region, and those caught inside one never meet our frames. */
#include "client/openmp/meter.h"
#include "client/openmp/runtime.h"

#include <stdlib.h>

/* What every thread reads of it fills one cache line. */
struct team {
    _Alignas(64) void *reductions; /* libgomp reads these from the first word of a region's data */
    outlined function;
    void *data;
    meter_ticket ticket;
    struct runtime runtime;
};

/* A region between its start and GOMP_parallel_end, in the thread that started it. */
struct open_region {
    struct team team;
    uint32_t depth;
    struct open_region *outer;
    const struct runtime *outer_runtime;
};

static PER_THREAD struct {
    uint32_t depth; /* counts those that found no memory too */
    struct open_region *innermost;
} started;

static meter_ticket open_ticket(const struct runtime *runtime, unsigned threads)
{
    return runtime->is_timed ? meter_open(threads ? threads : (unsigned)runtime->max_threads()) : 0;
}

/* Returns the thread's runtime until now. */
static const struct runtime *join(const struct team *team)
{
    const struct runtime *runtime = &team->runtime;
    meter_take_slot(team->ticket, (uint32_t)runtime->thread_number(),
                    (uint32_t)runtime->team_threads());
    return runtime_enter(runtime);
}

static void run_member(void *context)
{
    const struct team *team = context;
    const struct runtime *outer = join(team);
    team->function(team->data);
    meter_work(false);
    runtime_enter(outer);
}

#define SPREAD(...) __VA_ARGS__

#define REGION(name, ...) REGION_TAKING(name, __VA_ARGS__)
#define REGION_TAKING(name, parameters, arguments)                                               \
    EXPORTED void GOMP_##name(outlined function, void *data, unsigned threads SPREAD parameters) \
    {                                                                                            \
        const struct runtime *runtime = runtime_of((const void *)function, ENTRY_##name);        \
        __typeof__(&GOMP_##name) next = runtime_entry(runtime, ENTRY_##name);                    \
        const meter_ticket ticket = open_ticket(runtime, threads);                               \
        if (ticket) {                                                                            \
            struct team team = {NULL, function, data, ticket, *runtime};                         \
            next(run_member, &team, threads SPREAD arguments);                                   \
            meter_close(ticket);                                                                 \
        } else {                                                                                 \
            next(function, data, threads SPREAD arguments);                                      \
        }                                                                                        \
    }

EACH_REGION(REGION)

EXPORTED unsigned GOMP_parallel_reductions(outlined function, void *data, unsigned threads,
                                           unsigned flags)
{
    const struct runtime *runtime = runtime_of((const void *)function, ENTRY_parallel_reductions);
    __typeof__(&GOMP_parallel_reductions) next = runtime_entry(runtime, ENTRY_parallel_reductions);
    const meter_ticket ticket = open_ticket(runtime, threads);
    if (!ticket)
        return next(function, data, threads, flags);
    struct team team = {*(void **)data, function, data, ticket, *runtime};
    const unsigned members = next(run_member, &team, threads, flags);
    meter_close(ticket);
    return members;
}

/* NULL if we leave the region alone. */
static struct open_region *start_region(const struct runtime *runtime, outlined function,
                                        void *data, unsigned threads)
{
    KEEP_ERRNO;
    started.depth += runtime->is_timed;
    const meter_ticket ticket = open_ticket(runtime, threads);
    struct open_region *region =
        runtime->is_timed ? aligned_alloc(_Alignof(struct open_region), sizeof *region) : NULL;
    if (!region) {
        meter_close(ticket);
        return NULL;
    }
    *region = (struct open_region){.team = {NULL, function, data, ticket, *runtime},
                                   .depth = started.depth,
                                   .outer = started.innermost};
    return started.innermost = region;
}

#define START(name, ...) START_TAKING(name, __VA_ARGS__)
#define START_TAKING(name, parameters, arguments)                                                \
    EXPORTED void GOMP_##name(outlined function, void *data, unsigned threads SPREAD parameters) \
    {                                                                                            \
        const struct runtime *runtime = runtime_of((const void *)function, ENTRY_##name);        \
        __typeof__(&GOMP_##name) next = runtime_entry(runtime, ENTRY_##name);                    \
        struct open_region *region = start_region(runtime, function, data, threads);             \
        if (region) {                                                                            \
            next(run_member, &region->team, threads SPREAD arguments);                           \
            region->outer_runtime = join(&region->team);                                         \
        } else {                                                                                 \
            next(function, data, threads SPREAD arguments);                                      \
        }                                                                                        \
    }

EACH_START(START)

EXPORTED void GOMP_parallel_end(void)
{
    struct open_region *region = started.innermost;
    const bool is_timed = region && region->depth == started.depth;
    const struct runtime *runtime = runtime_of(__builtin_return_address(0), ENTRY_parallel_end);
    /* After a tail call, the return address may be in a module with another copy. */
    if (is_timed && runtime->is_timed)
        runtime = &region->team.runtime;
    void (*next)(void) = runtime_entry(runtime, ENTRY_parallel_end);
    started.depth -= runtime->is_timed;
    if (!is_timed || !runtime->is_timed) {
        next();
        return;
    }
    started.innermost = region->outer;
    meter_work(false);
    next();
    KEEP_ERRNO;
    runtime_enter(region->outer_runtime);
    meter_close(region->team.ticket);
    free(region);
}
