/* hang.c - from outside, a deadlock looks like a wait for a device or a slow transfer. So a stall
 * has to outlast what the run has shown to be usual, and the less is proven, the longer. */
#include "aggregatord/analysis/hang/hang.h"

#include "aggregatord/analysis/figures/caps.h"
#include "aggregatord/analysis/figures/group.h"
#include "aggregatord/analysis/model/membership.h"
#include "proto/function.h"

#define UNPROVEN_STALL_S 20.0 /* where a transfer, or a rank that we do not see, may explain it */
#define USUAL_CALL_FACTOR 4.0
#define AGE_SHARE 0.1
#define LONGEST_AGE_STALL_S 300.0

struct search {
    const struct figures *figures;
    struct rank_position *positions; /* one for each of its ranks */
    size_t count;
};

static bool has_long_call(const struct figures *figures)
{
    for (size_t r = 0; r < figures->group.ranks; r++)
        if (figures->ranks[r].in_call_s >= HANG_SHORTEST_STALL_S)
            return true;
    return false;
}

static enum hang_place place_of(const struct rank_figures *rank, double newest_s)
{
    const bool gone =
        rank->state != RUN_RUNNING && newest_s - rank->as_of_s >= HANG_SHORTEST_STALL_S;
    if (rank->state == RUN_FINISHED && (gone || !rank->in_call))
        return PLACE_FINISHED;
    if (gone)
        return rank->state == RUN_ABORTED ? PLACE_DEAD : PLACE_UNWATCHED;
    if (rank->is_stopped)
        return PLACE_STOPPED;
    if (rank->in_call)
        return PLACE_IN_CALL;
    return window_has_opened(rank) && !rank->cap && !rank->is_paused ? PLACE_OUTSIDE
                                                                     : PLACE_UNWATCHED;
}

static struct rank_position position_of(const struct rank_figures *rank, double newest_s)
{
    const Wire__Totals *totals = rank->member->totals;
    const size_t row = rank->member->row;
    struct rank_position position = {
        .rank = rank, .place = place_of(rank, newest_s), .for_s = NAN, .awaited_rank = -1};
    if (position.place == PLACE_IN_CALL || position.place == PLACE_OUTSIDE)
        position.for_s = seconds_of(totals->in_call_ns[row]);
    if (position.place == PLACE_STOPPED)
        position.for_s = seconds_of(rank->member->stalls->cpu_use_ns[row]);
    if (position.place != PLACE_IN_CALL)
        return position;
    position.function = rank->in_call;
    if (totals->n_awaited == 0)
        return position;
    position.module = totals->in_module[row];
    position.offset = totals->in_offset[row];
    position.communicator = totals->in_communicator[row];
    position.awaited = totals->awaited[row];
    position.awaited_rank = totals->awaited_rank[row];
    return position;
}

static bool is_away(const struct rank_position *position)
{
    return position->place == PLACE_OUTSIDE || function_class(position->function) == CLASS_FILE;
}

static bool is_stopped(const struct rank_position *position)
{
    return position->place == PLACE_STOPPED;
}

/* For how long it has shown no sign of work: no call has returned, and if it is outside MPI, it
 * has not used its CPU either. */
static double still_s(const struct rank_position *position)
{
    const struct part_rank *member = position->rank->member;
    const Wire__CpuUse use = part_rank_cpu_use(member);
    if (position->place != PLACE_OUTSIDE || use == WIRE__CPU_USE__CPU_UNKNOWN)
        return position->for_s;
    return use == WIRE__CPU_USE__CPU_WORKING
               ? 0
               : fmin(position->for_s, seconds_of(member->stalls->cpu_use_ns[member->row]));
}

static bool is_dead(const struct rank_position *position)
{
    return position->place == PLACE_DEAD;
}

static bool has_left(const struct rank_position *position)
{
    return position->place == PLACE_FINISHED || position->function == FUNCTION_Finalize;
}

static bool is_waiting(const struct rank_position *position)
{
    return position->place == PLACE_IN_CALL && !is_away(position) && !has_left(position);
}

static bool is_watched(const struct rank_position *position)
{
    return position->place != PLACE_UNWATCHED;
}

static size_t count_if(const struct search *search, bool (*test)(const struct rank_position *))
{
    size_t count = 0;
    for (size_t r = 0; r < search->count; r++)
        count += test(&search->positions[r]);
    return count;
}

