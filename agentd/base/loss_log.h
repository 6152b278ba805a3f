/* loss_log.h - refusals and losses: all are counted, and none can flood the log. */
#pragma once

#include "common/error.h"
#include "common/log_throttle.h"

#include <stdint.h>
#include <sys/types.h>

struct loss_log {
    uint64_t refused_ranks;
    uint64_t lost_records;
    struct error latest;
    struct log_throttle throttle;
};

void loss_log_refuse_rank(struct loss_log *loss_log, uid_t uid, const char *reason);
void loss_log_lose_record(struct loss_log *loss_log, const char *reason);
void loss_log_line(struct loss_log *loss_log, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
