/* rows.c - rows cannot be taken back, so most go to the first keys that come. The rest are earned
 * by "sample and hold": whenever the keys without a row have cost a further share of the total, the
 * one that tipped the balance gets a row. So a key's chance grows with its cost. */
#include "client/hook/segment/rows.h"

#include "client/hook/base/timebase.h"
#include <sys/mman.h>
#include <unistd.h>

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

enum {
    PEER_ROWS_A_STEP = 128,
    CALL_ROWS_A_STEP = 64,
    FIRST_CALL_ROWS = SEGMENT_KEYED_CALL_ROWS - SEGMENT_EARNED_ROWS,
    FIRST_PEER_ROWS = SEGMENT_PLAIN_PEER_ROWS - SEGMENT_EARNED_ROWS - 1,
    ROWS_WITH_COMMUNICATOR = FIRST_CALL_ROWS / 4 * 3,
    /* The rest of the reserve is left to sites. */
    ROWS_EARNED_WITH_COMMUNICATOR = FIRST_CALL_ROWS + SEGMENT_EARNED_ROWS / 2,
    EARNING_SHARE = 64,
};

_Static_assert((int)FUNCTION_COUNT + CALL_ROWS_A_STEP <= (int)SEGMENT_PLAIN_CALL_ROWS,
               "every function has room for a row");
_Static_assert(SEGMENT_PEER_ROWS % PEER_ROWS_A_STEP == 0, "the last step ends with the table");

bool rows_populate(void *start, size_t bytes)
{
    KEEP_ERRNO;
    size_t into_page = (uintptr_t)start % (size_t)getpagesize();
    /* Any other error says that this kernel or sandbox lacks the call. */
    return madvise((char *)start - into_page, bytes + into_page, MADV_POPULATE_WRITE) == 0 ||
           (errno != ENOMEM && errno != EFAULT);
}

static bool back_more_peers(struct thread_rows *rows)
{
    if (rows->peer_rows_backed == SEGMENT_PEER_ROWS ||
        !rows_populate(&rows->block->peers[rows->peer_rows_backed],
                       PEER_ROWS_A_STEP * sizeof(struct segment_peer_row)))
        return false;
    rows->peer_rows_backed += PEER_ROWS_A_STEP;
    return true;
}

/* A row stays backed for each function's plain one. */
static bool has_room_for_call(struct thread_rows *rows)
{
    const uint32_t backed = rows->call_rows_backed;
    const uint32_t wanted = FUNCTION_COUNT + rows->keyed_calls.used + rows->region_calls.used;
    if (wanted < backed)
        return true;
    const uint32_t more = wanted + CALL_ROWS_A_STEP - backed;
    if (!rows_populate(&rows->block->calls[backed], more * sizeof(struct segment_call_row)) ||
        !rows_populate(&rows->block->keys[backed], more * sizeof(struct segment_call_key)))
        return false;
    rows->call_rows_backed += more;
    return true;
}

int rows_open(struct thread_rows *rows, struct segment_thread *block)
{
    rows->block = block;
    rows->keyed_calls.limit = SEGMENT_KEYED_CALL_ROWS;
    rows->region_calls.limit = SEGMENT_REGION_CALL_ROWS;
    rows->peers.limit = SEGMENT_PLAIN_PEER_ROWS - 1;
    rows->region_peers.limit = SEGMENT_REGION_PEER_ROWS;
    return rows_populate(block, sizeof block->activity) && has_room_for_call(rows) &&
                   back_more_peers(rows)
               ? 0
               : -1;
}

static uintptr_t key_of(uint32_t regions, uint32_t id)
{
    return (uintptr_t)regions << 32 | id;
}

static struct segment_call_row *append_call_row(struct thread_rows *rows,
                                                struct segment_call_key key, uint32_t regions)
{
    struct segment_activity *activity = &rows->block->activity;
    struct segment_call_row *row = &rows->block->calls[activity->call_rows_used];
    rows->block->keys[activity->call_rows_used] = key;
    row->function = key.site.function;
    row->regions = regions;
    SEGMENT_ADD(activity->call_rows_used, 1);
    return row;
}

/* NULL if the key is new and the map has `most` rows. */
static struct segment_call_row *own_call_row(struct thread_rows *rows, struct handle_map *map,
                                             uint32_t most, struct segment_call_key key,
                                             uint32_t regions)
{
    struct segment_call_row **row = handle_map_find(map, rows_key_hash(key, regions));
    if (row)
        return *row;
    if (map->used >= most || !has_room_for_call(rows) ||
        !(row = handle_map_put(map, rows_key_hash(key, regions))))
        return NULL;
    return *row = append_call_row(rows, key, regions);
}

