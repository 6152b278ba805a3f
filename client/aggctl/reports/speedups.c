#include "client/aggctl/reports/speedups.h"

#include "aggregatord/analysis/projection/what_if.h"
#include "client/aggctl/text/field.h"
#include "common/sentence.h"
#include "common/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { NAMES_LISTED = 5 };

#define LEAST_SAMPLED_PCT 90 /* with less, a rank's functions would seem shorter than they are */

/* The name ends at the last '=', since an operator's may have one. */
static int add_speedup(struct speedups *speedups, const char *typed, struct error *err)
{
    const char *equals = strrchr(typed, '=');
    if (!equals && speedups->of_all)
        return error_set(err, "the speed-up of all compute is given twice");
    if (!equals) {
        speedups->of_all = typed;
        return 0;
    }
    struct speedup *speedup = &speedups->of_functions[speedups->count++];
    const char *name = text_skip_space(typed);
    snprintf(speedup->name, sizeof speedup->name, "%.*s", (int)(equals - name), name);
    if (!*text_trim(speedup->name))
        return error_set(err, "'%s' names no function; write FUNCTION=X", mention(typed).text);
    return what_if_parse_times(equals + 1, &speedup->times, err);
}

int speedups_parse(struct speedups *speedups, const struct option_texts *typed, struct error *err)
{
    for (size_t i = 0; i < typed->count; i++)
        if (add_speedup(speedups, typed->items[i], err) != 0)
            return -1;
    return 0;
}

/* NULL for a row that is not a named function of the application. */
static const char *function_of(const json_t *row)
{
    const char *function = field_text(row, "function");
    return *function && strcmp(field_text(row, "kind"), "code") == 0 ? function : NULL;
}

enum likeness { LIKE_EXACT, LIKE_IN_ANY_CASE, LIKE_WITHOUT_SCOPE, LIKE_NONE };

static enum likeness likeness_of(const char *function, const char *name)
{
    if (strcasecmp(function, name) == 0)
        return strcmp(function, name) == 0 ? LIKE_EXACT : LIKE_IN_ANY_CASE;
    for (const char *scope = function; (scope = strstr(scope, "::")); scope += 2)
        if (strcasecmp(scope + 2, name) == 0)
            return LIKE_WITHOUT_SCOPE;
    return LIKE_NONE;
}

static int refuse_name(const json_t *rows, const char *name, struct error *err)
{
    struct sentence names = {""};
    for (size_t i = 0, listed = 0; i < json_array_size(rows) && listed < NAMES_LISTED; i++) {
        const char *function = function_of(json_array_get(rows, i));
        if (function)
            sentence_add(&names, "%s%s", listed++ ? ", " : "; the longest are ",
                         mention(function).text);
    }
    return error_set(err, "no function '%s' of the application was sampled%s (--view hotspots)",
                     mention(name).text, names.text);
}

static int find_function(struct speedup *speedup, const json_t *rows, struct error *err)
{
    enum likeness best = LIKE_NONE;
    const char *rival = NULL;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const char *function = function_of(json_array_get(rows, i));
        const enum likeness likeness = function ? likeness_of(function, speedup->name) : LIKE_NONE;
        if (likeness < best) {
            best = likeness;
            speedup->function = function;
            rival = NULL;
        } else if (likeness == best && best != LIKE_NONE && !rival &&
                   strcmp(function, speedup->function) != 0) {
            rival = function;
        }
    }
    if (rival)
        return error_set(err, "'%s' could be %s or %s; give more of the name",
                         mention(speedup->name).text, mention(speedup->function).text,
                         mention(rival).text);
    return best == LIKE_NONE ? refuse_name(rows, speedup->name, err) : 0;
}

static bool is_in_main_thread(const json_t *rows, const char *name)
{
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const char *function = function_of(json_array_get(rows, i));
        const json_t *times = field_get(json_array_get(rows, i), "main_by_rank_s");
        if (!function || strcmp(function, name) != 0)
            continue;
        if (json_number_value(field_get(json_array_get(rows, i), "inclusive_s")) > 0)
            return true;
        for (size_t r = 0; r < json_array_size(times); r++)
            if (json_number_value(json_array_get(times, r)) > 0)
                return true;
    }
    return false;
}

static int find_functions(struct speedups *speedups, const json_t *rows, struct error *err)
{
    for (size_t s = 0; s < speedups->count; s++) {
        struct speedup *speedup = &speedups->of_functions[s];
        if (find_function(speedup, rows, err) != 0)
            return -1;
        if (!is_in_main_thread(rows, speedup->function))
            return error_set(err,
                             "%s was sampled only in other threads than the main one, so nothing "
                             "tells how long the run waits for it",
                             mention(speedup->function).text);
        for (const struct speedup *other = speedups->of_functions; other < speedup; other++)
            if (strcmp(other->function, speedup->function) == 0)
                return error_set(err, "the speed-up of %s is given twice",
                                 mention(speedup->function).text);
    }
    return 0;
}

