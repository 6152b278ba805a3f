/* breakdowns.c - the views of call sites, message sizes and communicators. */
#include "aggregatord/analysis/views/rows.h"

#include "aggregatord/analysis/figures/functions.h"
#include "aggregatord/analysis/figures/group.h"
#include "aggregatord/analysis/model/part.h"
#include "proto/function.h"
#include "proto/limits.h"

enum { ROWS_MOST = 10000 };

static json_t *share_of_mpi_time(const struct breakdowns *all, const struct breakdown_row *row)
{
    return function_class(row->key.function) == CLASS_LIFECYCLE
               ? json_null()
               : real(100 * fraction(row->time_s.sum, all->mpi_s));
}

static struct time_split split_of(const struct breakdowns *all, const struct breakdown_row *row)
{
    return all->are_split && function_class(row->key.function) != CLASS_LIFECYCLE
               ? time_split_within(row->split, row->time_s.sum)
               : TIME_SPLIT_UNKNOWN;
}

/* The fewest bytes of the size class that is `step` above the row's. */
static json_t *size_bound(const struct breakdown_row *row, int step)
{
    const int size_class = (int)row->key.value + step;
    if (row->key.value == LIMIT_SIZE_CLASS)
        return json_null();
    return rounded(size_class ? ldexp(1, size_class - 1) : 0);
}

// clang-format off
#define AMOUNT_COLUMNS(X)                           \
    X("calls", count(row->calls)),                  \
    X("time_s", real(row->time_s.sum)),             \
    X("mpi_time_pct", share_of_mpi_time(all, row)), \
    X("bytes", count(row->bytes)),                  \
    TIME_SPREAD_COLUMNS(X, &row->time_s)

#define SITE_COLUMNS(X)                                         \
    X("function", text(function_row(row->key.function).name)),  \
    PLACE_COLUMNS(X, row->name, row->build_id, row->key.value), \
    AMOUNT_COLUMNS(X),                                          \
    SPLIT_COLUMNS(X, split_of(all, row))

#define SIZE_COLUMNS(X)                                        \
    X("function", text(function_row(row->key.function).name)), \
    X("from_bytes", size_bound(row, 0)),                       \
    X("under_bytes", size_bound(row, 1)),                      \
    X("calls_pct", real(row->calls_pct)),                      \
    AMOUNT_COLUMNS(X)

#define COMMUNICATOR_COLUMNS(X)                                 \
    X("id", communicator_id(row->key.value)),                   \
    X("name", text(row->key.value ? row->name : NULL)),         \
    X("size", row->key.value ? count(row->size) : json_null()), \
    AMOUNT_COLUMNS(X),                                          \
    SPLIT_COLUMNS(X, split_of(all, row))
// clang-format on

struct axis_rows {
    const struct breakdowns *all;
    enum breakdown_axis axis;
};

static json_t *row_json(const void *context, size_t index)
{
    const struct axis_rows *rows = context;
    const struct breakdowns *all = rows->all;
    const struct breakdown_row *row = all->by[rows->axis].rows[index];
    if (rows->axis == BY_SITE)
        return OBJECT(SITE_COLUMNS(AS_FIELD));
    if (rows->axis == BY_SIZE)
        return OBJECT(SIZE_COLUMNS(AS_FIELD));
    return OBJECT(COMMUNICATOR_COLUMNS(AS_FIELD));
}

static json_t *rest_json(const struct breakdown *table, size_t given)
{
    uint64_t calls = 0, bytes = 0;
    double time_s = 0;
    for (size_t i = given; i < table->count; i++) {
        calls = count_sum(calls, table->rows[i]->calls);
        bytes = count_sum(bytes, table->rows[i]->bytes);
        time_s += table->rows[i]->time_s.sum;
    }
    return OBJECT({"calls", count(calls)}, {"time_s", real(time_s)}, {"bytes", count(bytes)});
}

static json_t *keys_of(const struct breakdowns *all, enum breakdown_axis axis, size_t most)
{
    static const struct {
        const char *rows, *left_out, *rest;
    } keys[] = {
        [BY_SITE] = {"sites", "sites_left_out", "sites_rest"},
        [BY_SIZE] = {"sizes", "sizes_left_out", "sizes_rest"},
        [BY_COMMUNICATOR] = {"communicators", "communicators_left_out", "communicators_rest"},
    };
    const size_t total = all->by[axis].count, given = total < most ? total : most;
    const struct axis_rows rows = {all, axis};
    return OBJECT({keys[axis].rows, array_of(&rows, given, row_json)},
                  {keys[axis].left_out, count(total - given)},
                  {keys[axis].rest, rest_json(&all->by[axis], given)},
                  {"breakdown_ranks", count(all->ranks)});
}

