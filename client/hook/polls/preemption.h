/* preemption.h - how long a thread was kept from the CPU against its will. */
#pragma once

#include <stdint.h>

struct preemption {
    uint64_t read_ticks;
    uint64_t cpu_ns;
    long sleeps;
};

/* Returns the ticks that the calling thread has lost since the last reading. That is 0 if it has
 * also slept meanwhile, or if the reading was before `since_ticks`. */
uint64_t preemption_read(struct preemption *watch, uint64_t since_ticks);
