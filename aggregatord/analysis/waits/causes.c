/* causes.c - a call needs another rank if that one has not yet posted its half, or has posted a
 * large one and is outside MPI. A call that ends before the other rank does anything more has shown
 * that it did not need it. */
#include "aggregatord/analysis/waits/causes.h"

#include "aggregatord/analysis/waits/graph.h"
#include "aggregatord/analysis/waits/skew.h"

#include <pthread.h>
#include <stdlib.h>
#include <wchar.h>

#define NO_ROW UINT32_MAX

/* At one instant: beyond one for each rank, of those that take a pass over all ranks, and of those
 * that each member of a group is checked against. */
enum { SPARE_COLLECTIVES = 64, MOST_WORLD_COLLECTIVES = 64, MOST_IN_SLOT = 64 };

/* A transfer ends as near to its sender's return by chance in a ninth of the cases at most. */
enum { WORK_PER_TAIL = 8 };

/* A waiter's peers mostly lie this near, and the notes of so many fit a core's cache. */
enum { NEIGHBOURHOOD_NODES = 448 };

/* Fewer take about as long to judge as a thread takes to start. */
enum { NOTES_FOR_SECOND_THREAD = 4096 };

/* One instance of a collective, which some rank is in at the instant. */
struct collective {
    uint32_t id;
    uint32_t number;
    uint32_t members;
    uint32_t seen; /* the members that are known to be absent, or not */
    struct member_span {
        uint32_t first_due, last_due;
        uint32_t first_node, last_node; /* plus 1 */
    } absent, idle;                     /* an idle one has posted its share, and is outside MPI */
    uint32_t node;
    uint32_t next; /* with the same slot, plus 1 */
};

/* Aligned, so that two threads' judges share no cache line. */
struct judge {
    _Alignas(128) const struct run_notes *all;
    uint32_t first_instant, end_instant; /* its share */
    uint32_t all_broken_ranks;
    struct wait_graph graph;
    uint32_t rank_nodes;
    struct at_rank {
        uint32_t node;       /* plus 1 */
        uint32_t locker;     /* the node outside MPI that holds its window's lock, plus 1 */
        uint32_t collective; /* the first in this slot of a hash table, plus 1 */
    } * ranks;
    struct collective *collectives;
    uint32_t collective_count;
    uint32_t broken_ranks; /* that are not whole, and have no note of this instant */
    struct skew skew;
};

static struct instant_note *note_at(const struct judge *judge, uint32_t node)
{
    return judge->graph.nodes[node].note;
}

/* NO_ROW if it has no note of the instant. The waiter is then unknown, unless that tells enough. */
static uint32_t node_of_peer(struct judge *judge, uint32_t waiter, uint32_t rank)
{
    const struct run_notes *all = judge->all;
    const struct instant_note *note = note_at(judge, waiter);
    const uint32_t node = rank < all->world_size ? judge->ranks[rank].node - 1 : NO_ROW;
    const struct instant_note *peer = node == NO_ROW ? NULL : note_at(judge, node);
    const bool is_unknown =
        peer ? judge->skew.is_complete && peer->member->node != note->member->node &&
                   (skew_spoils(&judge->skew, note) || skew_spoils(&judge->skew, peer))
             : rank >= all->world_size || !all->ranks[rank].is_whole ||
                   !all->ranks[note->member->rank].is_whole;
    judge->graph.nodes[waiter].is_unknown |= is_unknown;
    return is_unknown || node == waiter ? NO_ROW : node;
}

/* The C library compares many ranks at once. */
static uint32_t row_of_peer(const struct instant_note *note, uint32_t rank)
{
    _Static_assert(sizeof(wchar_t) == sizeof rank, "a rank must pass for a wide character");
    const wchar_t *ranks = (const wchar_t *)note_peers(note)->rank;
    const wchar_t *found = note->peer_count
                               ? wmemchr(ranks + note->first_peer, (wchar_t)rank, note->peer_count)
                               : NULL;
    return found ? (uint32_t)(found - ranks) : NO_ROW;
}

