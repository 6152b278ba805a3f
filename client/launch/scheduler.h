/* scheduler.h - the batch job that this process runs in, from its environment.
 * The hook uses this, so it allocates nothing and prints nothing. */
#pragma once

#include "proto/segment.h"

#include <stdbool.h>

struct scheduler_job {
    char id[SEGMENT_NAME_BYTES]; /* as the scheduler's queue shows it */
    struct segment_batch batch;
    uint32_t restart; /* how often it has been requeued */
};

/* False outside a job, and all texts are then empty. Texts that are too long are cut. */
bool scheduler_identify(struct scheduler_job *job);
