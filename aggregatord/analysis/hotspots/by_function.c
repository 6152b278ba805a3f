#include "aggregatord/analysis/hotspots/by_function.h"

#include "aggregatord/analysis/compare/side.h"
#include "aggregatord/analysis/hotspots/callers.h"
#include "aggregatord/analysis/model/part.h"
#include "aggregatord/analysis/views/json.h"
#include "common/bisect.h"
#include "common/sentence.h"
#include "common/units.h"
#include "proto/limits.h"

#include <string.h>

enum { ROW_KIND, ROW_NAME, ROW_MAIN, ROW_OTHERS };
enum { MOST_ROWS = 10000, CALLERS_LISTED = 5, CAUSES_NAMED = 3, TELLING_SAMPLES = 5 };

#define SLOWER_SHARE 0.02
#define CAUSE_SHARE 0.1
#define BLOCKED_SHARE 0.2
#define NOTED_CUT_SHARE 0.1

/* One rank's time in a function. */
struct share {
    uint32_t rank; /* a row of `hotspot_ranks` */
    double main_s;
    double time_s;
};

struct hotspot {
    json_t *key;          /* kind, name and module's row */
    struct share *shares; /* in ascending order */
    size_t share_count;
    double time_s;
    double main_s;
    double extra_s;     /* on the slowest rank */
    double inclusive_s; /* of the main threads; NaN if unknown */
    json_t *hottest_offset;
    double hottest_s;
    size_t number;
    const json_t *stacks; /* its member of callers_by_function, or NULL */
};

struct function_table {
    json_t *report;
    const json_t *ranks;
    size_t rank_count;
    uint32_t *programs; /* for each rank, the first one with its program */
    bool *has_program;  /* scratch, indexed by the values of `programs` */
    json_t *numbers;    /* of the hotspots, by key */
    struct hotspot *hotspots;
    size_t count;
    double time_s;
    size_t slowest;
    size_t peer_count; /* the other ranks of its program */
    double cut_share;  /* NaN without stacks */
};

static double number_at(const json_t *array, size_t index)
{
    return json_number_value(json_array_get(array, index));
}

static const char *text_at(const json_t *array, size_t index)
{
    const char *value = json_string_value(json_array_get(array, index));
    return value ? value : "";
}

static double rank_number(const struct function_table *table, size_t rank, const char *key)
{
    return member_number(json_array_get(table->ranks, rank), key);
}

static struct hotspot *hotspot_for(struct function_table *table, const char *kind, const char *name,
                                   json_t *module)
{
    char key[LIMIT_TEXT_BYTES + 64];
    snprintf(key, sizeof key, "%s %" JSON_INTEGER_FORMAT " %s", kind,
             json_is_integer(module) ? json_integer_value(module) : -1, name);
    const json_t *known = json_object_get(table->numbers, key);
    if (known)
        return &table->hotspots[json_integer_value(known)];
    if (!ARRAY_RESERVE(table->hotspots, table->count, 1))
        return NULL;
    struct hotspot *hotspot = &table->hotspots[table->count];
    *hotspot =
        (struct hotspot){.key = json_pack("[ssO?]", kind, name, module), .number = table->count++};
    return hotspot->key &&
                   json_object_set_new_nocheck(table->numbers, key, count(hotspot->number)) == 0
               ? hotspot
               : NULL;
}

static int add_time(struct function_table *table, struct hotspot *hotspot, uint32_t rank,
                    const json_t *row)
{
    if (!hotspot)
        return -1;
    if (!hotspot->share_count || hotspot->shares[hotspot->share_count - 1].rank != rank) {
        if (!ARRAY_RESERVE(hotspot->shares, hotspot->share_count, 1))
            return -1;
        hotspot->shares[hotspot->share_count++] = (struct share){.rank = rank};
    }
    const double main_s = number_at(row, ROW_MAIN), time_s = main_s + number_at(row, ROW_OTHERS);
    struct share *share = &hotspot->shares[hotspot->share_count - 1];
    share->main_s += main_s;
    share->time_s += time_s;
    hotspot->main_s += main_s;
    hotspot->time_s += time_s;
    table->time_s += time_s;
    return 0;
}