static struct segment_call_row *keyless_row(struct thread_rows *rows, uint16_t function,
                                            uint32_t regions)
{
    const struct segment_call_key key = {.site.function = function};
    struct segment_activity *activity = &rows->block->activity;
    struct segment_call_row *row =
        regions ? own_call_row(rows, &rows->region_calls, SEGMENT_REGION_CALL_ROWS, key, regions)
                : NULL;
    if (row)
        return row;
    SEGMENT_SET(activity->regions_lacking_calls, activity->regions_lacking_calls | regions);
    if (!rows->plain_calls[function]) {
        append_call_row(rows, key, 0);
        rows->plain_calls[function] = (uint16_t)activity->call_rows_used;
    }
    return &rows->block->calls[rows->plain_calls[function] - 1];
}

bool rows_has_earned(struct rowless_key *last, uint64_t total_cost)
{
    if (!last->shared_cost || *last->shared_cost <= last->cost_before)
        return false;
    last->unkeyed_cost += *last->shared_cost - last->cost_before;
    last->cost_before = *last->shared_cost;
    if (last->unkeyed_cost <= total_cost / EARNING_SHARE)
        return false;
    *last = (struct rowless_key){0};
    return true;
}

void rows_note_rowless(struct rowless_key *last, const uint64_t *shared_cost)
{
    last->shared_cost = shared_cost;
    last->cost_before = *shared_cost;
}

static struct segment_call_row *share_call_row(struct thread_rows *rows,
                                               struct segment_call_row *row,
                                               struct segment_call_key wanted, uint32_t regions)
{
    rows_note_rowless(&rows->rowless_call, &row->ticks);
    rows->rowless_call_key = wanted;
    rows->rowless_call_regions = regions;
    return row;
}

/* A key earns its site and size first, and then its communicator. */
COLD struct segment_call_row *rows_new_call_row(struct thread_rows *rows,
                                                struct segment_call_key key, uint32_t regions)
{
    struct handle_map *map = &rows->keyed_calls;
    if (rows_has_earned(&rows->rowless_call, rows->block->activity.totals.ticks))
        own_call_row(rows, map,
                     rows->rowless_call_key.communicator ? ROWS_EARNED_WITH_COMMUNICATOR
                                                         : SEGMENT_KEYED_CALL_ROWS,
                     rows->rowless_call_key, rows->rowless_call_regions);
    struct segment_call_row *row = own_call_row(
        rows, map, key.communicator ? ROWS_WITH_COMMUNICATOR : FIRST_CALL_ROWS, key, regions);
    if (row)
        return row;
    SEGMENT_SET(rows->block->activity.lacks_keys, true);
    struct segment_call_key shorter = key;
    shorter.communicator = 0;
    if (!(row = own_call_row(rows, map, FIRST_CALL_ROWS, shorter, regions)))
        return share_call_row(rows, keyless_row(rows, key.site.function, regions), shorter,
                              regions);
    return map->used < ROWS_EARNED_WITH_COMMUNICATOR ? share_call_row(rows, row, key, regions)
                                                     : row;
}

void rows_count(struct thread_rows *rows, struct segment_call_key key, uint32_t regions,
                struct segment_totals amounts)
{
    struct segment_call_row *row = rows_call_row(rows, key, regions);
    const struct segment_totals bytes = {.sent_bytes = amounts.sent_bytes,
                                         .received_bytes = amounts.received_bytes};
    /* A late row that found no room is an ordinary one, which has the calls and time already. */
    if (UNLIKELY(key.late && rows->block->activity.lacks_keys &&
                 !rows->block->keys[row - rows->block->calls].late))
        amounts = bytes;
    rows_add_to_row(row, amounts);
    rows_add_to_totals(rows, key.site.function, key.late ? bytes : amounts);
}

void rows_note_stretch(struct segment_stretches *stretches, struct segment_stretch stretch)
{
    if (saturating_between(stretch.from_ticks, stretch.until_ticks) <
        SEGMENT_CHECK_MS * timebase.ticks_per_ms)
        return;
    stretches->latest[stretches->count % SEGMENT_STRETCHES] = stretch;
    SEGMENT_ADD(stretches->count, 1);
}

