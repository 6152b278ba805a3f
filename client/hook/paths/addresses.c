/* addresses.c - to look up an address in the unwind tables takes microseconds. */
#include "client/hook/paths/addresses.h"

#include "client/hook/base/handle_map.h"
#include "client/hook/base/heap.h"
#include "client/hook/segment/names.h"
#include "client/hook/stack/walk.h"
#include "client/preload/loaded.h"

enum { ADDRESSES_MOST = 4096, SLOT_BITS = 13 };

struct addresses {
    uint16_t used;
    uint16_t slots[1 << SLOT_BITS]; /* a row plus 1, or 0 */
    struct known_address rows[ADDRESSES_MOST];
};

struct addresses *addresses_create(void)
{
    return heap_alloc(sizeof(struct addresses));
}

void addresses_forget(struct addresses *known)
{
    if (known->used)
        memset(known->slots, 0, sizeof known->slots);
    known->used = 0;
}

struct known_address *addresses_find(struct addresses *known, const void *code)
{
    if (known->used == ADDRESSES_MOST)
        addresses_forget(known);
    size_t slot = handle_hash((uintptr_t)code, SLOT_BITS);
    for (; known->slots[slot]; slot = (slot + 1) % (1 << SLOT_BITS))
        if (known->rows[known->slots[slot] - 1].code == code)
            return &known->rows[known->slots[slot] - 1];
    struct known_address *address = &known->rows[known->used];
    known->slots[slot] = ++known->used;
    *address = (struct known_address){.code = code};
    address->has_row = stack_row_of(code, &address->row);
    return address;
}

void addresses_place(struct known_address *address, struct python *python)
{
    const union segment_site site = names_locate_frame(address->code);
    const struct elf_module module = loaded_at(address->code);
    address->place = (struct path_place){site.offset, .module = site.module};
    address->is_of_python = python_open(python, &module);
    address->is_placed = true;
}