static bool mark_if(const struct search *search, bool (*test)(const struct rank_position *))
{
    for (size_t r = 0; r < search->count; r++)
        search->positions[r].odd = test(&search->positions[r]);
    return count_if(search, test) > 0;
}

/* Nodes report at different moments. This is the time that all of some ranks are known to share. */
struct stall {
    double from_s;
    double until_s;
};

static void narrow(struct stall *stall, const struct rank_position *position)
{
    if (isnan(position->for_s))
        return;
    stall->from_s = fmax(stall->from_s, position->rank->as_of_s - still_s(position));
    stall->until_s = fmin(stall->until_s, position->rank->as_of_s);
}

/* The mean of the rank's earlier calls of the function that it is in; 0 if it has made none. */
static double usual_call_s(const struct rank_position *position)
{
    const struct part_rank *member = position->rank->member;
    const Wire__Totals *then = member->placed->part->detail->totals;
    const Wire__Functions *table = part_rank_detail(member)->functions;
    const uint32_t row = member->detail_row;
    const double so_far_s =
        then->in_call[row] == position->function ? seconds_of(then->in_call_ns[row]) : 0;
    for (size_t i = 0; i < table->n_member; i++)
        if (table->member[i] == row && table->function[i] == position->function && table->calls[i])
            return (seconds_of(table->time_ns[i]) - so_far_s) / (double)table->calls[i];
    return 0;
}

static struct rank_position *awaited_by(const struct search *search,
                                        const struct rank_position *position)
{
    const bool one_peer = position->awaited == WIRE__AWAITED__AWAITED_SOURCE ||
                          position->awaited == WIRE__AWAITED__AWAITED_DESTINATION;
    const struct rank_figures *peer =
        one_peer && position->awaited_rank >= 0
            ? figures_find_rank(search->figures, (uint32_t)position->awaited_rank)
            : NULL;
    return peer ? &search->positions[peer - search->figures->ranks] : NULL;
}

static bool is_met(const struct search *search, const struct rank_position *position)
{
    const struct rank_position *peer = awaited_by(search, position);
    return peer && peer->awaited != position->awaited && awaited_by(search, peer) == position;
}

/* The rank without which this one cannot go on, or NULL. An exchange may be waiting for its other
 * half, another thread may yet send, and a send that meets its receive may be under way. */
static struct rank_position *blocker_of(const struct search *search,
                                        const struct rank_position *position)
{
    struct rank_position *peer = awaited_by(search, position);
    if (!peer || position->for_s < HANG_SHORTEST_STALL_S ||
        position->rank->other_thread_calls > 0 || position->function == FUNCTION_Sendrecv ||
        position->function == FUNCTION_Sendrecv_replace)
        return NULL;
    return is_met(search, position) ? NULL : peer;
}

static bool is_receiving(const struct rank_position *position)
{
    return position->function == FUNCTION_Recv || position->function == FUNCTION_Probe ||
           position->function == FUNCTION_Mprobe;
}

/* Whether the rank's tables, which can be minutes older than its totals, have all of its calls
 * before the one that it is in. */
static bool has_current_tables(const struct part_rank *member)
{
    const Wire__Totals *then = member->placed->part->detail->totals, *now = member->totals;
    const size_t then_row = member->detail_row, row = member->row;
    return then->calls[then_row] == now->calls[row] ||
           (then->since_init_ns[then_row] + now->in_call_ns[row] >= now->since_init_ns[row] &&
            then->other_thread_calls[then_row] == now->other_thread_calls[row]);
}

/* Whether the rank may have made a send that can go on after its call. */
static bool may_post_sends(const struct rank_position *position)
{
    const struct part_rank *member = position->rank->member;
    const Wire__Functions *table = part_rank_detail(member)->functions;
    for (size_t i = 0; i < table->n_member; i++)
        if (table->member[i] == member->detail_row &&
            function_has(table->function[i], TRAIT_POSTS_SEND))
            return true;
    return !has_current_tables(member);
}

/* Whether it is in a blocking receive from a rank that cannot be sending to it. */
static bool receives_nothing(const struct search *search, const struct rank_position *position)
{
    const struct rank_position *peer = awaited_by(search, position);
    return is_receiving(position) && peer && !is_met(search, position) && !may_post_sends(peer);
}

/* Between nodes, a nonblocking transfer may be what the ranks of a cycle are busy with. */
static bool is_proven(const struct search *search, const struct rank_position *position)
{
    return is_on_one_node(search->figures) || receives_nothing(search, position);
}

