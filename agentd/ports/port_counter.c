#include "agentd/ports/port_counter.h"

bool port_counter_advance(struct port_counter *counter, struct port_counter_reading reading,
                          uint64_t *rise)
{
    const struct port_counter before = *counter;
    *counter = (struct port_counter){.has_value = reading.state == PORT_COUNTER_VALID,
                                     .value = reading.value};
    *rise = 0;
    if (!before.has_value || !counter->has_value)
        return false;
    if (reading.value <= before.value) {
        counter->fell_from = reading.value < before.value ? before.value : before.fell_from;
        return reading.value == before.value;
    }
    /* If the counter jumps back to its old value, the fall may have been a false reading, not a
     * reset. */
    if (before.fell_from && reading.value >= before.fell_from)
        return false;
    *rise = reading.value - before.value;
    return true;
}
