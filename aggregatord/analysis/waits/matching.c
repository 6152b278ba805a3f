#include "aggregatord/analysis/waits/matching.h"

enum {
    DIGIT_BITS = 11,
    DIGITS = 3,
    MOST_OF_A_MESSAGE = 8, /* a send, a receive, and the probes before it */
};

/* The counters of two cores may disagree a little. */
#define CORE_SKEW_S 2e-6

/* A meeting's id in the high half, and a row in the low half. */
static uint64_t sort_key_of(uint32_t meeting, size_t row)
{
    return (uint64_t)meeting << 32 | row;
}

static void add_placed(struct matching *all, uint64_t *keys, const struct membership *membership,
                       uint32_t index)
{
    const struct placed_part *placed = &membership->placed_parts[index];
    const Wire__Arrivals *table = placed->part->detail->detail->arrivals;
    uint64_t start_ns = 0;
    for (size_t m = 0, i = 0; m < placed->member_count; m++) {
        all->first_rows[&placed->members[m] - membership->members] = (uint32_t)all->count;
        for (; table && i < table->n_member && table->member[i] == m; i++) {
            start_ns += (uint64_t)table->step_ns[i];
            if (placed->members[m].later)
                continue;
            const double start_s = (double)(int64_t)start_ns / NS_PER_S;
            keys[all->count] = sort_key_of(table->meeting[i], all->count);
            all->rows[all->count++] = (struct participant){
                .posted_s = start_s - (double)table->posted_before_ns[i] / NS_PER_S,
                .start_s = start_s,
                .end_s = start_s + seconds_of(table->duration_ns[i]),
                .held_s = (float)seconds_of(table->held_ns[i]),
                .freed_before_s = (float)((double)table->freed_before_ns[i] / NS_PER_S),
                .placed = index,
                .rank = placed->members[m].rank,
                .party = table->party[i],
                .function = (uint16_t)table->function[i],
                .flags = (uint8_t)table->flags[i],
                .rarity = (uint16_t)table->rarity[i]};
        }
    }
}

/* By the id alone, keeping the order of the rows. Returns whichever array then has them. */
static const uint64_t *radix_sort(uint64_t *keys, uint64_t *spare, size_t count)
{
    for (uint32_t shift = 32; shift < 32 + DIGITS * DIGIT_BITS; shift += DIGIT_BITS) {
        uint32_t starts[(1 << DIGIT_BITS) + 1] = {0};
        for (size_t i = 0; i < count; i++)
            starts[(keys[i] >> shift) % (1 << DIGIT_BITS) + 1]++;
        for (size_t digit = 0; digit < 1 << DIGIT_BITS; digit++)
            starts[digit + 1] += starts[digit];
        for (size_t i = 0; i < count; i++)
            spare[starts[(keys[i] >> shift) % (1 << DIGIT_BITS)]++] = keys[i];
        uint64_t *const sorted = spare;
        spare = keys;
        keys = sorted;
    }
    return keys;
}

static bool is_whole_collective(struct meeting meeting)
{
    for (size_t i = 0; i < meeting.count; i++) {
        const struct participant *member = meeting.members[i];
        if (!(member->flags & ARRIVAL_COLLECTIVE) || member->party != meeting.count ||
            member->function != meeting.members[0]->function ||
            (i > 0 && member->rank == meeting.members[i - 1]->rank))
            return false;
    }
    return true;
}

static bool is_whole_message(struct meeting meeting)
{
    if (meeting.count < 2 || meeting.count > MOST_OF_A_MESSAGE)
        return false;
    const struct participant *sender = NULL;
    for (size_t i = 0; i < meeting.count; i++)
        if (meeting.members[i]->flags & ARRIVAL_GIVES)
            sender = meeting.members[i];
    for (size_t i = 0; sender && i < meeting.count; i++) {
        const struct participant *member = meeting.members[i];
        if (member->flags & ARRIVAL_COLLECTIVE ||
            (member != sender && (member->flags & ARRIVAL_GIVES || member->rank != sender->party ||
                                  member->party != sender->rank)))
            return false;
    }
    return sender;
}