static void judge_cycle(struct hang *hang, const struct search *search, struct rank_position *start)
{
    struct stall stall = {-INFINITY, INFINITY};
    bool proven = true;
    struct rank_position *at = start;
    do {
        narrow(&stall, at);
        proven = proven && is_proven(search, at);
    } while ((at = blocker_of(search, at)) != start);
    if (stall.until_s - stall.from_s < fmax(proven ? HANG_SHORTEST_STALL_S : UNPROVEN_STALL_S,
                                            USUAL_CALL_FACTOR * usual_call_s(start)))
        return;
    const bool first = hang->cycle_length == 0;
    if (first) {
        hang->stalled_s = stall.until_s - stall.from_s;
        hang->until_s = stall.until_s;
        hang->may_be_transfer = !proven;
    }
    do {
        at->odd = true;
        if (first && hang->cycle_length++ < HANG_CYCLE_NAMED)
            hang->cycle[hang->cycle_length - 1] = at->rank->rank;
    } while ((at = blocker_of(search, at)) != start);
}

/* Follows each rank's chain of blockers. `visited_by`, zeroed, numbers the walk that reached a
 * rank first, so a walk that finds its own number has closed a cycle. */
static void find_cycles(struct hang *hang, const struct search *search, size_t *visited_by)
{
    for (size_t walk = 1; walk <= search->count; walk++) {
        struct rank_position *at = &search->positions[walk - 1];
        for (; at && !visited_by[at - search->positions]; at = blocker_of(search, at))
            visited_by[at - search->positions] = walk;
        if (at && visited_by[at - search->positions] == walk)
            judge_cycle(hang, search, at);
    }
}

/* Creating a communicator or a window is collective too. */
static bool is_collective(uint32_t function)
{
    return function_class(function) == CLASS_COLLECTIVE ||
           function_class(function) == CLASS_MANAGEMENT;
}

/* The function that at least half of the waiting ranks are in, or none. Of two equal
 * halves a collective wins, since it waits for the other half; of two collectives neither does. */
static uint32_t commonest_call(const struct search *search)
{
    uint32_t weights[FUNCTION_ID_LIMIT] = {0}, best = FUNCTION_NONE, waiting = 0;
    for (size_t r = 0; r < search->count; r++)
        if (is_waiting(&search->positions[r])) {
            weights[search->positions[r].function] += 2;
            waiting++;
        }
    for (uint32_t id = 1; id < FUNCTION_ID_LIMIT; id++) {
        weights[id] += weights[id] && is_collective(id);
        if (weights[id] > waiting)
            best = best ? FUNCTION_ID_LIMIT : id;
    }
    return best < FUNCTION_ID_LIMIT ? best : FUNCTION_NONE;
}

/* Boyer-Moore majority vote, among the ranks in that function. */
static uint64_t commonest_communicator(const struct search *search, uint32_t function)
{
    uint64_t candidate = 0;
    size_t lead = 0, votes = 0, voters = 0;
    for (const struct rank_position *at = search->positions; at < search->positions + search->count;
         at++)
        if (at->function == function) {
            candidate = lead ? candidate : at->communicator;
            lead = at->communicator == candidate ? lead + 1 : lead - 1;
        }
    for (const struct rank_position *at = search->positions; at < search->positions + search->count;
         at++) {
        voters += at->function == function;
        votes += at->function == function && at->communicator == candidate;
    }
    return 2 * votes > voters ? candidate : 0;
}

static enum hang_cause mark_minority(const struct search *search)
{
    const uint32_t function = commonest_call(search);
    const uint64_t communicator =
        is_collective(function) ? commonest_communicator(search, function) : 0;
    bool any = false;
    for (struct rank_position *at = search->positions;
         function && at < search->positions + search->count; at++) {
        at->odd = is_waiting(at) &&
                  (at->function != function || (communicator && at->communicator != communicator));
        any |= at->odd;
    }
    return !any ? HANG_TOGETHER : is_collective(function) ? HANG_ABSENT : HANG_ELSEWHERE;
}

static enum hang_cause mark_odd(const struct search *search)
{
    if (count_if(search, is_waiting) == 0)
        return HANG_TOGETHER;
    return mark_if(search, is_dead)      ? HANG_DIED
           : mark_if(search, is_stopped) ? HANG_STOPPED
           : mark_if(search, is_away)    ? HANG_OUTSIDE
           : mark_if(search, has_left)   ? HANG_FINALIZED
                                         : mark_minority(search);
}

