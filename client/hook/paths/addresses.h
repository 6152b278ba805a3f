/* addresses.h - what is known of the return addresses that walks have met. One thread uses it, with
 * the loader's lock held. */
#pragma once

#include "client/hook/paths/python.h"
#include "client/hook/stack/cfi.h"

struct known_address {
    _Alignas(64) const void *code;
    struct cfi_row row;
    struct path_place place;
    bool has_row;
    bool is_placed; /* not before it is in a path, so that our own module takes no row */
    bool is_of_python;
};

struct addresses;

/* In one piece, so that a walk changes nothing in the address space. NULL without memory. */
struct addresses *addresses_create(void);

void addresses_forget(struct addresses *known);

/* Good until the next is asked for. */
struct known_address *addresses_find(struct addresses *known, const void *code);

/* Gives it its place, and opens the interpreter if it is in one. */
void addresses_place(struct known_address *address, struct python *python);
