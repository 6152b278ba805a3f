/* split.c - time advances from one call's start or end to the next, behind the sweep. Each such
 * change is passed on to the calls that depend on that rank, and from them to theirs.
 *
 * Where thousands wait on one chain, that is too much work for every event. So the work is
 * rationed: when the ration is spent, changes are passed on only at random instants, which favour
 * no state. A call's own start and end, and its peers' posts, stay exact. */
#include "aggregatord/analysis/replay/split.h"

#include "aggregatord/analysis/replay/collectives.h"
#include "aggregatord/analysis/replay/dependence.h"
#include "aggregatord/analysis/replay/sweep.h"
#include "aggregatord/analysis/replay/tallies.h"
#include "common/hash.h"

enum { WORK_PER_EVENT = 12, WORK_TO_RESUME = 1 << 20, ROUNDS_PER_LANE = 16 };

/* With more lanes, the sums by peer outgrow the processor's caches. */
enum { CACHED_LANES = 256, WORK_OF_A_MISS = 12 };

struct split {
    struct replay *replay;
    struct agenda lanes;
    int64_t now_ns;
    struct traced_rank *changed_ranks;
    struct need_set *changed_sets;
    struct lane *stale_lanes;
    int64_t work_left;
    bool is_sampling;
    int64_t sampled_ns, sample_due_ns;
};

static bool is_same(const struct standing *a, const struct standing *b)
{
    return a->activity == b->activity && a->origin == b->origin &&
           a->origin_peer == b->origin_peer && a->is_deadlocked == b->is_deadlocked;
}

static void mark_rank(struct split *split, struct traced_rank *rank)
{
    if (rank->is_changed || rank->watcher_count == 0)
        return;
    rank->is_changed = true;
    rank->next_changed = split->changed_ranks;
    split->changed_ranks = rank;
}

static void mark_lane(struct split *split, struct lane *lane)
{
    if (lane->is_stale)
        return;
    lane->is_stale = true;
    lane->next_stale = split->stale_lanes;
    split->stale_lanes = lane;
}

static void take_standing(struct split *split, struct lane *lane, struct standing standing)
{
    const bool is_news = !is_same(&lane->standing, &standing);
    if (lane->is_inside && (is_news || lane->standing.peer != standing.peer))
        tallies_add_time(split->replay->tallies, lane, split->now_ns);
    lane->standing = standing;
    if (is_news && split->replay->lane_count > CACHED_LANES)
        split->work_left -= WORK_OF_A_MISS;
    if (is_news)
        mark_rank(split, lane->rank);
}

/* Most changes among a collective's members are hidden behind one that is later still. */
static bool concerns_followers(const struct split *split, struct need_set *set, uint32_t row)
{
    if (row >= set->common || row + 1 == set->root)
        return true;
    const struct standing before = set->seen;
    set->seen = need_set_judge(
        set, 0, set->common, &(struct needy_call){.lane = NULL, split->now_ns, set->common_end_ns});
    return !is_same(&before, &set->seen) || before.peer != set->seen.peer ||
           (set->has_unfinished && need_counterpart(&set->needs[row])->posted_ns == NEVER_NS) ||
           (set->seen.activity != ACTIVITY_WAIT &&
            set->common_end_ns > sweep_horizon_ns(split->replay->sweep));
}

static void refresh(struct split *split, struct need_set *set, uint32_t row)
{
    split->work_left--;
    if (!need_refresh(set, row, split->now_ns))
        return;
    if (set->owner) {
        mark_lane(split, set->owner);
    } else if (set->follower_count && concerns_followers(split, set, row) && !set->is_changed) {
        set->is_changed = true;
        set->next_changed = split->changed_sets;
        split->changed_sets = set;
    }
}

static void judge_stale(struct split *split)
{
    for (struct need_set *set; (set = split->changed_sets);) {
        split->changed_sets = set->next_changed;
        set->is_changed = false;
        for (uint32_t f = 0; f < set->follower_count; f++)
            mark_lane(split, set->followers[f].lane);
    }
    for (struct lane *lane; (lane = split->stale_lanes);) {
        split->stale_lanes = lane->next_stale;
        lane->is_stale = false;
        split->work_left -= 1 + lane->dependence->own->count / 256 + lane->dependence->follow_count;
        take_standing(split, lane, dependence_judge(lane, split->now_ns));
    }
}

/* Only a forged trace has chains that go round for ever. */
static void pass_on(struct split *split)
{
    size_t rounds = ROUNDS_PER_LANE * split->replay->lane_count;
    while (split->changed_ranks) {
        for (struct traced_rank *rank; (rank = split->changed_ranks);) {
            split->changed_ranks = rank->next_changed;
            rank->is_changed = false;
            /* A watch that ends is replaced by the last. */
            for (uint32_t w = rounds ? rank->watcher_count : 0; w-- > 0;)
                refresh(split, rank->watchers[w].set, rank->watchers[w].need);
            rounds -= rounds > 0;
        }
        judge_stale(split);
    }
}

