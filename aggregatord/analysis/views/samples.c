/* samples.c - the view of hotspots: each rank's samples, for hotspots/by_function.h. Only the
 * user's side has the files that tell which places are one function, so no sum or spread over ranks
 * can be made here, and the rows of the table are made there. */
#include "aggregatord/analysis/views/rows.h"

#include "aggregatord/analysis/figures/functions.h"
#include "aggregatord/analysis/figures/stacks.h"
#include "aggregatord/analysis/notes/sampling.h"
#include "aggregatord/analysis/views/unsampled.h"
#include "common/key_index.h"
#include "proto/codec.h"
#include "proto/function.h"
#include "proto/segment_paths.h"

#include <string.h>

enum { MOST_RANKS = 1024, MOST_PLACES = 256 * 1024 };

/* Counters that cover less of the window do not describe it. */
#define COVERED_SHARE 0.9

/* How the shared libraries' names begin. */
static const char *const mpi_libraries[] = {
    "libmpi.",     "libmpi_", "libmpich",  "libmpifort", "libmpicxx", "libmpiwatch.", "libopen-pal",
    "libopen-rte", "mca_",    "libmca_",   "libpmi",     "libucp.",   "libuct",       "libucs.",
    "libfabric.",  "libpsm",  "libhcoll.", "libucc.",    NULL};
static const char *const openmp_libraries[] = {
    "libgomp", "libomp.", "libomp-", "libiomp5", "libmpiwatch-openmp.", NULL};

struct chosen {
    const struct rank_figures *rank;
    struct sampled_rank times;
    json_t *places; /* NULL if its records have no room for samples */
    json_t *stacks; /* NULL if it has none */
};

struct gathering {
    const struct figures *figures;
    struct chosen *ranks;   /* one for each of the figures' ranks; `rank` is NULL unless chosen */
    json_t *modules;        /* in the answer */
    json_t *module_numbers; /* their rows, by build id or path */
    json_t *frames;         /* in the answer */
    struct key_index frame_keys;
};

static bool is_among(const char *path, const char *const *names)
{
    for (const char *file = basename(path); *names; names++)
        if (strncmp(file, *names, strlen(*names)) == 0)
            return strstr(file, ".so") != NULL;
    return false;
}

/* Evenly spaced ones, and the slowest. */
static void choose(struct gathering *gathering)
{
    const struct figures *figures = gathering->figures;
    uint64_t count = 0, places = 0;
    const struct rank_figures *slowest = sampling_slowest_rank(figures);
    for (const struct rank_figures *rank = figures->ranks;
         rank < figures->ranks + figures->group.ranks; rank++)
        if (is_sampled(rank)) {
            count++;
            places += sampling_of(rank).places;
        }
    const double share = fmin((double)MOST_RANKS / (double)count, MOST_PLACES / (double)places);
    double credit = 1;
    for (uint32_t i = 0; i < figures->group.ranks; i++) {
        const struct rank_figures *rank = &figures->ranks[i];
        if (!is_sampled(rank))
            continue;
        if (credit >= 1 || rank == slowest)
            gathering->ranks[i].rank = rank;
        credit += fmin(share, 1) - (credit >= 1);
    }
}

static struct chosen *chosen_of(const struct gathering *gathering, const struct placed_part *placed,
                                uint32_t row)
{
    const struct figures *figures = gathering->figures;
    const struct part_rank *newest =
        membership_find(figures->membership, placed->members[row].rank);
    const struct rank_figures *rank = figures->kept[newest - figures->membership->members];
    struct chosen *chosen = rank ? &gathering->ranks[rank - figures->ranks] : NULL;
    return chosen && chosen->rank ? chosen : NULL;
}

/* Nodes may have the same build under different paths. Null for no module. */
static json_t *module_number(struct gathering *gathering, const Wire__Modules *modules, int32_t row)
{
    if (row < 0)
        return json_null();
    const char *path = modules->path[row], *id = modules->build_id[row];
    const char *key = *id && *id != '?' ? id : path;
    if (!json_object_get(gathering->module_numbers, key) &&
        (json_object_set_new(gathering->module_numbers, key,
                             count(json_array_size(gathering->modules))) != 0 ||
         json_array_append_new(gathering->modules,
                               OBJECT({"module", text(path)}, {"build_id", text(id)})) != 0))
        return NULL;
    return json_object_get(gathering->module_numbers, key);
}