_Static_assert((int)ROW_MAIN == PLACE_MAIN && (int)ROW_OTHERS == PLACE_OTHERS,
               "add_time takes both");

static int add_place(struct function_table *table, uint32_t rank, const json_t *place)
{
    const char *name = text_at(place, PLACE_FUNCTION);
    struct hotspot *hotspot =
        hotspot_for(table, *name ? "code" : "unnamed", name, json_array_get(place, PLACE_MODULE));
    const double time_s = number_at(place, PLACE_MAIN) + number_at(place, PLACE_OTHERS);
    if (hotspot && *name && time_s > hotspot->hottest_s) {
        hotspot->hottest_s = time_s;
        hotspot->hottest_offset = json_array_get(place, PLACE_OFFSET);
    }
    return add_time(table, hotspot, rank, place);
}

static int add_rank(struct function_table *table, uint32_t rank)
{
    const json_t *own = json_array_get(table->ranks, rank);
    size_t i;
    const json_t *row;
    json_array_foreach(json_object_get(own, "rows"), i, row)
        if (add_time(table,
                     hotspot_for(table, text_at(row, ROW_KIND), text_at(row, ROW_NAME), NULL), rank,
                     row) != 0)
            return -1;
    json_array_foreach(json_object_get(own, "places"), i, row)
        if (add_place(table, rank, row) != 0)
            return -1;
    uint32_t first = 0;
    while (first < rank &&
           !json_equal(json_object_get(json_array_get(table->ranks, first), "program"),
                       json_object_get(own, "program")))
        first++;
    table->programs[rank] = first;
    if (rank_number(table, rank, "compute_s") > rank_number(table, table->slowest, "compute_s"))
        table->slowest = rank;
    return 0;
}

/* A function that was only seen as a caller gets a row too. */
static int add_callers(struct function_table *table, json_t *functions)
{
    const char *key;
    const json_t *entry;
    json_object_foreach(functions, key, entry) {
        struct hotspot *hotspot = hotspot_for(table, "code", member_text(entry, "function"),
                                              json_object_get(entry, "module_row"));
        if (!hotspot)
            return -1;
        hotspot->stacks = entry;
    }
    return functions ? 0 : -1;
}

static bool is_kind(const struct hotspot *hotspot, const char *kind)
{
    return strcmp(text_at(hotspot->key, ROW_KIND), kind) == 0;
}

static bool is_peer(const struct function_table *table, size_t rank)
{
    return rank != table->slowest && table->programs[rank] == table->programs[table->slowest];
}

static double extra_s_of(const struct function_table *table, const struct hotspot *hotspot)
{
    if (!table->peer_count || is_kind(hotspot, "mpi"))
        return NAN;
    double extra_s = 0;
    for (size_t i = 0; i < hotspot->share_count; i++) {
        const struct share *share = &hotspot->shares[i];
        if (share->rank == table->slowest)
            extra_s += share->main_s;
        else if (is_peer(table, share->rank))
            extra_s -= share->main_s / (double)table->peer_count;
    }
    return extra_s;
}

/* Over every rank of the programs that have the function: one with no sample has none of it. */
static struct spread spread_of(const struct function_table *table, const struct hotspot *hotspot)
{
    memset(table->has_program, 0, table->rank_count * sizeof *table->has_program);
    for (size_t i = 0; i < hotspot->share_count; i++)
        table->has_program[table->programs[hotspot->shares[i].rank]] = true;
    struct spread spread = {0};
    for (size_t rank = 0, i = 0; rank < table->rank_count; rank++) {
        const bool has_share = i < hotspot->share_count && hotspot->shares[i].rank == rank;
        if (table->has_program[table->programs[rank]])
            spread_add(&spread, has_share ? hotspot->shares[i].time_s : 0,
                       (uint32_t)json_integer_value(
                           json_object_get(json_array_get(table->ranks, rank), "rank")));
        i += has_share;
    }
    return spread;
}

static json_t *main_by_rank(const struct function_table *table, const struct hotspot *hotspot)
{
    json_t *times = json_array();
    for (size_t rank = 0, i = 0; rank < table->rank_count; rank++) {
        const bool has_share = i < hotspot->share_count && hotspot->shares[i].rank == rank;
        if (json_array_append_new(times, real(has_share ? hotspot->shares[i++].main_s : 0)) != 0) {
            json_decref(times);
            return NULL;
        }
    }
    return times;
}

