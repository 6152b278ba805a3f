/* trace_order.h - an order for a window of trace. An aggregator sends it in an Ack. In a results
 * folder it is a packed Wire__TraceOrder, in a file that the job's user owns. */
#pragma once

#include "common/units.h"

#include <stdbool.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define TRACE_ORDER_LONGEST_NS (60 * NS_PER_S)

/* A private agent looks for an order this often, so a folder's window opens a little later. */
#define TRACE_ORDER_POLL_NS NS_PER_S
#define TRACE_ORDER_LEAD_NS (TRACE_ORDER_POLL_NS + 200 * NS_PER_MS)

enum { TRACE_ORDER_MOST_BYTES = 1024 * 1024 };

struct trace_order_name {
    char text[32];
};

static inline struct trace_order_name trace_order_name(uint32_t uid)
{
    struct trace_order_name name;
    snprintf(name.text, sizeof name.text, "trace-order-%u", uid);
    return name;
}

/* Whether nobody but this user can have written the file. */
static inline bool trace_order_is_own(const struct stat *status)
{
    return S_ISREG(status->st_mode) && status->st_uid == geteuid() &&
           !(status->st_mode & (S_IWGRP | S_IWOTH));
}

static inline int trace_order_check_duration(uint64_t duration_ns, struct error *err)
{
    return duration_ns >= NS_PER_MS && duration_ns <= TRACE_ORDER_LONGEST_NS
               ? 0
               : error_set(err, "a window lasts from 1 ms to 60 s; for more, start the job with "
                                "--trace");
}
