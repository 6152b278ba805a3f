#include "common/log_throttle.h"

#include "common/clock.h"
#include "common/log.h"
#include "common/saturating.h"
#include "common/text.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

enum { LINE_COST_S = 60, MIXED_BURST_LINES = 20, MIXED_REPEAT_S = 3600 };

static bool take_line(struct log_throttle *throttle, uint64_t burst_lines, uint64_t now_ns)
{
    if (throttle->spent_until_ns > now_ns + burst_lines * LINE_COST_S * NS_PER_S)
        return false;
    throttle->spent_until_ns = max_u64(throttle->spent_until_ns, now_ns) + LINE_COST_S * NS_PER_S;
    return true;
}

bool log_throttled(struct log_throttle *throttle, const char *format, ...)
{
    if (!take_line(throttle, 0, clock_ns(CLOCK_MONOTONIC))) {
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
    throttle->held_back = 0;
    return true;
}

void log_throttled_mixed(struct log_throttle *throttle, const char *text)
{
    const uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    const uint64_t hash = text_hash(TEXT_HASH_START, text);
    if ((hash == throttle->last_hash && now_ns < throttle->last_ns + MIXED_REPEAT_S * NS_PER_S) ||
        !take_line(throttle, MIXED_BURST_LINES, now_ns))
        return;
    throttle->last_hash = hash;
    throttle->last_ns = now_ns;
    log_line("%s", text);
}
