/* saturating.h - arithmetic on counts that a user may have forged: nothing wraps. */
#pragma once

#include <stdint.h>

#define SATURATING_MAX (UINT64_C(1) << 62)

static inline uint64_t min_u64(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t max_u64(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static inline uint64_t saturating_sum_to(uint64_t most, uint64_t a, uint64_t b)
{
    return min_u64(min_u64(a, most) + min_u64(b, most), most);
}

/* Leaves room for a few plain additions after it. */
static inline uint64_t saturating_sum(uint64_t a, uint64_t b)
{
    return saturating_sum_to(SATURATING_MAX, a, b);
}

/* Stops at the largest integer of JSON and SQLite. */
static inline uint64_t count_sum(uint64_t a, uint64_t b)
{
    return saturating_sum_to(INT64_MAX, a, b);
}

/* 0 if `to` comes first. */
static inline uint64_t saturating_between(uint64_t from, uint64_t to)
{
    return to > from ? to - from : 0;
}

static inline uint64_t saturating_scaled(uint64_t amount, double factor)
{
    const double scaled = (double)amount * factor;
    return scaled < (double)SATURATING_MAX ? (uint64_t)scaled : SATURATING_MAX;
}

/* How far `at` is on the way from `from` to `to`: 0 to 1. */
static inline double saturating_share(uint64_t from, uint64_t at, uint64_t to)
{
    if (at >= to)
        return 1;
    return at <= from ? 0 : (double)(at - from) / (double)(to - from);
}

static inline uint64_t saturating_towards(uint64_t from, uint64_t to, double share)
{
    return share >= 1 ? to
                      : min_u64(from + saturating_scaled(saturating_between(from, to), share), to);
}
