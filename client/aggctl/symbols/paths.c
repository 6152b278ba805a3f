#include "client/aggctl/symbols/paths.h"

#include "aggregatord/analysis/views/json.h"
#include "client/aggctl/symbols/leads.h"
#include "client/aggctl/symbols/sites.h"
#include "client/aggctl/text/table.h"

#include <stdlib.h>
#include <string.h>

/* A compiler may copy a line, so once a frame has one, its address is not part of the key. */
static json_t *key_of_place(const json_t *frame)
{
    if (field_get(frame, "line"))
        return json_sprintf("%s %s:%" PRIu64, field_text(frame, "caller"),
                            field_text(frame, "file"), field_count(frame, "line"));
    return json_sprintf("%s %s+%" PRIu64, field_text(frame, "module"),
                        field_text(frame, "build_id"), field_count(frame, "offset"));
}

static int share_frame(json_t *known, json_t *frames, size_t index, json_t *places)
{
    json_t *frame = json_array_get(frames, index);
    if (!field_get(frame, "module"))
        return 0;
    json_t *key = key_of_place(frame), *same = json_object_get(known, json_string_value(key));
    const int result = same ? json_array_set(frames, index, same)
                            : json_object_set(known, json_string_value(key), frame) |
                                  json_array_append(places, frame);
    json_decref(key);
    return result;
}

bool paths_is_libc(const char *module)
{
    return strncmp(basename(module), "libc.so", strlen("libc.so")) == 0;
}

/* Without the program's entry point and the C library's frames, which call main. */
static size_t own_places(const json_t *path)
{
    const json_t *places = field_get(path, "frames");
    const size_t all = json_array_size(places);
    size_t own = all > 2 && !json_is_true(field_get(path, "is_cut")) ? all - 1 : 0;
    while (own > 1 && paths_is_libc(field_text(json_array_get(places, own - 1), "module")))
        own--;
    return own && own < all - 1 ? own : all;
}

static int share_frames(json_t *known, const json_t *paths, json_t *places)
{
    int result = 0;
    for (size_t p = 0; result == 0 && p < json_array_size(paths); p++) {
        json_t *frames = field_get(json_array_get(paths, p), "frames");
        for (const size_t own = own_places(json_array_get(paths, p));
             json_array_size(frames) > own;)
            json_array_remove(frames, own);
        for (size_t f = 0; result == 0 && f < json_array_size(frames); f++)
            result = share_frame(known, frames, f, places);
    }
    return result;
}

int paths_list_places(json_t *report, json_t *places)
{
    json_t *known = json_object();
    const int result = known ? share_frames(known, field_get(report, "paths"), places) |
                                   share_frames(known, field_get(report, "hang.groups"), places)
                             : -1;
    json_decref(known);
    return result;
}

/* `source` has its caller, file and line. */
static json_t *frame_at(const json_t *place, const json_t *source)
{
    return json_pack("{sO? sO? sO? sO? sO? sO?}", "caller", field_get(source, "caller"), "file",
                     field_get(source, "file"), "line", field_get(source, "line"), "module",
                     field_get(place, "module"), "build_id", field_get(place, "build_id"), "offset",
                     field_get(place, "offset"));
}

static bool has_name(const json_t *frame)
{
    json_t *address = site_address(frame);
    const bool is_address = json_equal(address, field_get(frame, "caller"));
    json_decref(address);
    return !is_address;
}

static bool is_compute(const json_t *path)
{
    return !field_get(path, "function");
}

/* The innermost frame of compute stands for a whole function, by one past its start. */
static json_t *whole_function_at(const json_t *place)
{
    const json_t *outers = field_get(place, "inlined_into");
    json_t *frame = frame_at(place, json_array_size(outers)
                                        ? json_array_get(outers, json_array_size(outers) - 1)
                                        : place);
    frame = object_with(frame,
                        OBJECT({"line", json_null()},
                               {"offset", count((field_count(place, "offset") - 1) & INT64_MAX)}));
    return has_name(place) ? frame : object_with(frame, OBJECT({"caller", site_address(frame)}));
}