static json_t *module_row_of(const struct hotspot *hotspot)
{
    return json_array_get(hotspot->key, json_array_size(hotspot->key) - 1);
}

static const char *module_text(const struct function_table *table, const struct hotspot *hotspot,
                               const char *key)
{
    const json_t *row = module_row_of(hotspot);
    const json_t *modules = json_object_get(table->report, "hotspot_modules");
    return json_is_integer(row)
               ? member_text(json_array_get(modules, (size_t)json_integer_value(row)), key)
               : NULL;
}

static json_t *name_of(const struct function_table *table, const struct hotspot *hotspot)
{
    const char *path = module_text(table, hotspot, "module");
    if (!is_kind(hotspot, "unnamed"))
        return json_incref(json_array_get(hotspot->key, ROW_NAME));
    return path ? json_sprintf("(unnamed code in %s)", basename(path))
                : json_string("(unknown code)");
}

/* The longest first, and of equal ones the first that was seen. */
static json_t *callers_of(const struct hotspot *hotspot)
{
    json_t *rows = json_array(), *time;
    const char *name;
    json_object_foreach(json_object_get(hotspot->stacks, "callers"), name, time) {
        const size_t at =
            BISECT(i, 0, json_array_size(rows),
                   member_number(json_array_get(rows, i), "time_s") >= json_number_value(time));
        if (json_array_insert_new(rows, at,
                                  json_pack("{ss sO}", "function", name, "time_s", time))) {
            json_decref(rows);
            return NULL;
        }
        json_array_remove(rows, CALLERS_LISTED);
    }
    return rows;
}

static double inclusive_s_of(const struct function_table *table, const struct hotspot *hotspot)
{
    if (isnan(table->cut_share) || !is_kind(hotspot, "code"))
        return NAN;
    return hotspot->main_s + json_number_value(json_object_get(hotspot->stacks, "callees_s"));
}

static json_t *hotspot_json(const struct function_table *table, const struct hotspot *hotspot,
                            bool by_rank)
{
    const struct spread spread = spread_of(table, hotspot);
    json_t *offset = hotspot->hottest_offset, *callers = callers_of(hotspot);
    // clang-format off
    json_t *row = OBJECT(
        {"function", name_of(table, hotspot)},
        {"kind", json_incref(json_array_get(hotspot->key, ROW_KIND))},
        {"module", text(module_text(table, hotspot, "module"))},
        {"file", json_null()},
        {"line", json_null()},
        {"time_s", real(hotspot->time_s)},
        {"time_pct", real(100 * hotspot->time_s / table->time_s)},
        {"main_s", real(hotspot->main_s)},
        TIME_SPREAD_FIELDS(&spread),
        {"slowest_extra_s", real(hotspot->extra_s)},
        {"inclusive_s", real(hotspot->inclusive_s)},
        {"called_from", text(member_text(json_array_get(callers, 0), "function"))},
        {"callers", callers},
        {"module_row", json_incref(module_row_of(hotspot))},
        {"offset", offset ? json_incref(offset) : json_null()});
    // clang-format on
    if (!by_rank || json_object_set_new(row, "main_by_rank_s", main_by_rank(table, hotspot)) == 0)
        return row;
    json_decref(row);
    return NULL;
}

static int longest_first(const void *left, const void *right)
{
    const struct hotspot *a = left, *b = right;
    return a->time_s != b->time_s ? ORDER(b->time_s, a->time_s) : ORDER(a->number, b->number);
}

/* The largest `extra_s` below that of `after`, which may be NULL. */
static const struct hotspot *next_cause(const struct function_table *table,
                                        const struct hotspot *after)
{
    const struct hotspot *best = NULL;
    for (const struct hotspot *at = table->hotspots; at < table->hotspots + table->count; at++) {
        const bool follows =
            !after || at->extra_s < after->extra_s || (at->extra_s == after->extra_s && at > after);
        if (follows && at->extra_s > (best ? best->extra_s : 0))
            best = at;
    }
    return best;
}

