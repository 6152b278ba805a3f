#include "agentd/base/loss_log.h"

#include <stdarg.h>
#include <stdio.h>

void loss_log_line(struct loss_log *loss_log, const char *format, ...)
{
    char *text = loss_log->latest.text;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof loss_log->latest.text, format, arguments);
    va_end(arguments);
    log_throttled_mixed(&loss_log->throttle, text);
}

void loss_log_refuse_rank(struct loss_log *loss_log, uid_t uid, const char *reason)
{
    loss_log->refused_ranks++;
    loss_log_line(loss_log, "refused a rank of user %u: %s", uid, reason);
}

void loss_log_lose_record(struct loss_log *loss_log, const char *reason)
{
    loss_log->lost_records++;
    loss_log_line(loss_log, "losing records: %s", reason);
}
