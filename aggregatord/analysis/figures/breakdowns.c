#include "aggregatord/analysis/figures/breakdowns.h"

#include "aggregatord/analysis/figures/group.h"
#include "aggregatord/analysis/figures/regions.h"
#include "aggregatord/analysis/model/instant_note.h"
#include "common/text.h"
#include "proto/codec.h"
#include "proto/function.h"
#include "proto/ids.h"
#include "proto/limits.h"

#include <search.h>

#define RESIDUE_S 1e-5

/* One part's tables, being added. */
struct part_tables {
    struct breakdowns *breakdowns;
    const struct figures *figures;
    const struct placed_part *placed;
    const Wire__Detail *keys; /* the run's own copy, whose texts last */
    struct lifecycle {
        uint64_t calls;
        uint64_t time_ns;
    } * lifecycles;                /* by member */
    bool *claimed[BREAKDOWN_AXES]; /* for each row of the replay's: whether a row here has it */
};

static int by_key(const void *left, const void *right)
{
    const struct breakdown_key *a = left, *b = right;
    int order = ORDER(a->function, b->function);
    if (order == 0)
        order = ORDER(a->module, b->module);
    return order ? order : ORDER(a->value, b->value);
}

static const char *if_any(const char *text)
{
    return *text ? text : NULL;
}

uint64_t breakdowns_key_of_module(const char *path, const char *build_id)
{
    return text_hash(TEXT_HASH_START, build_id && *build_id ? build_id : path) | 1;
}

static uint64_t key_of_module(const Wire__Modules *modules, size_t module)
{
    return breakdowns_key_of_module(modules->path[module], modules->build_id[module]);
}

const struct breakdown_row *breakdowns_find_site(const struct breakdowns *breakdowns,
                                                 uint32_t function, const char *path,
                                                 const char *build_id, uint64_t offset)
{
    const struct breakdown_key key = {function, breakdowns_key_of_module(path, build_id), offset};
    struct breakdown_row *const *row = tfind(&key, &breakdowns->by[BY_SITE].tree, by_key);
    return row ? *row : NULL;
}

static struct breakdown_row describe_site(const Wire__Detail *keys, uint32_t key)
{
    struct breakdown_row row = {.key.function = keys->sites->function[key]};
    const int32_t module = keys->sites->module[key];
    if (module < 0)
        return row;
    row.name = keys->modules->path[module];
    row.build_id = if_any(keys->modules->build_id[module]);
    row.key.module = key_of_module(keys->modules, (size_t)module);
    row.key.value = keys->sites->offset[key];
    return row;
}

static struct breakdown_row describe_size(const Wire__Detail *keys, uint32_t key)
{
    return (struct breakdown_row){
        .key = {.function = keys->sizes->function[key], .value = keys->sizes->size_class[key]}};
}

static struct breakdown_row describe_communicator(const Wire__Detail *keys, uint32_t key)
{
    const Wire__Communicators *table = keys->communicators;
    return (struct breakdown_row){
        .key.value = table->id[key], .name = if_any(table->name[key]), .size = table->size[key]};
}

static struct breakdown_row (*const describers[])(const Wire__Detail *keys, uint32_t key) = {
    [BY_SITE] = describe_site,
    [BY_SIZE] = describe_size,
    [BY_COMMUNICATOR] = describe_communicator,
};

/* NULL if out of memory. */
static struct breakdown_row *row_for(struct breakdown *breakdown, struct breakdown_row described,
                                     uint32_t rank)
{
    described.name_rank = rank;
    struct breakdown_row *const *found = tfind(&described, &breakdown->tree, by_key);
    if (found) {
        struct breakdown_row *row = *found;
        if (described.name && (!row->name || rank < row->name_rank)) {
            row->name = described.name;
            row->name_rank = rank;
        }
        return row;
    }
    if (!ARRAY_RESERVE(breakdown->rows, breakdown->count, 1))
        return NULL;
    struct breakdown_row *row = malloc(sizeof *row);
    if (row)
        *row = described;
    if (row && tsearch(row, &breakdown->tree, by_key))
        return breakdown->rows[breakdown->count++] = row;
    free(row);
    return NULL;
}

static int order_of_site(const struct replayed_site *a, const struct replayed_site *b)
{
    return a->rank != b->rank           ? ORDER(a->rank, b->rank)
           : a->function != b->function ? ORDER(a->function, b->function)
           : a->module != b->module     ? ORDER(a->module, b->module)
                                        : ORDER(a->offset, b->offset);
}