static int explain_slowest(const struct function_table *table, json_t *notes)
{
    const double compute_s = rank_number(table, table->slowest, "compute_s");
    const double noise_s = TELLING_SAMPLES * rank_number(table, table->slowest, "period_s");
    double gap_s = compute_s;
    for (size_t rank = 0; rank < table->rank_count; rank++)
        if (is_peer(table, rank))
            gap_s -= rank_number(table, rank, "compute_s") / (double)table->peer_count;
    if (!table->peer_count || !(gap_s > fmax(SLOWER_SHARE * compute_s, noise_s)))
        return 0;
    struct sentence note = {""};
    sentence_add(
        &note,
        "Rank %.0f is the slowest of those sampled. It computes %s longer than the mean of "
        "its program's others",
        rank_number(table, table->slowest, "rank"), units_duration(gap_s).text);
    const struct hotspot *cause = next_cause(table, NULL);
    size_t named = 0;
    for (; named < CAUSES_NAMED && cause && cause->extra_s >= fmax(CAUSE_SHARE * gap_s, noise_s);
         named++, cause = next_cause(table, cause)) {
        json_t *name = name_of(table, cause);
        if (!name)
            return -1;
        sentence_add(&note, "%s %s more in %s", named ? "," : ":",
                     units_duration(cause->extra_s).text, mention(json_string_value(name)).text);
        json_decref(name);
    }
    sentence_add(&note, named ? "." : ", and no one function stands out.");
    return json_array_append_new(notes, json_string(note.text));
}

static int explain_blocking(const struct function_table *table, json_t *notes)
{
    const struct share *worst = NULL;
    size_t ranks = 0;
    for (const struct hotspot *at = table->hotspots; at < table->hotspots + table->count; at++)
        for (size_t i = 0; is_kind(at, "blocked") && i < at->share_count; i++) {
            const struct share *share = &at->shares[i];
            if (share->main_s < fmax(BLOCKED_SHARE * rank_number(table, share->rank, "compute_s"),
                                     TELLING_SAMPLES * rank_number(table, share->rank, "period_s")))
                continue;
            ranks++;
            worst = !worst || share->main_s > worst->main_s ? share : worst;
        }
    if (!worst)
        return 0;
    struct sentence note = {""};
    sentence_add(&note,
                 "Rank %.0f is blocked outside MPI for %s of its %s of compute time: asleep, or "
                 "waiting for I/O. Faster code would not shorten that.",
                 rank_number(table, worst->rank, "rank"), units_duration(worst->main_s).text,
                 units_duration(rank_number(table, worst->rank, "compute_s")).text);
    if (ranks > 1)
        sentence_add(&note, " Much the same holds for %zu more rank%s.", ranks - 1,
                     plural(ranks - 1));
    return json_array_append_new(notes, json_string(note.text));
}

static int explain_coverage(const struct function_table *table, json_t *notes)
{
    const double sampled =
        member_number(json_object_get(table->report, "coverage"), "ranks_sampled");
    if (!(sampled > (double)table->rank_count))
        return 0;
    return json_array_append_new(
        notes, json_sprintf(
                   "The hotspots are of %zu of the %.0f sampled ranks: one answer has no "
                   "room for more, or --max-bytes left their records none. --ranks chooses others.",
                   table->rank_count, sampled));
}

static int explain_cuts(const struct function_table *table, json_t *notes)
{
    size_t lacking = 0;
    for (size_t rank = 0; rank < table->rank_count; rank++)
        lacking += !json_is_array(json_object_get(json_array_get(table->ranks, rank), "stacks"));
    int result = 0;
    if (table->cut_share > NOTED_CUT_SHARE)
        result = json_array_append_new(
            notes,
            json_sprintf("The outer callers of %.0f%% of the sampled time are not known, so a "
                         "function may have more time in its callees than is counted.",
                         100 * table->cut_share));
    if (lacking && !isnan(table->cut_share))
        result |= json_array_append_new(
            notes, json_sprintf("Callers and callees are known for only %zu of these ranks.",
                                table->rank_count - lacking));
    return result;
}