/* By how many messages, at most, the counts that a peer has are behind those that are needed.
 * Counts wrap, so over half of their range means that it is ahead, unless so many are open. */
static int lag_of(uint64_t needed, uint64_t posted, uint32_t lanes, uint32_t open)
{
    int most = 0;
    for (; lanes; lanes &= lanes - 1) {
        const int lane = __builtin_ctz(lanes);
        const uint8_t behind = (uint8_t)((needed >> 8 * lane) - (posted >> 8 * lane));
        if (behind <= max_u64(open, INT8_MAX) && behind > most)
            most = behind;
    }
    return most;
}

/* On several nodes each rank sets its own clock, a little apart from the others'. So a rank may
 * seem to act after the end of the call that waited for it, by this share of the call. */
static bool acts_in_time(const struct judge *judge, uint32_t waiter, uint32_t late, double share)
{
    const struct instant_note *note = note_at(judge, waiter);
    const double end = NOTE_VALUE(note, after);
    const double slack = judge->all->has_anchors ? share * (NOTE_VALUE(note, before) + end) : 0;
    return NOTE_VALUE(note_at(judge, late), after) <= end + slack;
}

static bool often_lacks_core(const struct part_rank *member)
{
    const struct rank_counters counters = counters_of(member);
    return counters.core_wait_s > counters.main_cpu_s / WORK_PER_TAIL;
}

/* Counts cannot tell one message of a lane from another. But a receive that lasts through the
 * sender's work and ends just after it was not busy with data, unless it needed the sender's core.
 */
static bool ends_on_return(const struct judge *judge, uint32_t waiter, uint32_t late)
{
    const uint64_t work = NOTE_VALUE(note_at(judge, late), after);
    return acts_in_time(judge, waiter, late, 0) &&
           NOTE_VALUE(note_at(judge, waiter), after) <= work + work / WORK_PER_TAIL &&
           !often_lacks_core(note_at(judge, waiter)->member);
}

/* The waiter needs it in MPI, or needs it to let go of a lock. */
static void link_if_outside(struct judge *judge, uint32_t waiter, uint32_t late)
{
    if (late != waiter && judge->graph.nodes[late].is_root &&
        acts_in_time(judge, waiter, late, 1.0 / WORK_PER_TAIL))
        wait_graph_link(&judge->graph, waiter, late);
}

/* Of the waiter's small sends, or of its other messages. `row` is its of InstantPeers. A peer that
 * does not list it has not dealt with it lately. */
static void link_messages(struct judge *judge, uint32_t waiter, uint32_t row, bool of_small_sends)
{
    const struct instant_note *note = note_at(judge, waiter);
    const Wire__InstantPeers *own = note_peers(note);
    const uint32_t flags = own->flags[row];
    const uint32_t receives = of_small_sends ? 0 : (uint8_t)(flags >> PEER_RECEIVE_LANES_SHIFT);
    const uint32_t sends = of_small_sends == !(flags & PEER_LARGE_SEND)
                               ? (uint8_t)(flags >> PEER_SEND_LANES_SHIFT)
                               : 0;
    const uint32_t late = receives || sends ? node_of_peer(judge, waiter, own->rank[row]) : NO_ROW;
    if (late == NO_ROW)
        return;
    const struct instant_note *peer = note_at(judge, late);
    const Wire__InstantPeers *theirs = note_peers(peer);
    const uint32_t other = row_of_peer(peer, note->member->rank);
    if ((flags | (other == NO_ROW ? 0 : theirs->flags[other])) & PEER_UNCOUNTED) {
        judge->graph.nodes[waiter].is_unknown = true;
        return;
    }
    const uint32_t open = flags >> PEER_BACKLOG_SHIFT;
    const int lag =
        other == NO_ROW ? 0 : lag_of(own->received[row], theirs->sent[other], receives, open);
    if (!judge->skew.is_complete && receives && other != NO_ROW &&
        peer->member->node != note->member->node)
        skew_add(&judge->skew, note, peer, lag > (int)open);
    const bool is_unposted = other == NO_ROW || lag > 0 ||
                             lag_of(own->sent[row], theirs->received[other], sends, open) > 0;
    const bool is_sure = lag > 0 && judge->all->has_anchors;
    const uint32_t awaited = of_small_sends            ? PEER_OPEN
                             : flags & PEER_LARGE_ONES ? PEER_UNFINISHED
                                                       : 0;
    if (is_unposted &&
        (is_sure || acts_in_time(judge, waiter, late, flags & PEER_LARGE_SEND ? 1 : 0)))
        wait_graph_link(&judge->graph, waiter, late);
    else if (!is_unposted &&
             (theirs->flags[other] & awaited || (receives && ends_on_return(judge, waiter, late))))
        link_if_outside(judge, waiter, late);
}

