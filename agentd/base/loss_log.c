#include "agentd/base/loss_log.h"

#include "common/clock.h"
#include "common/log.h"
#include "common/saturating.h"
#include "common/text.h"

#include <stdarg.h>
#include <stdio.h>

/* After a burst, one line in each such time. */
#define LINE_COST_NS (60 * NS_PER_S)
#define BURST_NS (20 * LINE_COST_NS)
#define REPEAT_NS (3600 * NS_PER_S)

void loss_log_log(struct loss_log *loss_log, const char *format, ...)
{
    char *text = loss_log->latest.text;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof loss_log->latest.text, format, arguments);
    va_end(arguments);

    const uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    const uint64_t hash = text_hash(TEXT_HASH_START, text);
    if ((hash == loss_log->logged_hash && now_ns < loss_log->logged_ns + REPEAT_NS) ||
        loss_log->quota_used_until_ns > now_ns + BURST_NS)
        return;
    loss_log->quota_used_until_ns = max_u64(loss_log->quota_used_until_ns, now_ns) + LINE_COST_NS;
    loss_log->logged_hash = hash;
    loss_log->logged_ns = now_ns;
    log_line("%s", text);
}

void loss_log_refuse_rank(struct loss_log *loss_log, uid_t uid, const char *reason)
{
    loss_log->refused_ranks++;
    loss_log_log(loss_log, "refused a rank of user %u: %s", uid, reason);
}

void loss_log_lose_record(struct loss_log *loss_log, const char *reason)
{
    loss_log->lost_records++;
    loss_log_log(loss_log, "losing records: %s", reason);
}
