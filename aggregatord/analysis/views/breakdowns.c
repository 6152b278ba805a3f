/* breakdowns.c - the views of call sites, message sizes and communicators. */
#include "aggregatord/analysis/views/rows.h"

#include "aggregatord/analysis/figures/functions.h"
#include "aggregatord/analysis/figures/group.h"
#include "aggregatord/analysis/model/part.h"
#include "aggregatord/analysis/views/json.h"
#include "proto/function.h"
#include "proto/limits.h"

enum { ROWS_MOST = 10000 };

static json_t *share_of_mpi_time(const struct breakdowns *all, const struct breakdown_row *row)
{
    return function_class(row->key.function) == CLASS_LIFECYCLE
               ? json_null()
               : real(100 * fraction(row->time_s.sum, all->mpi_s));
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
#define AMOUNT_FIELDS(all, row)                    \
    {"calls", count((row)->calls)},                \
    {"time_s", real((row)->time_s.sum)},           \
    {"mpi_time_pct", share_of_mpi_time(all, row)}, \
    {"bytes", count((row)->bytes)},                \
    TIME_SPREAD_FIELDS(&(row)->time_s)

static json_t *site_json(const void *context, size_t index)
{
    const struct breakdowns *all = context;
    const struct breakdown_row *row = all->by[BY_SITE].rows[index];
    return OBJECT(
        {"function", text(function_row(row->key.function).name)},
        PLACE_FIELDS(row->name, row->build_id, row->key.value),
        AMOUNT_FIELDS(all, row));
}

static json_t *size_json(const void *context, size_t index)
{
    const struct breakdowns *all = context;
    const struct breakdown_row *row = all->by[BY_SIZE].rows[index];
    return OBJECT(
        {"function", text(function_row(row->key.function).name)},
        {"from_bytes", size_bound(row, 0)},
        {"under_bytes", size_bound(row, 1)},
        {"calls_pct", real(row->calls_pct)},
        AMOUNT_FIELDS(all, row));
}

static json_t *communicator_json(const void *context, size_t index)
{
    const struct breakdowns *all = context;
    const struct breakdown_row *row = all->by[BY_COMMUNICATOR].rows[index];
    const uint64_t id = row->key.value;
    return OBJECT(
        {"id", communicator_id(id)},
        {"name", text(id ? row->name : NULL)},
        {"size", id ? count(row->size) : json_null()},
        AMOUNT_FIELDS(all, row));
}
// clang-format on

static const struct {
    const char *key;
    const char *left_out_key;
    const char *rest_key;
    json_t *(*row_of)(const void *context, size_t index);
} views[] = {
    [BY_SITE] = {"sites", "sites_left_out", "sites_rest", site_json},
    [BY_SIZE] = {"sizes", "sizes_left_out", "sizes_rest", size_json},
    [BY_COMMUNICATOR] = {"communicators", "communicators_left_out", "communicators_rest",
                         communicator_json},
};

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
    const size_t total = all->by[axis].count, given = total < most ? total : most;
    return OBJECT({views[axis].key, array_of(all, given, views[axis].row_of)},
                  {views[axis].left_out_key, count(total - given)},
                  {views[axis].rest_key, rest_json(&all->by[axis], given)},
                  {"breakdown_ranks", count(all->ranks)});
}

json_t *rows_sites(const struct analysis *analysis)
{
    return keys_of(analysis->breakdowns, BY_SITE,
                   analysis->most_sites ? analysis->most_sites : ROWS_MOST);
}

json_t *rows_sizes(const struct analysis *analysis)
{
    return keys_of(analysis->breakdowns, BY_SIZE, ROWS_MOST);
}

json_t *rows_communicators(const struct analysis *analysis)
{
    return keys_of(analysis->breakdowns, BY_COMMUNICATOR, ROWS_MOST);
}
