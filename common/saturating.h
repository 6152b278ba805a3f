/* saturating.h - arithmetic on counts that a user may have forged: nothing wraps. */
#pragma once

#include <stdint.h>

#define AMOUNT_MAX (UINT64_C(1) << 62)

static inline uint64_t amount_min(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t amount_max(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static inline uint64_t amount_sum(uint64_t a, uint64_t b)
{
    return amount_min(amount_min(a, AMOUNT_MAX) + amount_min(b, AMOUNT_MAX), AMOUNT_MAX);
}

/* 0 if `to` comes first. */
static inline uint64_t amount_between(uint64_t from, uint64_t to)
{
    return to > from ? to - from : 0;
}

static inline uint64_t amount_scaled(uint64_t amount, double factor)
{
    const double scaled = (double)amount * factor;
    return scaled < (double)AMOUNT_MAX ? (uint64_t)scaled : AMOUNT_MAX;
}

/* How far `at` is on the way from `from` to `to`: 0 to 1. */
static inline double amount_share(uint64_t from, uint64_t at, uint64_t to)
{
    if (at >= to)
        return 1;
    return at <= from ? 0 : (double)(at - from) / (double)(to - from);
}

static inline uint64_t amount_towards(uint64_t from, uint64_t to, double share)
{
    return share >= 1 ? to : amount_min(from + amount_scaled(amount_between(from, to), share), to);
}
