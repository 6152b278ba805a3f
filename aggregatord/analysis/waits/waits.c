#include "aggregatord/analysis/waits/waits.h"

#include "aggregatord/analysis/waits/estimate.h"
#include "aggregatord/analysis/waits/lateness.h"
#include "proto/function.h"

#include <math.h>

/* Other threads' time, as a share of the first thread's, that is too little to matter. */
#define SLIGHT_THREAD_SHARE 0.01

/* What the selected ranks lost to one rank. */
struct blame {
    double wait_s;
    double calls; /* that the sampled ones stand for: the sample favours long calls */
};

struct books {
    struct figures *figures;
    struct attendees attendees;
    struct blame *blames; /* by member of the roster */
    double waiting_calls;
    struct time_split by_function[FUNCTION_ID_LIMIT];
    const struct rank_figures *sampled_by[FUNCTION_ID_LIMIT]; /* until it has been fitted */
    struct sampled_call calls[ARRIVALS_MOST];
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

static void blame_for(struct books *books, size_t count, uint32_t function)
{
    const struct membership *membership = books->figures->membership;
    for (const struct sampled_call *call = books->calls; call < books->calls + count; call++) {
        if (call->function != function)
            continue;
        books->figures->waits.sampled_calls++;
        if (call->split.wait_s <= 0)
            continue;
        struct blame *blame =
            &books->blames[membership_find(membership, call->awaited_rank) - membership->members];
        blame->wait_s += call->weight * call->split.wait_s;
        const double stands_for = fmax(call->weight, 1);
        blame->calls += stands_for;
        books->waiting_calls += stands_for;
    }
}

static void count_completions(struct rank_figures *rank, const struct sampled_call *calls,
                              size_t count)
{
    for (const struct sampled_call *call = calls; call < calls + count; call++) {
        if (function_class(call->function) != CLASS_COMPLETION)
            continue;
        rank->completing_s += call->weight * call->split.transfer_s;
        if (call->split.transfer_s > LONGEST_LATENCY_S)
            rank->long_completing_s += call->weight * call->split.transfer_s;
    }
}

/* Rows `first` to `end` of the stint's functions are the rank's. */
static void split_rank(struct books *books, struct rank_figures *rank, size_t first, size_t end)
{
    const struct part_rank *member = rank->member;
    const Wire__Functions *table = part_rank_detail(member)->functions;
    const uint32_t *rows =
        &books->attendees.first_rows[member - books->figures->membership->members];
    const size_t count =
        estimate_list_calls(books->attendees.rows + rows[0], rows[1] - rows[0], books->calls);
    const bool one_thread = is_of_one_thread(member, first, end);
    for (size_t i = 0; i < count; i++)
        books->sampled_by[books->calls[i].function] = rank;
    for (size_t i = first; i < end; i++) {
        const uint32_t function = table->function[i];
        const bool is_local = function_has(function, TRAIT_LOCAL);
        struct time_split split = {.transfer_s = is_local ? completed_s(member, i) : 0};
        if (!is_local && books->sampled_by[function] == rank) {
            books->sampled_by[function] = NULL;
            split = estimate_fit(books->calls, count, function, completed_s(member, i), one_thread);
            blame_for(books, count, function);
        }
        time_split_add(&books->by_function[function], split);
        if (one_thread || !is_local)
            time_split_add(&rank->split, split);
    }
    count_completions(rank, books->calls, count);
}

/* An agent writes rows in the order of members. Any others stay unclassified. */
static void split_placed(struct books *books, const struct placed_part *placed)
{
    const Wire__Functions *table = placed->part->detail->detail->functions;
    for (size_t first = 0, end; first < table->n_member; first = end) {
        if (first > 0 && table->member[first] <= table->member[first - 1])
            return;
        for (end = first + 1; end < table->n_member && table->member[end] == table->member[first];)
            end++;
        struct rank_figures *rank = placed_part_rank(placed, books->figures, table->member[first]);
        if (rank)
            split_rank(books, rank, first, end);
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

static void list_late_ranks(const struct books *books)
{
    struct figures *figures = books->figures;
    const struct membership *membership = figures->membership;
    double wait_s = 0;
    for (size_t m = 0; m < membership->member_count; m++)
        wait_s += books->blames[m].wait_s;
    for (size_t r = 0; r < membership->rank_count; r++) {
        const struct part_rank *member = membership->ranks[r];
        const struct blame *blame = &books->blames[member - membership->members];
        struct rank_figures *kept = figures->kept[member - membership->members];
        if (kept)
            kept->caused_wait_s = blame->wait_s;
        if (blame->wait_s <= 0)
            continue;
        figures->waits.late_ranks_in_all++;
        rank_among_late(&figures->waits,
                        (struct late_rank){.rank = member->rank,
                                           .node = membership->nodes[member->host].name,
                                           .program = membership->programs[member->program].name,
                                           .caused_wait_s = blame->wait_s,
                                           .wait_pct = 100 * blame->wait_s / wait_s,
                                           .last_pct = 100 * blame->calls / books->waiting_calls});
    }
}

static void close_books(const struct books *books)
{
    struct figures *figures = books->figures;
    for (struct rank_figures *rank = figures->ranks; rank < figures->ranks + figures->group.ranks;
         rank++)
        rank->split = time_split_within(rank->split, rank->mpi_s);
    for (size_t f = 0; f < figures->function_count; f++) {
        struct function_figures *function = &figures->functions[f];
        function->split =
            function_class(function->id) == CLASS_LIFECYCLE
                ? (struct time_split){NAN, NAN, NAN}
                : time_split_within(books->by_function[function->id], function->time_s);
    }
    list_late_ranks(books);
}

static int split_all(struct figures *figures, struct arena *scratch, struct error *err)
{
    const struct membership *membership = figures->membership;
    struct books *books;
    if (!ARENA_ROWS(scratch, books, 1, err) ||
        !ARENA_ROWS(scratch, books->blames, membership->member_count, err) ||
        attendees_fill(&books->attendees, figures, scratch, err) != 0 ||
        lateness_judge(membership, &books->attendees, &figures->waits.clock_error_s, scratch,
                       err) != 0)
        return -1;
    books->figures = figures;
    for (size_t s = 0; s < membership->placed_count; s++)
        split_placed(books, &membership->placed_parts[s]);
    close_books(books);
    return 0;
}

static void leave_unknown(struct figures *figures)
{
    const struct time_split unknown = {NAN, NAN, NAN};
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
