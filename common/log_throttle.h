/* log_throttle.h - log one kind of trouble at most once a minute. One thread uses each throttle. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct log_throttle {
    uint64_t quiet_until_ns;
    uint64_t held_back;
};

/* Whether the line was logged. */
bool log_throttled(struct log_throttle *throttle, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