/* Whether the ranks that hold up the rest may be moving data among themselves. */
static bool may_be_transfer(const struct search *search, enum hang_cause cause)
{
    if (cause >= HANG_ELSEWHERE)
        return true;
    size_t busy = 0;
    for (const struct rank_position *at = search->positions; at < search->positions + search->count;
         at++)
        busy += is_waiting(at) && (cause == HANG_FINALIZED || (cause == HANG_ABSENT && at->odd)) &&
                !receives_nothing(search, at);
    return busy > 1;
}

/* Within a node no one message takes long, but a collective over most of its memory can. */
static bool may_be_long_transfer(const struct search *search, enum hang_cause cause)
{
    const uint32_t function = cause == HANG_TOGETHER ? commonest_call(search) : FUNCTION_NONE;
    if (function == FUNCTION_Barrier || count_if(search, is_waiting) == 0)
        return false;
    return is_on_one_node(search->figures) ? function_class(function) == CLASS_COLLECTIVE
                                           : may_be_transfer(search, cause);
}

static double least_stall_s(const struct search *search, const struct hang *hang,
                            struct stall stall)
{
    if (hang->cause == HANG_STOPPED)
        return HANG_SHORTEST_STALL_S;
    const bool unproven = hang->may_be_transfer || count_if(search, is_waiting) == 0 ||
                          count_if(search, is_watched) < search->figures->world_size;
    double least_s = unproven ? UNPROVEN_STALL_S : HANG_SHORTEST_STALL_S;
    if (unproven || hang->cause == HANG_OUTSIDE)
        least_s = fmax(least_s, fmin(AGE_SHARE * stall.from_s, LONGEST_AGE_STALL_S));
    const struct rank_position *waiter = NULL;
    for (const struct rank_position *at = search->positions; at < search->positions + search->count;
         at++) {
        waiter = !waiter && is_waiting(at) ? at : waiter;
        /* Until it has taken twice as long as the others, it is only the last to finish a phase. */
        if (is_away(at))
            least_s = fmax(least_s, still_s(at) / 2);
    }
    return waiter ? fmax(least_s, USUAL_CALL_FACTOR * usual_call_s(waiter)) : least_s;
}

static bool find_standstill(struct hang *hang, const struct search *search)
{
    const size_t waiting = count_if(search, is_waiting);
    if (count_if(search, is_away) > waiting || (waiting == 0 && count_if(search, is_stopped) > 0))
        return false;
    struct stall stall = {-INFINITY, INFINITY};
    for (size_t r = 0; r < search->count; r++)
        narrow(&stall, &search->positions[r]);
    hang->stalled_s = stall.until_s - stall.from_s;
    hang->until_s = stall.until_s;
    hang->cause = mark_odd(search);
    hang->may_be_transfer = may_be_long_transfer(search, hang->cause);
    return isfinite(hang->stalled_s) && hang->stalled_s >= least_stall_s(search, hang, stall);
}

int hang_detect(struct figures *whole, struct error *err)
{
    if (!has_long_call(whole) || group_is_threaded(&whole->group))
        return 0;
    struct arena *arena = &whole->arena;
    struct search search = {.figures = whole, .count = whole->group.ranks};
    size_t *visited_by;
    if (!ARENA_ROWS(arena, search.positions, search.count, err) ||
        !ARENA_ROWS(arena, visited_by, search.count, err))
        return -1;
    double newest_s = 0;
    for (size_t r = 0; r < search.count; r++)
        newest_s = fmax(newest_s, whole->ranks[r].as_of_s);
    for (size_t r = 0; r < search.count; r++)
        search.positions[r] = position_of(&whole->ranks[r], newest_s);
    struct hang hang = {.cause = HANG_CYCLE};
    find_cycles(&hang, &search, visited_by);
    if (hang.cycle_length == 0 && !find_standstill(&hang, &search))
        return 0;
    if (!ARENA_ROWS(arena, whole->hang, 1, err))
        return -1;
    *whole->hang = hang;
    for (size_t r = 0; r < search.count; r++)
        hang_read_standstill(&search.positions[r], awaited_by(&search, &search.positions[r]));
    return hang_group_ranks(whole->hang, search.positions, search.count, arena, err);
}