static void pass_on_if_affordable(struct split *split)
{
    if (!split->is_sampling) {
        pass_on(split);
        split->is_sampling = split->work_left < 0;
        split->sampled_ns = split->now_ns;
    } else if (split->sample_due_ns == NEVER_NS && split->work_left >= 0) {
        const uint64_t since_ns = (uint64_t)(split->now_ns - split->sampled_ns);
        split->sample_due_ns =
            split->now_ns + (int64_t)(hash_mix_word(since_ns, (uint64_t)split->now_ns) %
                                      (min_u64(since_ns, NS_PER_S) + 1));
    }
}

static void sample(struct split *split)
{
    split->now_ns = later_ns(split->now_ns, split->sample_due_ns);
    split->replay->totals.coarse_s += (double)(split->now_ns - split->sampled_ns) * 1e-9;
    split->sampled_ns = split->now_ns;
    split->sample_due_ns = NEVER_NS;
    pass_on(split);
    split->is_sampling = split->work_left < WORK_TO_RESUME;
}

/* Of a run of polls only the end is MPI time: what was not is taken to have come first. */
static int64_t entry_ns(const struct traced_call *call)
{
    return traced_call_shape(call)->operation == TRACE_POLLS
               ? later_ns(call->start_ns, call->end_ns - call->mpi_ns)
               : call->start_ns;
}

static void tell_awaiters(struct split *split, const struct half *half)
{
    const struct half *other = half->counterpart.half;
    if (other && other->awaiter)
        refresh(split, other->awaiter, other->need);
    struct need_set *set = half->collective ? half->collective->needs : NULL;
    if (set && half->member < set->count && half->member + 1 >= set->common)
        refresh(split, set, half->member);
    if (half->twin)
        tell_awaiters(split, half->twin);
}

static bool works_on_messages(const struct traced_call *call)
{
    const struct trace_shape *shape = traced_call_shape(call);
    const enum function_class class = function_class(shape->function);
    return shape->operation != TRACE_GAP && class != CLASS_FILE && class != CLASS_LIFECYCLE;
}

/* A poll that other calls follow was not looking for what they found. Polls that last until the
 * trace breaks off are like a call that never returns. */
static const struct traced_call *ender_of(const struct traced_call *call)
{
    if (traced_call_shape(call)->operation != TRACE_POLLS)
        return call;
    if (call->ender ? traced_call_shape(call->ender)->operation == TRACE_GAP
                    : call->lane->last->is_last)
        return call;
    const uint32_t function = call->ender ? traced_call_shape(call->ender)->function : 0;
    return function_class(function) == CLASS_COMPLETION || function_has(function, TRAIT_POLL)
               ? call->ender
               : NULL;
}

static bool hides_calls(const struct trace_shape *shape)
{
    return shape->operation == TRACE_GAP && !trace_is_suspension(shape);
}

static void begin_call(struct split *split, struct lane *lane)
{
    const struct traced_call *call = lane->first;
    const struct trace_shape *shape = traced_call_shape(call);
    struct traced_rank *rank = lane->rank;
    rank->lanes_unknown -= lane->standing.activity == ACTIVITY_UNKNOWN;
    rank->lanes_unknown += hides_calls(shape);
    rank->lanes_inside += works_on_messages(call);
    const int64_t lasts_ns = call->end_ns - split->now_ns;
    *lane->tally = (struct call_tally){.since_ns = split->now_ns,
                                       lasts_ns > 0 ? (double)call->mpi_ns / (double)lasts_ns : 0};
    lane->is_inside = true;
    mark_rank(split, rank);
    if (shape->operation == TRACE_GAP || function_class(shape->function) == CLASS_LIFECYCLE) {
        lane->standing = (struct standing){
            .activity = hides_calls(shape) ? ACTIVITY_UNKNOWN : ACTIVITY_OUTSIDE, TRACE_UNKNOWN};
        return;
    }
    /* Its peers' needs are met first, or it would seem to wait for ranks that wait for it. */
    lane->standing =
        (struct standing){.activity = ACTIVITY_TRANSFER, TRACE_UNKNOWN, lane, TRACE_UNKNOWN};
    for (uint32_t i = 0; i < call->count; i++)
        if (call->halves[i] && call->events[i].event.shape.flags & TRACE_BEGINS)
            tell_awaiters(split, call->halves[i]);
    judge_stale(split);
    dependence_begin(split->replay, lane, ender_of(call), split->now_ns);
    lane->standing = dependence_judge(lane, split->now_ns);
    lane->polls_in_vain =
        shape->operation == TRACE_POLLS && lane->dependence->floor == ACTIVITY_UNKNOWN;
}