static int add_samples(struct gathering *gathering, const struct placed_part *placed,
                       const Wire__Detail *detail)
{
    const Wire__Samples *samples = detail->breakdowns->samples;
    const Wire__Modules *modules = detail->breakdowns->sampled_modules;
    for (size_t i = 0; i < samples->n_member; i++) {
        struct chosen *chosen = chosen_of(gathering, placed, samples->member[i]);
        if (!chosen)
            continue;
        const double period_s = seconds_of(detail->sampling->period_ns[samples->member[i]]);
        const struct thread_times own = {period_s * (double)samples->main[i],
                                         period_s * (double)samples->others[i]};
        const char *path = samples->module[i] < 0 ? "" : modules->path[samples->module[i]];
        struct thread_times *sum = is_among(path, mpi_libraries)      ? &chosen->times.mpi_library
                                   : is_among(path, openmp_libraries) ? &chosen->times.openmp
                                                                      : &chosen->times.code;
        sum->main_s += own.main_s;
        sum->others_s += own.others_s;
        if (sum == &chosen->times.code &&
            json_array_append_new(chosen->places,
                                  json_pack("[OIff]",
                                            module_number(gathering, modules, samples->module[i]),
                                            (json_int_t)(samples->offset[i] & INT64_MAX),
                                            own.main_s, own.others_s)) != 0)
            return -1;
    }
    return 0;
}

/* The answer's row of a frame, counted from 1 as the part's `row` is; 0 when out of memory.
 * `rows` has those that are known. A frame of an OpenMP runtime counts as its caller. */
static uint32_t frame_number(struct gathering *gathering, const Wire__Paths *paths, uint32_t *rows,
                             uint32_t row)
{
    uint32_t unlisted[PATH_DEPTH_MOST], depth = 0;
    for (; row && !rows[row] && depth < PATH_DEPTH_MOST; row = paths->frames->caller[row - 1])
        unlisted[depth++] = row;
    uint32_t number = rows[row];
    while (depth > 0) {
        row = unlisted[--depth];
        const int32_t file = paths->frames->module[row - 1];
        if (number && file >= 0 && is_among(paths->modules->path[file], openmp_libraries)) {
            rows[row] = number;
            continue;
        }
        json_t *module = module_number(gathering, paths->modules, file);
        const uint32_t address = paths->frames->offset[row - 1];
        const uint32_t index =
            key_index_of(&gathering->frame_keys,
                         json_is_integer(module) ? (uint64_t)json_integer_value(module) + 1 : 0,
                         (uint64_t)number << 32 | address);
        if (index == KEY_INDEX_FAILED ||
            (index == json_array_size(gathering->frames) &&
             json_array_append_new(gathering->frames, json_pack("[IOI]", (json_int_t)number, module,
                                                                (json_int_t)address)) != 0))
            return 0;
        number = rows[row] = index + 1;
    }
    return number;
}

/* Unlike samples, a rank's stacks count from MPI_Init, so only those of its newest part do. */
static int add_stacks(struct gathering *gathering, const struct placed_part *placed,
                      const Wire__Detail *detail)
{
    const Wire__Paths *paths = detail->breakdowns->paths;
    if (!paths || !paths->stacks)
        return 0;
    uint32_t *rows = calloc(paths->frames->n_caller + 1, sizeof *rows);
    bool has_memory = rows;
    for (uint32_t member = 0; has_memory && member < placed->member_count; member++) {
        struct chosen *chosen = chosen_of(gathering, placed, member);
        const struct rank_stacks own = stacks_of(detail, member);
        if (!chosen || chosen->rank->member->placed != placed || own.first == own.end)
            continue;
        chosen->stacks = own.missed_s > 0 ? json_pack("[[if]]", 0, own.missed_s) : json_array();
        for (size_t i = own.first; has_memory && i < own.end; i++) {
            const uint32_t path = paths->stacks->path[i];
            const uint32_t number = frame_number(gathering, paths, rows, path);
            has_memory = (number || !path) &&
                         json_array_append_new(
                             chosen->stacks,
                             json_pack("[If]", (json_int_t)number,
                                       own.sample_s * (double)paths->stacks->samples[i])) == 0;
        }
    }
    free(rows);
    return has_memory ? 0 : -1;
}

static int add_placed(struct gathering *gathering, const struct placed_part *placed,
                      struct codec *codec)
{
    bool wanted = false;
    for (uint32_t row = 0; row < placed->member_count; row++)
        wanted |= chosen_of(gathering, placed, row) != NULL;
    if (!wanted || !placed->part->frame.bytes || !placed->part->detail->detail->sampling)
        return 0;
    struct error err;
    const Wire__Record *record = codec_decode_record(codec, &placed->part->frame, &err);
    if (!record)
        return -1;
    const Wire__Detail *detail = record->detail;
    if (!detail->breakdowns || !detail->breakdowns->samples ||
        record->totals->n_rank != placed->member_count)
        return 0;
    for (uint32_t row = 0; row < placed->member_count; row++) {
        struct chosen *chosen = chosen_of(gathering, placed, row);
        if (chosen && !chosen->places && !(chosen->places = json_array()))
            return -1;
        if (chosen)
            chosen->times.sampled_share += seconds_of(detail->sampling->sampled_ns[row]);
    }
    return add_samples(gathering, placed, detail) | add_stacks(gathering, placed, detail);
}

