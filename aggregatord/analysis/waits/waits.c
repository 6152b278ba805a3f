#include "aggregatord/analysis/waits/waits.h"

#include "aggregatord/analysis/figures/group.h"
#include "aggregatord/analysis/waits/estimate.h"
#include "aggregatord/analysis/waits/lateness.h"
#include "aggregatord/analysis/waits/traced.h"
#include "proto/function.h"

#include <math.h>

/* Other threads' time, as a share of the first thread's, that is too little to matter. */
#define SLIGHT_THREAD_SHARE 0.01

/* What the selected ranks lost to one rank. */
struct caused_wait {
    double wait_s;
    double calls; /* that the kept ones stand for, since long calls are likelier kept */
};

struct wait_sums {
    struct figures *figures;
    struct matching matching;
    struct caused_wait *caused_waits; /* by membership->members */
    double waiting_calls;
    struct time_split by_function[FUNCTION_ID_LIMIT];
    const struct rank_figures *has_calls_of[FUNCTION_ID_LIMIT]; /* until it has been fitted */
    struct kept_call calls[ARRIVALS_MOST];
};

static bool is_of_one_thread(const struct part_rank *member, size_t first, size_t end)
{
    const Wire__Record *record = member->placed->part->detail;
    const Wire__Functions *table = record->detail->functions;
    if (record->totals->other_thread_calls[member->detail_row] == 0)
        return true;
    double time_ns = 0;
    for (size_t i = first; i < end; i++)
        if (function_class(table->function[i]) != CLASS_LIFECYCLE)
            time_ns += (double)table->time_ns[i];
    return time_ns <=
           (double)record->totals->mpi_ns[member->detail_row] * (1 + SLIGHT_THREAD_SHARE);
}

/* Without the call that was in progress, of which nothing is known yet. */
static double completed_s(const struct part_rank *member, size_t row)
{
    const Wire__Record *record = member->placed->part->detail;
    const Wire__Functions *table = record->detail->functions;
    const uint64_t so_far_ns = record->totals->in_call[member->detail_row] == table->function[row]
                                   ? record->totals->in_call_ns[member->detail_row]
                                   : 0;
    return table->time_ns[row] > so_far_ns ? seconds_of(table->time_ns[row] - so_far_ns) : 0;
}

static void add_caused_waits(struct wait_sums *sums, size_t count, uint32_t function)
{
    const struct membership *membership = sums->figures->membership;
    for (const struct kept_call *call = sums->calls; call < sums->calls + count; call++) {
        if (call->function != function)
            continue;
        sums->figures->waits.sampled_calls++;
        if (call->split.wait_s <= 0)
            continue;
        struct caused_wait *caused =
            &sums->caused_waits[membership_find(membership, call->awaited_rank) -
                                membership->members];
        caused->wait_s += call->weight * call->split.wait_s;
        const double stands_for = fmax(call->weight, 1);
        caused->calls += stands_for;
        sums->waiting_calls += stands_for;
    }
}

static void count_completions(struct rank_figures *rank, const struct kept_call *calls,
                              size_t count)
{
    for (const struct kept_call *call = calls; call < calls + count; call++) {
        if (function_class(call->function) != CLASS_COMPLETION)
            continue;
        rank->completing_s += call->weight * call->split.transfer_s;
        if (call->split.transfer_s > LONGEST_LATENCY_S)
            rank->long_completing_s += call->weight * call->split.transfer_s;
    }
}

