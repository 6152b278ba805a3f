/* launch.h - what follows from the Launch of a detail. */
#pragma once

#include <stdbool.h>
#include <string.h>
#include <wire.pb-c.h>

/* A launcher that ends a run this soon may catch some ranks still inside MPI_Init. */
#define LAUNCH_AT_ONCE_S 2.0

/* The ranks that should report. */
static inline uint32_t launch_ranks_expected(const Wire__Launch *launch)
{
    return launch->ranks_chosen ? launch->ranks_chosen : launch->world_size;
}

/* A node that knows of no job makes one up from the launch: "r" and seven hexadecimal digits. */
#define LAUNCH_DERIVED_JOB_GLOB "r[0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f]"

/* Another node of the run may know better: ssh does not carry the scheduler's variables. */
static inline bool launch_job_is_derived(const Wire__Launch *launch)
{
    return !*launch->raw_job && *launch->job == 'r' && strlen(launch->job) == 8 &&
           strspn(launch->job + 1, "0123456789abcdef") == 7;
}
