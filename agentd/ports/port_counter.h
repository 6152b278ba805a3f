/* port_counter.h - a hardware counter, which can be reset, stick at its maximum, or fail to answer.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum port_counter_state { PORT_COUNTER_UNREADABLE, PORT_COUNTER_STUCK, PORT_COUNTER_VALID };

struct port_counter_reading {
    enum port_counter_state state;
    uint64_t value;
};

/* What one observer last saw. It starts zeroed. */
struct port_counter {
    bool has_value;
    uint64_t value;
    uint64_t fell_from; /* 0 once it has risen again */
};

/* Whether the rise since the last reading is known. Leave out an unreadable one: the next reading
 * then covers its interval too. */
bool port_counter_advance(struct port_counter *counter, struct port_counter_reading reading,
                          uint64_t *rise);
