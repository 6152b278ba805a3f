/* unwind_table.h - the bounds of a file's functions, from .eh_frame, which stripping leaves. */
#pragma once

#include <libelf.h>
#include <stdbool.h>
#include <stdint.h>

struct unwind_table;

/* Has the entries that can be read, and none if `elf` is NULL. NULL if out of memory. */
struct unwind_table *unwind_table_create(Elf *elf);
void unwind_table_destroy(struct unwind_table *table);

/* False if no entry covers the address. */
bool unwind_table_find(const struct unwind_table *table, uint64_t address, uint64_t *start);
