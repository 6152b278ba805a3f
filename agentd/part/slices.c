#include "agentd/part/slices.h"

#include "common/saturating.h"
#include "proto/limits.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_PROGRAMS = 16 };

/* A program is identified by its first rank. */
struct programs {
    size_t count;
    const struct identity *identities[MOST_PROGRAMS];
    uint32_t ranks[MOST_PROGRAMS];
    uint32_t busiest_ms[MOST_PROGRAMS];
};

struct slices {
    uint64_t from_ns;
    uint64_t length_ns;
    size_t count;
    size_t program_count;
    uint32_t ranks[MOST_PROGRAMS];
    uint32_t busiest_ms[];
};

static bool add_to_program(struct programs *programs, const struct identity *identity,
                           uint64_t compute_ns)
{
    size_t row = 0;
    while (row < programs->count && !identity_same_program(identity, programs->identities[row]))
        row++;
    if (row == MOST_PROGRAMS)
        return false;
    if (row == programs->count) {
        programs->identities[programs->count++] = identity;
        programs->ranks[row] = identity->claimed.world_rank;
    }
    programs->busiest_ms[row] =
        (uint32_t)max_u64(programs->busiest_ms[row], compute_ns / NS_PER_MS);
    return true;
}

static bool continues(const struct slices *slices, uint64_t from_ns, uint64_t length_ns,
                      const struct programs *programs)
{
    return slices && slices->count < LIMIT_SLICES && slices->length_ns == length_ns &&
           slices->from_ns + slices->count * length_ns == from_ns &&
           slices->program_count == programs->count &&
           memcmp(slices->ranks, programs->ranks, sizeof programs->ranks) == 0;
}

static struct slices *slices_create(uint64_t from_ns, uint64_t length_ns,
                                    const struct programs *programs)
{
    struct slices *slices =
        malloc(sizeof *slices + LIMIT_SLICES * programs->count * sizeof(uint32_t));
    if (!slices)
        return NULL;
    *slices = (struct slices){
        .from_ns = from_ns, .length_ns = length_ns, .program_count = programs->count};
    memcpy(slices->ranks, programs->ranks, sizeof programs->ranks);
    return slices;
}

struct slices *slices_extend(struct slices *slices, uint64_t origin_ns, uint64_t from_ns,
                             uint64_t to_ns, struct rank *const *ranks, size_t rank_count)
{
    const uint64_t length_ns = to_ns - from_ns;
    struct programs programs = {0};
    bool complete = true;
    for (size_t i = 0; i < rank_count; i++) {
        const struct rank_progress before = rank_point_at(ranks[i], origin_ns + from_ns);
        const struct rank_progress after = rank_point_at(ranks[i], origin_ns + to_ns);
        const uint64_t compute_ns =
            saturating_between(before.window_ns - before.mpi_ns, after.window_ns - after.mpi_ns);
        complete &= add_to_program(&programs, &ranks[i]->identity, min_u64(compute_ns, length_ns));
    }
    if (!complete || !continues(slices, from_ns, length_ns, &programs)) {
        slices_destroy(slices);
        slices = complete ? slices_create(from_ns, length_ns, &programs) : NULL;
    }
    if (slices)
        memcpy(&slices->busiest_ms[slices->count++ * programs.count], programs.busiest_ms,
               programs.count * sizeof *programs.busiest_ms);
    return slices;
}

void slices_destroy(struct slices *slices)
{
    free(slices);
}

size_t slices_cells(const struct slices *slices)
{
    return slices && slices->count > 1 ? slices->count * slices->program_count : 0;
}

Wire__Slices slices_table(struct slices *slices)
{
    Wire__Slices table = WIRE__SLICES__INIT;
    table.from_age_us = slices->from_ns / NS_PER_US;
    table.length_us = slices->length_ns / NS_PER_US;
    table.n_rank = slices->program_count;
    table.rank = slices->ranks;
    table.n_busiest_ms = slices->count * slices->program_count;
    table.busiest_ms = slices->busiest_ms;
    return table;
}
