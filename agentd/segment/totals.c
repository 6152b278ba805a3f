#include "agentd/segment/totals.h"

#include "common/saturating.h"
#include "proto/function.h"

void counts_add(struct counts *counts, uint32_t thread, const struct tally_row *row)
{
    const enum function_class class = function_class(row->key);
    if (class != CLASS_LIFECYCLE) {
        counts->calls = saturating_sum(counts->calls, row->count);
        if (thread == 0)
            counts->mpi_ns = saturating_sum(counts->mpi_ns, row->time_ns);
        else
            counts->other_thread_calls = saturating_sum(counts->other_thread_calls, row->count);
    }
    if (class != CLASS_FILE) {
        counts->sent_bytes = saturating_sum(counts->sent_bytes, row->sent_bytes);
        counts->received_bytes = saturating_sum(counts->received_bytes, row->received_bytes);
    }
}
