/* rows.h - the writer of one thread's block in the segment. */
#pragma once

#include "client/hook/base/handle_map.h"
#include "common/hash.h"
#include "proto/function.h"
#include "proto/segment.h"

#include <stdbool.h>

/* The last key that found no row. Its cost shows in the row that it had to share. */
struct rowless_key {
    const uint64_t *shared_cost; /* NULL if there is none */
    uint64_t cost_before;
    uint64_t unkeyed_cost; /* of all, since one last earned a row */
};

struct thread_rows {
    struct segment_thread *block;
    uint32_t regions;                     /* that are open */
    uint16_t plain_calls[FUNCTION_COUNT]; /* rows with no region and no key, counted from 1 */
    struct handle_map keyed_calls;
    struct handle_map region_calls;
    struct handle_map peers;
    struct handle_map region_peers;
    struct segment_peer_row *other_peers;
    struct rowless_key rowless_call, rowless_peer, rowless_module, rowless_communicator;
    struct segment_call_key rowless_call_key;
    uint32_t rowless_call_regions;
    uint32_t rowless_peer_rank;
    uint32_t call_rows_backed;
    uint32_t peer_rows_backed;
};

/* Takes zeroed rows and a zeroed block. Fails if the kernel has no memory for the block. */
int rows_open(struct thread_rows *rows, struct segment_thread *block);

/* Has the kernel allocate these pages now: a first touch that finds no memory is a SIGBUS. */
bool rows_populate(void *start, size_t bytes);

/* A row that finds no room loses its communicator, then all of its key, then its regions, and the
 * block says so. */
struct segment_call_row *rows_new_call_row(struct thread_rows *rows, struct segment_call_key key,
                                           uint32_t regions);

/* Whether the last key that was noted has now earned a row, out of the thread's `total_cost`. */
bool rows_has_earned(struct rowless_key *last, uint64_t total_cost);

/* What `shared_cost` gains from now on is this key's cost. */
void rows_note_rowless(struct rowless_key *last, const uint64_t *shared_cost);

/* Whether a row may be cached. A key that shares one must ask at each call, so that it can earn its
 * own. */
HOT bool rows_row_may_be_kept(const struct thread_rows *rows, const uint64_t *cost)
{
    return cost != rows->rowless_call.shared_cost && cost != rows->rowless_peer.shared_cost &&
           cost != rows->rowless_module.shared_cost;
}

/* Adds to a row and to the totals. */
void rows_count(struct thread_rows *rows, struct segment_call_key key, uint32_t regions,
                struct segment_totals amounts);

/* Lists the stretch if it is long enough to hide a suspension. */
void rows_note_stretch(struct segment_stretches *stretches, struct segment_stretch stretch);

/* Likewise, before that time is added to the row. */
void rows_note_call(struct thread_rows *rows, const struct segment_call_row *row,
                    uint64_t until_ticks, uint64_t ticks);

struct segment_peer_row *rows_peer_row(struct thread_rows *rows, uint32_t peer);

/* Adds the counts of `from` to `to`, and zeroes them. */
void rows_move(struct thread_rows *to, struct thread_rows *from);

/* One whole word, after all earlier stores, for the agent that copies it meanwhile. */
#define SEGMENT_SET(word, value) STORE_RELEASE(word, value)
#define SEGMENT_ADD(word, amount) SEGMENT_SET(word, (word) + (amount))

/* The same for a counter. Compilers make three instructions of an atomic store that one can do. */
// NOLINTNEXTLINE(readability-non-const-parameter): the assembly writes to it
HOT void rows_add_counter(uint64_t *counter, uint64_t amount)
{
    if (__builtin_constant_p(amount) && amount == 0)
        return;
#ifdef __x86_64__
    __asm__ volatile("addq %1, %0" : "+m"(*counter) : "er"(amount) : "cc");
#else
    SEGMENT_ADD(*counter, amount);
#endif
}

HOT void rows_add_message(struct segment_peer_row *row, uint64_t bytes)
{
    rows_add_counter(&row->messages, 1);
    rows_add_counter(&row->bytes, bytes);
}

HOT void rows_add_to_row(struct segment_call_row *row, struct segment_totals amounts)
{
    rows_add_counter(&row->calls, amounts.calls);
    rows_add_counter(&row->ticks, amounts.ticks);
    rows_add_counter(&row->sent_bytes, amounts.sent_bytes);
    rows_add_counter(&row->received_bytes, amounts.received_bytes);
}

HOT void rows_add_to_totals(struct thread_rows *rows, uint32_t function,
                            struct segment_totals amounts)
{
    struct segment_totals *totals = &rows->block->activity.totals;
    if (function_known_class(function) == CLASS_LIFECYCLE)
        return;
    rows_add_counter(&totals->calls, amounts.calls);
    rows_add_counter(&totals->ticks, amounts.ticks);
    if (function_known_class(function) == CLASS_FILE)
        return;
    rows_add_counter(&totals->sent_bytes, amounts.sent_bytes);
    rows_add_counter(&totals->received_bytes, amounts.received_bytes);
}

/* 63 bits tell a few thousand keys apart. */
HOT uintptr_t rows_key_hash(struct segment_call_key key, uint32_t regions)
{
    const uint32_t rest = key.communicator | (uint32_t)key.size << 16 | (uint32_t)key.late << 24;
    return hash_mix_word(key.site.word, (uint64_t)regions << 32 | rest) | 1;
}

/* For any set of regions. Inlined, since a key that is passed by value stalls as it is packed. */
HOT struct segment_call_row *rows_call_row(struct thread_rows *rows, struct segment_call_key key,
                                           uint32_t regions)
{
    struct segment_call_row **row =
        handle_map_find(&rows->keyed_calls, rows_key_hash(key, regions));
    return UNLIKELY(!row) ? rows_new_call_row(rows, key, regions) : *row;
}

/* As rows_count, for a late key and the regions that are open. */
HOT void rows_count_late(struct thread_rows *rows, struct segment_call_key key,
                         struct segment_totals amounts)
{
    struct segment_call_row **row =
        handle_map_find(&rows->keyed_calls, rows_key_hash(key, rows->regions));
    if (UNLIKELY(!row)) {
        rows_count(rows, key, rows->regions, amounts);
        return;
    }
    rows_add_to_row(*row, amounts);
    amounts.calls = amounts.ticks = 0;
    rows_add_to_totals(rows, key.site.function, amounts);
}