/* NULL unless the function is one of those to speed up. */
static const struct speedup *speedup_of(const struct speedups *speedups, const char *function)
{
    for (size_t s = 0; function && s < speedups->count; s++)
        if (strcmp(function, speedups->of_functions[s].function) == 0)
            return &speedups->of_functions[s];
    return NULL;
}

/* A function's own time is from the more frequent samples, in a row for each module that defines
 * it. A stack counts for its innermost function that is named, unless it is that one's own. */
static struct faster_part part_of(const struct speedups *speedups, const json_t *rows,
                                  const json_t *rank, size_t index)
{
    struct faster_part part = {0};
    const double compute_s = json_number_value(field_get(rank, "compute_s"));
    size_t i;
    const json_t *row;
    json_array_foreach(rows, i, row) {
        const struct speedup *speedup = speedup_of(speedups, function_of(row));
        const json_t *own = json_array_get(field_get(row, "main_by_rank_s"), index);
        if (speedup)
            faster_part_add(&part, json_number_value(own), compute_s, speedup->times);
    }
    json_array_foreach(field_get(rank, "stacks"), i, row) {
        const struct speedup *speedup = NULL;
        size_t depth = 0;
        while (!speedup && ++depth < json_array_size(row))
            speedup = speedup_of(speedups, json_string_value(json_array_get(row, depth)));
        if (speedup && depth > 1)
            faster_part_add(&part, json_number_value(json_array_get(row, 0)), compute_s,
                            speedup->times);
    }
    return part;
}

static bool is_sampled(const json_t *rank)
{
    return json_number_value(field_get(rank, "sampled_pct")) >= LEAST_SAMPLED_PCT;
}

static char *parts_to_text(const struct faster_part *parts, const json_t *ranks)
{
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    for (size_t r = 0, written = 0; out && r < json_array_size(ranks); r++)
        if (is_sampled(json_array_get(ranks, r)))
            fprintf(out, "%s%" PRIu64 ":%.6g:%.6g", written++ ? "," : "",
                    field_count(json_array_get(ranks, r), "rank"), parts[r].share,
                    parts[r].share > 0 ? parts[r].times : 1);
    if (out && fclose(out) == 0)
        return text;
    free(text);
    return NULL;
}

char *speedups_to_parts(struct speedups *speedups, const json_t *report, struct error *err)
{
    const json_t *ranks = field_get(report, "hotspot_ranks"), *rows = field_get(report, "hotspots");
    bool has_samples = false;
    for (size_t r = 0; r < json_array_size(ranks); r++)
        has_samples |= is_sampled(json_array_get(ranks, r));
    if (!has_samples) {
        error_describe(
            err, "this run has too few samples of the ranks that change to give a function's "
                 "time; collect it with --hotspots, or speed up all compute with --speedup X");
        return NULL;
    }
    json_t *named = json_copy((json_t *)rows);
    json_array_extend(named, field_get(report, "inclusive"));
    const int found = find_functions(speedups, named, err);
    json_decref(named);
    if (found != 0)
        return NULL;
    struct faster_part *parts = calloc(json_array_size(ranks), sizeof *parts);
    for (size_t r = 0; parts && r < json_array_size(ranks); r++) {
        parts[r] = part_of(speedups, rows, json_array_get(ranks, r), r);
        speedups->has_callees |= field_get(json_array_get(ranks, r), "stacks") != NULL;
    }
    speedups->caveats = field_get(report, "inclusive_notes");
    char *text = parts ? parts_to_text(parts, ranks) : NULL;
    free(parts);
    if (!text)
        error_describe(err, "out of memory");
    return text;
}

int speedups_explain(const struct speedups *speedups, json_t *projection, struct error *err)
{
    for (size_t i = json_array_size(speedups->caveats); i-- > 0;)
        if (json_array_insert(field_get(projection, "assumptions"), 0,
                              json_array_get(speedups->caveats, i)) != 0)
            return error_set(err, "out of memory");
    for (size_t s = 0; s < speedups->count; s++) {
        const struct speedup *speedup = &speedups->of_functions[s];
        struct sentence sentence = {""};
        sentence_add(&sentence, "%s is %g times as fast, %s.", mention(speedup->function).text,
                     speedup->times,
                     speedups->has_callees ? "with the functions that it calls, but for MPI's"
                                           : "but not the functions that it calls");
        if (json_array_insert_new(field_get(projection, "assumptions"), s,
                                  json_string(sentence.text)) != 0)
            return error_set(err, "out of memory");
    }
    return 0;
}
