/* job_link.h - tells the nodes that Open MPI reaches by ssh which job they belong to. They get none
 * of the scheduler's variables, but share the working folder if they share the results folder. */
#pragma once

#include "client/launch/launch.h"

/* Where mpirun runs, leaves the job's id for other nodes. On those, if the job had to be derived,
 * takes it from there: after about a second without it, the derived one stays. */
void job_link_share(struct launch *launch);

/* Call it once the program has ended: all nodes have then been through MPI_Init. */
void job_link_remove(const struct launch *launch);