/* Rows `first` to `end` of the part's functions are the rank's. */
static void split_rank(struct wait_sums *sums, struct rank_figures *rank, size_t first, size_t end)
{
    const struct part_rank *member = rank->member;
    const Wire__Functions *table = part_rank_detail(member)->functions;
    const uint32_t *rows = &sums->matching.first_rows[member - sums->figures->membership->members];
    const size_t count =
        estimate_list_calls(sums->matching.rows + rows[0], rows[1] - rows[0], sums->calls);
    const bool one_thread = is_of_one_thread(member, first, end);
    for (size_t i = 0; i < count; i++)
        sums->has_calls_of[sums->calls[i].function] = rank;
    for (size_t i = first; i < end; i++) {
        const uint32_t function = table->function[i];
        const bool is_local = function_has(function, TRAIT_LOCAL);
        struct time_split split = {.transfer_s = is_local ? completed_s(member, i) : 0};
        const bool is_file = function_class(function) == CLASS_FILE;
        if (is_file)
            split.file_s = seconds_of(table->time_ns[i]);
        if (!is_local && !is_file && sums->has_calls_of[function] == rank) {
            sums->has_calls_of[function] = NULL;
            split = estimate_fit(sums->calls, count, function, completed_s(member, i), one_thread);
            add_caused_waits(sums, count, function);
        }
        time_split_add(&sums->by_function[function], split);
        if (one_thread || !(is_local || is_file))
            time_split_add(&rank->split, split);
    }
    count_completions(rank, sums->calls, count);
}

/* An agent writes rows in the order of members. Any others stay unclassified. */
static void split_placed(struct wait_sums *sums, const struct placed_part *placed)
{
    const Wire__Functions *table = placed->part->detail->detail->functions;
    for (size_t first = 0, end; first < table->n_member; first = end) {
        if (first > 0 && table->member[first] <= table->member[first - 1])
            return;
        for (end = first + 1; end < table->n_member && table->member[end] == table->member[first];)
            end++;
        struct rank_figures *rank = placed_part_rank(placed, sums->figures, table->member[first]);
        if (rank)
            split_rank(sums, rank, first, end);
    }
}

static void rank_among_late(struct waits *waits, struct late_rank late)
{
    size_t at = waits->late_rank_count;
    if (at == WAITS_LATE_RANKS && late.caused_wait_s <= waits->late_ranks[--at].caused_wait_s)
        return;
    waits->late_rank_count = at + 1;
    for (; at > 0 && late.caused_wait_s > waits->late_ranks[at - 1].caused_wait_s; at--)
        waits->late_ranks[at] = waits->late_ranks[at - 1];
    waits->late_ranks[at] = late;
}

static void list_late_ranks(const struct wait_sums *sums)
{
    struct figures *figures = sums->figures;
    const struct membership *membership = figures->membership;
    double wait_s = 0;
    for (size_t m = 0; m < membership->member_count; m++)
        wait_s += sums->caused_waits[m].wait_s;
    for (size_t r = 0; r < membership->rank_count; r++) {
        const struct part_rank *member = membership->ranks[r];
        const struct caused_wait *caused = &sums->caused_waits[member - membership->members];
        struct rank_figures *kept = figures->kept[member - membership->members];
        if (kept)
            kept->caused_wait_s = caused->wait_s;
        if (caused->wait_s <= 0)
            continue;
        figures->waits.late_ranks_in_all++;
        rank_among_late(
            &figures->waits,
            (struct late_rank){.rank = member->rank,
                               .node = membership->nodes[member->node].name,
                               .program = membership->programs[member->program].name,
                               .caused_wait_s = caused->wait_s,
                               .wait_pct = 100 * caused->wait_s / wait_s,
                               .last_pct = 100 * fraction(caused->calls, sums->waiting_calls)});
    }
}

static void store_sums(const struct wait_sums *sums)
{
    struct figures *figures = sums->figures;
    for (struct rank_figures *rank = figures->ranks; rank < figures->ranks + figures->group.ranks;
         rank++)
        rank->split = time_split_within(rank->split, rank->mpi_s);
    for (size_t f = 0; f < figures->function_count; f++) {
        struct function_figures *function = &figures->functions[f];
        function->split =
            function_class(function->id) == CLASS_LIFECYCLE
                ? TIME_SPLIT_UNKNOWN
                : time_split_within(sums->by_function[function->id], function->time_s);
    }
    list_late_ranks(sums);
}

