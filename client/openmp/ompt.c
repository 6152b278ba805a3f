/* ompt.c - turn the events of LLVM's and Intel's runtimes into regions and work. */
#include "client/openmp/ompt.h"

#include "client/openmp/meter.h"

#include <stddef.h>

/* In a task's word. From a region's last barrier on, LLVM's runtime keeps a copy of the word in the
 * place that it uses for waits for dependences, and aborts at such a wait unless that is 0. */
enum { TASK_WAITS, TASK_RUNS, TASK_LEADS_TEAM };

static ompt_get_task_info get_task_info;

/* In each team of a league, LLVM's runtime opens a region of its own, which has no code and whose
 * other threads sit out. The program's regions would pass for nested in it. */
static void on_parallel_begin(const ompt_data *task, const void *frame, ompt_data *region,
                              unsigned threads, int flags, const void *code)
{
    (void)frame;
    if (flags & OMPT_PARALLEL_LEAGUE)
        *region = meter_open_league(threads);
    else
        *region = !code && task && *task == TASK_LEADS_TEAM ? 0 : meter_open(threads);
}

static void on_parallel_end(const ompt_data *region, const ompt_data *task, int flags,
                            const void *code)
{
    (void)task, (void)flags, (void)code;
    meter_close(*region);
}

static void on_implicit_task(enum ompt_endpoint endpoint, const ompt_data *region, ompt_data *task,
                             unsigned threads, unsigned number, int flags)
{
    if (flags & OMPT_TASK_INITIAL) {
        /* An initial task that belongs to no league is number 1 of 1. */
        if (endpoint == OMPT_BEGIN && task)
            *task = number < threads ? TASK_LEADS_TEAM : TASK_RUNS;
    } else if (endpoint == OMPT_END) {
        meter_work(false);
    } else if (region && task) {
        *task = TASK_RUNS;
        meter_take_slot(*region, number, threads);
    }
}

/* The end of a region's last barrier comes without the region, and no work follows it. */
static void on_wait(int kind, enum ompt_endpoint endpoint, const ompt_data *region, ompt_data *task,
                    const void *code)
{
    (void)kind, (void)code;
    const bool runs = endpoint != OMPT_BEGIN && region;
    if (task)
        *task = runs ? TASK_RUNS : TASK_WAITS;
    meter_work(runs);
}

/* A wait for dependences is told as a task. The runtime aborts if we write to that task's word. */
static void on_task_create(ompt_data *task, const void *frame, ompt_data *created, int flags,
                           int has_dependences, const void *code)
{
    (void)frame, (void)has_dependences, (void)code;
    if (!(flags & OMPT_TASK_TASKWAIT)) {
        if (created)
            *created = TASK_RUNS;
    } else if (task) {
        *task = TASK_WAITS;
        meter_work(false);
    }
}

static void end_wait_for_dependences(void)
{
    ompt_data *task = NULL;
    if (get_task_info(0, NULL, &task, NULL, NULL, NULL) == OMPT_TASK_INFO_AVAILABLE && task)
        *task = TASK_RUNS;
    meter_work(true);
}

static void on_task_schedule(const ompt_data *prior, int status, const ompt_data *next)
{
    (void)prior;
    if (status == OMPT_TASKWAIT_COMPLETE)
        end_wait_for_dependences();
    else if (next)
        meter_work(*next != TASK_WAITS);
}

static int initialize(ompt_lookup lookup, int device, const ompt_data *tool)
{
    (void)device, (void)tool;
    const struct {
        enum ompt_event event;
        ompt_function callback;
    } wanted[] = {
        {OMPT_PARALLEL_BEGIN, (ompt_function)on_parallel_begin},
        {OMPT_PARALLEL_END, (ompt_function)on_parallel_end},
        {OMPT_IMPLICIT_TASK, (ompt_function)on_implicit_task},
        {OMPT_SYNC_REGION_WAIT, (ompt_function)on_wait},
        {OMPT_TASK_CREATE, (ompt_function)on_task_create},
        {OMPT_TASK_SCHEDULE, (ompt_function)on_task_schedule},
    };
    const ompt_set_callback set = (ompt_set_callback)lookup("ompt_set_callback");
    get_task_info = (ompt_get_task_info)lookup("ompt_get_task_info");
    if (!set || !get_task_info)
        return 0;
    /* With only some of the events, the figures would be wrong. Returning 0 withdraws them all. */
    for (size_t i = 0; i < sizeof wanted / sizeof *wanted; i++)
        if (set(wanted[i].event, wanted[i].callback) != OMPT_SET_ALWAYS)
            return 0;
    return 1;
}

static void finalize(const ompt_data *tool)
{
    (void)tool;
}

struct ompt_tool *ompt_our_tool(void)
{
    static struct ompt_tool tool = {initialize, finalize, 0};
    return &tool;
}
