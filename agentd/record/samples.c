/* samples.c - a detail's tables of --hotspots: how each rank is sampled, and the samples. */
#include "agentd/record/tables.h"
#include "common/saturating.h"
#include "proto/limits.h"

#include <stdlib.h>

/* Besides these, a rank has a row for the rest of each module. */
enum { RANK_ROWS = 4096, RECORD_ROWS = LIMIT_BREAKDOWN_KEYS / 2 };

static uint32_t state_of(const struct rank *rank)
{
    const struct sampler *sampler = rank->sampler;
    if (sampler && sampler->lacks_main_ring)
        return SAMPLING_NO_MEMORY;
    if (sampler && sampler->lacks_other_rings && rank->identity.claimed.sampling == SAMPLING_ON)
        return SAMPLING_SOME_THREADS;
    return (uint32_t)min_u64(rank->identity.claimed.sampling, SAMPLING_FAILED);
}

static size_t ranks_asked(const struct record_source *source)
{
    size_t asked = 0;
    for (size_t i = 0; i < source->rank_count; i++)
        asked += state_of(source->ranks[i]) != SAMPLING_NOT_ASKED;
    return asked;
}

static void fill_sampling(struct record_draft *draft)
{
    const struct record_source *source = draft->source;
    if (ranks_asked(source) == 0)
        return;
    Wire__Sampling *table = draft->detail->sampling =
        wire_pool_table(&draft->pool, &wire__sampling__descriptor, source->rank_count);
    for (size_t i = 0; table && i < source->rank_count; i++) {
        const struct sampler *sampler = source->ranks[i]->sampler;
        table->state[i] = state_of(source->ranks[i]);
        if (!sampler)
            continue;
        table->period_ns[i] = SAMPLING_PERIOD_NS;
        table->sampled_ns[i] = sampler->sampled_ns;
        table->lost_samples[i] = min_u64(sampler->lost_samples, SATURATING_MAX);
        table->places[i] = (uint32_t)min_u64(sampler->counts.keys.count, RANK_ROWS);
        table->main_in_mpi[i] = sampler->main_in_mpi;
        table->others_in_mpi[i] = sampler->others_in_mpi;
    }
}

/* -1 if unknown, or if there is no room for it. */
static int32_t module_row(Wire__Modules *modules, struct key_index *digests,
                          const struct code_map *map, uint32_t module)
{
    const struct module_name *named = module ? &map->modules[module - 1] : NULL;
    const uint32_t row = named ? key_index_of(digests, named->digest, 0) : KEY_INDEX_FAILED;
    if (row >= LIMIT_MODULES)
        return -1;
    modules->path[row] = named->path;
    modules->build_id[row] = (char *)named->build_id;
    return (int32_t)row;
}

/* Counts the rows in `n_member`. */
static int add_rank(Wire__Breakdowns *tables, struct key_index *digests, uint32_t member,
                    const struct sampler *sampler, size_t most)
{
    Wire__Samples *samples = tables->samples;
    size_t count;
    struct sample_count *rows = sample_counts_largest(&sampler->counts, most, &count);
    if (!rows)
        return -1;
    for (size_t i = 0; i < count; i++) {
        const size_t row = samples->n_member++;
        samples->member[row] = member;
        samples->module[row] =
            module_row(tables->sampled_modules, digests, &sampler->map, rows[i].place.module);
        samples->offset[row] = rows[i].place.offset;
        samples->main[row] = rows[i].main;
        samples->others[row] = rows[i].others;
    }
    free(rows);
    return 0;
}

/* Samples go in the breakdowns' message, so that a reader who skips the breakdowns skips them
 * too. */
static void fill_samples(struct record_draft *draft)
{
    const struct record_source *source = draft->source;
    if (!draft->detail->sampling)
        return;
    const size_t most = min_u64(min_u64(RANK_ROWS, RECORD_ROWS / max_u64(ranks_asked(source), 1)),
                                record_most_rows(&source->cut));
    size_t rows = 0;
    for (size_t i = 0; i < source->rank_count; i++) {
        const struct sampler *sampler = source->ranks[i]->sampler;
        if (sampler)
            rows += min_u64(sampler->counts.keys.count, most + sampler->map.module_count + 1);
        draft->longest_rows = max_u64(draft->longest_rows, draft->detail->sampling->places[i]);
    }
    if (rows > LIMIT_BREAKDOWN_KEYS)
        return;
    Wire__Breakdowns *tables = draft->detail->breakdowns;
    tables->samples = wire_pool_table(&draft->pool, &wire__samples__descriptor, rows);
    tables->sampled_modules =
        wire_pool_table(&draft->pool, &wire__modules__descriptor, LIMIT_MODULES);
    if (draft->pool.lacks_memory)
        return;
    struct key_index digests = {0};
    tables->samples->n_member = 0;
    for (uint32_t i = 0; i < source->rank_count; i++)
        if (source->ranks[i]->sampler)
            draft->pool.lacks_memory |=
                add_rank(tables, &digests, i, source->ranks[i]->sampler, most) != 0;
    wire_table_set_rows(&tables->samples->base, tables->samples->n_member);
    wire_table_set_rows(&tables->sampled_modules->base, min_u64(digests.count, LIMIT_MODULES));
    key_index_clear(&digests);
}

const struct detail_table sampling_table = {.fill = fill_sampling};
const struct detail_table samples_table = {.fill = fill_samples};
