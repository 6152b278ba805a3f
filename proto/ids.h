/* ids.h - ids that processes work out alone, and agree on. Not proof against an adversary. */
#pragma once

#include <stdint.h>

static inline uint64_t id_mix_word(uint64_t digest, uint64_t word)
{
    const uint64_t spread = digest * UINT64_C(0x9e3779b97f4a7c15);
    const uint64_t mixed = ((spread ^ spread >> 32) + word + 1) * UINT64_C(0xd6e8feb86659fd93);
    return mixed ^ mixed >> 32;
}

static inline uint64_t id_mix_text(uint64_t digest, const char *text)
{
    do
        digest = id_mix_word(digest, (unsigned char)*text);
    while (*text++);
    return digest;
}

/* What Totals.in_module has for a row of Modules. Never 0. */
static inline uint32_t id_of_module(const char *path, const char *build_id)
{
    return (uint32_t)id_mix_text(id_mix_text(0, path), build_id) | 1;
}