static void link_target(struct judge *judge, uint32_t waiter, uint32_t rank)
{
    if (rank < judge->all->world_size && judge->ranks[rank].locker)
        link_if_outside(judge, waiter, judge->ranks[rank].locker - 1);
    const uint32_t late = node_of_peer(judge, waiter, rank);
    if (late != NO_ROW)
        link_if_outside(judge, waiter, late);
}

/* A small send seldom needs its receiver, so those come in only if nothing else is left. */
static void link_peers(struct judge *judge, uint32_t waiter)
{
    const struct instant_note *note = note_at(judge, waiter);
    const Wire__InstantPeers *own = note_peers(note);
    const uint32_t end = note->first_peer + note->peer_count;
    uint32_t all_flags = 0;
    for (uint32_t row = note->first_peer; row < end; row++) {
        all_flags |= own->flags[row];
        link_messages(judge, waiter, row, false);
    }
    if (judge->graph.nodes[waiter].has_needs)
        return;
    for (uint32_t row = note->first_peer; row < end; row++) {
        if (!(all_flags & PEER_LARGE_ONES))
            link_messages(judge, waiter, row, true);
        if (own->flags[row] & PEER_TARGET)
            link_target(judge, waiter, own->rank[row]);
    }
}

static uint32_t row_of_group(const struct instant_note *note, uint32_t id)
{
    const uint32_t *ids = note_groups(note)->id;
    for (uint32_t row = note->first_group; row < note->first_group + note->group_count; row++)
        if (ids[row] == id)
            return row;
    return NO_ROW;
}

static bool has_entered(const struct instant_note *member, uint32_t id, uint32_t number)
{
    const uint32_t row = row_of_group(member, id);
    return row != NO_ROW && (int32_t)(note_groups(member)->collectives[row] - number) >= 0;
}

static bool is_idle_member(const struct judge *judge, uint32_t node, uint32_t id)
{
    const struct instant_note *member = note_at(judge, node);
    return judge->graph.nodes[node].is_root &&
           note_groups(member)->is_open[row_of_group(member, id)];
}

/* The earliest that an absent member can have come. */
static uint32_t due_of_member(const struct instant_note *member)
{
    return (uint32_t)max_u64(NOTE_VALUE(member, after), NOTE_VALUE(member, to_collective));
}

/* For a root or a neighbour, which is known to be a member. Returns whether it is absent. */
static bool link_member(struct judge *judge, uint32_t waiter, uint32_t rank, uint32_t row)
{
    const Wire__InstantGroups *own = note_groups(note_at(judge, waiter));
    const uint32_t late = node_of_peer(judge, waiter, rank);
    if (late == NO_ROW)
        return false;
    const bool is_absent = !has_entered(note_at(judge, late), own->id[row], own->collectives[row]);
    if (is_absent)
        wait_graph_link(&judge->graph, waiter, late);
    else if (is_idle_member(judge, late, own->id[row]))
        link_if_outside(judge, waiter, late);
    return is_absent;
}