/* A rank's row for unknown places has all that its other rows, which come first, do not. */
static void add_site_split(const struct part_tables *part, struct breakdown_row *row, uint32_t key,
                           uint32_t rank)
{
    const struct replayed *replayed = part->figures->waits.replayed;
    const Wire__Modules *modules = part->keys->modules;
    const int32_t module = part->keys->sites->module[key];
    const struct replayed_site wanted = {
        .rank = rank,
        .function = row->key.function,
        .module = module < 0 ? 0 : id_of_module(modules->path[module], modules->build_id[module]),
        .offset = (uint32_t)row->key.value};
    const struct replayed_site *sites = replayed->sites;
    for (size_t s = BISECT(i, 0, replayed->site_count, order_of_site(&sites[i], &wanted) < 0);
         s < replayed->site_count && sites[s].rank == rank &&
         sites[s].function == wanted.function &&
         (module < 0 || order_of_site(&sites[s], &wanted) == 0);
         s++)
        if (!part->claimed[BY_SITE][s]) {
            part->claimed[BY_SITE][s] = true;
            time_split_add(&row->split, sites[s].split);
        }
}

static void add_communicator_split(const struct part_tables *part, struct breakdown_row *row,
                                   uint32_t rank)
{
    const struct replayed *replayed = part->figures->waits.replayed;
    const struct replayed_communicator *rows = replayed->communicators;
    const uint64_t id = row->key.value;
    for (size_t c = BISECT(i, 0, replayed->communicator_count,
                           rows[i].rank < rank || (rows[i].rank == rank && rows[i].id < id));
         c < replayed->communicator_count && rows[c].rank == rank && (!id || rows[c].id == id); c++)
        if (!part->claimed[BY_COMMUNICATOR][c]) {
            part->claimed[BY_COMMUNICATOR][c] = true;
            time_split_add(&row->split, rows[c].split);
        }
}

/* The rows with a place or an id, and then the others. */
static void add_splits(const struct part_tables *part, enum breakdown_axis axis,
                       const Wire__Breakdown *table)
{
    for (int is_rest = 0; part->figures->waits.replayed && is_rest < 2; is_rest++)
        for (size_t i = 0; i < table->n_key; i++) {
            const struct rank_figures *rank =
                placed_part_rank(part->placed, part->figures, table->member[i]);
            const struct breakdown_row described = describers[axis](part->keys, table->key[i]);
            struct breakdown_row *const *row =
                rank && is_rest == !(described.key.module || described.key.value)
                    ? tfind(&described, &part->breakdowns->by[axis].tree, by_key)
                    : NULL;
            if (row && axis == BY_SITE)
                add_site_split(part, *row, table->key[i], rank->rank);
            else if (row)
                add_communicator_split(part, *row, rank->rank);
        }
}

/* To the row of this key, or else to that of the function's unknown places or other communicators.
 */
static void add_note(struct breakdown *breakdown, struct breakdown_key key,
                     const struct instant_note *note)
{
    struct breakdown_row *const *row = tfind(&key, &breakdown->tree, by_key);
    if (!row)
        row = tfind(&(struct breakdown_key){.function = key.function}, &breakdown->tree, by_key);
    if (row)
        sampled_split_add(&(*row)->sampled, note->part, note->weight_s);
}

static int add_notes(const struct part_tables *part, struct error *err)
{
    const struct waits *waits = &part->figures->waits;
    const Wire__Modules *modules = part->keys->modules;
    uint32_t *ids = rows_create(modules->n_path, sizeof *ids, err);
    if (!ids)
        return -1;
    for (size_t m = 0; m < modules->n_path; m++)
        ids[m] = id_of_module(modules->path[m], modules->build_id[m]);
    for (size_t n = BISECT(i, 0, waits->note_count, waits->notes[i].member->placed < part->placed);
         n < waits->note_count && waits->notes[n].member->placed == part->placed; n++) {
        const struct instant_note *note = &waits->notes[n];
        if (!(note->weight_s > 0))
            continue;
        size_t m = 0;
        while (m < modules->n_path && ids[m] != NOTE_VALUE(note, module))
            m++;
        const bool is_placed = m < modules->n_path;
        add_note(&part->breakdowns->by[BY_SITE],
                 (struct breakdown_key){NOTE_VALUE(note, function),
                                        is_placed ? key_of_module(modules, m) : 0,
                                        is_placed ? NOTE_VALUE(note, offset) : 0},
                 note);
        add_note(&part->breakdowns->by[BY_COMMUNICATOR],
                 (struct breakdown_key){.value = NOTE_VALUE(note, communicator)}, note);
    }
    free(ids);
    return 0;
}

