/* analyse.c - make a run's figures: select its ranks, then run each stage on them. */
#include "aggregatord/analysis/model/figures.h"

#include "aggregatord/analysis/figures/blocked.h"
#include "aggregatord/analysis/figures/caps.h"
#include "aggregatord/analysis/figures/functions.h"
#include "aggregatord/analysis/figures/group.h"
#include "aggregatord/analysis/figures/openmp.h"
#include "aggregatord/analysis/figures/outliers.h"
#include "aggregatord/analysis/figures/peers.h"
#include "aggregatord/analysis/figures/ports.h"
#include "aggregatord/analysis/figures/regions.h"
#include "aggregatord/analysis/hang/hang.h"
#include "aggregatord/analysis/waits/waits.h"
#include "proto/launch.h"

#include <string.h>
#include <strings.h>

static enum run_state state_of(const struct part_rank *member)
{
    const enum run_state state = run_state_of_rank(member->totals->state[member->row]);
    return state == RUN_RUNNING && member->placed->part->silent ? RUN_LOST : state;
}

static const char *first_text(const char *so_far, const char *next)
{
    return so_far && *so_far ? so_far : next;
}

static void describe_run(struct figures *figures)
{
    const struct membership *membership = figures->membership;
    bool has[RUN_STATE_COUNT] = {false};
    bool job_is_derived = true;
    for (size_t r = 0; r < membership->rank_count; r++) {
        const Wire__Launch *launch = part_rank_detail(membership->ranks[r])->launch;
        has[state_of(membership->ranks[r])] = true;
        figures->user = first_text(figures->user, launch->user);
        /* A node that was reached by ssh may lack the scheduler's variables. */
        if (!figures->job || (job_is_derived && !launch_job_is_derived(launch))) {
            figures->job = launch->job;
            job_is_derived = launch_job_is_derived(launch);
        }
        figures->label = first_text(figures->label, launch->label);
        figures->library = first_text(figures->library, launch->library);
        if (launch->world_size > figures->world_size)
            figures->world_size = launch->world_size;
        if (launch_ranks_expected(launch) > figures->ranks_expected) {
            figures->ranks_expected = launch_ranks_expected(launch);
            figures->rank_list = launch->rank_list;
        }
    }
    figures->ranks_seen = (uint32_t)membership->rank_count;
    /* The programs of a run may have been given different lists. */
    if (figures->ranks_seen > figures->ranks_expected)
        figures->ranks_expected = figures->ranks_seen;
    figures->state = run_state_among(has);
}

/* For a time that is never 0 in a live process, so that 0 means not measured. */
static double measured_s(uint64_t ns)
{
    return ns ? seconds_of(ns) : NAN;
}

static struct rank_figures rank_of(const struct part_rank *member)
{
    const Wire__Totals *totals = member->totals;
    const size_t row = member->row;
    const double since_init_s = seconds_of(totals->since_init_ns[row]);
    return (struct rank_figures){
        .rank = member->rank,
        .state = state_of(member),
        .startup_s = measured_s(part_rank_detail(member)->members->startup_ns[member->detail_row]),
        .since_init_s = since_init_s,
        .skipped_s = seconds_of(totals->skipped_ns[row]),
        .cap = totals->cap[row],
        .collected_s = seconds_of(totals->window_ns[row]),
        .paused_s = seconds_of(totals->paused_ns[row]),
        .suspended_s = part_rank_suspended_s(member),
        .is_stopped = part_rank_cpu_use(member) == WIRE__CPU_USE__CPU_STOPPED,
        .is_paused = totals->pause[row] != WIRE__PAUSE__PAUSE_NONE,
        .wall_s = seconds_of(totals->window_ns[row]),
        .mpi_s = seconds_of(totals->mpi_ns[row]),
        .compute_s = seconds_of(totals->window_ns[row] - totals->mpi_ns[row]),
        .mpi_pct = 100 * fraction((double)totals->mpi_ns[row], (double)totals->window_ns[row]),
        .openmp = openmp_of_member(member),
        .cpu_s = measured_s(totals->cpu_ns[row]),
        .counters = counters_of(member),
        .overhead_pct = 100 * fraction(measured_s(totals->overhead_ns[row]),
                                       seconds_of(totals->window_ns[row])),
        .missed_requests = count_sum(0, totals->missed_requests[row]),
        .calls = count_sum(0, totals->calls[row]),
        .other_thread_calls = count_sum(0, totals->other_thread_calls[row]),
        .sent_bytes = count_sum(0, totals->sent_bytes[row]),
        .received_bytes = count_sum(0, totals->received_bytes[row]),
        .peak_rss_bytes = count_sum(0, totals->peak_rss_bytes[row]),
        .in_call = totals->in_call[row],
        .in_call_s = totals->in_call[row] ? seconds_of(totals->in_call_ns[row]) : NAN,
        .as_of_s = member->placed->origin_s +
                   (part_rank_has_ended(member) ? since_init_s : member->totals_age_s),
        .member = member,
    };
}

