#include "agentd/segment/totals.h"

#include "common/saturating.h"
#include "proto/function.h"

void call_totals_add(struct call_totals *totals, uint32_t thread, const struct sum_row *row)
{
    const enum function_class class = function_class(row->key);
    if (class != CLASS_LIFECYCLE) {
        totals->calls = saturating_sum(totals->calls, row->count);
        if (thread == 0)
            totals->mpi_ns = saturating_sum(totals->mpi_ns, row->time_ns);
        else
            totals->other_thread_calls = saturating_sum(totals->other_thread_calls, row->count);
    }
    if (class != CLASS_FILE) {
        totals->sent_bytes = saturating_sum(totals->sent_bytes, row->sent_bytes);
        totals->received_bytes = saturating_sum(totals->received_bytes, row->received_bytes);
    }
}