static void fit_samples(const struct breakdown *breakdown)
{
    for (size_t i = 0; i < breakdown->count; i++) {
        struct breakdown_row *row = breakdown->rows[i];
        row->split = sampled_split_fitted(row->sampled,
                                          time_split_unsampled(row->key.function, row->time_s.sum));
    }
}

/* MPI_Init and MPI_Finalize are not MPI time, and would swell the row of other communicators. */
static int add_table(const struct part_tables *part, enum breakdown_axis axis,
                     const Wire__Breakdown *table)
{
    struct breakdown_row *row = NULL;
    for (size_t i = 0; i < table->n_key; i++) {
        const uint32_t key = table->key[i];
        if (i > 0 && key != table->key[i - 1])
            row = NULL;
        const struct rank_figures *rank =
            placed_part_rank(part->placed, part->figures, table->member[i]);
        const struct lifecycle apart =
            axis == BY_COMMUNICATOR && part->keys->communicators->id[key] == 0
                ? part->lifecycles[table->member[i]]
                : (struct lifecycle){0};
        const uint64_t calls = saturating_between(apart.calls, table->calls[i]);
        const uint64_t time_ns = saturating_between(apart.time_ns, table->time_ns[i]);
        if (!rank || !(calls || time_ns || table->bytes[i]))
            continue;
        if (!row && !(row = row_for(&part->breakdowns->by[axis], describers[axis](part->keys, key),
                                    rank->rank)))
            return -1;
        row->calls = count_sum(row->calls, calls);
        row->bytes = count_sum(row->bytes, table->bytes[i]);
        spread_add(&row->time_s, seconds_of(time_ns), rank->rank);
    }
    return 0;
}

static void add_totals(const struct part_tables *part)
{
    const Wire__Functions *table = placed_functions(part->placed, part->figures);
    for (size_t i = 0; i < table->n_member; i++) {
        struct lifecycle *lifecycle = &part->lifecycles[table->member[i]];
        if (function_class(table->function[i]) == CLASS_LIFECYCLE) {
            lifecycle->calls += table->calls[i];
            lifecycle->time_ns += table->time_ns[i];
        } else if (placed_part_rank(part->placed, part->figures, table->member[i])) {
            part->breakdowns->mpi_s += seconds_of(table->time_ns[i]);
        }
    }
}

/* The run keeps a detail unpacked without its breakdowns. In a forged frame, the bytes that were
 * skipped then could add keys or ranks, which would be out of range in that copy. */
static bool has_same_keys(const Wire__Record *whole, const Wire__Record *unpacked)
{
    const Wire__Detail *a = whole->detail, *b = unpacked->detail;
    return b->sites && whole->totals->n_rank == unpacked->totals->n_rank &&
           a->sites->n_function == b->sites->n_function &&
           a->sizes->n_function == b->sizes->n_function &&
           a->communicators->n_id == b->communicators->n_id;
}

// NOLINTBEGIN(readability-non-const-parameter): it misses the initialiser
static int add_placed(struct breakdowns *breakdowns, const struct figures *figures,
                      const struct placed_part *placed, struct codec *codec, bool *claimed,
                      struct error *err)
// NOLINTEND(readability-non-const-parameter)
{
    const uint32_t ranks = placed_part_kept_ranks(placed, figures);
    if (!placed->part->frame.bytes || ranks == 0)
        return 0;
    const Wire__Record *record = codec_decode_record(codec, &placed->part->frame, err);
    if (!record)
        return -1;
    const Wire__Detail *keys = placed->part->detail->detail;
    const Wire__Region *region = detail_region(record->detail, figures->region);
    const Wire__Breakdowns *tables = region ? region->breakdowns : record->detail->breakdowns;
    if (!tables || (figures->region && !region) || !has_same_keys(record, placed->part->detail))
        return 0;
    const struct part_tables part = {
        breakdowns,
        figures,
        placed,
        keys,
        rows_create(placed->member_count, sizeof(struct lifecycle), err),
        {[BY_SITE] = claimed,
         [BY_COMMUNICATOR] =
             claimed + (figures->waits.replayed ? figures->waits.replayed->site_count : 0)}};
    if (!part.lifecycles)
        return -1;
    breakdowns->ranks += ranks;
    add_totals(&part);
    const bool added = add_table(&part, BY_SITE, tables->by_site) == 0 &&
                       add_table(&part, BY_SIZE, tables->by_size) == 0 &&
                       add_table(&part, BY_COMMUNICATOR, tables->by_communicator) == 0;
    add_splits(&part, BY_SITE, tables->by_site);
    add_splits(&part, BY_COMMUNICATOR, tables->by_communicator);
    free(part.lifecycles);
    if (!added)
        return error_set(err, "out of memory for the run's call sites");
    return figures->waits.replayed ? 0 : add_notes(&part, err);
}