static bool is_kept(const struct membership *membership, const struct part_rank *member,
                    const struct rank_filter *filter)
{
    return !filter || ((!filter->ranks || ranklist_has(filter->ranks, member->rank)) &&
                       (!filter->region || regions_has_member(filter->region, member)) &&
                       (!filter->node ||
                        strcasecmp(filter->node, membership->nodes[member->node].name) == 0) &&
                       (!filter->program ||
                        strcmp(filter->program, membership->programs[member->program].name) == 0));
}

/* `node_rows` and `program_rows` map the membership's rows to the figures' rows plus 1. */
static void select_ranks(struct figures *figures, const struct rank_filter *filter,
                         uint32_t *node_rows, uint32_t *program_rows)
{
    const struct membership *membership = figures->membership;
    for (size_t r = 0; r < membership->rank_count; r++) {
        const struct part_rank *member = membership->ranks[r];
        if (!is_kept(membership, member, filter))
            continue;
        if (!node_rows[member->node]) {
            const struct run_node *run_node = &membership->nodes[member->node];
            figures->nodes[figures->node_count++] = (struct node_figures){
                .name = run_node->name, .run_node = run_node, .shared = run_node->shared};
            node_rows[member->node] = (uint32_t)figures->node_count;
        }
        if (!program_rows[member->program]) {
            const struct program *program = &membership->programs[member->program];
            figures->programs[figures->program_count++] =
                (struct program_figures){.name = program->name, .executable = program->executable};
            program_rows[member->program] = (uint32_t)figures->program_count;
        }
        struct rank_figures *rank = &figures->ranks[figures->group.ranks++];
        *rank = rank_of(member);
        if (filter && filter->region && filter->whole)
            rank->blocked = filter->whole->kept[member - membership->members]->blocked;
        if (figures->region)
            regions_narrow(rank, figures->region);
        figures->kept[member - membership->members] = rank;
        rank->node = node_rows[member->node] - 1;
        rank->program = program_rows[member->program] - 1;
        figures->nodes[rank->node].group.ranks++;
        figures->programs[rank->program].group.ranks++;
        figures->rank_seconds += rank->wall_s;
        figures->startup_s = fmax(figures->startup_s, rank->startup_s);
        if (!figures->region)
            figures->elapsed_s =
                fmax(figures->elapsed_s, fmax(rank->startup_s, 0) + rank->since_init_s);
    }
}

static int add_ranks(struct figures *figures, const struct rank_filter *filter, struct error *err)
{
    const struct membership *membership = figures->membership;
    struct arena *arena = &figures->arena;
    uint32_t *node_rows, *program_rows;
    if (!ARENA_ROWS(arena, figures->ranks, membership->rank_count, err) ||
        !ARENA_ROWS(arena, figures->nodes, membership->node_count, err) ||
        !ARENA_ROWS(arena, figures->programs, membership->program_count, err) ||
        !ARENA_ROWS(arena, figures->kept, membership->member_count, err) ||
        !ARENA_ROWS(arena, node_rows, membership->node_count, err) ||
        !ARENA_ROWS(arena, program_rows, membership->program_count, err))
        return -1;
    figures->startup_s = figures->elapsed_s = NAN;
    select_ranks(figures, filter, node_rows, program_rows);
    return 0;
}

static int by_node(const void *left, const void *right)
{
    const struct rank_figures *a = *(const struct rank_figures *const *)left;
    const struct rank_figures *b = *(const struct rank_figures *const *)right;
    return a->node != b->node ? ORDER(a->node, b->node) : ORDER(a->rank, b->rank);
}

static int by_program(const void *left, const void *right)
{
    const struct rank_figures *a = *(const struct rank_figures *const *)left;
    const struct rank_figures *b = *(const struct rank_figures *const *)right;
    return a->program != b->program ? ORDER(a->program, b->program) : ORDER(a->rank, b->rank);
}

