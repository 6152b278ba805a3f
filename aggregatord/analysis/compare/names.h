/* names.h - what the sides of a comparison are called. */
#pragma once

#include "aggregatord/analysis/compare/side.h"

/* Gives each side the first of its label, its job and JOB:RUN that is short and is its alone. */
void compare_name_sides(struct side *sides, size_t count);
