/* json.h - figures as JSON. NULL stands for a lack of memory throughout. */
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

/* These take both, and return the first, or NULL if either is NULL or memory runs out. */
json_t *object_with(json_t *object, json_t *members);
json_t *array_with(json_t *array, json_t *value);

/* The member, which is a new empty object if there was none. */
json_t *object_member(json_t *object, const char *key);

/* To the member, or to 0. Returns -1 when out of memory. */
int object_add_real(json_t *object, const char *key, double amount);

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

static inline json_t *if_collected(const struct group_figures *group, uint64_t value)
{
    return is_collected(group) ? count(value) : json_null();
}

static inline json_t *collective_calls(const struct group_figures *group)
{
    return group->lacks_functions ? json_null() : if_collected(group, group->collective_calls);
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
/* For the lists of columns that rows.h describes. */
#define AS_FIELD(name, value, ...) {name, value}

#define END_COLUMNS(X, prefix, spread)                             \
    X(prefix "min_s", spread_end(spread, (spread)->min)),          \
    X(prefix "min_rank", spread_rank(spread, (spread)->min_rank)), \
    X(prefix "max_s", spread_end(spread, (spread)->max)),          \
    X(prefix "max_rank", spread_rank(spread, (spread)->max_rank))

#define TIME_SPREAD_COLUMNS(X, spread)      \
    X("ranks", count((spread)->ranks)),     \
    X("mean_s", real(spread_mean(spread))), \
    END_COLUMNS(X, "", spread)

#define TIME_SPREAD_FIELDS(spread) TIME_SPREAD_COLUMNS(AS_FIELD, spread)
// clang-format on
