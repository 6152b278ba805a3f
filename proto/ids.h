/* ids.h - ids that processes work out alone, and agree on. */
#pragma once

#include "common/hash.h"

/* What Totals.in_module has for a row of Modules. Never 0. */
static inline uint32_t id_of_module(const char *path, const char *build_id)
{
    return (uint32_t)hash_mix_text(hash_mix_text(0, path), build_id) | 1;
}
