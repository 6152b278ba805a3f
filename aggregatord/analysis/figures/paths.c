#include "aggregatord/analysis/figures/paths.h"

#include "aggregatord/analysis/figures/stacks.h"
#include "aggregatord/analysis/model/instant_note.h"
#include "common/saturating.h"
#include "common/text.h"
#include "proto/codec.h"

#include <string.h>

/* Of a site's time, what rounding may leave. */
#define RESIDUE_SHARE 1e-6

/* A part's texts last only until the next is decoded. */
static bool keep_text(struct paths *paths, const char **text)
{
    char *copy = *text && **text ? arena_take(&paths->texts, strlen(*text) + 1) : NULL;
    const bool was_empty = !*text || !**text;
    *text = copy ? memcpy(copy, *text, strlen(*text) + 1) : NULL;
    return copy || was_empty;
}

uint64_t path_frame_digest(const struct path_frame *frame)
{
    if (frame->module)
        return breakdowns_key_of_module(frame->module, frame->build_id);
    return frame->file ? text_hash(text_hash(TEXT_HASH_START, frame->file), frame->function) : 0;
}

/* Its row plus 1, or 0 when out of memory. */
static uint32_t add_frame(struct paths *paths, struct path_frame frame)
{
    const uint32_t count = paths->frame_keys.count;
    const uint64_t digest = path_frame_digest(&frame);
    const uint32_t row =
        ARRAY_RESERVE(paths->frames, count, 1)
            ? key_index_of(&paths->frame_keys, digest, (uint64_t)frame.caller << 32 ^ frame.offset)
            : KEY_INDEX_FAILED;
    if (row == count && !(keep_text(paths, &frame.module) && keep_text(paths, &frame.build_id) &&
                          keep_text(paths, &frame.file) && keep_text(paths, &frame.function)))
        return 0;
    if (row == count)
        paths->frames[row] = frame;
    return row == KEY_INDEX_FAILED ? 0 : row + 1;
}

/* NULL when out of memory. */
static struct path *path_of(struct paths *paths, const struct breakdown_row *site, uint32_t frame)
{
    const uint32_t row = ARRAY_RESERVE(paths->rows, paths->count, 1)
                             ? key_index_of(&paths->path_keys, (uintptr_t)site, frame)
                             : KEY_INDEX_FAILED;
    if (row == paths->count)
        paths->rows[paths->count++] = (struct path){site->key.function, frame, .site = site};
    return row == KEY_INDEX_FAILED ? NULL : &paths->rows[row];
}

struct path_frame path_frame_at(const Wire__Frames *table, const Wire__Modules *modules, size_t row)
{
    const int32_t module = table->module[row];
    struct path_frame frame = {.caller = table->caller[row], .offset = table->offset[row]};
    if (module >= 0) {
        frame.module = modules->path[module];
        frame.build_id = modules->build_id[module];
    } else if (*table->file[row]) {
        frame.file = table->file[row];
        frame.function = table->function[row];
    }
    return frame;
}

/* `rows` has the run's row of each of the part's frames. */
static bool add_notes(struct paths *paths, const struct figures *figures,
                      const struct breakdowns *breakdowns, const struct placed_part *placed,
                      const Wire__Paths *own, const uint32_t *rows)
{
    const struct waits *waits = &figures->waits;
    for (size_t n = BISECT(i, 0, waits->note_count, waits->notes[i].member->placed < placed);
         n < waits->note_count && waits->notes[n].member->placed == placed; n++) {
        const struct instant_note *note = &waits->notes[n];
        const uint32_t row = note->row < own->n_of_instant ? rows[own->of_instant[note->row]] : 0;
        const struct path_frame *frame = row ? &paths->frames[row - 1] : NULL;
        const struct breakdown_row *site =
            note->weight_s > 0 && frame && frame->module
                ? breakdowns_find_site(breakdowns, NOTE_VALUE(note, function), frame->module,
                                       frame->build_id, frame->offset)
                : NULL;
        struct path *path = site ? path_of(paths, site, row) : NULL;
        if (site && !path)
            return false;
        if (path) {
            time_split_add_part(&path->split, note->part, note->weight_s);
            path->samples++;
        }
    }
    return true;
}