/* Ranks are usually in order already, and qsort is hardly faster on sorted input. */
static void put_in_order(const struct rank_figures **ranks, size_t count,
                         int (*compare)(const void *, const void *))
{
    size_t ordered = 1;
    while (ordered < count && compare(&ranks[ordered - 1], &ranks[ordered]) <= 0)
        ordered++;
    if (ordered < count)
        qsort((void *)ranks, count, sizeof(const struct rank_figures *), compare);
}

/* The busiest node's mean lies between the run's mean and its slowest rank. */
static void split_balance(struct figures *figures, const struct rank_figures *const *by_node)
{
    const struct group_figures *run = &figures->group;
    double busiest_s = NAN;
    for (size_t n = 0; n < figures->node_count; n++) {
        double compute_s = 0, compared = 0;
        for (uint32_t r = 0; r < figures->nodes[n].group.ranks; r++) {
            const double own_s = group_compared_s(run, *by_node++);
            compute_s = known_sum(compute_s, own_s);
            compared += !isnan(own_s);
        }
        busiest_s = fmax(busiest_s, ratio(compute_s, compared));
    }
    figures->balance_within_nodes = fraction(busiest_s, run->slowest_compute_s);
    figures->balance_between_nodes = fraction(run->load_balance, figures->balance_within_nodes);
}

static int add_groups(struct figures *figures, struct error *err)
{
    const size_t count = figures->group.ranks;
    const struct rank_figures **ranks;
    if (!ARENA_ROWS(&figures->arena, ranks, count, err))
        return -1;
    for (size_t r = 0; r < count; r++)
        ranks[r] = &figures->ranks[r];
    figures->group = group_of(ranks, count);

    put_in_order(ranks, count, by_node);
    for (size_t n = 0, first = 0; n < figures->node_count; first += figures->nodes[n++].group.ranks)
        figures->nodes[n].group = group_of(ranks + first, figures->nodes[n].group.ranks);
    split_balance(figures, ranks);

    put_in_order(ranks, count, by_program);
    for (size_t p = 0, first = 0; p < figures->program_count;
         first += figures->programs[p++].group.ranks) {
        struct group_figures *group = &figures->programs[p].group;
        *group = group_of(ranks + first, group->ranks);
        /* Programs are weighed against each other, and one may have been capped before the rest. */
        if (group->capped_ranks > 0)
            group->slowest_compute_s *= ratio(figures->group.collected_s, group->collected_s);
    }
    return 0;
}

static int join_program_names(struct figures *figures, struct error *err)
{
    size_t size = 0;
    for (size_t p = 0; p < figures->program_count; p++)
        size += strlen(figures->programs[p].name) + 1;
    char *end = ARENA_ROWS(&figures->arena, figures->program_names, size, err);
    if (!end)
        return -1;
    for (size_t p = 0; p < figures->program_count; p++)
        end = stpcpy(stpcpy(end, p ? "+" : ""), figures->programs[p].name);
    return 0;
}

static int figures_fill(struct figures *figures, const struct run *run,
                        const struct rank_filter *filter, struct error *err)
{
    figures->trace = &run->trace;
    figures->region = filter ? filter->region : 0;
    figures->filtered_by_rank = filter && filter->ranks;
    figures->membership = membership_create(run, &figures->arena, err);
    if (!figures->membership || add_ranks(figures, filter, err) != 0 ||
        join_program_names(figures, err) != 0 || functions_sum(figures, err) != 0)
        return -1;
    describe_run(figures);
    if (peers_route(figures, err) != 0 ||
        waits_split(figures, filter ? filter->whole : NULL, err) != 0)
        return -1;
    figures->caps = caps_of(figures);
    for (size_t n = 0; n < figures->node_count && !figures->region; n++)
        if (ports_merge(&figures->nodes[n], &figures->arena, err) != 0)
            return -1;
    if (blocked_find(figures, err) != 0 || add_groups(figures, err) != 0 ||
        outliers_find(figures, err) != 0)
        return -1;
    return regions_sum(figures, err);
}

struct figures *figures_create(const struct run *run, const struct rank_filter *filter,
                               struct error *err)
{
    struct figures *figures = rows_create(1, sizeof *figures, err);
    if (figures && figures_fill(figures, run, filter, err) == 0 &&
        (filter || hang_detect(figures, err) == 0))
        return figures;
    figures_destroy(figures);
    return NULL;
}

void figures_destroy(struct figures *figures)
{
    if (figures)
        arena_empty(&figures->arena);
    free(figures);
}
