/* estimate.c - a rank's notes in one function share the time that was measured there. Functions
 * with too little time to be sure of a note are taken together. */
#include "aggregatord/analysis/waits/estimate.h"

#include "aggregatord/analysis/figures/regions.h"
#include "proto/function.h"

/* Other threads' time, as a share of the main thread's, that is too little to matter. */
#define SLIGHT_THREAD_SHARE 0.01

enum { FEWEST_EXPECTED_NOTES = 4 };

/* Some of one rank's MPI time, and the notes that fell in it. */
struct stratum {
    double time_s;
    uint32_t notes;
    bool is_apart; /* from the rest */
};

struct estimate {
    struct figures *figures;
    const struct run_notes *all;
    uint64_t region_bit;                      /* of the part at hand */
    struct stratum strata[FUNCTION_ID_LIMIT]; /* of the rank at hand */
    struct sampled_split by_function[FUNCTION_ID_LIMIT];
};

/* Without the call that was in progress, of which nothing is known yet. */
static double completed_s(const Wire__Record *record, uint32_t member, uint32_t function,
                          uint64_t time_ns)
{
    const uint32_t in_call = record->totals->in_call[member];
    const bool has_it =
        function ? in_call == function : in_call && function_class(in_call) != CLASS_LIFECYCLE;
    return seconds_of(saturating_between(has_it ? record->totals->in_call_ns[member] : 0, time_ns));
}

/* The table of functions has the time of all threads. */
static bool is_of_one_thread(const struct rank_figures *rank, const Wire__Functions *table,
                             size_t first, size_t end, double mpi_s)
{
    double time_s = 0;
    for (size_t i = first; rank->other_thread_calls && i < end; i++)
        if (function_class(table->function[i]) != CLASS_LIFECYCLE)
            time_s += seconds_of(table->time_ns[i]);
    return time_s <= mpi_s * (1 + SLIGHT_THREAD_SHARE);
}

/* Whether it is in MPI, and in the figures' region if they have one. */
static bool is_counted(const struct estimate *estimate, const struct instant_note *note)
{
    return note->part != PART_NONE &&
           (!estimate->figures->region || NOTE_VALUE(note, regions) & estimate->region_bit);
}

static void weigh(struct estimate *estimate, struct rank_figures *rank, struct instant_note *note,
                  const struct stratum *stratum, double period_s)
{
    note->weight_s =
        (float)fmin(stratum->time_s / stratum->notes, period_s * most_stretch(stratum->notes));
    sampled_split_add(&estimate->by_function[NOTE_VALUE(note, function)], note->part,
                      note->weight_s);
    time_split_add_part(&rank->split, note->part, note->weight_s);
    rank->sampled_calls++;
    estimate->figures->waits.sampled_calls++;
}

/* Rows `first` to `end` of the part's functions are the rank's. */
static void split_rank(struct estimate *estimate, struct rank_figures *rank, size_t first,
                       size_t end)
{
    const Wire__Record *record = rank->member->placed->part->detail;
    const Wire__Functions *table = placed_functions(rank->member->placed, estimate->figures);
    const uint32_t member = rank->member->detail_row;
    const struct rank_notes *own = &estimate->all->ranks[rank->rank];
    struct instant_note *const notes = estimate->all->notes + own->first;
    const double period_s =
        seconds_of(record->totals->window_ns[member]) / (own->count - own->stopped);
    const uint64_t mpi_ns = estimate->figures->region ? (uint64_t)(rank->mpi_s * NS_PER_S)
                                                      : record->totals->mpi_ns[member];
    const bool is_one_thread = is_of_one_thread(rank, table, first, end, seconds_of(mpi_ns));
    struct stratum *strata = estimate->strata;
    struct stratum rest = {.time_s = completed_s(record, member, 0, mpi_ns)};
    for (uint32_t n = 0; n < own->count; n++)
        strata[NOTE_VALUE(&notes[n], function)].notes += is_counted(estimate, &notes[n]);
    for (size_t i = first; is_one_thread && i < end; i++) {
        const uint32_t function = table->function[i];
        struct stratum *stratum = &strata[function];
        if (function_class(function) == CLASS_LIFECYCLE)
            continue;
        stratum->time_s = completed_s(record, member, function, table->time_ns[i]);
        stratum->is_apart = !function_may_wait(function) ||
                            (stratum->notes && stratum->time_s >= FEWEST_EXPECTED_NOTES * period_s);
        if (stratum->is_apart)
            rest.time_s = fmax(rest.time_s - stratum->time_s, 0);
        if (stratum->is_apart && !stratum->notes)
            time_split_add(&rank->split, time_split_unsampled(function, stratum->time_s));
    }
    for (uint32_t n = 0; n < own->count; n++)
        rest.notes +=
            is_counted(estimate, &notes[n]) && !strata[NOTE_VALUE(&notes[n], function)].is_apart;
    for (uint32_t n = 0; n < own->count; n++) {
        const struct stratum *stratum = &strata[NOTE_VALUE(&notes[n], function)];
        if (is_counted(estimate, &notes[n]))
            weigh(estimate, rank, &notes[n], stratum->is_apart ? stratum : &rest, period_s);
    }
    for (uint32_t n = 0; n < own->count; n++)
        strata[NOTE_VALUE(&notes[n], function)] = (struct stratum){0};
    for (size_t i = first; i < end; i++)
        strata[table->function[i]] = (struct stratum){0};
}