/* The first `all` hotspots as a table of the answer. */
static int add_table(const struct function_table *table, const char *key, const char *left_out_key,
                     size_t all, bool by_rank)
{
    json_t *rows = json_array();
    for (size_t i = 0; i < all && i < MOST_ROWS; i++)
        rows = array_with(rows, hotspot_json(table, &table->hotspots[i], by_rank));
    const size_t left_out = all - json_array_size(rows);
    return json_object_update_new(table->report,
                                  OBJECT({key, rows}, {left_out_key, count(left_out)}));
}

static int add_own_times(struct function_table *table, bool by_rank)
{
    qsort(table->hotspots, table->count, sizeof *table->hotspots, longest_first);
    size_t sampled = table->count;
    while (sampled > 0 && table->hotspots[sampled - 1].share_count == 0)
        sampled--;
    double rest_s = 0;
    for (size_t i = MOST_ROWS; i < sampled; i++)
        rest_s += table->hotspots[i].time_s;
    json_t *notes = json_array();
    int failed = explain_coverage(table, notes);
    failed |= explain_slowest(table, notes);
    failed |= explain_blocking(table, notes);
    failed |= add_table(table, "hotspots", "hotspots_left_out", sampled, by_rank);
    return failed | json_object_update_new(
                        table->report, OBJECT({"hotspots_rest", OBJECT({"time_s", real(rest_s)})},
                                              {"hotspot_notes", notes}));
}

/* Those with no such time go last, and of equal ones a caller goes first. */
static int most_inclusive_first(const void *left, const void *right)
{
    const struct hotspot *a = left, *b = right;
    const double a_s = fmax(a->inclusive_s, 0), b_s = fmax(b->inclusive_s, 0);
    return a_s != b_s ? ORDER(b_s, a_s) : ORDER(b->number, a->number);
}

static int add_inclusive_times(struct function_table *table)
{
    qsort(table->hotspots, table->count, sizeof *table->hotspots, most_inclusive_first);
    const size_t known = BISECT(i, 0, table->count, table->hotspots[i].inclusive_s > 0);
    json_t *notes = json_array();
    const int failed = explain_cuts(table, notes) |
                       add_table(table, "inclusive", "inclusive_left_out", known, false);
    return failed | json_object_set_new(table->report, "inclusive_notes", notes);
}

static int add_results(struct function_table *table, bool by_rank)
{
    for (size_t rank = 0; rank < table->rank_count; rank++)
        table->peer_count += is_peer(table, rank);
    for (struct hotspot *at = table->hotspots; at < table->hotspots + table->count; at++) {
        at->extra_s = extra_s_of(table, at);
        at->inclusive_s = inclusive_s_of(table, at);
    }
    return add_own_times(table, by_rank) != 0 ? -1 : add_inclusive_times(table);
}

int hotspots_by_function(json_t *report, bool by_rank)
{
    const json_t *ranks = json_object_get(report, "hotspot_ranks");
    const size_t rank_count = json_array_size(ranks);
    struct function_table table = {report,
                                   ranks,
                                   rank_count,
                                   calloc(rank_count + 1, sizeof *table.programs),
                                   calloc(rank_count + 1, sizeof *table.has_program),
                                   .hotspots = calloc(1, sizeof *table.hotspots),
                                   .numbers = json_object()};
    int failed = !table.programs || !table.has_program || !table.hotspots;
    for (uint32_t rank = 0; !failed && rank < rank_count; rank++)
        failed = add_rank(&table, rank);
    json_t *callers = callers_by_function(report, &table.cut_share);
    failed = failed || add_callers(&table, callers) || add_results(&table, by_rank) ||
             (by_rank && callers_spell_out(report));
    json_decref(callers);
    json_object_del(report, "hotspot_frames");
    for (size_t rank = 0; rank < rank_count; rank++) {
        json_object_del(json_array_get(ranks, rank), "rows");
        json_object_del(json_array_get(ranks, rank), "places");
        if (!by_rank)
            json_object_del(json_array_get(ranks, rank), "stacks");
    }
    for (size_t i = 0; i < table.count; i++) {
        json_decref(table.hotspots[i].key);
        free(table.hotspots[i].shares);
    }
    free(table.hotspots);
    free(table.programs);
    free(table.has_program);
    json_decref(table.numbers);
    return failed ? -1 : 0;
}
