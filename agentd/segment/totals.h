/* totals.h - the totals of a rank, or of one of its regions. */
#pragma once

#include "agentd/segment/sum_table.h"

#include <stdbool.h>

/* The columns of Totals in wire.proto that a segment gives. */
struct call_totals {
    uint64_t window_ns;
    uint64_t mpi_ns;
    uint64_t calls;
    uint64_t other_thread_calls;
    uint64_t sent_bytes;
    uint64_t received_bytes;
    uint32_t in_call;
    uint64_t in_call_ns;
};

/* Adds a row of the function table. Thread 0 is the one that initialised MPI. */
void call_totals_add(struct call_totals *totals, uint32_t thread, const struct sum_row *row);
