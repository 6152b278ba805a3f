/* loss_log.h - refusals and losses: all are counted, and none can flood the log. */
#pragma once

#include "common/error.h"

#include <stdint.h>
#include <sys/types.h>

struct troubles {
    uint64_t refused_ranks;
    uint64_t lost_records;
    struct error latest;
    uint64_t quota_used_until_ns;
    uint64_t logged_hash;
    uint64_t logged_ns;
};

void troubles_refuse_rank(struct troubles *troubles, uid_t uid, const char *reason);
void troubles_lose_record(struct troubles *troubles, const char *reason);
void troubles_log(struct troubles *troubles, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
