/* hang.c - from outside, a deadlock looks like a long serial phase or a slow transfer. So a stall
 * has to outlast what the run has shown to be usual, and the less is proven, the longer. */
#include "aggregatord/analysis/hang/hang.h"

#include "aggregatord/analysis/figures/caps.h"
#include "aggregatord/analysis/figures/group.h"
#include "aggregatord/analysis/model/membership.h"
#include "proto/function.h"

#define SHORTEST_STALL_S 5.0
#define UNPROVEN_STALL_S 20.0 /* where a transfer, or a rank that we do not see, may explain it */
#define USUAL_CALL_FACTOR 4.0
#define AGE_SHARE 0.1
#define LONGEST_AGE_STALL_S 300.0

struct scene {
    const struct figures *figures;
    struct rank_position *stances; /* one for each of its ranks */
    size_t count;
};

static bool has_long_call(const struct figures *figures)
{
    for (size_t r = 0; r < figures->group.ranks; r++)
        if (figures->ranks[r].in_call_s >= SHORTEST_STALL_S)
            return true;
    return false;
}

static enum hang_place place_of(const struct rank_figures *rank, double newest_s)
{
    const bool gone = rank->state != RUN_RUNNING && newest_s - rank->as_of_s >= SHORTEST_STALL_S;
    if (rank->state == RUN_FINISHED && (gone || !rank->in_call))
        return PLACE_FINISHED;
    if (gone)
        return rank->state == RUN_ABORTED ? PLACE_DEAD : PLACE_UNWATCHED;
    if (rank->in_call)
        return PLACE_IN_CALL;
    return window_has_opened(rank) && !rank->cap && !rank->is_paused ? PLACE_OUTSIDE
                                                                     : PLACE_UNWATCHED;
}

static struct rank_position stance_of(const struct rank_figures *rank, double newest_s)
{
    const Wire__Totals *totals = rank->member->totals;
    const size_t row = rank->member->row;
    struct rank_position stance = {
        .rank = rank, .place = place_of(rank, newest_s), .for_s = NAN, .awaited_rank = -1};
    if (stance.place == PLACE_IN_CALL || stance.place == PLACE_OUTSIDE)
        stance.for_s = seconds_of(totals->in_call_ns[row]);
    if (stance.place != PLACE_IN_CALL)
        return stance;
    stance.function = rank->in_call;
    if (totals->n_awaited == 0)
        return stance;
    stance.module = totals->in_module[row];
    stance.offset = totals->in_offset[row];
    stance.communicator = totals->in_communicator[row];
    stance.awaited = totals->awaited[row];
    stance.awaited_rank = totals->awaited_rank[row];
    return stance;
}

static bool is_working(const struct rank_position *stance)
{
    return stance->place == PLACE_OUTSIDE || function_class(stance->function) == CLASS_FILE;
}

static bool is_dead(const struct rank_position *stance)
{
    return stance->place == PLACE_DEAD;
}

static bool has_left(const struct rank_position *stance)
{
    return stance->place == PLACE_FINISHED || stance->function == FUNCTION_Finalize;
}

static bool is_waiting(const struct rank_position *stance)
{
    return stance->place == PLACE_IN_CALL && !is_working(stance) && !has_left(stance);
}

static bool is_watched(const struct rank_position *stance)
{
    return stance->place != PLACE_UNWATCHED;
}

static size_t count_if(const struct scene *scene, bool (*test)(const struct rank_position *))
{
    size_t count = 0;
    for (size_t r = 0; r < scene->count; r++)
        count += test(&scene->stances[r]);
    return count;
}

static bool mark_if(const struct scene *scene, bool (*test)(const struct rank_position *))
{
    for (size_t r = 0; r < scene->count; r++)
        scene->stances[r].odd = test(&scene->stances[r]);
    return count_if(scene, test) > 0;
}

