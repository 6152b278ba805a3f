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

int paths_list_places(json_t *report, json_t *places)
{
    const json_t *paths = field_get(report, "paths");
    json_t *known = json_object();
    int result = known ? 0 : -1;
    for (size_t p = 0; result == 0 && p < json_array_size(paths); p++) {
        json_t *frames = field_get(json_array_get(paths, p), "frames");
        for (size_t f = 0; result == 0 && f < json_array_size(frames); f++)
            result = share_frame(known, frames, f, places);
    }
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

static bool is_of_libc(const json_t *frame)
{
    return strncmp(basename(field_text(frame, "module")), "libc.so", strlen("libc.so")) == 0;
}

/* Without the program's entry point and the C library's frames, which call main. */
static size_t own_places(const json_t *path)
{
    const json_t *places = field_get(path, "frames");
    const size_t all = json_array_size(places);
    size_t own = all > 2 && !json_is_true(field_get(path, "is_cut")) ? all - 1 : 0;
    while (own > 1 && is_of_libc(json_array_get(places, own - 1)))
        own--;
    return own && own < all - 1 ? own : all;
}

static int expand_inlined(json_t *path)
{
    const json_t *places = field_get(path, "frames");
    json_t *frames = json_array();
    for (size_t p = 0, own = own_places(path); p < own; p++) {
        const json_t *place = json_array_get(places, p), *outers = field_get(place, "inlined_into");
        frames = array_with(frames, frame_at(place, place));
        for (size_t i = 0; i < json_array_size(outers); i++)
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

static bool has_name(const json_t *frame)
{
    json_t *address = site_address(frame);
    const bool is_address = json_equal(address, field_get(frame, "caller"));
    json_decref(address);
    return !is_address;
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

int paths_finish(json_t *report)
{
    json_t *callers = json_object();
    int result = callers ? merge_equal_lines(report) : -1;
    const json_t *paths = field_get(report, "paths");
    for (size_t p = 0; result == 0 && p < json_array_size(paths); p++)
        result = note_callers(callers, field_get(json_array_get(paths, p), "frames"));
    for (size_t p = 0; result == 0 && p < json_array_size(paths); p++) {
        json_t *path = json_array_get(paths, p);
        const json_t *frames = field_get(path, "frames");
        const size_t lead = leading_frame(frames, callers, first_of_script(frames));
        json_t *place = json_array_get(frames, lead), *routine = routine_of(frames, callers, lead);
        result = (place ? json_object_update(path, place) : 0) |
                 (routine ? json_object_set(path, "routine", routine) : 0) |
                 json_object_set_new(path, "path", text_of(path));
    }
    json_decref(callers);
    return result == 0 ? leads_add_to_sites(report) : -1;
}
