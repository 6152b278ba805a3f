/* json.h - figures as JSON, for the rows_*.c files. NULL stands for a lack of memory throughout.
 * Those files turn clang-format off around their rows: a line a field reads as the table it is. */
#pragma once

#include "aggregatord/analysis/figures/caps.h"

#include <inttypes.h>
#include <jansson.h>

struct field {
    const char *key;
    json_t *value;
};

/* Takes the values, also when it fails. */
json_t *object_of(const struct field *fields, size_t count);

#define OBJECT(...)                                \
    object_of((const struct field[]){__VA_ARGS__}, \
              sizeof(const struct field[]){__VA_ARGS__} / sizeof(struct field))

json_t *array_of(const void *context, size_t count,
                 json_t *(*row_of)(const void *context, size_t index));

static inline json_t *real(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

static inline json_t *count(uint64_t value)
{
    return json_integer((json_int_t)value);
}

static inline json_t *rounded(double value)
{
    return isnan(value) ? json_null() : count(value < 0x1p63 ? (uint64_t)value : INT64_MAX);
}

static inline json_t *text(const char *value)
{
    return value && *value ? json_string(value) : json_null();
}

static inline json_t *slowest_rank(const struct group_figures *group)
{
    return group->slowest ? count(group->slowest->rank) : json_null();
}

static inline json_t *tally(const struct group_figures *group, uint64_t value)
{
    return is_collected(group) ? count(value) : json_null();
}

/* Takes the value. */
static inline json_t *of_window(const struct rank_figures *rank, json_t *value)
{
    if (window_has_opened(rank))
        return value;
    json_decref(value);
    return json_null();
}

/* As text, since JSON's readers would round it. */
static inline json_t *communicator_id(uint64_t id)
{
    return id ? json_sprintf("%016" PRIx64, id) : json_null();
}

static inline json_t *spread_end(const struct spread *spread, double value)
{
    return spread->ranks ? real(value) : json_null();
}

static inline json_t *spread_rank(const struct spread *spread, uint32_t rank)
{
    return spread->ranks ? count(rank) : json_null();
}

/* For a figure whose key has no place for its spread: min, min_rank, mean, max and max_rank. */
json_t *spread_object(const struct spread *spread);

// clang-format off
/* The program's files are on the user's side, so aggctl fills in the first three. */
#define PLACE_FIELDS(module, build_id, offset)                          \
    {"caller", json_null()},                                            \
    {"file", json_null()},                                              \
    {"line", json_null()},                                              \
    {"module", text(module)},                                           \
    {"build_id", text(build_id)},                                       \
    {"offset", (module) ? count((offset) & INT64_MAX) : json_null()}

#define END_FIELDS(prefix, spread)                                \
    {prefix "min_s", spread_end(spread, (spread)->min)},          \
    {prefix "min_rank", spread_rank(spread, (spread)->min_rank)}, \
    {prefix "max_s", spread_end(spread, (spread)->max)},          \
    {prefix "max_rank", spread_rank(spread, (spread)->max_rank)}

#define TIME_SPREAD_FIELDS(spread)          \
    {"ranks", count((spread)->ranks)},      \
    {"mean_s", real(spread_mean(spread))},  \
    END_FIELDS("", spread)

#define GROUP_SPREAD_FIELDS(group)                    \
    END_FIELDS("compute_", &(group)->compute_spread), \
    END_FIELDS("mpi_", &(group)->mpi_spread)

#define OPENMP_FIELDS(openmp)                            \
    {"serial_s", real((openmp).serial_s)},               \
    {"parallel_s", real((openmp).parallel_s)},           \
    {"openmp_imbalance_s", real((openmp).imbalance_s)},  \
    {"openmp_threads", rounded((openmp).threads)}

#define SPLIT_FIELDS(split)                    \
    {"wait_s", real((split).wait_s)},          \
    {"transfer_s", real((split).transfer_s)},  \
    {"unclassified_s", real((split).unclassified_s)}

#define GROUP_FIELDS(group)                                           \
    {"wall_s", real((group)->wall_s)},                                \
    {"mpi_s", real((group)->mpi_s)},                                  \
    {"compute_s", real((group)->compute_s)},                          \
    {"mpi_pct", real((group)->mpi_pct)},                              \
    OPENMP_FIELDS((group)->openmp),                                   \
    SPLIT_FIELDS((group)->split),                                     \
    {"load_balance", real((group)->load_balance)},                    \
    {"slowest_rank", slowest_rank(group)},                            \
    GROUP_SPREAD_FIELDS(group),                                       \
    {"calls", tally(group, (group)->calls)},                          \
    {"collective_calls", tally(group, (group)->collective_calls)},    \
    {"sent_bytes", tally(group, (group)->sent_bytes)},                \
    {"on_node_bytes", tally(group, (group)->routes.on_node_bytes)},   \
    {"off_node_bytes", tally(group, (group)->routes.off_node_bytes)}, \
    {"unrouted_bytes", tally(group, (group)->routes.unrouted_bytes)}, \
    {"sent_bytes_per_s", real((group)->sent_bytes_per_s)}
// clang-format on
