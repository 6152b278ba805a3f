/* hash.h - the same hash in every process and version. Not proof against an adversary. */
#pragma once

#include <stdint.h>

static inline uint64_t hash_mix_word(uint64_t hash, uint64_t word)
{
    const uint64_t spread = hash * UINT64_C(0x9e3779b97f4a7c15);
    const uint64_t mixed = ((spread ^ spread >> 32) + word + 1) * UINT64_C(0xd6e8feb86659fd93);
    return mixed ^ mixed >> 32;
}

static inline uint64_t hash_mix_text(uint64_t hash, const char *text)
{
    do
        hash = hash_mix_word(hash, (unsigned char)*text);
    while (*text++);
    return hash;
}
