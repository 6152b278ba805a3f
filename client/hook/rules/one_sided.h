/* one_sided.h - the rules for one-sided calls. All bytes count at the origin, when it asks.
 * A peer's row holds what this rank sent to it, so data that is fetched has none. */
#pragma once

#include "client/hook/mpi/datatypes.h"
#include "client/hook/mpi/epochs.h"
#include "client/hook/rules/call.h"

HOT void rule_open_epoch(struct call *call)
{
    epochs_open(call_group(call), call->function == FUNCTION_Win_post, library_handle(call->group));
}

HOT void rule_put(struct call *call)
{
    const struct cached_peer *peer = peer_cache_find(call->recorder, PEER_PUT, call->window,
                                                     call->destination, call->start_ticks);
    call->sized = true;
    call->sent_bytes = datatypes_bytes(call_sent_count(call), call->type, call->start_ticks);
    rows_add_message(peer->row, call->sent_bytes);
}

HOT void count_fetched(struct call *call, int64_t count, mpi_word type)
{
    call->sized = true;
    if (call->destination != library.abi.proc_null)
        call->received_bytes = datatypes_bytes(count, type, call->start_ticks);
}

HOT void rule_get(struct call *call)
{
    count_fetched(call, call->count, call->type);
}

/* With MPI_NO_OP, the origin's count and type may hold anything. */
HOT void count_operand(struct call *call)
{
    if (library_handle(call->operation) != library.no_op)
        rule_put(call);
}

HOT void rule_get_accumulate(struct call *call)
{
    count_operand(call);
    count_fetched(call, call->receive_count, call->receive_type);
}

HOT void rule_fetch(struct call *call)
{
    call->count = 1;
    count_operand(call);
    count_fetched(call, 1, call->type);
}

/* It sends the new value, and the one to compare with. */
HOT void rule_swap(struct call *call)
{
    call->count = 2;
    rule_put(call);
    count_fetched(call, 1, call->type);
}
