#include "aggregatord/analysis/replay/collectives.h"

#include "aggregatord/analysis/replay/clocks.h"
#include "aggregatord/analysis/replay/needs.h"
#include "aggregatord/analysis/replay/sweep.h"

struct collectives {
    struct replay *replay;
    struct lookup_table table;
    TAILQ_HEAD(, collective) open; /* oldest first */
    size_t open_members;
    struct lookup_table counts; /* by communicator and rank: of the calls that have no number */
};

struct collectives *collectives_create(struct replay *replay)
{
    struct collectives *collectives = replay_check(replay, calloc(1, sizeof *collectives));
    if (!collectives)
        return NULL;
    collectives->replay = replay;
    TAILQ_INIT(&collectives->open);
    return collectives;
}

void collective_release(struct collective *collective)
{
    if (--collective->references > 0)
        return;
    need_set_destroy(collective->needs);
    lookup_clear(&collective->rows, NULL);
    for (uint32_t m = 0; m < collective->count; m++)
        free(collective->members[m].sources);
    free(collective->members);
    free(collective);
}

enum collective_need collective_required(const struct half *half)
{
    const struct trace_event *event = &half->event;
    return collective_need_of((uint32_t)event->shape.tag, event->received_bytes > 0,
                              event->shape.peer == (int32_t)half->lane->rank->rank);
}

int64_t collective_required_ns(const struct half *half)
{
    const struct collective *collective = half->collective;
    switch (collective_required(half)) {
    case COLLECTIVE_NEEDS_ALL:
        return collective->joined == collective->size ? collective->last_ns : NEVER_NS;
    case COLLECTIVE_NEEDS_ROOT:
        return collective->root ? collective->members[collective->root - 1].counterpart.posted_ns
                                : NEVER_NS;
    default:
        return 0;
    }
}

static void unblock_members(struct replay *replay, const struct collective *collective)
{
    for (uint32_t m = 0; m < collective->count; m++) {
        struct half *half = collective->members[m].counterpart.half;
        const int64_t required_ns = half && half->parked ? collective_required_ns(half) : NEVER_NS;
        if (half && (required_ns != NEVER_NS || !collective->is_open))
            sweep_unblock(replay, half, required_ns == NEVER_NS ? 0 : required_ns);
    }
}

static void sample_between(struct replay *replay, const struct collective_member *from,
                           const struct collective_member *to, bool is_sure)
{
    if (to->ended_ns != NEVER_NS)
        clocks_sample(replay->clocks,
                      &(struct clock_sample){from->counterpart.lane, to->counterpart.lane,
                                             from->counterpart.posted_ns, to->ended_ns,
                                             to->lasted_ns, is_sure});
}

static void sample_neighbours(struct replay *replay, const struct collective *collective)
{
    const struct collective_member *members = collective->members;
    for (const struct collective_member *to = members; to < members + collective->count; to++)
        for (uint32_t i = 0; to->sources && i < to->sources->count; i++) {
            const uint32_t row = collective_row(collective, to->sources->ranks[i]);
            if (row && members[row - 1].counterpart.posted_ns != NEVER_NS)
                sample_between(replay, &members[row - 1], to,
                               to->sources->count == 1 && to->ends_promptly);
        }
}

/* Where all need all, the member whose call was shortest came last, and the others waited for it.
 */
static void sample_clocks(struct replay *replay, const struct collective *collective)
{
    const struct collective_member *members = collective->members, *centre = members;
    for (uint32_t m = 1; m < collective->count; m++)
        centre = members[m].lasted_ns < centre->lasted_ns ? &members[m] : centre;
    if (collective->root)
        centre = &members[collective->root - 1];
    for (uint32_t m = collective->count; m-- > 0;) { /* the last to come first */
        sample_between(replay, centre, &members[m], !collective->root || collective->size == 2);
        sample_between(replay, &members[m], centre, collective->size == 2);
    }
}

static void close_collective(struct collectives *collectives, struct collective *collective)
{
    struct replay *replay = collectives->replay;
    lookup_take(&collectives->table, collective->key);
    TAILQ_REMOVE(&collectives->open, collective, open);
    collectives->open_members -= collective->count;
    collective->is_open = false;
    const bool is_whole = collective->joined == collective->size;
    if (replay->fits_clocks && function_has(collective->function, TRAIT_NEIGHBOURS))
        sample_neighbours(replay, collective);
    else if (replay->fits_clocks && is_whole)
        sample_clocks(replay, collective);
    if (replay_counts(replay, collective->last_ns))
        *(is_whole ? &replay->totals.matched_collectives : &replay->totals.unmatched_collectives) +=
            collective->joined;
    unblock_members(replay, collective);
    collective_release(collective);
}

void collectives_destroy(struct collectives *collectives)
{
    if (!collectives)
        return;
    while (!TAILQ_EMPTY(&collectives->open))
        close_collective(collectives, TAILQ_FIRST(&collectives->open));
    lookup_clear(&collectives->table, NULL);
    lookup_clear(&collectives->counts, free);
    free(collectives);
}

static bool list_row(struct replay *replay, struct collective *collective, uint32_t row)
{
    const uint32_t rank = collective->members[row].counterpart.lane->rank->rank;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    void *number = (void *)(uintptr_t)(row + 1);
    return replay_holds(replay, lookup_put(&collective->rows, LOOKUP_KEY(rank), number));
}

