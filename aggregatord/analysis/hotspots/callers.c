#include "aggregatord/analysis/hotspots/callers.h"

#include "aggregatord/analysis/views/json.h"
#include "proto/segment_paths.h"

enum { STACK_FRAME, STACK_SECONDS };

static size_t row_at(const json_t *array, size_t index)
{
    return (size_t)json_integer_value(json_array_get(array, index));
}

/* The frames of a stack, from the innermost, whose row counts from 1. Returns their number. */
static size_t frames_of(const json_t *frames, size_t row, json_t *path[PATH_DEPTH_MOST])
{
    size_t depth = 0;
    for (json_t *frame; depth < PATH_DEPTH_MOST && (frame = json_array_get(frames, row - 1));
         row = row_at(frame, FRAME_CALLER))
        path[depth++] = frame;
    return depth;
}

/* Null for a frame with no name. */
static json_t *entry_of(json_t *functions, const json_t *frame)
{
    json_t *name = json_array_get(frame, FRAME_FUNCTION),
           *module = json_array_get(frame, FRAME_MODULE);
    if (!json_is_string(name))
        return json_null();
    json_t *key = json_sprintf("%" JSON_INTEGER_FORMAT " %s", json_integer_value(module),
                               json_string_value(name));
    if (!json_object_get(functions, json_string_value(key)))
        json_object_set_new(functions, json_string_value(key),
                            json_pack("{sO sO sf s{}}", "function", name, "module_row", module,
                                      "callees_s", 0.0, "callers"));
    json_t *entry = json_object_get(functions, json_string_value(key));
    json_decref(key);
    return entry;
}

/* A recursive function counts once, and is not its own caller. */
static int add_stack(json_t *functions, json_t *const *path, size_t depth, double time_s)
{
    json_t *entries[PATH_DEPTH_MOST];
    for (size_t i = 0; i < depth; i++)
        if (!(entries[i] = entry_of(functions, path[i])))
            return -1;
    int result = 0;
    for (size_t i = 0; i < depth; i++) {
        size_t first = 0, caller = i + 1;
        while (entries[first] != entries[i])
            first++;
        while (caller < depth && (entries[caller] == entries[i] ||
                                  !json_is_true(json_array_get(path[caller], FRAME_HAS_SYMBOL))))
            caller++;
        if (first < i || json_is_null(entries[i]))
            continue;
        result |= i > 0 ? object_add_real(entries[i], "callees_s", time_s) : 0;
        if (caller < depth)
            result |= object_add_real(
                json_object_get(entries[i], "callers"),
                json_string_value(json_array_get(path[caller], FRAME_FUNCTION)), time_s);
    }
    return result;
}

/* Over all ranks, by the innermost frame's row. NULL when out of memory. */
static double *seconds_by_frame(const json_t *report, size_t frames)
{
    double *seconds = calloc(frames + 1, sizeof *seconds);
    size_t r, s;
    const json_t *rank, *stack;
    json_array_foreach(seconds ? json_object_get(report, "hotspot_ranks") : NULL, r, rank)
        json_array_foreach(json_object_get(rank, "stacks"), s, stack) {
            const size_t row = row_at(stack, STACK_FRAME);
            seconds[row <= frames ? row : 0] +=
                json_number_value(json_array_get(stack, STACK_SECONDS));
        }
    return seconds;
}

json_t *callers_by_function(const json_t *report, double *cut_share)
{
    const json_t *frames = json_object_get(report, "hotspot_frames");
    double *seconds = seconds_by_frame(report, json_array_size(frames)), all_s = 0, cut_s = 0;
    json_t *functions = seconds ? json_object() : NULL;
    for (size_t row = 0; functions && row <= json_array_size(frames); row++) {
        json_t *path[PATH_DEPTH_MOST];
        const size_t depth = seconds[row] > 0 ? frames_of(frames, row, path) : 0;
        all_s += seconds[row];
        if (depth == 0 || !json_is_integer(json_array_get(path[depth - 1], FRAME_MODULE)))
            cut_s += seconds[row];
        if (add_stack(functions, path, depth, seconds[row]) != 0) {
            json_decref(functions);
            functions = NULL;
        }
    }
    free(seconds);
    *cut_share = all_s > 0 ? cut_s / all_s : NAN;
    return functions;
}

int callers_spell_out(const json_t *report)
{
    const json_t *frames = json_object_get(report, "hotspot_frames");
    int result = 0;
    size_t r, s;
    json_t *rank, *stack;
    json_array_foreach(json_object_get(report, "hotspot_ranks"), r, rank)
        json_array_foreach(json_object_get(rank, "stacks"), s, stack) {
            json_t *path[PATH_DEPTH_MOST];
            const size_t depth = frames_of(frames, row_at(stack, STACK_FRAME), path);
            json_array_remove(stack, STACK_FRAME);
            for (size_t i = 0; i < depth; i++)
                result |= json_array_append(stack, json_array_get(path[i], FRAME_FUNCTION));
        }
    return result;
}
