/* shown_call.c - even a path that is remembered costs much for a quick call. So they are rationed
 * by a token bucket: each puts the next off in proportion to its time. */
#include "client/hook/waits/shown_call.h"

#include "client/hook/mpi/library.h"
#include "client/hook/paths/paths.h"

enum {
    TIME_SHARE = 400,  /* of the rank's time, they get one part in so many */
    BURST_US = 1000,   /* and may take this long with no pause */
    FREE_WALKS = 4096, /* most paths are walked once, early in the run, and that takes far longer */
};

static struct {
    struct segment_shown_call *shown;
    bool is_rationed;
    uint32_t walks;
} state;

void shown_call_open(struct segment_shown_call *shown, struct recorder *recorder, bool is_rationed)
{
    state.shown = shown;
    state.is_rationed = is_rationed;
    recorder->show_from_ticks = 0;
}

/* Any of the requests may be the one that is stuck, so they need one peer and one tag. */
static struct shown_tag tag_of_requests(struct recorder *recorder, size_t count)
{
    const struct shown_tag none = {SEGMENT_NO_TAG, false};
    struct shown_tag common = {SEGMENT_NO_TAG, true};
    if (recorder->activity->call_party.awaited == SEGMENT_AWAITS_SEVERAL)
        return none;
    for (size_t i = 0; i < count; i++) {
        if (recorder->handles[i] == library.request_null)
            continue;
        const struct post *post = post_table_find(recorder->posts, recorder->handles[i]);
        if (!post || post->state == POST_OTHER || post->state == POST_COLLECTIVE)
            return none;
        if (post->state == POST_IDLE)
            continue;
        const int32_t tag = post->tag < 0 ? SEGMENT_ANY_TAG : post->tag;
        if (common.tag != SEGMENT_NO_TAG && common.tag != tag)
            return none;
        common =
            (struct shown_tag){tag, common.only_receives && post->direction == MESSAGE_RECEIVED};
    }
    return common;
}

uint64_t shown_call_write(struct recorder *recorder, uint64_t now_ticks, struct shown_tag tag,
                          size_t requests)
{
    struct segment_shown_call *shown = state.shown;
    const union segment_party party = recorder->activity->call_party;
    SEGMENT_SET(shown->at_ticks, 0);
    tag = requests ? tag_of_requests(recorder, requests) : tag;
    shown->tag = tag.tag;
    shown->only_receives = tag.only_receives;
    shown->party_word = party.word;
    const uint32_t peer = party.awaited ? party.peer : SEGMENT_PEER_OTHER;
    memcpy(&shown->received, progress_with(&recorder->progress, peer)->lanes[MESSAGE_RECEIVED],
           sizeof shown->received);
    const struct path_found found = paths_find(sites_caller(recorder->site->key), PATH_FOR_HANG,
                                               recorder->sites.unloads, now_ticks);
    shown->path = found.row;
    shown->site_word = recorder->site->place.word;
    SEGMENT_SET(shown->at_ticks, found.end_ticks);
    const bool is_free = found.was_walked && state.walks < FREE_WALKS;
    state.walks += is_free;
    if (state.is_rationed && !is_free) {
        const uint64_t burst_ticks = timebase.ticks_per_ms * (BURST_US * TIME_SHARE / 1000);
        recorder->show_from_ticks =
            max_u64(recorder->show_from_ticks, saturating_between(burst_ticks, now_ticks)) +
            TIME_SHARE * saturating_between(now_ticks, found.end_ticks);
    }
    return found.end_ticks;
}