static void end_call(struct split *split, struct lane *lane)
{
    struct replay *replay = split->replay;
    struct traced_call *call = lane->first;
    const struct trace_shape *shape = traced_call_shape(call);
    struct traced_rank *rank = lane->rank;
    if (lane->parked == call)
        sweep_unpark(replay->sweep, lane);
    if (lane->polls == call)
        lane->polls = call->next;
    const bool is_over =
        shape->function == FUNCTION_Finalize || shape->function == FUNCTION_Session_finalize;
    const bool is_lost =
        call->is_last && (shape->operation == TRACE_GAP || (lane->thread == 0 && !is_over));
    rank->lanes_unknown -= hides_calls(shape);
    rank->lanes_unknown += is_lost;
    rank->lanes_inside -= works_on_messages(call);
    for (uint32_t i = 0; i < call->count; i++)
        if (traced_call_ends(call, i))
            call->halves[i]->is_over = true;
    tallies_add_time(replay->tallies, lane, split->now_ns);
    tallies_add_call(replay->tallies, lane);
    dependence_end(lane);
    lane->is_inside = lane->polls_in_vain = false;
    lane->standing =
        (struct standing){.activity = is_lost ? ACTIVITY_UNKNOWN : ACTIVITY_OUTSIDE, TRACE_UNKNOWN};
    mark_rank(split, rank);
    lane->first = call->next;
    replay->held_events -= call->count;
    split->work_left += (int64_t)WORK_PER_EVENT * call->count;
    traced_call_destroy(call);
}

static bool is_settled(const struct half *half)
{
    if (half && half->collective)
        return !half->collective->is_open || half->collective->is_doomed;
    return !half || (half->matching != HALF_PENDING && is_settled(half->twin));
}

/* A call can be split once the sweep has passed its end, and its halves are matched or not. */
static bool is_ready(const struct lane *lane, int64_t horizon_ns)
{
    struct traced_call *call = lane->first;
    if (traced_call_shape(call)->operation == TRACE_POLLS && !call->is_last &&
        !(call = call->ender))
        return false;
    if (call->end_ns >= horizon_ns)
        return false;
    while (call->settled < call->count && is_settled(call->halves[call->settled]))
        call->settled++;
    return call->settled == call->count;
}

static void take_turn(struct split *split, struct lane *lane, int64_t ns)
{
    for (uint32_t row = 2; row <= 3 && row <= split->lanes.count; row++) {
        const struct lane *soon = AGENDA_OWNER(split->lanes.rows[row].entry, struct lane, turn);
        traced_call_prefetch(soon->first);
        __builtin_prefetch(soon->tally);
        __builtin_prefetch(soon->dependence);
    }
    if (split->sample_due_ns < ns)
        sample(split);
    split->now_ns = later_ns(split->now_ns, ns);
    if (!lane->is_inside)
        begin_call(split, lane);
    else if (lane->first->end_ns <= split->now_ns)
        end_call(split, lane);
    if (lane->first)
        agenda_set(&split->lanes, &lane->turn,
                   lane->is_inside ? lane->first->end_ns : entry_ns(lane->first));
    else
        agenda_remove(&split->lanes, &lane->turn);
    pass_on_if_affordable(split);
}

static void run_to_end(struct split *split)
{
    struct replay *replay = split->replay;
    while (!replay->failed) {
        const int64_t horizon_ns = sweep_horizon_ns(replay->sweep);
        const int64_t ns = agenda_next_ns(&split->lanes);
        struct lane *lane =
            split->lanes.count ? AGENDA_OWNER(split->lanes.rows[1].entry, struct lane, turn) : NULL;
        if (lane && (horizon_ns == NEVER_NS || replay->held_events >= replay->options.held_events ||
                     (ns < horizon_ns && (lane->is_inside || is_ready(lane, horizon_ns)))))
            take_turn(split, lane, ns);
        else if (horizon_ns == NEVER_NS)
            return;
        else if ((lane = sweep_step(replay->sweep)) && !lane->turn.place)
            agenda_set(&split->lanes, &lane->turn, entry_ns(lane->first));
    }
}

/* Until its first event, nothing is known of a rank. */
static void open_lane(struct replay *replay, struct lane *lane)
{
    lane->standing.activity = lane->thread == 0 ? ACTIVITY_UNKNOWN : ACTIVITY_OUTSIDE;
    lane->rank->lanes_unknown = 1;
    lane->tally = replay_check(replay, calloc(1, sizeof *lane->tally));
    lane->dependence = replay_check(replay, calloc(1, sizeof *lane->dependence));
    if (lane->dependence &&
        (lane->dependence->own = replay_check(replay, calloc(1, sizeof(struct need_set)))))
        lane->dependence->own->owner = lane;
}

static void close_lane(struct replay *replay, struct lane *lane)
{
    (void)replay;
    if (lane->dependence) {
        need_set_destroy(lane->dependence->own);
        free(lane->dependence->follows);
    }
    free(lane->dependence);
    free(lane->tally);
}

static void for_each_lane(struct replay *replay, void (*act)(struct replay *, struct lane *))
{
    for (size_t r = 0; r < replay->rank_count; r++)
        for (uint32_t t = 0; t < replay->ranks[r].lane_count; t++)
            act(replay, &replay->ranks[r].lanes[t]);
}

void split_run(struct replay *replay)
{
    struct split split = {replay, .work_left = (int64_t)replay->options.exact_work,
                          .sample_due_ns = NEVER_NS};
    split.lanes.rows =
        replay_check(replay, calloc(replay->lane_count + 1, sizeof *split.lanes.rows));
    for_each_lane(replay, open_lane);
    run_to_end(&split);
    for_each_lane(replay, close_lane);
    free(split.lanes.rows);
}