static int expand_inlined(json_t *path)
{
    const json_t *places = field_get(path, "frames");
    json_t *frames = json_array();
    for (size_t p = 0; p < json_array_size(places); p++) {
        const json_t *place = json_array_get(places, p), *outers = field_get(place, "inlined_into");
        const bool is_whole = p == 0 && is_compute(path);
        frames = array_with(frames, is_whole ? whole_function_at(place) : frame_at(place, place));
        for (size_t i = 0; !is_whole && i < json_array_size(outers); i++)
            frames = array_with(frames, frame_at(place, json_array_get(outers, i)));
    }
    return json_object_set_new(path, "frames", frames);
}

/* The caller frees it. NULL if out of memory. */
static char *key_of_path(const json_t *path)
{
    const json_t *frames = field_get(path, "frames");
    json_t *words =
        json_pack("[sb]", field_text(path, "function"), json_is_true(field_get(path, "is_cut")));
    for (size_t f = 0; f < json_array_size(frames); f++)
        words = array_with(words, key_of_place(json_array_get(frames, f)));
    char *key = json_dumps(words, JSON_COMPACT);
    json_decref(words);
    return key;
}

static void add_figures(json_t *sum, const json_t *path)
{
    const char *key;
    json_t *value;
    json_object_foreach(sum, key, value)
        json_real_set(value, json_real_value(value) + json_real_value(json_object_get(path, key)));
    json_t *samples = field_get(sum, "samples");
    json_integer_set(samples,
                     json_integer_value(samples) + json_integer_value(field_get(path, "samples")));
}

static int merge_equal_lines(json_t *report)
{
    const json_t *paths = field_get(report, "paths");
    json_t *by_key = json_object(), *merged = json_array();
    int result = 0;
    for (size_t p = 0; result == 0 && p < json_array_size(paths); p++) {
        json_t *path = json_array_get(paths, p);
        char *key = expand_inlined(path) == 0 ? key_of_path(path) : NULL;
        json_t *sum = json_object_get(by_key, key);
        result = leads_keep_part(sum ? sum : path, path);
        if (sum)
            add_figures(sum, path);
        else
            result |= json_object_set(by_key, key, path) | json_array_append(merged, path);
        free(key);
    }
    if (result == 0 && paths)
        result = json_object_set_new(report, "paths", table_sort_by_key(merged, "time_s"));
    json_decref(by_key);
    json_decref(merged);
    return result;
}

/* `callers` has, for each function, the one place that calls it, or true for several. */
static int note_callers(json_t *callers, const json_t *frames)
{
    int result = 0;
    for (size_t f = 1; result == 0 && f < json_array_size(frames); f++) {
        const char *callee = field_text(json_array_get(frames, f - 1), "caller");
        json_t *place = key_of_place(json_array_get(frames, f));
        const json_t *known = json_object_get(callers, callee);
        result = json_object_set(callers, callee,
                                 !known || json_equal(known, place) ? place : json_true());
        json_decref(place);
    }
    return result;
}

static bool is_of_script(const json_t *frame)
{
    return frame && !field_get(frame, "module");
}

static bool is_of_package(const json_t *frame)
{
    const char *file = field_text(frame, "file");
    return strstr(file, "-packages/") || strstr(file, "/lib/python3") || *file == '<';
}

/* Where the user's own script begins; else any script; else 0. */
static size_t first_of_script(const json_t *frames)
{
    size_t first = 0;
    for (size_t f = json_array_size(frames); f-- > 0;) {
        const json_t *frame = json_array_get(frames, f);
        if (is_of_script(frame) &&
            (!first || !is_of_package(frame) || is_of_package(json_array_get(frames, first))))
            first = f;
    }
    return first;
}

/* Layers of communication are called from several places. So from `first` outwards, this is the
 * frame beyond the innermost run of such functions. */
