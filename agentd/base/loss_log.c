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

void troubles_log(struct troubles *troubles, const char *format, ...)
{
    char *text = troubles->latest.text;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof troubles->latest.text, format, arguments);
    va_end(arguments);

    const uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    const uint64_t hash = text_hash(TEXT_HASH_START, text);
    if ((hash == troubles->logged_hash && now_ns < troubles->logged_ns + REPEAT_NS) ||
        troubles->quota_used_until_ns > now_ns + BURST_NS)
        return;
    troubles->quota_used_until_ns =
        amount_max(troubles->quota_used_until_ns, now_ns) + LINE_COST_NS;
    troubles->logged_hash = hash;
    troubles->logged_ns = now_ns;
    log_line("%s", text);
}

void troubles_refuse_rank(struct troubles *troubles, uid_t uid, const char *reason)
{
    troubles->refused_ranks++;
    troubles_log(troubles, "refused a rank of user %u: %s", uid, reason);
}

void troubles_lose_record(struct troubles *troubles, const char *reason)
{
    troubles->lost_records++;
    troubles_log(troubles, "losing records: %s", reason);
}