static uint32_t *slot_of(const struct judge *judge, uint32_t id)
{
    return &judge->ranks[(uint64_t)id * judge->all->world_size >> 32].collective;
}

static void widen(struct member_span *span, uint32_t node, uint32_t due)
{
    if (!span->first_node || due < span->first_due) {
        span->first_due = due;
        span->first_node = node + 1;
    }
    if (due >= span->last_due) {
        span->last_due = due;
        span->last_node = node + 1;
    }
}

static void add_member(struct judge *judge, struct collective *collective, uint32_t node)
{
    const struct instant_note *member = note_at(judge, node);
    collective->seen++;
    if (has_entered(member, collective->id, collective->number)) {
        if (is_idle_member(judge, node, collective->id))
            widen(&collective->idle, node, NOTE_VALUE(member, after));
        return;
    }
    struct wait_node *late = &judge->graph.nodes[node];
    late->due = (uint32_t)max_u64(late->due, due_of_member(member));
    widen(&collective->absent, node, due_of_member(member));
    wait_graph_link(&judge->graph, collective->node, node);
}

/* To the last that comes before the call ends, as far as that is known. */
static void link_in_time(struct judge *judge, uint32_t waiter, const struct member_span *span)
{
    const uint32_t end = NOTE_VALUE(note_at(judge, waiter), after);
    if (span->first_node && span->first_due <= end)
        wait_graph_link(&judge->graph, waiter,
                        (span->last_due <= end ? span->last_node : span->first_node) - 1);
}

/* NULL if it is not listed and there is no room. */
static struct collective *collective_of(struct judge *judge, const Wire__InstantGroups *table,
                                        uint32_t row)
{
    uint32_t *slot = slot_of(judge, table->id[row]);
    uint32_t in_slot = 0;
    for (uint32_t at = *slot; at; at = judge->collectives[at - 1].next, in_slot++)
        if (judge->collectives[at - 1].id == table->id[row] &&
            judge->collectives[at - 1].number == table->collectives[row])
            return &judge->collectives[at - 1];
    if (in_slot == MOST_IN_SLOT || judge->collective_count == judge->rank_nodes + SPARE_COLLECTIVES)
        return NULL;
    struct collective *collective = &judge->collectives[judge->collective_count++];
    *collective = (struct collective){table->id[row], table->collectives[row], table->members[row],
                                      .node = judge->graph.node_count++, .next = *slot};
    judge->graph.nodes[collective->node] = (struct wait_node){0};
    *slot = judge->collective_count;
    return collective;
}

static bool is_of_world(const struct judge *judge, const struct collective *collective)
{
    return collective->members == judge->all->world_size;
}

/* A group's members are those that list it. Every rank is a member of one as large as the world. */
static void find_absent_members(struct judge *judge)
{
    for (uint32_t node = 0; node < judge->rank_nodes; node++) {
        const struct instant_note *note = note_at(judge, node);
        for (uint32_t row = note->first_group; row < note->first_group + note->group_count; row++) {
            const uint32_t id = note_groups(note)->id[row];
            for (uint32_t at = *slot_of(judge, id); at; at = judge->collectives[at - 1].next) {
                struct collective *collective = &judge->collectives[at - 1];
                if (collective->id == id && !is_of_world(judge, collective))
                    add_member(judge, collective, node);
            }
        }
    }
    uint32_t worlds = 0;
    for (uint32_t c = 0; c < judge->collective_count; c++) {
        struct collective *collective = &judge->collectives[c];
        if (!is_of_world(judge, collective) || ++worlds > MOST_WORLD_COLLECTIVES)
            continue;
        for (uint32_t node = 0; node < judge->rank_nodes; node++)
            add_member(judge, collective, node);
        collective->seen = collective->members - judge->broken_ranks;
    }
}

