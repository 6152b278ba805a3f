#include "aggregatord/analysis/waits/notes.h"

#include "common/key_index.h"

enum { CACHE_LINE_BYTES = 64, PREFETCH_NOTES = 4 };

/* Which instants every rank can be expected to have. */
struct common_instants {
    uint32_t threshold;
    double until_s; /* on the run's clock: the oldest tables of a part that still runs */
    size_t most_notes;
};

static struct common_instants common_instants_of(const struct membership *membership)
{
    struct common_instants common = {.until_s = INFINITY};
    for (size_t s = 0; s < membership->placed_count; s++) {
        const struct placed_part *placed = &membership->placed_parts[s];
        const Wire__Record *record = placed->part->detail;
        const Wire__InstantRanks *ranks = record->detail->instant_ranks;
        for (uint32_t m = 0; ranks && m < placed->member_count; m++) {
            if (placed->members[m].later)
                continue;
            common.threshold = (uint32_t)max_u64(common.threshold, ranks->threshold[m]);
            if (record->totals->state[m] == WIRE__RANK_STATE__RANK_RUNNING &&
                record->totals->cap[m] == WIRE__CAP__CAP_NONE && !placed->part->silent)
                common.until_s =
                    fmin(common.until_s, placed->origin_s + seconds_of(record->age_ns));
        }
        common.most_notes += ranks ? record->detail->instants->n_member : 0;
    }
    return common;
}

static bool is_sampled_throughout(const struct part_rank *member)
{
    const Wire__Totals *totals = member->totals;
    return !part_rank_detail(member)->instant_ranks->has_stopped[member->detail_row] &&
           !part_rank_is_capped(member) && !totals->paused_ns[member->row] &&
           (part_rank_has_ended(member) || !member->placed->part->silent);
}

/* Rows that share their peers and groups come before the one that has them. */
static void add_part(struct run_notes *all, const struct placed_part *placed,
                     const struct common_instants *common)
{
    const Wire__Instants *table = placed->part->detail->detail->instants;
    uint64_t id = 0, age_us = 0;
    uint32_t peers = 0, groups = 0;
    size_t sharing = all->count;
    for (uint32_t row = 0; row < table->n_member; row++) {
        const struct part_rank *member = &placed->members[table->member[row]];
        struct rank_notes *rank = &all->ranks[member->rank];
        id += (uint64_t)table->id_step[row];
        age_us += (uint64_t)table->age_step_us[row];
        const double end_s = placed->origin_s + (double)age_us / 1e6 +
                             (table->flags[row] & INSTANT_IN_MPI
                                  ? (double)table->after[row] * INSTANT_UNIT_NS / NS_PER_S
                                  : 0);
        if (!member->later && end_s <= common->until_s && instant_rarity(id) >= common->threshold) {
            if (rank->count++ == 0)
                rank->first = (uint32_t)all->count;
            rank->stopped += (table->flags[row] & INSTANT_STOPPED) != 0;
            all->notes[all->count++] = (struct instant_note){member, .id = id, .row = row};
        }
        if (table->flags[row] & INSTANT_AS_NEXT)
            continue;
        for (struct instant_note *note = &all->notes[sharing]; sharing < all->count;
             note++, sharing++) {
            note->first_peer = peers;
            note->first_group = groups;
            note->peer_count = (uint8_t)table->peers[row];
            note->group_count = (uint8_t)table->groups[row];
        }
        peers += table->peers[row];
        groups += table->groups[row];
    }
}

static int number_instants(struct run_notes *all, struct error *err)
{
    struct key_index ids = {0};
    uint32_t instant = 0;
    for (size_t i = 0; i < all->count && instant != KEY_INDEX_FAILED; i++)
        instant = all->notes[i].instant = key_index_of(&ids, all->notes[i].id, 0);
    all->instant_count = ids.count;
    key_index_clear(&ids);
    return instant == KEY_INDEX_FAILED ? error_set(err, "out of memory for the run's instants") : 0;
}

