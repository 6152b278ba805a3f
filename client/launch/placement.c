#include "client/launch/placement.h"

#include <stdlib.h>

/* Innermost first: a launcher's ranks also inherit the variables of the step around it. */
static const struct placement placements[] = {
    {"OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE", "OMPI_COMM_WORLD_SIZE"},
    {"MPI_LOCALRANKID", "MPI_LOCALNRANKS", "PMI_SIZE"},
    {"FLUX_TASK_LOCAL_ID", NULL, "FLUX_JOB_NNODES"},
    {"PALS_LOCAL_RANKID", "PMI_LOCAL_SIZE", "PMI_SIZE"},
    {"SLURM_LOCALID", NULL, "SLURM_STEP_NUM_NODES"},
};

const struct placement *placement_find(void)
{
    for (size_t i = 0; i < sizeof placements / sizeof *placements; i++)
        if (getenv(placements[i].local_rank))
            return &placements[i];
    return NULL;
}

bool placement_is_on_one_node(uint32_t world_size)
{
    const struct placement *placement = placement_find();
    const char *value =
        placement ? getenv(placement->local_size ? placement->local_size : placement->size) : NULL;
    return world_size == 1 ||
           (value && strtoul(value, NULL, 10) == (placement->local_size ? world_size : 1));
}
