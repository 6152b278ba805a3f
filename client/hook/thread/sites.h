/* sites.h - from a return address to its site, and to the row that its last call counted in. */
#pragma once

#include "client/hook/segment/rows.h"

enum { SITES_BITS = 10, SITES_FUNCTION_BITS = 9 };

/* A site lies at its home or a little after. The last slot stays unused, and ends any search. */
enum { SITES_NEIGHBOURHOOD = 16, SITES_SLOTS = (1 << SITES_BITS) + SITES_NEIGHBOURHOOD };
_Static_assert(FUNCTION_COUNT <= 1 << SITES_FUNCTION_BITS, "a function fits beside an address");

#define SITE_NO_ROW UINT32_MAX

struct site {
    _Alignas(32) uintptr_t key; /* 0 if unused */
    union segment_site place;
    uint32_t tag;      /* the communicator and size that `row` is for, or SITE_NO_ROW */
    uint32_t size_bit; /* of the tag's size */
    struct segment_call_row *row;
};

/* One thread's. */
struct sites {
    uint64_t unloads;
    uint32_t listed_count;
    bool lacks_places;            /* some were learnt while the program kept the loader's lock */
    uint16_t rowless;             /* the slot of the last call from a module with no row */
    uint16_t listed[SITES_SLOTS]; /* the slots that have a row */
    bool is_listed[SITES_SLOTS];
    struct site slots[SITES_SLOTS];
};

/* A tail call, or one through a pointer, gives one address to several functions. */
HOT uintptr_t sites_key(const void *caller, enum function_id function)
{
    return (uintptr_t)caller << SITES_FUNCTION_BITS | function;
}

HOT const void *sites_caller(uintptr_t key)
{
    return (const void *)(key >> SITES_FUNCTION_BITS);
}

HOT struct site *sites_home(struct sites *sites, const void *caller)
{
    size_t offset = handle_near_hash((uintptr_t)caller, SITES_BITS) * sizeof(struct site);
    AS_ONE_VALUE(offset);
    return (struct site *)((char *)sites->slots + offset);
}

/* NULL if it has yet to be learnt. */
HOT struct site *sites_known(struct sites *sites, const void *caller, enum function_id function)
{
    struct site *site = sites_home(sites, caller);
    AS_ONE_VALUE(site);
    for (; UNLIKELY(site->key != sites_key(caller, function)); site++) {
        if (!site->key)
            return NULL;
    }
    return site;
}

struct site *sites_learn(struct sites *sites, const void *caller, enum function_id function);

HOT struct site *sites_find(struct sites *sites, const void *caller, enum function_id function)
{
    struct site *site = sites_known(sites, caller, function);
    return UNLIKELY(!site) ? sites_learn(sites, caller, function) : site;
}

HOT struct site *sites_find_key(struct sites *sites, uintptr_t key)
{
    return sites_find(sites, sites_caller(key),
                      (enum function_id)(key % (1 << SITES_FUNCTION_BITS)));
}

HOT uint32_t sites_tag(uint16_t communicator, uint32_t size)
{
    return size << 16 | communicator;
}

/* The highest bit of twice the bytes plus one, for any bytes of this size. 0 if it does not fit. */
HOT uint32_t sites_size_bit(uint32_t size)
{
    return size >= 1 && size <= 32 ? UINT32_C(1) << (size - 1) : 0;
}

/* Spares the search for the highest bit, which is slow on some processors. */
HOT bool sites_row_suits(const struct site *site, uint16_t communicator, uint64_t bytes)
{
    return !UNLIKELY((uint16_t)site->tag != communicator) &&
           !UNLIKELY(((2 * bytes + 1) ^ site->size_bit) >= site->size_bit);
}

void sites_choose_row(struct sites *sites, struct site *site, struct thread_rows *rows,
                      uint32_t tag);

/* The thread's rows or open regions have changed. */
void sites_forget_rows(struct sites *sites);

/* Forgets the addresses if a module has been unloaded, or if some lack their place. */
void sites_follow_unloads(struct sites *sites);