static void link_collective(struct judge *judge, uint32_t waiter, uint32_t row)
{
    const struct instant_note *note = note_at(judge, waiter);
    const Wire__InstantGroups *own = note_groups(note);
    if (own->need[row] == COLLECTIVE_NEEDS_NEIGHBOURS) {
        const Wire__InstantPeers *peers = note_peers(note);
        for (uint32_t i = note->first_peer; i < note->first_peer + note->peer_count; i++)
            if (peers->flags[i] & PEER_NEIGHBOUR)
                link_member(judge, waiter, peers->rank[i], row);
        return;
    }
    if (own->need[row] == COLLECTIVE_NEEDS_ROOT && link_member(judge, waiter, own->root[row], row))
        return;
    const struct collective *collective = collective_of(judge, own, row);
    const uint32_t end = NOTE_VALUE(note, after);
    judge->graph.nodes[waiter].is_unknown |= !collective ||
                                             collective->seen < collective->members ||
                                             (judge->rank_nodes < collective->members &&
                                              !judge->all->ranks[note->member->rank].is_whole);
    if (!collective)
        return;
    link_in_time(judge, waiter, &collective->idle);
    if (collective->absent.first_node &&
        (own->need[row] == COLLECTIVE_NEEDS_ALL || collective->absent.last_due <= end))
        wait_graph_link(&judge->graph, waiter, collective->node);
    else
        link_in_time(judge, waiter, &collective->absent);
}

/* Calls `visit` for each collective that a rank is in. */
static void visit_collectives(struct judge *judge,
                              void (*visit)(struct judge *judge, uint32_t waiter, uint32_t row))
{
    for (uint32_t node = 0; node < judge->rank_nodes; node++) {
        const struct instant_note *note = note_at(judge, node);
        for (uint32_t row = note->first_group;
             !judge->graph.nodes[node].is_root && row < note->first_group + note->group_count;
             row++)
            if (note_groups(note)->need[row] != COLLECTIVE_UNNEEDED)
                visit(judge, node, row);
    }
}

static void list_collective(struct judge *judge, uint32_t waiter, uint32_t row)
{
    const Wire__InstantGroups *own = note_groups(note_at(judge, waiter));
    if (own->need[row] != COLLECTIVE_NEEDS_NEIGHBOURS)
        collective_of(judge, own, row);
}

/* Sets, or with 0 clears, what ranks[] has of the note. */
static void enter_note(const struct judge *judge, const struct instant_note *note, uint32_t value)
{
    const Wire__InstantPeers *peers = note_peers(note);
    judge->ranks[note->member->rank].node = value;
    for (uint32_t row = note->first_peer;
         !(NOTE_VALUE(note, flags) & INSTANT_IN_MPI) && row < note->first_peer + note->peer_count;
         row++)
        if (peers->flags[row] & PEER_LOCKED && peers->rank[row] < judge->all->world_size)
            judge->ranks[peers->rank[row]].locker = value;
}

static void add_ranks(struct judge *judge, uint32_t instant)
{
    const struct run_notes *all = judge->all;
    struct wait_graph *graph = &judge->graph;
    judge->broken_ranks = judge->all_broken_ranks;
    for (uint32_t i = all->instant_starts[instant]; i < all->instant_starts[instant + 1]; i++) {
        struct instant_note *note = all->by_instant[i];
        run_notes_prefetch(all, i);
        const uint32_t flags = NOTE_VALUE(note, flags);
        if (judge->ranks[note->member->rank].node)
            continue; /* only a forged table has an instant twice */
        graph->nodes[graph->node_count++] = (struct wait_node){
            note, .due = NOTE_VALUE(note, after), .is_root = !(flags & INSTANT_IN_MPI),
            .is_unknown = flags & INSTANT_PARTIAL};
        enter_note(judge, note, graph->node_count);
        judge->broken_ranks -= !all->ranks[note->member->rank].is_whole;
    }
    judge->rank_nodes = graph->node_count;
}

