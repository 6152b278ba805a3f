/* standstill.c - a detail's tables for a hang: the calls in progress, and the last sends. */
#include "agentd/record/frame_list.h"
#include "agentd/segment/read.h"
#include "proto/function.h"

#include <stdlib.h>

/* The start is read last, so a call that was shown no earlier is still the one in progress. */
static struct table_copy read_standstill(struct rank *rank)
{
    const struct table_copy copy = tables_copy_segment(
        rank, offsetof(struct segment, paths.standstill), sizeof(struct segment_standstill));
    struct segment_standstill *standstill = copy.data;
    struct segment_activity activity;
    if (!standstill)
        return copy;
    if (!SEGMENT_READ(rank->segment_fd, threads[0].activity, &activity, 1))
        activity = (struct segment_activity){0};
    struct segment_shown_call *call = &standstill->call;
    const uint64_t start =
        activity.spin_start_ticks && function_has(activity.call_site.function, TRAIT_POLL)
            ? activity.spin_start_ticks
            : activity.call_start_ticks;
    if (!start || call->at_ticks < start || call->site_word != activity.call_site.word)
        call->at_ticks = 0;
    if (call->party_word != activity.call_party.word)
        call->tag = SEGMENT_NO_TAG;
    return copy;
}

/* NULL unless the rank has stood still. */
static const struct segment_standstill *standstill_of(const struct record_draft *draft,
                                                      size_t member)
{
    const struct rank *rank = draft->source->ranks[member];
    return rank->totals.in_call_ns >= RANK_STILL_NS &&
                   rank->state != WIRE__RANK_STATE__RANK_FINISHED
               ? tables_copy_of(draft, member)
               : NULL;
}

static uint32_t list_path(struct frame_list *frames, const struct record_draft *draft,
                          size_t member, uint32_t path)
{
    const struct rank_paths own = frame_list_open_rank(frames, draft, member);
    const uint32_t row = frame_list_add(&own, path);
    free(own.rows);
    return row;
}

static size_t add_sends(Wire__LastSends *table, size_t rows, uint32_t member,
                        const struct segment_last_send *sends)
{
    for (const struct segment_last_send *send = sends; send < sends + SEGMENT_LAST_SENDS; send++) {
        if (!send->peer)
            continue;
        table->member[rows] = member;
        table->peer[rows] = send->peer - 1;
        table->group[rows] = send->group;
        table->tag[rows] = send->tag;
        table->turn[rows++] = send->turn;
    }
    return rows;
}

static void fill_standstill(struct record_draft *draft)
{
    struct wire_pool *pool = &draft->pool;
    size_t ranks = 0, call_rows = 0, send_rows = 0;
    for (size_t member = 0; member < draft->source->rank_count; member++)
        ranks += standstill_of(draft, member) != NULL;
    if (ranks == 0)
        return;
    Wire__Standstill *tables = wire_pool_message(pool, &wire__standstill__descriptor);
    Wire__ShownCalls *calls = wire_pool_table(pool, &wire__shown_calls__descriptor, ranks);
    Wire__LastSends *sends =
        wire_pool_table(pool, &wire__last_sends__descriptor, ranks * SEGMENT_LAST_SENDS);
    if (pool->lacks_memory)
        return;
    struct frame_list frames = {0};
    for (uint32_t member = 0; member < draft->source->rank_count; member++) {
        const struct segment_standstill *own = standstill_of(draft, member);
        if (own && !own->has_doubts)
            send_rows = add_sends(sends, send_rows, member, own->sends);
        if (!own || !own->call.at_ticks)
            continue;
        calls->member[call_rows] = member;
        calls->path[call_rows] = list_path(&frames, draft, member, own->call.path);
        calls->tag[call_rows] = own->call.tag;
        calls->only_receives[call_rows] = own->call.only_receives && !own->has_doubts;
        calls->received[call_rows++] = own->call.received;
    }
    wire_table_set_rows(&calls->base, call_rows);
    wire_table_set_rows(&sends->base, send_rows);
    tables->calls = calls;
    tables->sends = sends;
    frame_list_finish(&frames, pool, &tables->frames, &tables->modules);
    draft->detail->standstill = tables;
}

const struct detail_table standstill_table = {.read = read_standstill, .fill = fill_standstill};