/* Nodes report at different moments. This is the time that all of some ranks are known to share. */
struct stall {
    double from_s;
    double until_s;
};

static void narrow(struct stall *stall, const struct rank_position *stance)
{
    if (isnan(stance->for_s))
        return;
    stall->from_s = fmax(stall->from_s, stance->rank->as_of_s - stance->for_s);
    stall->until_s = fmin(stall->until_s, stance->rank->as_of_s);
}

/* The mean of the rank's earlier calls of the function that it is in; 0 if it has made none. */
static double usual_call_s(const struct rank_position *stance)
{
    const struct part_rank *member = stance->rank->member;
    const Wire__Totals *then = member->placed->part->detail->totals;
    const Wire__Functions *table = part_rank_detail(member)->functions;
    const uint32_t row = member->detail_row;
    const double so_far_s =
        then->in_call[row] == stance->function ? seconds_of(then->in_call_ns[row]) : 0;
    for (size_t i = 0; i < table->n_member; i++)
        if (table->member[i] == row && table->function[i] == stance->function && table->calls[i])
            return (seconds_of(table->time_ns[i]) - so_far_s) / (double)table->calls[i];
    return 0;
}

static struct rank_position *awaited_by(const struct scene *scene,
                                        const struct rank_position *stance)
{
    const bool one_peer = stance->awaited == WIRE__AWAITED__AWAITED_SOURCE ||
                          stance->awaited == WIRE__AWAITED__AWAITED_DESTINATION;
    const struct rank_figures *peer =
        one_peer && stance->awaited_rank >= 0
            ? figures_find_rank(scene->figures, (uint32_t)stance->awaited_rank)
            : NULL;
    return peer ? &scene->stances[peer - scene->figures->ranks] : NULL;
}

static bool is_met(const struct scene *scene, const struct rank_position *stance)
{
    const struct rank_position *peer = awaited_by(scene, stance);
    return peer && peer->awaited != stance->awaited && awaited_by(scene, peer) == stance;
}

/* The rank without which this one cannot go on, or NULL. An exchange may be waiting for its other
 * half, another thread may yet send, and a send that meets its receive may be under way. */
static struct rank_position *blocker_of(const struct scene *scene,
                                        const struct rank_position *stance)
{
    struct rank_position *peer = awaited_by(scene, stance);
    if (!peer || stance->for_s < SHORTEST_STALL_S || stance->rank->other_thread_calls > 0 ||
        stance->function == FUNCTION_Sendrecv || stance->function == FUNCTION_Sendrecv_replace)
        return NULL;
    return is_met(scene, stance) ? NULL : peer;
}

static bool is_receiving(const struct rank_position *stance)
{
    return stance->function == FUNCTION_Recv || stance->function == FUNCTION_Probe ||
           stance->function == FUNCTION_Mprobe;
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
static bool may_post_sends(const struct rank_position *stance)
{
    const struct part_rank *member = stance->rank->member;
    const Wire__Functions *table = part_rank_detail(member)->functions;
    for (size_t i = 0; i < table->n_member; i++)
        if (table->member[i] == member->detail_row &&
            function_has(table->function[i], TRAIT_POSTS_SEND))
            return true;
    return !has_current_tables(member);
}

/* Whether it is in a blocking receive from a rank that cannot be sending to it. */
static bool receives_nothing(const struct scene *scene, const struct rank_position *stance)
{
    const struct rank_position *peer = awaited_by(scene, stance);
    return is_receiving(stance) && peer && !is_met(scene, stance) && !may_post_sends(peer);
}

/* Between nodes, a nonblocking transfer may be what the ranks of a cycle are busy with. */
static bool is_proven(const struct scene *scene, const struct rank_position *stance)
{
    return is_on_one_node(scene->figures) || receives_nothing(scene, stance);
}

static void judge_cycle(struct hang *hang, const struct scene *scene, struct rank_position *start)
{
    struct stall stall = {-INFINITY, INFINITY};
    bool proven = true;
    struct rank_position *at = start;
    do {
        narrow(&stall, at);
        proven = proven && is_proven(scene, at);
    } while ((at = blocker_of(scene, at)) != start);
    if (stall.until_s - stall.from_s <
        fmax(proven ? SHORTEST_STALL_S : UNPROVEN_STALL_S, USUAL_CALL_FACTOR * usual_call_s(start)))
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
    } while ((at = blocker_of(scene, at)) != start);
}

