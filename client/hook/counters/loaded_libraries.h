/* loaded_libraries.h - the loaded libraries that bear on what we count. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct loaded_libraries {
    uint32_t accelerators; /* a set of enum segment_accelerator */
    bool counts_hardware;  /* one of them uses the processor's counters itself */
};

struct loaded_libraries loaded_libraries_read(void);
