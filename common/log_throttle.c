#include "common/log_throttle.h"

#include "common/clock.h"
#include "common/log.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

enum { QUIET_S = 60 };

bool log_throttled(struct log_throttle *throttle, const char *format, ...)
{
    const uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    if (now_ns < throttle->quiet_until_ns) {
        throttle->held_back++;
        return false;
    }
    char text[2 * ERROR_TEXT_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (throttle->held_back)
        log_line("%s (and %" PRIu64 " more like it since the last line)", text,
                 throttle->held_back);
    else
        log_line("%s", text);
    *throttle = (struct log_throttle){.quiet_until_ns = now_ns + QUIET_S * NS_PER_S};
    return true;
}
