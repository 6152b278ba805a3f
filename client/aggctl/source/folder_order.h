/* folder_order.h - an order for a window of trace, left in a results folder for private agents. */
#pragma once

#include "common/error.h"

#include <jansson.h>
#include <limits.h>
#include <stdint.h>
#include <sys/stat.h>

struct folder_order {
    char path[PATH_MAX]; /* empty if none was left */
    struct stat status;
};

/* For the running parts of `about`, an answer of /v1/trace. It waits until agents have had time
 * to find an earlier order. The window opens TRACE_ORDER_LEAD_NS after it returns. */
int folder_order_leave(struct folder_order *order, const char *folder, const json_t *about,
                       uint64_t duration_ns, struct error *err);

/* Deletes the order, unless a later one has replaced it. */
void folder_order_withdraw(const struct folder_order *order);