void rows_note_call(struct thread_rows *rows, const struct segment_call_row *row,
                    uint64_t until_ticks, uint64_t ticks)
{
    rows_note_stretch(&rows->block->activity.long_calls,
                      (struct segment_stretch){saturating_between(ticks, until_ticks), until_ticks,
                                               (uint64_t)(row - rows->block->calls)});
}

static struct segment_peer_row *append_peer_row(struct thread_rows *rows, uint32_t peer,
                                                uint32_t regions)
{
    struct segment_activity *activity = &rows->block->activity;
    struct segment_peer_row *row = &rows->block->peers[activity->peer_rows_used];
    row->peer = peer;
    row->regions = regions;
    SEGMENT_ADD(activity->peer_rows_used, 1);
    return row;
}

/* One row always stays free for the other peers. */
static bool has_room_for_peer(struct thread_rows *rows)
{
    uint32_t wanted = rows->block->activity.peer_rows_used + (rows->other_peers ? 1 : 2);
    return wanted <= rows->peer_rows_backed || back_more_peers(rows);
}

/* NULL if the peer is new and its map has `most` rows. */
static struct segment_peer_row *own_peer_row(struct thread_rows *rows, uint32_t most, uint32_t peer,
                                             uint32_t regions)
{
    struct handle_map *map = regions ? &rows->region_peers : &rows->peers;
    uintptr_t key = key_of(regions, peer + 1);
    struct segment_peer_row **row = handle_map_find(map, key);
    if (row)
        return *row;
    if (map->used >= most || !has_room_for_peer(rows) || !(row = handle_map_put(map, key)))
        return NULL;
    return *row = append_peer_row(rows, peer, regions);
}

static struct segment_peer_row *peer_row_in(struct thread_rows *rows, uint32_t peer,
                                            uint32_t regions)
{
    struct segment_activity *activity = &rows->block->activity;
    struct segment_peer_row *row =
        regions ? own_peer_row(rows, SEGMENT_REGION_PEER_ROWS, peer, regions) : NULL;
    if (row)
        return row;
    SEGMENT_SET(activity->regions_lacking_peers, activity->regions_lacking_peers | regions);
    if (rows_has_earned(&rows->rowless_peer, activity->totals.sent_bytes) &&
        rows->rowless_peer_rank != SEGMENT_PEER_OTHER)
        own_peer_row(rows, rows->peers.limit, rows->rowless_peer_rank, 0);
    if (peer != SEGMENT_PEER_OTHER && (row = own_peer_row(rows, FIRST_PEER_ROWS, peer, 0)))
        return row;
    if (!rows->other_peers)
        rows->other_peers = append_peer_row(rows, SEGMENT_PEER_OTHER, 0);
    rows_note_rowless(&rows->rowless_peer, &rows->other_peers->bytes);
    rows->rowless_peer_rank = peer;
    return rows->other_peers;
}

struct segment_peer_row *rows_peer_row(struct thread_rows *rows, uint32_t peer)
{
    return peer_row_in(rows, peer, rows->regions);
}

void rows_move(struct thread_rows *to, struct thread_rows *from)
{
    const struct segment_activity *activity = &from->block->activity;
    for (uint32_t i = 0; i < activity->call_rows_used; i++) {
        struct segment_call_row *source = &from->block->calls[i];
        if (!(source->calls | source->ticks | source->sent_bytes | source->received_bytes))
            continue;
        rows_count(to, from->block->keys[i], source->regions,
                   (struct segment_totals){source->calls, source->ticks, source->sent_bytes,
                                           source->received_bytes});
        *source =
            (struct segment_call_row){.function = source->function, .regions = source->regions};
    }
    for (uint32_t i = 0; i < activity->peer_rows_used; i++) {
        struct segment_peer_row *source = &from->block->peers[i];
        if (!source->messages)
            continue;
        struct segment_peer_row *row = peer_row_in(to, source->peer, source->regions);
        SEGMENT_ADD(row->messages, source->messages);
        SEGMENT_ADD(row->bytes, source->bytes);
        *source = (struct segment_peer_row){.peer = source->peer, .regions = source->regions};
    }
    struct segment_activity *sum = &to->block->activity;
    SEGMENT_SET(sum->lacks_keys, sum->lacks_keys | activity->lacks_keys);
    SEGMENT_SET(sum->regions_lacking_calls,
                sum->regions_lacking_calls | activity->regions_lacking_calls);
    SEGMENT_SET(sum->regions_lacking_peers,
                sum->regions_lacking_peers | activity->regions_lacking_peers);
}