static void judge_instant(struct judge *judge, uint32_t instant)
{
    add_ranks(judge, instant);
    for (uint32_t node = 0; node < judge->rank_nodes; node++) {
        if (node + NEIGHBOURHOOD_NODES < judge->rank_nodes)
            note_prefetch_peers(note_at(judge, node + NEIGHBOURHOOD_NODES));
        if (!judge->graph.nodes[node].is_root)
            link_peers(judge, node);
    }
    visit_collectives(judge, list_collective);
    find_absent_members(judge);
    visit_collectives(judge, link_collective);
    for (uint32_t node = 0; node < judge->rank_nodes; node++)
        enter_note(judge, note_at(judge, node), 0);
    for (; judge->collective_count > 0; judge->collective_count--)
        *slot_of(judge, judge->collectives[judge->collective_count - 1].id) = 0;
    wait_graph_settle(&judge->graph);
}

static void *judge_share(void *context)
{
    struct judge *judge = context;
    for (uint32_t instant = judge->first_instant; instant < judge->end_instant; instant++)
        judge_instant(judge, instant);
    return NULL;
}

static bool judge_prepare(struct judge *judge, struct arena *scratch, struct error *err)
{
    const struct run_notes *all = judge->all;
    for (uint32_t rank = 0; rank < all->world_size; rank++)
        judge->all_broken_ranks += !all->ranks[rank].is_whole;
    const size_t ranks = min_u64(all->world_size, all->count);
    const size_t nodes = 2 * ranks + SPARE_COLLECTIVES;
    return ARENA_ROWS(scratch, judge->ranks, all->world_size, err) &&
           ARENA_ROWS(scratch, judge->collectives, nodes - ranks, err) &&
           ARENA_ROWS(scratch, judge->graph.nodes, nodes, err) &&
           ARENA_ROWS(scratch, judge->graph.order, nodes, err) &&
           ARENA_ROWS(scratch, judge->graph.queue, nodes + 1, err);
}

/* Instants are judged apart, so a second thread can take the later half. Skew is rare, and shows
 * only once all have been seen. Those it spoils are judged again. */
static void judge_all(struct judge *judge, struct judge *helper, struct arena *scratch)
{
    const struct run_notes *all = judge->all;
    pthread_t thread;
    const bool is_helped = all->count >= NOTES_FOR_SECOND_THREAD &&
                           judge_prepare(helper, scratch, &(struct error){""}) &&
                           pthread_create(&thread, NULL, judge_share, helper) == 0;
    judge->end_instant = is_helped ? helper->first_instant : all->instant_count;
    judge_share(judge);
    if (is_helped)
        pthread_join(thread, NULL);
    skew_merge(&judge->skew, &helper->skew);
    skew_complete(&judge->skew);
    for (uint32_t instant = 0; instant < all->instant_count; instant++)
        if (skew_spoils_some(&judge->skew, all->by_instant[all->instant_starts[instant]]->id))
            judge_instant(judge, instant);
}

/* False if it ran out of memory. */
static bool judge_release(struct judge *judge)
{
    const bool has_memory = !judge->graph.lacks_memory && !judge->skew.lacks_memory;
    free(judge->graph.edges);
    skew_clear(&judge->skew);
    return has_memory;
}

int causes_find(const struct run_notes *all, struct error *err)
{
    struct arena scratch = {0};
    struct judge judge = {.all = all};
    struct judge helper = {
        .all = all, .first_instant = all->instant_count / 2, .end_instant = all->instant_count};
    bool has_memory = judge_prepare(&judge, &scratch, err);
    if (has_memory)
        judge_all(&judge, &helper, &scratch);
    has_memory &= judge_release(&judge);
    has_memory &= judge_release(&helper);
    arena_empty(&scratch);
    return has_memory ? 0 : error_set(err, "out of memory for the causes of the run's waits");
}

void causes_copy(const struct run_notes *all, const struct instant_note *judged)
{
    for (size_t i = 0; i < all->count; i++) {
        all->notes[i].part = judged[i].part;
        all->notes[i].origin = judged[i].origin ? all->notes + (judged[i].origin - judged) : NULL;
    }
}
