#include "agentd/record/samples.h"

#include "agentd/base/wire_table.h"
#include "common/saturating.h"
#include "proto/limits.h"

#include <stdlib.h>

/* Besides these, a rank has a row for the rest of each module. */
enum { RECORD_ROWS = LIMIT_BREAKDOWN_KEYS / 2 };

static uint32_t state_of(const struct rank *rank)
{
    const struct sampling *sampling = rank->sampling;
    if (sampling && sampling->lacks_main_ring)
        return SAMPLING_NO_MEMORY;
    if (sampling && sampling->lacks_other_rings && rank->identity.claimed.sampling == SAMPLING_ON)
        return SAMPLING_SOME_THREADS;
    return (uint32_t)min_u64(rank->identity.claimed.sampling, SAMPLING_FAILED);
}

static int fill_sampling(Wire__Detail *detail, const struct record_source *source)
{
    Wire__Sampling *table = detail->sampling =
        columns_create(&wire__sampling__descriptor, source->rank_count);
    for (size_t i = 0; table && i < source->rank_count; i++) {
        const struct sampling *sampling = source->ranks[i]->sampling;
        table->state[i] = state_of(source->ranks[i]);
        if (!sampling)
            continue;
        table->period_ns[i] = SAMPLING_PERIOD_NS;
        table->sampled_ns[i] = sampling->sampled_ns;
        table->lost_samples[i] = min_u64(sampling->lost_samples, SATURATING_MAX);
        table->places[i] = (uint32_t)min_u64(sampling->spots.keys.count, SAMPLES_RANK_ROWS);
        table->main_in_mpi[i] = sampling->main_in_mpi;
        table->others_in_mpi[i] = sampling->others_in_mpi;
    }
    return table ? 0 : -1;
}

/* -1 if unknown, or if there is no room for it. */
static int32_t module_row(Wire__Modules *modules, struct key_index *digests,
                          const struct code_map *map, uint32_t module)
{
    const struct module_label *label = module ? &map->modules[module - 1] : NULL;
    const uint32_t row = label ? key_index_of(digests, label->digest, 0) : KEY_INDEX_FAILED;
    if (row >= LIMIT_MODULES)
        return -1;
    modules->path[row] = label->path;
    modules->build_id[row] = (char *)label->build_id;
    return (int32_t)row;
}

/* Counts the rows in `n_member`. */
static int add_rank(Wire__Breakdowns *tables, struct key_index *digests, uint32_t member,
                    const struct sampling *sampling, size_t most)
{
    Wire__Samples *samples = tables->samples;
    size_t count;
    struct spot *spots = spots_largest(&sampling->spots, most, &count);
    if (!spots)
        return -1;
    for (size_t i = 0; i < count; i++) {
        const size_t row = samples->n_member++;
        samples->member[row] = member;
        samples->module[row] =
            module_row(tables->sampled_modules, digests, &sampling->map, spots[i].place.module);
        samples->offset[row] = spots[i].place.offset;
        samples->main[row] = spots[i].main;
        samples->others[row] = spots[i].others;
    }
    free(spots);
    return 0;
}

static int fill_samples(Wire__Breakdowns *tables, const struct record_source *source, size_t asked)
{
    const size_t most =
        min_u64(min_u64(SAMPLES_RANK_ROWS, RECORD_ROWS / asked), record_most_rows(&source->cut));
    size_t rows = 0;
    for (size_t i = 0; i < source->rank_count; i++) {
        const struct sampling *sampling = source->ranks[i]->sampling;
        if (sampling)
            rows += min_u64(sampling->spots.keys.count, most + sampling->map.module_count + 1);
    }
    if (rows > LIMIT_BREAKDOWN_KEYS)
        return 0;
    Wire__Samples *samples = tables->samples = columns_create(&wire__samples__descriptor, rows);
    Wire__Modules *modules = tables->sampled_modules =
        columns_create(&wire__modules__descriptor, LIMIT_MODULES);
    if (!samples || !modules)
        return -1;
    struct key_index digests = {0};
    int result = 0;
    samples->n_member = 0;
    for (uint32_t i = 0; result == 0 && i < source->rank_count; i++)
        if (source->ranks[i]->sampling)
            result = add_rank(tables, &digests, i, source->ranks[i]->sampling, most);
    samples->n_module = samples->n_offset = samples->n_main = samples->n_others = samples->n_member;
    modules->n_path = modules->n_build_id = min_u64(digests.count, LIMIT_MODULES);
    key_index_clear(&digests);
    return result;
}

int record_samples_fill(Wire__Detail *detail, const struct record_source *source)
{
    size_t asked = 0;
    for (size_t i = 0; i < source->rank_count; i++)
        asked += state_of(source->ranks[i]) != SAMPLING_NOT_ASKED;
    if (asked == 0)
        return 0;
    if (fill_sampling(detail, source) != 0)
        return -1;
    return detail->breakdowns ? fill_samples(detail->breakdowns, source, asked) : 0;
}

void record_samples_free(Wire__Detail *detail)
{
    columns_destroy(detail->sampling);
    if (!detail->breakdowns)
        return;
    columns_destroy(detail->breakdowns->samples);
    columns_destroy(detail->breakdowns->sampled_modules);
}