static void sort_by_instant(struct run_notes *all)
{
    uint32_t *starts = all->instant_starts;
    for (size_t i = 0; i < all->count; i++)
        starts[all->notes[i].instant]++;
    for (uint32_t instant = 0; instant < all->instant_count; instant++)
        starts[instant + 1] += starts[instant];
    for (size_t i = all->count; i-- > 0;)
        all->by_instant[--starts[all->notes[i].instant]] = &all->notes[i];
}

/* Ranks that do not share a clock have no instant in common, and tell nothing of each other. */
static bool shares_instants(const struct run_notes *all, const struct rank_notes *rank,
                            size_t rank_count)
{
    uint32_t shared = 0;
    for (uint32_t i = rank->first; i < rank->first + rank->count; i++) {
        const uint32_t *start = &all->instant_starts[all->notes[i].instant];
        shared += start[1] - start[0] > rank_count / 2;
    }
    return 2 * shared > rank->count;
}

int run_notes_read(struct run_notes *all, struct figures *figures, struct arena *scratch,
                   struct error *err)
{
    const struct membership *membership = figures->membership;
    const struct common_instants common = common_instants_of(membership);
    *all = (struct run_notes){.world_size = figures->world_size};
    if (!ARENA_ROWS(&figures->arena, all->notes, common.most_notes, err) ||
        !ARENA_ROWS(scratch, all->ranks, all->world_size, err))
        return -1;
    for (size_t s = 0; s < membership->placed_count; s++)
        if (membership->placed_parts[s].part->detail->detail->instant_ranks)
            add_part(all, &membership->placed_parts[s], &common);
    if (number_instants(all, err) != 0 || !ARENA_ROWS(scratch, all->by_instant, all->count, err) ||
        !ARENA_ROWS(scratch, all->instant_starts, all->instant_count + (size_t)1, err))
        return -1;
    sort_by_instant(all);
    all->has_anchors = membership->node_count > 1;
    for (size_t r = 0; r < membership->rank_count; r++) {
        const struct part_rank *member = membership->ranks[r];
        struct rank_notes *rank = &all->ranks[member->rank];
        rank->is_whole =
            shares_instants(all, rank, membership->rank_count) && is_sampled_throughout(member);
    }
    return 0;
}

static void prefetch_rows(const void *first, size_t bytes)
{
    for (size_t at = 0; bytes && at < bytes + CACHE_LINE_BYTES - 1; at += CACHE_LINE_BYTES)
        __builtin_prefetch((const char *)first + min_u64(at, bytes - 1));
}

void run_notes_prefetch(const struct run_notes *all, size_t index)
{
    if (index + (size_t)3 * PREFETCH_NOTES >= all->count)
        return;
    struct instant_note *const *ahead = &all->by_instant[index + PREFETCH_NOTES];
    prefetch_rows(ahead[(size_t)2 * PREFETCH_NOTES], sizeof(struct instant_note));
    prefetch_rows(ahead[PREFETCH_NOTES]->member, sizeof(struct part_rank));
    const struct instant_note *note = *ahead;
    const Wire__InstantPeers *peers = note_peers(note);
    const Wire__InstantGroups *groups = note_groups(note);
    __builtin_prefetch(&NOTE_VALUE(note, flags));
    __builtin_prefetch(&NOTE_VALUE(note, after));
    __builtin_prefetch(&NOTE_VALUE(note, to_collective));
    if (note->group_count) {
        __builtin_prefetch(&groups->id[note->first_group]);
        __builtin_prefetch(&groups->collectives[note->first_group]);
        __builtin_prefetch(&groups->need[note->first_group]);
    }
    if (note->peer_count)
        prefetch_rows(&peers->flags[note->first_peer], note->peer_count * sizeof *peers->flags);
}

void note_prefetch_peers(const struct instant_note *note)
{
    const Wire__InstantPeers *peers = note_peers(note);
    if (!note->peer_count)
        return;
    __builtin_prefetch(&NOTE_VALUE(note, after));
    prefetch_rows(&peers->rank[note->first_peer], note->peer_count * sizeof *peers->rank);
    prefetch_rows(&peers->flags[note->first_peer], note->peer_count * sizeof *peers->flags);
    prefetch_rows(&peers->sent[note->first_peer], note->peer_count * sizeof *peers->sent);
}
