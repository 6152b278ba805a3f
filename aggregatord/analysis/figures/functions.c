#include "aggregatord/analysis/figures/functions.h"

#include "aggregatord/analysis/figures/group.h"
#include "aggregatord/analysis/figures/regions.h"
#include "proto/function.h"

#include <inttypes.h>
#include <stdio.h>

struct sums {
    uint64_t calls;
    double time_ns;
    struct spread spread;
    uint64_t sent_bytes;
    uint64_t received_bytes;
};

static bool is_mpi_time(uint32_t id)
{
    return function_class(id) != CLASS_LIFECYCLE;
}

struct function_figures function_row(uint32_t id)
{
    struct function_figures row = {.id = id, .mpi_time_pct = NAN};
    if (function_name(id))
        snprintf(row.name, sizeof row.name, "%s", function_name(id));
    else if (function_class_name(id))
        snprintf(row.name, sizeof row.name, "other %s", function_class_name(id));
    else
        snprintf(row.name, sizeof row.name, "unknown-%" PRIu32, id);
    return row;
}

const char *function_class_name(uint32_t id)
{
    static const char *const names[] = {
        [CLASS_UNKNOWN] = NULL,
        [CLASS_LIFECYCLE] = "lifecycle",
        [CLASS_SESSION] = "session",
        [CLASS_POINT_TO_POINT] = "point-to-point",
        [CLASS_COMPLETION] = "completion",
        [CLASS_COLLECTIVE] = "collective",
        [CLASS_ONE_SIDED] = "one-sided",
        [CLASS_FILE] = "file",
        [CLASS_MANAGEMENT] = "management",
    };
    return names[function_class(id)];
}

static void add_placed(struct sums *by_id, const struct figures *figures,
                       const struct placed_part *placed)
{
    const Wire__Functions *table = placed_functions(placed, figures);
    const Wire__Record *record = placed->part->detail;
    for (uint32_t row = 0; !record->detail->functions->n_member && row < placed->member_count;
         row++) {
        struct rank_figures *rank = placed_part_rank(placed, figures, row);
        if (rank)
            rank->lacks_functions = record->totals->calls[row] > 0;
    }
    for (size_t i = 0; i < table->n_member; i++) {
        struct rank_figures *rank = placed_part_rank(placed, figures, table->member[i]);
        if (!rank)
            continue;
        if (function_class(table->function[i]) == CLASS_COLLECTIVE) {
            rank->collective_calls = count_sum(rank->collective_calls, table->calls[i]);
            rank->collective_s += seconds_of(table->time_ns[i]);
        }
        if (function_class(table->function[i]) == CLASS_FILE) {
            rank->mpi_io_bytes += (double)table->sent_bytes[i] + (double)table->received_bytes[i];
        }
        if (function_class(table->function[i]) != CLASS_LIFECYCLE) {
            rank->all_threads.calls += (double)table->calls[i];
            rank->all_threads.mpi_s += seconds_of(table->time_ns[i]);
        }
        if (function_has(table->function[i], TRAIT_POLL))
            rank->all_threads.polls += (double)table->calls[i];
        struct sums *sums = &by_id[table->function[i]];
        sums->calls = count_sum(sums->calls, table->calls[i]);
        sums->time_ns += (double)table->time_ns[i];
        spread_add(&sums->spread, seconds_of(table->time_ns[i]), rank->rank);
        sums->sent_bytes = count_sum(sums->sent_bytes, table->sent_bytes[i]);
        sums->received_bytes = count_sum(sums->received_bytes, table->received_bytes[i]);
    }
}

static int longest_first(const void *left, const void *right)
{
    const struct function_figures *a = left;
    const struct function_figures *b = right;
    return a->time_s != b->time_s ? ORDER(b->time_s, a->time_s) : ORDER(a->id, b->id);
}

/* A first call that is still in progress has time but may have no count yet. */
static bool is_used(const struct sums *sums)
{
    return sums->calls || sums->time_ns > 0 || sums->sent_bytes || sums->received_bytes;
}

/* The shares are of the table's own sum: the ranks' totals may be newer, and are of one thread. */
static int list_used(struct figures *figures, const struct sums *by_id, struct error *err)
{
    size_t used = 0;
    double mpi_ns = 0;
    for (uint32_t id = 0; id < FUNCTION_ID_LIMIT; id++)
        if (is_used(&by_id[id])) {
            used++;
            mpi_ns += is_mpi_time(id) ? by_id[id].time_ns : 0;
        }
    if (!ARENA_ROWS(&figures->arena, figures->functions, used, err))
        return -1;
    for (uint32_t id = 0; id < FUNCTION_ID_LIMIT; id++) {
        if (!is_used(&by_id[id]))
            continue;
        struct function_figures *row = &figures->functions[figures->function_count++];
        *row = function_row(id);
        row->calls = by_id[id].calls;
        row->time_s = by_id[id].time_ns / (double)NS_PER_S;
        row->spread = by_id[id].spread;
        row->sent_bytes = by_id[id].sent_bytes;
        row->received_bytes = by_id[id].received_bytes;
        if (is_mpi_time(id))
            row->mpi_time_pct = 100 * fraction(by_id[id].time_ns, mpi_ns);
    }
    qsort(figures->functions, used, sizeof *figures->functions, longest_first);
    return 0;
}

int functions_sum(struct figures *figures, struct error *err)
{
    struct sums *by_id = rows_create(FUNCTION_ID_LIMIT, sizeof *by_id, err);
    if (!by_id)
        return -1;
    for (size_t s = 0; s < figures->membership->placed_count; s++)
        add_placed(by_id, figures, &figures->membership->placed_parts[s]);
    const int result = list_used(figures, by_id, err);
    free(by_id);
    return result;
}

struct function_figures functions_longest(const struct figures *figures,
                                          const struct rank_figures *rank)
{
    const Wire__Functions *table = placed_functions(rank->member->placed, figures);
    struct function_figures longest = {0};
    double mpi_s = 0;
    for (size_t i = 0; i < table->n_member; i++) {
        if (table->member[i] != rank->member->detail_row || !is_mpi_time(table->function[i]))
            continue;
        const double time_s = seconds_of(table->time_ns[i]);
        mpi_s += time_s;
        if (time_s <= longest.time_s)
            continue;
        longest = function_row(table->function[i]);
        longest.time_s = time_s;
        longest.calls = count_sum(0, table->calls[i]);
    }
    longest.mpi_time_pct = 100 * fraction(longest.time_s, mpi_s);
    return longest;
}

uint32_t functions_silent_ranks(const struct figures *figures)
{
    if (figures->region || figures->world_size == 1)
        return 0;
    uint32_t silent = 0;
    for (size_t r = 0; r < figures->group.ranks; r++) {
        const struct rank_figures *rank = &figures->ranks[r];
        silent += rank->wall_s > 0 && rank->calls == 0 && rank->mpi_s == 0;
    }
    return silent;
}