/* An agent writes rows in the order of members. Any others stay unclassified. */
static void split_placed(struct estimate *estimate, const struct placed_part *placed)
{
    const Wire__Detail *detail = placed->part->detail->detail;
    const Wire__Functions *table = placed_functions(placed, estimate->figures);
    estimate->region_bit = 0;
    for (size_t i = 0; i < detail->n_regions && i < INSTANT_REGIONS; i++)
        estimate->region_bit |= (uint64_t)(detail->regions[i]->number == estimate->figures->region)
                                << i;
    for (size_t first = 0, end; first < table->n_member; first = end) {
        if (first > 0 && table->member[first] <= table->member[first - 1])
            return;
        for (end = first + 1; end < table->n_member && table->member[end] == table->member[first];)
            end++;
        struct rank_figures *rank =
            placed_part_rank(placed, estimate->figures, table->member[first]);
        if (rank)
            split_rank(estimate, rank, first, end);
    }
}

/* Twice the standard error of the mean rank's wait. Ranks move in step, so an instant is one draw,
 * however many ranks it has. Draws that agree do not show that all would, so one more is counted
 * that is wholly against them. */
static double wait_error_s(const struct estimate *estimate)
{
    const struct run_notes *all = estimate->all;
    double squares = 0, heaviest_s = 0;
    for (uint32_t instant = 0; instant < all->instant_count; instant++) {
        double residual_s = 0, weight_s = 0;
        for (uint32_t i = all->instant_starts[instant]; i < all->instant_starts[instant + 1]; i++) {
            const struct instant_note *note = all->by_instant[i];
            if (!(note->weight_s > 0))
                continue;
            const struct sampled_split *sum = &estimate->by_function[NOTE_VALUE(note, function)];
            const double share = sum->split.wait_s / time_split_sum(sum->split);
            residual_s += note->weight_s * ((note->part == PART_WAIT) - share);
            weight_s += function_may_wait(NOTE_VALUE(note, function)) ? note->weight_s : 0;
        }
        squares += residual_s * residual_s;
        heaviest_s = fmax(heaviest_s, weight_s);
    }
    return 2 * sqrt(squares + heaviest_s * heaviest_s) / estimate->figures->group.ranks;
}

int estimate_splits(struct figures *figures, const struct run_notes *all, struct arena *scratch,
                    struct error *err)
{
    struct estimate *estimate;
    if (!ARENA_ROWS(scratch, estimate, 1, err))
        return -1;
    estimate->figures = figures;
    estimate->all = all;
    for (size_t s = 0; s < figures->membership->placed_count; s++)
        split_placed(estimate, &figures->membership->placed_parts[s]);
    for (struct function_figures *function = figures->functions;
         function < figures->functions + figures->function_count; function++)
        function->split =
            sampled_split_fitted(estimate->by_function[function->id],
                                 time_split_unsampled(function->id, function->time_s));
    figures->waits.wait_error_s = wait_error_s(estimate);
    return 0;
}
