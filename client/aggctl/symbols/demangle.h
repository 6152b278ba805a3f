/* demangle.h - a linker's name for a function, as its programmer knows it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* "Grid::swap" or "module::procedure", without parameters. Returns false for a name that is neither
 * C++'s nor a Fortran module's; `out` then has it without a suffix such as ".cold" or "@V1". */
bool demangle(const char *symbol, char *out, size_t size);