/* False if, on one clock, a member returned before its data was posted: the match is wrong. */
static bool is_causal(struct meeting meeting)
{
    for (size_t i = 0; i < meeting.count;) {
        const struct clock_group next = clock_group_at(meeting, i);
        if (next.given_s > next.taken_s + CORE_SKEW_S)
            return false;
        i += next.count;
    }
    return true;
}

static bool keeps_arrivals(const struct part_rank *member)
{
    return member && part_rank_detail(member)->arrivals;
}

static enum participant_match match_alone(const struct participant *participant,
                                          const struct membership *membership, bool all_keep)
{
    return all_keep || (!(participant->flags & ARRIVAL_COLLECTIVE) &&
                        keeps_arrivals(membership_find(membership, participant->party)))
               ? MATCH_LOST
               : MATCH_UNKNOWN;
}

static bool match(struct meeting meeting, const struct membership *membership, bool all_keep)
{
    const bool whole = is_whole_collective(meeting) || is_whole_message(meeting);
    const bool causal = whole && is_causal(meeting);
    uint16_t rarity = 0;
    for (size_t i = 0; causal && i < meeting.count; i++)
        rarity = meeting.members[i]->rarity > rarity ? meeting.members[i]->rarity : rarity;
    for (size_t i = 0; i < meeting.count; i++) {
        struct participant *member = meeting.members[i];
        member->match = causal  ? MATCH_WHOLE
                        : whole ? MATCH_UNKNOWN
                                : (uint8_t)match_alone(member, membership, all_keep);
        member->rarity = causal ? rarity : member->rarity;
    }
    return causal;
}

static void list_meetings(struct matching *all, const uint64_t *keys, const struct figures *figures)
{
    const struct membership *membership = figures->membership;
    bool all_keep = figures->ranks_seen == figures->world_size;
    for (size_t r = 0; all_keep && r < membership->rank_count; r++)
        all_keep = keeps_arrivals(membership->ranks[r]);
    uint32_t listed = 0;
    for (size_t first = 0, count; first < all->count; first += count) {
        for (count = 0;
             first + count < all->count && keys[first + count] >> 32 == keys[first] >> 32; count++)
            all->by_meeting[listed + count] = &all->rows[(uint32_t)keys[first + count]];
        if (!match((struct meeting){all->by_meeting + listed, count}, membership, all_keep))
            continue;
        listed += (uint32_t)count;
        all->meeting_starts[++all->meeting_count] = listed;
    }
}

int matching_fill(struct matching *all, const struct figures *figures, struct arena *arena,
                  struct error *err)
{
    const struct membership *membership = figures->membership;
    size_t most = 0;
    for (size_t s = 0; s < membership->placed_count; s++) {
        const Wire__Arrivals *table = membership->placed_parts[s].part->detail->detail->arrivals;
        most += table ? table->n_member : 0;
    }
    if (most >= UINT32_MAX)
        return error_set(err, "the run has %zu sampled calls, which is too many", most);
    *all = (struct matching){0};
    if (!ARENA_ROWS(arena, all->rows, most, err) ||
        !ARENA_ROWS(arena, all->first_rows, membership->member_count + 1, err) ||
        !ARENA_ROWS(arena, all->by_meeting, most, err) ||
        !ARENA_ROWS(arena, all->meeting_starts, most + 1, err))
        return -1;
    uint64_t *keys = rows_create(2 * most, sizeof *keys, err);
    if (!keys)
        return -1;
    for (uint32_t s = 0; s < membership->placed_count; s++)
        add_placed(all, keys, membership, s);
    all->first_rows[membership->member_count] = (uint32_t)all->count;
    list_meetings(all, radix_sort(keys, keys + most, all->count), figures);
    free(keys);
    return 0;
}