static json_t *build_sites(const struct analysis *analysis)
{
    return keys_of(analysis->breakdowns, BY_SITE,
                   analysis->most_sites ? analysis->most_sites : ROWS_MOST);
}

static json_t *build_sizes(const struct analysis *analysis)
{
    return keys_of(analysis->breakdowns, BY_SIZE, ROWS_MOST);
}

static json_t *build_communicators(const struct analysis *analysis)
{
    return keys_of(analysis->breakdowns, BY_COMMUNICATOR, ROWS_MOST);
}

// clang-format off
#define FUNCTION COLUMN("function", "Function", UNIT_ID)
#define SITE FUNCTION, COLUMN("=caller_or_routine", "Caller", UNIT_TEXT, SHOW_IF_KNOWN), PLACE
#define PLACE COLUMN("=place", "Place")
#define FROM COLUMN("from_bytes", "From", UNIT_BINARY_BYTES)
#define UNDER COLUMN("under_bytes", "Under", UNIT_BINARY_BYTES)
#define COMMUNICATOR COLUMN("=communicator", "Communicator")
#define SIZE COLUMN("size", "Size", UNIT_COUNT)
#define TIME COLUMN("calls", "Calls", UNIT_COUNT), COLUMN("time_s", "Time", UNIT_SECONDS)
#define SHARE COLUMN("mpi_time_pct", "Of MPI", UNIT_PERCENT)
#define WAIT COLUMN("wait_s", "Wait", UNIT_SECONDS, SHOW_IF_KNOWN)
#define MOVED(presence) COLUMN("bytes", "Sent+recv", UNIT_BYTES, presence)
#define PAGE_MOVED COLUMN("bytes", "Sent + received", UNIT_BYTES)

const struct view sites_view = {
    "sites", "sites sites_left_out sites_rest breakdown_ranks", build_sites,
    .needs = NEEDS_BREAKDOWNS, .kept = KEPT_TOP_ROWS, .in_page = true, .brings = "paths",
    .tables = VIEW_TABLES({
        "sites", COLUMNS(SITE_COLUMNS(AS_COLUMN)),
        .text = {"Call sites, summed over ranks; lines need -g, and '<' reads 'inlined into'",
                 COLUMNS(SITE, TIME, SHARE, WAIT, MOVED(SHOW_IF_NONZERO)), EXTREMES_OF_CALLERS(SITE)},
        .page = {"Call sites",
                 "Sums over ranks. A wrapper follows its callers. Lines need a build with -g.",
                 .barred_key = "time_s", COLUMNS(SITE, PAGE_TIME, WAIT, PAGE_LONGEST, PAGE_MOVED)}}),
};

const struct view sizes_view = {
    "sizes", "sizes sizes_left_out sizes_rest breakdown_ranks", build_sizes,
    .needs = NEEDS_BREAKDOWNS, .in_page = true,
    .tables = VIEW_TABLES({
        "sizes", COLUMNS(SIZE_COLUMNS(AS_COLUMN)),
        .text = {"Message sizes of each function, summed over ranks",
                 COLUMNS(FUNCTION, FROM, UNDER, TIME, MOVED(SHOW_ALWAYS)),
                 EXTREMES_OF_CALLERS(FUNCTION, FROM)},
        .page = {"Message sizes", "Sums over ranks.", .barred_key = "time_s",
                 COLUMNS(FUNCTION, FROM, UNDER, PAGE_TIME, PAGE_MOVED)}}),
};

const struct view communicators_view = {
    "communicators", "communicators communicators_left_out communicators_rest breakdown_ranks",
    build_communicators, .needs = NEEDS_BREAKDOWNS, .in_page = true,
    .tables = VIEW_TABLES({
        "communicators", COLUMNS(COMMUNICATOR_COLUMNS(AS_COLUMN)),
        .text = {"Communicators, summed over ranks; one without a name has its id in brackets",
                 COLUMNS(COMMUNICATOR, SIZE, TIME, SHARE, WAIT, MOVED(SHOW_ALWAYS)),
                 EXTREMES_OF_CALLERS(COMMUNICATOR)},
        .page = {"Communicators", "Sums over ranks.", .barred_key = "time_s",
                 COLUMNS(COMMUNICATOR, SIZE, PAGE_TIME, PAGE_LONGEST, PAGE_MOVED)}}),
};
// clang-format on
