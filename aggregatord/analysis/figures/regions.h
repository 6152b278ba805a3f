/* regions.h - the parts of a run that its program marked with MPI_Pcontrol. */
#pragma once

#include "aggregatord/analysis/model/membership.h"

/* NULL if no rank of the detail has entered it. */
const Wire__Region *detail_region(const Wire__Detail *detail, uint32_t number);

/* The part's tables: those of the figures' region, if they have one. */
const Wire__Functions *placed_functions(const struct placed_part *placed,
                                        const struct figures *figures);
const Wire__Peers *placed_peers(const struct placed_part *placed, const struct figures *figures);

bool regions_has_member(uint32_t number, const struct part_rank *member);

/* Narrows the figures of a rank to a region that it has entered. */
void regions_narrow(struct rank_figures *rank, uint32_t number);

/* Fills in figures->regions, from the ranks. */
int regions_sum(struct figures *figures, struct error *err);