static int rows_by_key(const void *left, const void *right)
{
    return by_key(*(void *const *)left, *(void *const *)right);
}

static int most_time_first(const void *left, const void *right)
{
    const struct breakdown_row *a = *(void *const *)left, *b = *(void *const *)right;
    return a->order_s != b->order_s ? ORDER(b->order_s, a->order_s) : by_key(a, b);
}

static void sort(struct breakdown *breakdown, int (*compare)(const void *, const void *))
{
    if (breakdown->count)
        qsort(breakdown->rows, breakdown->count, sizeof(struct breakdown_row *), compare);
}

static void weigh_function(struct breakdown_row *const *rows, size_t count)
{
    double calls = 0, time_s = 0;
    for (size_t i = 0; i < count; i++) {
        calls += (double)rows[i]->calls;
        time_s += rows[i]->time_s.sum;
    }
    for (size_t i = 0; i < count; i++) {
        rows[i]->calls_pct = 100 * fraction((double)rows[i]->calls, calls);
        rows[i]->order_s = time_s;
    }
}

/* A receive's time moves from the row without a size to that of the size that arrived. Whether
 * this is that first row, with only a rounding error left. */
static bool is_residue(const struct breakdown_row *row)
{
    return row->key.value == LIMIT_SIZE_CLASS && !row->calls && !row->bytes &&
           row->time_s.max < RESIDUE_S;
}

/* A function none of whose calls has a size has no histogram. */
static void make_histograms(struct breakdown *sizes)
{
    sort(sizes, rows_by_key);
    size_t kept = 0;
    for (size_t first = 0, next = 1; first < sizes->count; first = next++) {
        struct breakdown_row **rows = sizes->rows;
        while (next < sizes->count && rows[next]->key.function == rows[first]->key.function)
            next++;
        weigh_function(rows + first, next - first);
        const bool sized = rows[first]->key.value != LIMIT_SIZE_CLASS;
        for (size_t i = first; sized && i < next; i++)
            if (!is_residue(rows[i]))
                rows[kept++] = rows[i];
    }
    sizes->count = kept;
}

static void put_in_order(struct breakdowns *breakdowns)
{
    for (enum breakdown_axis axis = 0; axis < BREAKDOWN_AXES; axis++) {
        struct breakdown *breakdown = &breakdowns->by[axis];
        for (size_t i = 0; i < breakdown->count; i++)
            breakdown->rows[i]->order_s = breakdown->rows[i]->time_s.sum;
        if (axis == BY_SIZE)
            make_histograms(breakdown);
        sort(breakdown, most_time_first);
    }
}

struct breakdowns *breakdowns_create(const struct figures *figures, struct error *err)
{
    struct breakdowns *breakdowns = rows_create(1, sizeof *breakdowns, err);
    struct codec *codec = breakdowns ? codec_create(err) : NULL;
    const struct replayed *replayed = figures->waits.replayed;
    bool *claimed =
        codec ? rows_create(replayed ? replayed->site_count + replayed->communicator_count : 0,
                            sizeof *claimed, err)
              : NULL;
    bool failed = !claimed;
    for (size_t s = 0; !failed && s < figures->membership->placed_count; s++)
        failed = add_placed(breakdowns, figures, &figures->membership->placed_parts[s], codec,
                            claimed, err) != 0;
    free(claimed);
    codec_destroy(codec);
    if (failed) {
        breakdowns_destroy(breakdowns);
        return NULL;
    }
    breakdowns->are_split = !figures->waits.reason;
    if (!replayed) {
        fit_samples(&breakdowns->by[BY_SITE]);
        fit_samples(&breakdowns->by[BY_COMMUNICATOR]);
    }
    put_in_order(breakdowns);
    return breakdowns;
}

void breakdowns_destroy(struct breakdowns *breakdowns)
{
    for (size_t axis = 0; breakdowns && axis < BREAKDOWN_AXES; axis++) {
        tdestroy(breakdowns->by[axis].tree, free);
        free(breakdowns->by[axis].rows);
    }
    free(breakdowns);
}