/* A walk that meets its own trail has found a cycle. `trails` has a zero for each rank. */
static void find_cycles(struct hang *hang, const struct scene *scene, size_t *trails)
{
    for (size_t walk = 1; walk <= scene->count; walk++) {
        struct rank_position *at = &scene->stances[walk - 1];
        for (; at && !trails[at - scene->stances]; at = blocker_of(scene, at))
            trails[at - scene->stances] = walk;
        if (at && trails[at - scene->stances] == walk)
            judge_cycle(hang, scene, at);
    }
}

/* Creating a communicator or a window is collective too. */
static bool is_collective(uint32_t function)
{
    return function_class(function) == CLASS_COLLECTIVE ||
           function_class(function) == CLASS_MANAGEMENT;
}

/* The function that at least half of the waiting ranks are in, or none. Of two halves it is a
 * collective, since that lacks the other half; two collectives lack each other. */
static uint32_t commonest_call(const struct scene *scene)
{
    uint32_t weights[FUNCTION_ID_LIMIT] = {0}, best = FUNCTION_NONE, waiting = 0;
    for (size_t r = 0; r < scene->count; r++)
        if (is_waiting(&scene->stances[r])) {
            weights[scene->stances[r].function] += 2;
            waiting++;
        }
    for (uint32_t id = 1; id < FUNCTION_ID_LIMIT; id++) {
        weights[id] += weights[id] && is_collective(id);
        if (weights[id] > waiting)
            best = best ? FUNCTION_ID_LIMIT : id;
    }
    return best < FUNCTION_ID_LIMIT ? best : FUNCTION_NONE;
}

/* A majority vote, among the ranks in that function. */
static uint64_t commonest_communicator(const struct scene *scene, uint32_t function)
{
    uint64_t candidate = 0;
    size_t lead = 0, votes = 0, voters = 0;
    for (const struct rank_position *at = scene->stances; at < scene->stances + scene->count; at++)
        if (at->function == function) {
            candidate = lead ? candidate : at->communicator;
            lead = at->communicator == candidate ? lead + 1 : lead - 1;
        }
    for (const struct rank_position *at = scene->stances; at < scene->stances + scene->count;
         at++) {
        voters += at->function == function;
        votes += at->function == function && at->communicator == candidate;
    }
    return 2 * votes > voters ? candidate : 0;
}

static enum hang_cause mark_minority(const struct scene *scene)
{
    const uint32_t function = commonest_call(scene);
    const uint64_t communicator =
        is_collective(function) ? commonest_communicator(scene, function) : 0;
    bool any = false;
    for (struct rank_position *at = scene->stances; function && at < scene->stances + scene->count;
         at++) {
        at->odd = is_waiting(at) &&
                  (at->function != function || (communicator && at->communicator != communicator));
        any |= at->odd;
    }
    return !any ? HANG_TOGETHER : is_collective(function) ? HANG_ABSENT : HANG_ELSEWHERE;
}

static enum hang_cause mark_odd(const struct scene *scene)
{
    if (count_if(scene, is_waiting) == 0)
        return HANG_TOGETHER;
    return mark_if(scene, is_dead)      ? HANG_DIED
           : mark_if(scene, is_working) ? HANG_OUTSIDE
           : mark_if(scene, has_left)   ? HANG_FINALIZED
                                        : mark_minority(scene);
}