static void add_caused(struct wait_sums *sums, int32_t rank, double wait_s, double calls)
{
    const struct membership *membership = sums->figures->membership;
    const struct part_rank *member = rank < 0 ? NULL : membership_find(membership, (uint32_t)rank);
    if (!member)
        return;
    sums->caused_waits[member - membership->members].wait_s += wait_s;
    sums->caused_waits[member - membership->members].calls += calls;
    sums->waiting_calls += calls;
}

/* The ranks' own sums of what they caused are whole, even where the table of peers was full. */
static void take_replayed(struct wait_sums *sums, const struct replayed *replayed)
{
    struct figures *figures = sums->figures;
    const struct membership *membership = figures->membership;
    const bool has_all = figures->group.ranks == membership->rank_count;
    for (size_t r = 0; r < replayed->rank_count; r++) {
        const struct replayed_rank *row = &replayed->ranks[r];
        const struct part_rank *member = membership_find(membership, row->rank);
        struct rank_figures *rank = member ? figures->kept[member - membership->members] : NULL;
        if (has_all)
            add_caused(sums, (int32_t)row->rank, row->main_caused_s, row->caused_calls);
        if (!rank)
            continue;
        rank->split = row->split;
        rank->completing_s = row->completing_s;
        rank->long_completing_s = row->long_completing_s;
    }
    for (size_t s = 0; s < replayed->site_count; s++)
        if (figures_find_rank(figures, replayed->sites[s].rank))
            time_split_add(&sums->by_function[replayed->sites[s].function],
                           replayed->sites[s].split);
    for (size_t p = 0; !has_all && p < replayed->peer_count; p++) {
        const struct replayed_peer *row = &replayed->peers[p];
        if (figures_find_rank(figures, row->rank))
            add_caused(sums, row->peer, row->main_caused_s, row->caused_calls);
    }
    figures->waits.clock_error_s = replayed->totals.clock_error_s;
}

static int take_sample(struct wait_sums *sums, struct arena *scratch, struct error *err)
{
    struct figures *figures = sums->figures;
    const struct membership *membership = figures->membership;
    if (matching_fill(&sums->matching, figures, scratch, err) != 0 ||
        lateness_judge(membership, &sums->matching, &figures->waits.clock_error_s, scratch, err) !=
            0)
        return -1;
    for (size_t s = 0; s < membership->placed_count; s++)
        split_placed(sums, &membership->placed_parts[s]);
    return 0;
}

static int split_all(struct figures *figures, struct arena *scratch, struct error *err)
{
    const struct membership *membership = figures->membership;
    struct wait_sums *sums;
    if (!ARENA_ROWS(scratch, sums, 1, err) ||
        !ARENA_ROWS(scratch, sums->caused_waits, membership->member_count, err))
        return -1;
    sums->figures = figures;
    figures->waits.replayed = traced_replay_of(figures);
    if (figures->waits.replayed)
        take_replayed(sums, figures->waits.replayed);
    else if (take_sample(sums, scratch, err) != 0)
        return -1;
    store_sums(sums);
    return 0;
}

static void leave_unknown(struct figures *figures)
{
    const struct time_split unknown = TIME_SPLIT_UNKNOWN;
    figures->waits =
        (struct waits){.clock_error_s = NAN, .reason = "Wait and transfer are not kept by region."};
    for (size_t r = 0; r < figures->group.ranks; r++) {
        figures->ranks[r].split = unknown;
        figures->ranks[r].caused_wait_s = NAN;
    }
    for (size_t f = 0; f < figures->function_count; f++)
        figures->functions[f].split = unknown;
}

int waits_split(struct figures *figures, struct error *err)
{
    if (figures->region) {
        leave_unknown(figures);
        return 0;
    }
    struct arena scratch = {0};
    const int result = split_all(figures, &scratch, err);
    arena_empty(&scratch);
    return result;
}