static double openmp_idle_s(const Wire__Record *record, size_t row)
{
    const Wire__Openmp *openmp = record->openmp;
    if (!openmp || !openmp->threads[row] || openmp->gap[row])
        return NAN;
    const double threads = openmp->threads[row];
    return threads * seconds_of(openmp->idle_ns[row]) +
           (threads - 1) * seconds_of(record->totals->window_ns[row] - openmp->parallel_ns[row]);
}

/* All as of the rank's last detail. Until now, `sampled_share` has held seconds. */
static struct sampled_rank times_of(const struct chosen *chosen)
{
    const struct part_rank *member = chosen->rank->member;
    const Wire__Record *record = member->placed->part->detail;
    const size_t row = member->detail_row;
    const struct rank_counters *counters = &chosen->rank->counters;
    const struct rank_sampling sampling = sampling_of(chosen->rank);
    const double window_s = seconds_of(record->totals->window_ns[row]);
    const double main_cpu_s =
        counters->covered_s >= COVERED_SHARE * window_s ? counters->main_cpu_s : NAN;
    struct sampled_rank times = chosen->times;
    times.compute_s = window_s - seconds_of(record->totals->mpi_ns[row]);
    times.sampled_share = fmin(times.sampled_share / window_s, 1);
    times.in_mpi = (struct thread_times){sampling.main_in_mpi_s, sampling.others_in_mpi_s};
    times.cpu =
        (struct thread_times){main_cpu_s, seconds_of(record->totals->cpu_ns[row]) - main_cpu_s -
                                              fmax(window_s - counters->covered_s, 0)};
    times.blocked_s = counters->blocked_s;
    times.blocked_max_s = counters->blocked_max_s;
    times.core_wait_s = counters->core_wait_s;
    times.openmp_idle_s = openmp_idle_s(record, row);
    return times;
}

/* Takes the rows, as array_with does. */
static json_t *with_row(json_t *rows, const char *kind, const char *name, struct thread_times times)
{
    return times.main_s + times.others_s > 0
               ? array_with(rows, json_pack("[ssff]", kind, name, times.main_s, times.others_s))
               : rows;
}

/* The table has all threads together, so each function gets the main thread's share of them all. */
static json_t *mpi_rows(const struct part_rank *member)
{
    const Wire__Functions *table = part_rank_detail(member)->functions;
    const Wire__Totals *totals = member->placed->part->detail->totals;
    double all_s = 0;
    for (size_t i = 0; i < table->n_member; i++)
        if (table->member[i] == member->detail_row &&
            function_class(table->function[i]) != CLASS_LIFECYCLE)
            all_s += seconds_of(table->time_ns[i]);
    const double share = fmin(seconds_of(totals->mpi_ns[member->detail_row]) / all_s, 1);
    json_t *rows = json_array();
    for (size_t i = 0; i < table->n_member; i++) {
        const double time_s = seconds_of(table->time_ns[i]);
        if (table->member[i] == member->detail_row &&
            function_class(table->function[i]) != CLASS_LIFECYCLE)
            rows = with_row(rows, "mpi", function_row(table->function[i]).name,
                            (struct thread_times){share * time_s, (1 - share) * time_s});
    }
    return rows;
}

static json_t *rank_json(const struct figures *figures, const struct chosen *chosen)
{
    const struct rank_figures *rank = chosen->rank;
    const struct sampled_rank times = times_of(chosen);
    const struct unsampled rest = unsampled_of(&times);
    json_t *rows = mpi_rows(rank->member);
    for (size_t i = 0; i < UNSAMPLED_ROWS; i++)
        rows = with_row(rows, unsampled_labels[i].kind, unsampled_labels[i].name, rest.rows[i]);
    return OBJECT(
        {"rank", count(rank->rank)}, {"program", text(figures->programs[rank->program].name)},
        {"compute_s", real(times.compute_s)}, {"sampled_pct", real(100 * times.sampled_share)},
        {"lost_samples", rounded(sampling_of(rank).lost_samples)},
        {"period_s", real(sampling_of(rank).period_s)}, {"rows", rows},
        {"places", json_incref(chosen->places)},
        {"stacks", chosen->stacks ? json_incref(chosen->stacks) : json_null()});
}

