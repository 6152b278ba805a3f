#include "client/hook/waits/progress.h"

#include "client/hook/base/heap.h"
#include "client/hook/segment/rows.h"

struct progress progress;

void progress_open(struct segment *segment)
{
    const uint32_t world_size = segment->identity.world_size;
    struct segment_standstill *standstill = &segment->paths.standstill;
    progress.world_size = world_size;
    progress.listed = heap_alloc(world_size * sizeof *progress.listed);
    if (progress.listed && rows_populate(standstill, sizeof *standstill))
        progress.peers = heap_alloc((world_size + (size_t)1) * sizeof *progress.peers);
    progress.standstill = progress.peers ? standstill : NULL;
}

void progress_view_open(struct progress_view *view, bool is_main_thread)
{
    const bool counts = is_main_thread && progress.peers;
    view->peers = counts ? progress.peers : &view->nobody;
    view->sends = counts ? progress.standstill->sends : &view->unread;
    view->mask = counts ? UINT32_MAX : 0;
}

struct peer_progress *progress_meet(const struct progress_view *view, uint32_t peer)
{
    if (peer >= progress.world_size)
        return progress_with(view, SEGMENT_PEER_OTHER);
    struct peer_progress *with = progress_with(view, peer);
    if (!view->mask) {
        progress_doubt(peer);
    } else if (!with->is_listed) {
        with->is_listed = true;
        progress.listed[progress.listed_count++] = peer;
    }
    return with;
}

void progress_doubt(uint32_t peer)
{
    if (progress.standstill)
        STORE_RELAXED(progress.standstill->has_doubts, true);
    if (peer >= progress.world_size || !progress.peers)
        STORE_RELAXED(progress.is_uncounted, true);
    else
        STORE_RELAXED(progress.peers[peer + 1].is_uncounted, true);
}

void progress_use_group(uint16_t group)
{
    uint16_t moved = group;
    for (size_t i = 0; groups[group].members > 1 && i < PROGRESS_RECENT_GROUPS; i++) {
        const uint16_t there = progress.recent_groups[i];
        progress.recent_groups[i] = moved;
        if (there == group)
            return;
        moved = there;
    }
}