static bool add_stacks(struct paths *paths, const struct rank_figures *rank,
                       const Wire__Detail *detail, uint32_t member, const uint32_t *rows)
{
    const struct rank_stacks own = stacks_of(detail, member);
    if (!rank || own.first == own.end)
        return true;
    const bool is_slowest = rank == paths->slowest;
    const bool is_peer = !is_slowest && paths->slowest && rank->program == paths->slowest->program;
    paths->stack_ranks++;
    paths->peer_count += is_peer;
    paths->has_slowest |= is_slowest;
    const Wire__Stacks *table = detail->breakdowns->paths->stacks;
    for (size_t i = own.first; i < own.end + (own.missed_s > 0); i++) {
        const uint32_t frame = i < own.end ? rows[table->path[i]] : 0;
        const uint64_t samples = i < own.end ? table->samples[i] : 0;
        const uint32_t row = ARRAY_RESERVE(paths->compute, paths->compute_count, 1)
                                 ? key_index_of(&paths->compute_keys, frame, 0)
                                 : KEY_INDEX_FAILED;
        if (row == KEY_INDEX_FAILED)
            return false;
        if (row == paths->compute_count)
            paths->compute[paths->compute_count++] = (struct compute_path){.frame = frame};
        struct compute_path *path = &paths->compute[row];
        const double time_s = i < own.end ? own.sample_s * (double)samples : own.missed_s;
        path->samples = saturating_sum(path->samples, samples);
        path->time_s += time_s;
        path->slowest_s += is_slowest ? time_s : 0;
        path->peers_s += is_peer ? time_s : 0;
    }
    return true;
}

static bool add_placed(struct paths *paths, const struct figures *figures,
                       const struct breakdowns *breakdowns, const struct placed_part *placed,
                       struct codec *codec)
{
    const uint32_t ranks = placed_part_kept_ranks(placed, figures);
    if (!placed->part->frame.bytes || ranks == 0)
        return true;
    const Wire__Record *record =
        codec_decode_record(codec, &placed->part->frame, &(struct error){""});
    const Wire__Paths *own =
        record && record->detail->breakdowns ? record->detail->breakdowns->paths : NULL;
    if (!own)
        return record;
    paths->ranks += ranks;
    uint32_t *rows = calloc(own->frames->n_caller + 1, sizeof *rows);
    bool has_memory = rows;
    for (size_t i = 0; has_memory && i < own->frames->n_caller; i++) {
        struct path_frame frame = path_frame_at(own->frames, own->modules, i);
        frame.caller = rows[frame.caller];
        rows[i + 1] = add_frame(paths, frame);
        has_memory = rows[i + 1] != 0;
    }
    has_memory = has_memory && add_notes(paths, figures, breakdowns, placed, own, rows);
    for (uint32_t member = 0; member < placed->member_count && member < record->totals->n_rank;
         member++)
        has_memory = has_memory && add_stacks(paths, placed_part_rank(placed, figures, member),
                                              record->detail, member, rows);
    free(rows);
    return has_memory;
}

/* The site's time that no sample stands for goes to a path of the site alone. */
static bool add_rest(struct paths *paths, const struct breakdown_row *site, double time_s)
{
    const uint32_t unknown = site->name ? add_frame(paths, (struct path_frame){0}) : 0;
    const uint32_t frame =
        unknown ? add_frame(paths, (struct path_frame){unknown, site->key.value, site->name,
                                                       .build_id = site->build_id})
                : 0;
    struct path *path = frame || !site->name ? path_of(paths, site, frame) : NULL;
    if (path)
        time_split_add(&path->split, time_split_unsampled(site->key.function, time_s));
    return path;
}