/* Whether the ranks that hold up the rest may be moving data among themselves. */
static bool may_be_transfer(const struct scene *scene, enum hang_cause cause)
{
    if (cause >= HANG_ELSEWHERE)
        return true;
    size_t busy = 0;
    for (const struct rank_position *at = scene->stances; at < scene->stances + scene->count; at++)
        busy += is_waiting(at) && (cause == HANG_FINALIZED || (cause == HANG_ABSENT && at->odd)) &&
                !receives_nothing(scene, at);
    return busy > 1;
}

/* Within a node no one message takes long, but a collective over most of its memory can. */
static bool may_be_long_transfer(const struct scene *scene, enum hang_cause cause)
{
    const uint32_t function = cause == HANG_TOGETHER ? commonest_call(scene) : FUNCTION_NONE;
    if (function == FUNCTION_Barrier || count_if(scene, is_waiting) == 0)
        return false;
    return is_on_one_node(scene->figures) ? function_class(function) == CLASS_COLLECTIVE
                                          : may_be_transfer(scene, cause);
}

static double least_stall_s(const struct scene *scene, enum hang_cause cause, struct stall stall)
{
    const bool unproven = count_if(scene, is_watched) < scene->figures->world_size ||
                          count_if(scene, is_waiting) == 0 ||
                          (!is_on_one_node(scene->figures) && may_be_transfer(scene, cause));
    double least_s = unproven ? UNPROVEN_STALL_S : SHORTEST_STALL_S;
    if (unproven || cause == HANG_OUTSIDE)
        least_s = fmax(least_s, fmin(AGE_SHARE * stall.from_s, LONGEST_AGE_STALL_S));
    const struct rank_position *waiter = NULL;
    for (const struct rank_position *at = scene->stances; at < scene->stances + scene->count;
         at++) {
        waiter = !waiter && is_waiting(at) ? at : waiter;
        /* Until it has taken twice as long as the others, it is only the last to finish a phase. */
        if (is_working(at))
            least_s = fmax(least_s, at->for_s / 2);
    }
    return waiter ? fmax(least_s, USUAL_CALL_FACTOR * usual_call_s(waiter)) : least_s;
}

static bool find_standstill(struct hang *hang, const struct scene *scene)
{
    if (count_if(scene, is_working) > count_if(scene, is_waiting))
        return false;
    struct stall stall = {-INFINITY, INFINITY};
    for (size_t r = 0; r < scene->count; r++)
        narrow(&stall, &scene->stances[r]);
    hang->stalled_s = stall.until_s - stall.from_s;
    hang->until_s = stall.until_s;
    hang->cause = mark_odd(scene);
    hang->may_be_transfer = may_be_long_transfer(scene, hang->cause);
    return isfinite(hang->stalled_s) && hang->stalled_s >= least_stall_s(scene, hang->cause, stall);
}

int hang_find(struct figures *whole, struct error *err)
{
    if (!has_long_call(whole) || group_is_threaded(&whole->group))
        return 0;
    struct arena *arena = &whole->arena;
    struct scene scene = {.figures = whole, .count = whole->group.ranks};
    size_t *trails;
    if (!ARENA_ROWS(arena, scene.stances, scene.count, err) ||
        !ARENA_ROWS(arena, trails, scene.count, err))
        return -1;
    double newest_s = 0;
    for (size_t r = 0; r < scene.count; r++)
        newest_s = fmax(newest_s, whole->ranks[r].as_of_s);
    for (size_t r = 0; r < scene.count; r++)
        scene.stances[r] = stance_of(&whole->ranks[r], newest_s);
    struct hang hang = {.cause = HANG_CYCLE};
    find_cycles(&hang, &scene, trails);
    if (hang.cycle_length == 0 && !find_standstill(&hang, &scene))
        return 0;
    if (!ARENA_ROWS(arena, whole->hang, 1, err))
        return -1;
    *whole->hang = hang;
    return hang_group_ranks(whole->hang, scene.stances, scene.count, arena, err);
}