static size_t leading_frame(const json_t *frames, const json_t *callers, size_t first)
{
    size_t lead = first;
    for (size_t f = first; f + 1 < json_array_size(frames) && (lead == first || lead == f); f++)
        if (json_is_true(json_object_get(callers, field_text(json_array_get(frames, f), "caller"))))
            lead = f + 1;
    return lead;
}

/* The first function of machine code that has a name, from the frame that leads among those. NULL
 * if the path's lead is that frame, or there is none. */
static json_t *routine_of(const json_t *frames, const json_t *callers, size_t lead)
{
    for (size_t f = leading_frame(frames, callers, 0); f < json_array_size(frames); f++) {
        const json_t *frame = json_array_get(frames, f);
        if (is_of_script(frame))
            break;
        if (has_name(frame))
            return f == lead ? NULL : field_get(frame, "caller");
    }
    return NULL;
}

/* "mp_sum (layer.c:12) < main (model.c:24)" */
static json_t *text_of(const json_t *path)
{
    const json_t *frames = field_get(path, "frames");
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        return NULL;
    for (size_t f = 0; f < json_array_size(frames); f++) {
        const json_t *frame = json_array_get(frames, f);
        fprintf(out, "%s%s", f ? " < " : "", field_text(frame, "caller"));
        if (field_get(frame, "line"))
            fprintf(out, " (%s:%" PRIu64 ")", basename(field_text(frame, "file")),
                    field_count(frame, "line"));
    }
    if (json_is_true(field_get(path, "is_cut")))
        fputs(json_array_size(frames) ? " < " PATHS_CUT : PATHS_CUT, out);
    json_t *value = fclose(out) == 0 ? json_string(text) : NULL;
    free(text);
    return value;
}

/* Compute is named for its innermost function, so a caller of that leads. */
static int lead_path(json_t *path, const json_t *callers)
{
    const json_t *frames = field_get(path, "frames");
    const size_t lead =
        is_compute(path) ? 1 : leading_frame(frames, callers, first_of_script(frames));
    json_t *place = json_array_get(frames, lead);
    json_t *routine = is_compute(path) ? NULL : routine_of(frames, callers, lead);
    const json_t *innermost = is_compute(path) ? field_get(json_array_get(frames, 0), "caller")
                                               : field_get(path, "function");
    return (place ? json_object_update(path, place) : 0) |
           (routine ? json_object_set(path, "routine", routine) : 0) |
           json_object_set_new(path, "innermost",
                               innermost ? json_deep_copy(innermost)
                                         : json_string("(other compute)")) |
           json_object_set_new(path, "path", text_of(path));
}

/* A group's site is in the binding if it has a script's frames, so the script's line replaces it.
 */
static int finish_group(json_t *group)
{
    if (json_array_size(field_get(group, "frames")) == 0)
        return 0;
    if (expand_inlined(group) != 0)
        return -1;
    const json_t *frames = field_get(group, "frames");
    const json_t *script = json_array_get(frames, first_of_script(frames));
    return json_object_set_new(group, "path", text_of(group)) |
           (is_of_script(script)
                ? json_object_update_new(
                      group, json_pack("{sO? sO? sO? s[]}", "caller", field_get(script, "caller"),
                                       "file", field_get(script, "file"), "line",
                                       field_get(script, "line"), "inlined_into"))
                : 0);
}

int paths_finish(json_t *report)
{
    json_t *callers = json_object(), *row;
    int result = callers ? merge_equal_lines(report) : -1;
    size_t i;
    json_array_foreach(field_get(report, "paths"), i, row)
        if (result == 0 && !is_compute(row))
            result = note_callers(callers, field_get(row, "frames"));
    json_array_foreach(field_get(report, "paths"), i, row)
        result = result == 0 ? lead_path(row, callers) : -1;
    json_array_foreach(field_get(report, "hang.groups"), i, row)
        result |= finish_group(row);
    json_decref(callers);
    return result == 0 ? leads_add_to_sites(report) : -1;
}