static int by_site(const void *left, const void *right)
{
    return ORDER(((const struct path *)left)->site, ((const struct path *)right)->site);
}

/* Stretches or shrinks the samples of each site to its time, as its split is. They are not
 * stretched if that may hold the time of other threads, or of a call that has not returned. */
static bool fit_to_sites(struct paths *paths, const struct breakdown *sites,
                         const struct figures *figures)
{
    const size_t sampled = paths->count;
    const bool may_stretch = figures->state == RUN_FINISHED && !figures->group.other_thread_calls;
    if (sampled)
        qsort(paths->rows, sampled, sizeof *paths->rows, by_site);
    key_index_clear(&paths->path_keys);
    bool has_memory = true;
    for (size_t p = 0; p < sampled; p++)
        has_memory &= key_index_of(&paths->path_keys, (uintptr_t)paths->rows[p].site,
                                   paths->rows[p].frame) == p;
    for (size_t s = 0; has_memory && s < sites->count; s++) {
        const struct breakdown_row *site = sites->rows[s];
        const size_t first = BISECT(i, 0, sampled, paths->rows[i].site < site);
        size_t end = first;
        double sampled_s = 0, samples = 0;
        for (; end < sampled && paths->rows[end].site == site; end++) {
            sampled_s += time_split_sum(paths->rows[end].split);
            samples += paths->rows[end].samples;
        }
        const double factor =
            samples ? fmin(site->time_s.sum / sampled_s, may_stretch ? most_stretch(samples) : 1)
                    : 0;
        for (size_t p = first; p < end; p++)
            paths->rows[p].split = time_split_scaled(paths->rows[p].split, factor);
        const double rest_s = site->time_s.sum - factor * sampled_s;
        if (function_class(site->key.function) != CLASS_LIFECYCLE &&
            rest_s > RESIDUE_SHARE * site->time_s.sum)
            has_memory = add_rest(paths, site, rest_s);
    }
    return has_memory;
}

static int most_time_first(const void *left, const void *right)
{
    const struct path *a = left, *b = right;
    const double a_s = time_split_sum(a->split), b_s = time_split_sum(b->split);
    return a_s != b_s                   ? ORDER(b_s, a_s)
           : a->function != b->function ? ORDER(a->function, b->function)
                                        : ORDER(a->frame, b->frame);
}

static int most_compute_first(const void *left, const void *right)
{
    const struct compute_path *a = left, *b = right;
    return a->time_s != b->time_s ? ORDER(b->time_s, a->time_s) : ORDER(a->frame, b->frame);
}

struct paths *paths_create(const struct figures *figures, const struct breakdowns *breakdowns,
                           const struct rank_figures *slowest)
{
    struct paths *paths = calloc(1, sizeof *paths);
    struct codec *codec = paths ? codec_create(&(struct error){""}) : NULL;
    bool has_memory = codec;
    if (has_memory)
        paths->slowest = slowest;
    for (size_t s = 0; has_memory && s < figures->membership->placed_count; s++)
        has_memory =
            add_placed(paths, figures, breakdowns, &figures->membership->placed_parts[s], codec);
    codec_destroy(codec);
    if (!has_memory || !fit_to_sites(paths, &breakdowns->by[BY_SITE], figures)) {
        paths_destroy(paths);
        return NULL;
    }
    if (paths->count)
        qsort(paths->rows, paths->count, sizeof *paths->rows, most_time_first);
    if (paths->compute_count)
        qsort(paths->compute, paths->compute_count, sizeof *paths->compute, most_compute_first);
    if (!paths->has_slowest || paths->peer_count == 0)
        paths->slowest = NULL;
    return paths;
}

void paths_destroy(struct paths *paths)
{
    if (!paths)
        return;
    key_index_clear(&paths->frame_keys);
    key_index_clear(&paths->path_keys);
    key_index_clear(&paths->compute_keys);
    arena_empty(&paths->texts);
    free(paths->compute);
    free(paths->frames);
    free(paths->rows);
    free(paths);
}