static int gather(struct gathering *gathering, json_t *ranks)
{
    const struct figures *figures = gathering->figures;
    struct error err;
    struct codec *codec = codec_create(&err);
    int failed = !codec;
    choose(gathering);
    for (size_t s = 0; !failed && s < figures->membership->placed_count; s++)
        failed = add_placed(gathering, &figures->membership->placed_parts[s], codec);
    codec_destroy(codec);
    for (uint32_t i = 0; i < figures->group.ranks; i++) {
        if (!failed && gathering->ranks[i].places)
            failed = json_array_append_new(ranks, rank_json(figures, &gathering->ranks[i]));
        json_decref(gathering->ranks[i].places);
        json_decref(gathering->ranks[i].stacks);
    }
    return failed;
}

static json_t *build_samples(const struct analysis *analysis)
{
    struct error err;
    const struct figures *figures = analysis->figures;
    struct gathering gathering = {figures,
                                  rows_create(figures->group.ranks, sizeof(struct chosen), &err),
                                  json_array(), json_object(), .frames = json_array()};
    json_t *ranks = json_array();
    if (!gathering.ranks || gather(&gathering, ranks) != 0) {
        json_decref(ranks);
        ranks = NULL;
    }
    free(gathering.ranks);
    json_decref(gathering.module_numbers);
    key_index_clear(&gathering.frame_keys);
    return OBJECT({"hotspot_ranks", ranks}, {"hotspot_modules", gathering.modules},
                  {"hotspot_frames", gathering.frames});
}

// clang-format off
#define FUNCTION COLUMN("=function", "Function", UNIT_ID)
#define MODULE COLUMN("=module", "Module", UNIT_TEXT, SHOW_IF_KNOWN)
#define HOTTEST_LINE COLUMN("=line", "Hottest line", UNIT_TEXT, SHOW_IF_KNOWN)
#define TIME COLUMN("time_s", "Time", UNIT_SECONDS)
#define SHARE COLUMN("time_pct", "Share", UNIT_PERCENT)
#define INCLUSIVE COLUMN("inclusive_s", "With callees", UNIT_SECONDS)
#define OWN COLUMN("main_s", "Own", UNIT_SECONDS)
#define CALLED_FROM COLUMN("=called_from", "Called from", UNIT_TEXT, SHOW_IF_KNOWN)
#define PAGE_CALLED_FROM COLUMN("called_from", "Called from", UNIT_TEXT, SHOW_IF_KNOWN)

const struct view hotspots_view = {
    "hotspots", "hotspot_ranks hotspot_modules hotspot_frames", build_samples,
    .needs = NEEDS_BREAKDOWNS,
    .in_page = true, .whole_run_only = true,
    .tables = VIEW_TABLES({
        "hotspots", COLUMNS({.key = "function"}, {.key = "kind"}, {.key = "module"},
                            {.key = "file"}, {.key = "line"}, TIME, SHARE, {.key = "main_s"},
                            TIME_SPREAD_COLUMNS(AS_COLUMN, NULL), {.key = "slowest_extra_s"},
                            INCLUSIVE, {.key = "called_from"}),
        .notes_key = "hotspot_notes",
        /* aggctl writes the caption, which counts the ranks. */
        .text = {.columns = COLUMNS(FUNCTION, MODULE, HOTTEST_LINE, SHARE, TIME,
                     {"main_s", "Main thread", UNIT_SECONDS, SHOW_IF_UNLIKE_PREVIOUS}, CALLED_FROM),
                 .extremes_caption = "Time of one rank",
                 .extremes = COLUMNS(FUNCTION, {"ranks", "Ranks", UNIT_COUNT, SHOW_IF_VARIED},
                                     EXTREMES("", "Min", "mean_s"))},
        .page = {"Hotspots", "Sums over the threads of the sampled ranks.",
                 .barred_key = "time_s", COLUMNS(
            COLUMN("function", "Function"), MODULE, HOTTEST_LINE, TIME, SHARE, PAGE_CALLED_FROM,
            COLUMN("min_s", "Least in one rank", UNIT_RANK_SECONDS), PAGE_LONGEST,
            COLUMN("=slowest_extra_s", "More on the slowest", UNIT_SECONDS))}}, {
        "inclusive", COLUMNS({.key = "function"}, {.key = "module"}, INCLUSIVE, OWN,
                             {.key = "called_from"}),
        .notes_key = "inclusive_notes",
        .text = {"Compute by function with what it calls, summed over the sampled main threads",
                 .columns = COLUMNS(FUNCTION, MODULE, INCLUSIVE, OWN, CALLED_FROM)},
        .page = {"Functions with what they call", "Compute, summed over the sampled main threads.",
                 .barred_key = "inclusive_s",
                 COLUMNS(COLUMN("function", "Function"), MODULE, INCLUSIVE, OWN, PAGE_CALLED_FROM)}}),
};
// clang-format on