static bool add_row(struct replay *replay, struct collective *collective, struct lane *lane,
                    int64_t ns)
{
    if (!replay_holds(replay, ARRAY_RESERVE(collective->members, collective->count, 1)))
        return false;
    const uint32_t row = collective->count++;
    replay->collectives->open_members++;
    collective->members[row] =
        (struct collective_member){{lane, NEVER_NS, NULL},
                                   later_ns(ns, row ? collective->members[row - 1].order_ns : 0),
                                   NEVER_NS,
                                   NEVER_NS,
                                   NULL,
                                   false};
    return !(collective->has_absent || function_has(collective->function, TRAIT_NEIGHBOURS)) ||
           list_row(replay, collective, row);
}

void collective_expect_absent(struct replay *replay, struct collective *collective)
{
    if (!collective->is_open || collective->has_absent)
        return;
    collective->has_absent = true;
    for (uint32_t row = 0; row < collective->count; row++)
        list_row(replay, collective, row);
    const struct peer_list *roster =
        lookup_find(&replay->rosters, LOOKUP_KEY(collective->key.words[0]));
    const bool is_world = collective->size == replay->source->world_size;
    const size_t count = is_world ? replay->rank_count : roster ? roster->count : 0;
    for (size_t r = 0; r < count && collective->count < collective->size; r++) {
        const struct traced_rank *rank =
            is_world ? &replay->ranks[r] : replay->by_rank[roster->ranks[r]];
        if (rank->has_events && !rank->has_lost_events &&
            !collective_row(collective, (int32_t)rank->rank) &&
            !add_row(replay, collective, rank->lanes, 0))
            return;
    }
}

/* False if the call's place among its communicator's is not known. */
static bool find_key(struct collectives *collectives, const struct half *half,
                     struct lookup_key *key)
{
    const struct trace_event *event = &half->event;
    const struct traced_rank *rank = half->lane->rank;
    const uint64_t id = event->shape.communicator;
    const bool is_persistent = function_has((uint32_t)event->shape.tag, TRAIT_PERSISTENT);
    if (!id || !event->shape.members || event->shape.flags & TRACE_FAILED)
        return false;
    *key = LOOKUP_KEY(id, event->number, half->start);
    if (event->number)
        return !is_persistent || half->start;
    const struct lookup_key counter = LOOKUP_KEY(id, rank->rank);
    if (rank->has_lost_events || (collectives->counts.count >= REPLAY_TABLE_ROWS &&
                                  !lookup_find(&collectives->counts, counter)))
        return false;
    uint64_t *count = replay_check(collectives->replay,
                                   lookup_make(&collectives->counts, counter, sizeof *count));
    *key = LOOKUP_KEY(id, 0, count ? ++*count : 0);
    return count != NULL;
}

static struct collective *collective_of(struct collectives *collectives, const struct half *half)
{
    struct replay *replay = collectives->replay;
    const struct trace_shape *shape = &half->event.shape;
    struct lookup_key key;
    if (!find_key(collectives, half, &key))
        return NULL;
    struct collective *collective = lookup_find(&collectives->table, key);
    if (collective)
        return collective->function == shape->tag && collective->size == shape->members ? collective
                                                                                        : NULL;
    collective = replay_check(replay, lookup_make(&collectives->table, key, sizeof *collective));
    if (!collective)
        return NULL;
    *collective = (struct collective){.references = 1,
                                      .size = shape->members,
                                      .is_doomed = shape->members > replay->rank_count,
                                      .is_open = true,
                                      .function = (uint16_t)shape->tag,
                                      .match = ++replay->matches,
                                      .key = key};
    TAILQ_INSERT_TAIL(&collectives->open, collective, open);
    return collective;
}

static bool join(struct replay *replay, struct collective *collective, struct half *half)
{
    const struct traced_rank *rank = half->lane->rank;
    uint32_t row = collective_row(collective, (int32_t)rank->rank);
    if (row ? collective->members[row - 1].counterpart.posted_ns != NEVER_NS
            : !add_row(replay, collective, half->lane, half->posted_ns))
        return false;
    row = row ? row : collective->count;
    struct collective_member *member = &collective->members[row - 1];
    member->counterpart = (struct counterpart){half->lane, half->posted_ns, half};
    if (replay->fits_clocks && half->has_ended &&
        collective_required(half) != COLLECTIVE_NEEDS_SOME) {
        member->sources = half->peers;
        half->peers = NULL;
        member->ended_ns = clocks_place(replay->clocks, rank->clock, (int64_t)half->event.end_ns);
        member->lasted_ns = (int64_t)(half->event.end_ns - half->event.start_ns);
        member->ends_promptly =
            half->ends_alone &&
            max_u64(half->event.sent_bytes, half->event.received_bytes) < EAGER_BYTES;
    }
    half->matching = HALF_MATCHED;
    half->match = collective->match;
    half->collective = collective;
    half->member = row - 1;
    collective->references++;
    collective->joined++;
    collective->last_ns = later_ns(collective->last_ns, half->posted_ns);
    if (!collective->root && half->event.shape.peer == (int32_t)rank->rank) {
        collective->root = row;
        unblock_members(replay, collective);
    }
    return true;
}

void collectives_post(struct collectives *collectives, struct half *half)
{
    struct replay *replay = collectives->replay;
    struct collective *collective = collective_of(collectives, half);
    if (!collective || !join(replay, collective, half)) {
        half->matching = HALF_UNMATCHED;
        replay->totals.unmatched_collectives += replay_counts(replay, half->posted_ns);
    } else if (collective->joined == collective->size) {
        close_collective(collectives, collective);
    }
    while (collectives->open_members > REPLAY_TABLE_ROWS + 2 * replay->rank_count)
        close_collective(collectives, TAILQ_FIRST(&collectives->open));
}
