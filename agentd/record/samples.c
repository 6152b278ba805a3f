/* samples.c - a detail's tables of --hotspots: how each rank is sampled, and the samples. */
#include "agentd/record/module_list.h"
#include "agentd/record/tables.h"
#include "common/saturating.h"
#include "proto/limits.h"

#include <stdlib.h>

/* Besides these, a rank has as many rows for the rest of a module, and one for all else. */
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

struct kept_samples {
    struct sample_count *rows;
    size_t count;
};

static const struct module_name *module_of(const struct sampler *sampler, struct code_place place)
{
    return place.module ? &sampler->map.modules[place.module - 1] : NULL;
}

static bool keep_hottest(struct kept_samples *kept, struct module_list *modules,
                         const struct sampler *sampler, size_t most)
{
    kept->rows = sample_counts_largest(&sampler->counts, most, &kept->count);
    for (size_t i = 0; i < kept->count; i++) {
        const struct sample_count *row = &kept->rows[i];
        if (row->place.module)
            module_list_add(modules, module_of(sampler, row->place), row->main + row->others);
    }
    return kept->rows;
}

/* Samples go in the breakdowns' message, so that a reader who skips the breakdowns skips them
 * too. */
static void fill_tables(struct record_draft *draft, const struct kept_samples *kept,
                        struct module_list *modules)
{
    const struct record_source *source = draft->source;
    size_t rows = 0, at = 0;
    for (size_t member = 0; member < source->rank_count; member++)
        rows += kept[member].count;
    Wire__Breakdowns *tables = draft->detail->breakdowns;
    Wire__Samples *samples = tables->samples =
        wire_pool_table(&draft->pool, &wire__samples__descriptor, rows);
    if (!(tables->sampled_modules = module_list_table(modules, &draft->pool)))
        return;
    for (uint32_t member = 0; member < source->rank_count; member++)
        for (size_t i = 0; i < kept[member].count; i++, at++) {
            const struct sample_count *row = &kept[member].rows[i];
            samples->member[at] = member;
            samples->module[at] =
                module_list_row(modules, module_of(source->ranks[member]->sampler, row->place));
            samples->offset[at] = samples->module[at] == MODULE_LIST_NONE ? 0 : row->place.offset;
            samples->main[at] = row->main;
            samples->others[at] = row->others;
        }
}

static void fill_samples(struct record_draft *draft)
{
    const struct record_source *source = draft->source;
    if (!draft->detail->sampling)
        return;
    const size_t most =
        min_u64(min_u64(RANK_ROWS, RECORD_ROWS / max_u64(ranks_asked(source), 1) - 1),
                record_most_rows(&source->cut));
    struct kept_samples *kept = wire_pool_allocate(&draft->pool, source->rank_count * sizeof *kept);
    if (!kept)
        return;
    struct module_list modules = {0};
    for (size_t i = 0; i < source->rank_count; i++) {
        if (source->ranks[i]->sampler)
            draft->pool.lacks_memory |=
                !keep_hottest(&kept[i], &modules, source->ranks[i]->sampler, most);
        draft->longest_rows = max_u64(draft->longest_rows, draft->detail->sampling->places[i]);
    }
    fill_tables(draft, kept, &modules);
    for (size_t i = 0; i < source->rank_count; i++)
        free(kept[i].rows);
    module_list_clear(&modules);
}

const struct detail_table sampling_table = {.fill = fill_sampling};
const struct detail_table samples_table = {.fill = fill_samples};
