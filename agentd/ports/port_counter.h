/* port_counter.h - a hardware counter, which can be reset, stick at its maximum, or fail to answer.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum counter_state { COUNTER_UNREADABLE, COUNTER_STUCK, COUNTER_VALID };

struct counter_reading {
    enum counter_state state;
    uint64_t value;
};

/* What one observer last saw. It starts zeroed. */
struct counter {
    bool has_value;
    uint64_t value;
    uint64_t fell_from; /* 0 once it has risen again */
};

/* Whether the rise since the last reading is known. Leave out an unreadable one: the next reading
 * then covers its interval too. */
bool counter_advance(struct counter *counter, struct counter_reading reading, uint64_t *rise);
