/* standstill.c - what the ranks' details say of the calls that they hang in. */
#include "aggregatord/analysis/hang/hang.h"

#include "aggregatord/analysis/figures/paths.h"
#include "aggregatord/analysis/model/membership.h"
#include "common/bisect.h"
#include "proto/instant.h"

/* NULL unless the rank's detail was made since it last finished a call. */
static const Wire__Standstill *standstill_of(const struct rank_position *position)
{
    const struct part_rank *member = position->rank->member;
    const Wire__Totals *then = member->placed->part->detail->totals, *now = member->totals;
    return then->in_call[member->detail_row] == now->in_call[member->row] &&
                   then->since_init_ns[member->detail_row] + now->in_call_ns[member->row] >
                       now->since_init_ns[member->row]
               ? part_rank_detail(member)->standstill
               : NULL;
}

static uint64_t digest_of(const Wire__Standstill *tables, uint32_t path)
{
    uint64_t digest = 0;
    for (size_t depth = 0; path && depth < PATH_DEPTH_MOST; depth++) {
        const struct path_frame frame = path_frame_at(tables->frames, tables->modules, path - 1);
        digest = hash_mix_word(hash_mix_word(digest, path_frame_digest(&frame)), frame.offset);
        path = frame.caller;
    }
    return digest;
}

/* The sender is further on in the lane of its last message than the receiver is. Tags share
 * lanes, so the message that is left over may be an earlier one. */
static int32_t unreceived_tag(const struct rank_position *receiver, uint64_t received,
                              const struct rank_position *sender)
{
    const Wire__Standstill *tables = standstill_of(sender);
    if (!tables || !receiver->communicator || sender->rank->other_thread_calls ||
        receiver->rank->other_thread_calls)
        return SEGMENT_NO_TAG;
    const Wire__LastSends *sends = tables->sends;
    const uint32_t member = sender->rank->member->detail_row;
    for (size_t i = BISECT(row, 0, sends->n_member, sends->member[row] < member);
         i < sends->n_member && sends->member[i] == member; i++) {
        const uint32_t lane = instant_lane(sends->group[i], sends->tag[i]);
        if (sends->peer[i] == receiver->rank->rank &&
            sends->group[i] == (uint32_t)receiver->communicator && sends->tag[i] >= 0 &&
            sends->tag[i] != receiver->tag && (int8_t)(sends->turn[i] - (received >> 8 * lane)) > 0)
            return sends->tag[i];
    }
    return SEGMENT_NO_TAG;
}

void hang_read_standstill(struct rank_position *position, const struct rank_position *awaited)
{
    const Wire__Standstill *tables =
        position->place == PLACE_IN_CALL ? standstill_of(position) : NULL;
    const Wire__ShownCalls *calls = tables ? tables->calls : NULL;
    const uint32_t member = position->rank->member->detail_row;
    const size_t row = calls ? BISECT(i, 0, calls->n_member, calls->member[i] < member) : 0;
    position->tag = position->unreceived_tag = SEGMENT_NO_TAG;
    if (!calls || row == calls->n_member || calls->member[row] != member)
        return;
    position->path = calls->path[row];
    position->path_digest = digest_of(tables, position->path);
    position->tag = calls->tag[row] < SEGMENT_NO_TAG ? SEGMENT_NO_TAG : calls->tag[row];
    if (awaited && position->awaited == WIRE__AWAITED__AWAITED_SOURCE && position->tag >= 0 &&
        calls->only_receives[row])
        position->unreceived_tag = unreceived_tag(position, calls->received[row], awaited);
}
