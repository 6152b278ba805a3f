/* collectives.h - OTF2's names for MPI's collectives. */
#pragma once

#include <otf2/otf2.h>

struct otf2_collective {
    OTF2_RegionRole role; /* unknown for a function that OTF2 has no operation for */
    OTF2_CollectiveOp operation;
};

struct otf2_collective otf2_collective_of(uint32_t function);
