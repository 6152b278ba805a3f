/* ompt.h - the little that we use of the OpenMP specification's tool interface, whose header comes
 * only with some compilers. */
#pragma once

#include <stdint.h>

enum ompt_event {
    OMPT_PARALLEL_BEGIN = 3,
    OMPT_PARALLEL_END = 4,
    OMPT_TASK_CREATE = 5,
    OMPT_TASK_SCHEDULE = 6,
    OMPT_IMPLICIT_TASK = 7,
    OMPT_SYNC_REGION_WAIT = 16,
};

enum ompt_endpoint { OMPT_BEGIN = 1, OMPT_END = 2 };

enum {
    OMPT_SET_ALWAYS = 5,
    OMPT_TASK_INFO_AVAILABLE = 2,
    OMPT_TASK_INITIAL = 0x1,
    OMPT_TASK_TASKWAIT = 0x10,
    OMPT_TASKWAIT_COMPLETE = 8,
    OMPT_PARALLEL_LEAGUE = 0x40000000,
};

/* A word that the runtime keeps for the tool with each region and task. It starts as 0. */
typedef uint64_t ompt_data;

typedef void (*ompt_function)(void);
typedef ompt_function (*ompt_lookup)(const char *name);
typedef int (*ompt_set_callback)(enum ompt_event event, ompt_function callback);
typedef int (*ompt_get_task_info)(int ancestor, int *flags, ompt_data **task, void **frame,
                                  ompt_data **region, int *thread);

struct ompt_tool {
    int (*initialize)(ompt_lookup lookup, int device, const ompt_data *tool);
    void (*finalize)(const ompt_data *tool);
    ompt_data data;
};

/* Ours, for ompt_start_tool to return. */
struct ompt_tool *ompt_our_tool(void);
