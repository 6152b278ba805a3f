/* log_throttle.h - log at most one line a minute. A throttle starts zeroed, and has one thread. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct log_throttle {
    uint64_t spent_until_ns; /* each line moves this on by a minute */
    uint64_t held_back;
    uint64_t last_hash;
    uint64_t last_ns;
};

/* For one kind of failure: a line says how many were held back. Returns whether it was logged. */
bool log_throttled(struct log_throttle *throttle, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* For failures of many kinds: a burst of 20 passes, and a repeat of the last line once an hour. */
void log_throttled_mixed(struct log_throttle *throttle, const char *text);
