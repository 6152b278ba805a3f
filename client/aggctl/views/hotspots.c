#include "client/aggctl/views/hotspots.h"

#include "aggregatord/analysis/hotspots/by_function.h"
#include "aggregatord/analysis/hotspots/callers.h"
#include "client/aggctl/source/source.h"
#include "client/aggctl/symbols/demangle.h"
#include "client/aggctl/symbols/paths.h"
#include "client/aggctl/symbols/source_lines.h"
#include "client/aggctl/symbols/unwind_table.h"
#include "client/aggctl/text/prose.h"
#include "client/aggctl/views/view.h"
#include "client/aggctl/views/view_table.h"
#include "common/text.h"
#include "common/units.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Finding a source line means searching its compilation unit, so only the top rows get one. */
enum { ROWS_WITH_LINES = 500, FILES_NAMED = 3 };

/* Of the time in all files' code: from this much without names, a file gets a note. */
#define NOTED_SHARE 0.1

struct file {
    const char *path;
    struct module *module;
    struct unwind_table *functions;
    json_t *names;     /* by symbol */
    double nameless_s; /* at addresses that no symbol covers */
};

struct files {
    struct file *rows; /* one for each of `hotspot_modules` */
    size_t count;
    double time_s;
};

static int open_files(struct files *files, json_t *report, json_t *problems)
{
    const json_t *modules = field_get(report, "hotspot_modules");
    files->rows = calloc(json_array_size(modules) + 1, sizeof *files->rows);
    for (size_t i = 0; files->rows && i < json_array_size(modules); i++) {
        const json_t *row = json_array_get(modules, i);
        const char *id = field_text(row, "build_id");
        const struct module_wanted wanted = {field_text(row, "module"), *id == '?' ? NULL : id,
                                             (time_t)field_count(report, "started_unix_s")};
        struct file *file = &files->rows[files->count++];
        *file = (struct file){wanted.path, module_create(&wanted), .names = json_object()};
        file->functions = file->module ? unwind_table_create(module_elf(file->module)) : NULL;
        if (!file->functions || !file->names)
            return -1;
        /* The kernel's own code and generated code have no file to miss. */
        const bool is_file = wanted.path[0] == '/' && wanted.path[1] != '/';
        if (is_file && module_problem(file->module) && json_array_size(problems) < FILES_NAMED &&
            json_array_append_new(problems,
                                  json_sprintf("%s %s, so its functions have no names.",
                                               wanted.path, module_problem(file->module))) != 0)
            return -1;
    }
    return files->rows ? 0 : -1;
}

static void close_files(struct files *files)
{
    for (size_t i = 0; i < files->count; i++) {
        unwind_table_destroy(files->rows[i].functions);
        module_destroy(files->rows[i].module);
        json_decref(files->rows[i].names);
    }
    free(files->rows);
}

/* NULL unless the place is known, and in a file that we have. */
static struct file *locate(const struct files *files, const json_t *row, const json_t *offset,
                           uint64_t *address)
{
    const size_t index = (size_t)json_integer_value(row);
    return json_is_integer(row) && index < files->count && json_integer_value(offset) > 0 &&
                   module_address(files->rows[index].module, (uint64_t)json_integer_value(offset),
                                  address)
               ? &files->rows[index]
               : NULL;
}

static json_t *name_by_symbol(const struct file *file, const char *symbol)
{
    if (!json_object_get(file->names, symbol)) {
        char name[LIMIT_TEXT_BYTES], safe[LIMIT_TEXT_BYTES];
        demangle(symbol, name, sizeof name);
        json_object_set_new_nocheck(file->names, symbol,
                                    json_string(text_to_utf8(name, safe, sizeof safe)));
    }
    return json_incref(json_object_get(file->names, symbol));
}

static json_t *name_by_start(const struct file *file, uint64_t address)
{
    uint64_t start;
    return unwind_table_find(file->functions, address, &start)
               ? json_sprintf("%s+0x%" PRIx64, basename(file->path), start)
               : json_null();
}

static int name_place(struct files *files, json_t *place)
{
    const double time_s = json_number_value(json_array_get(place, PLACE_MAIN)) +
                          json_number_value(json_array_get(place, PLACE_OTHERS));
    files->time_s += time_s;
    uint64_t address;
    struct file *file = locate(files, json_array_get(place, PLACE_MODULE),
                               json_array_get(place, PLACE_OFFSET), &address);
    if (!file)
        return json_array_append_new(place, json_null());
    const char *symbol = module_symbol(file->module, address);
    if (symbol)
        return json_array_append_new(place, name_by_symbol(file, symbol));
    file->nameless_s += time_s;
    return json_array_append_new(place, name_by_start(file, address));
}

/* Its address is one past an instruction of the function. The program's entry point, and the C
 * library's frames that call main, get false for a name. */
static int name_frame(const struct files *files, const json_t *frames, json_t *frame)
{
    const json_t *row = json_array_get(frame, FRAME_MODULE);
    const size_t index = (size_t)json_integer_value(row);
    const struct file *file =
        json_is_integer(row) && index < files->count ? &files->rows[index] : NULL;
    const uint64_t address = (uint64_t)json_integer_value(json_array_get(frame, FRAME_ADDRESS)) - 1;
    const json_t *caller =
        json_array_get(frames, (size_t)json_integer_value(json_array_get(frame, FRAME_CALLER)) - 1);
    if (file && (!caller || (json_is_false(json_array_get(caller, FRAME_FUNCTION)) &&
                             paths_is_libc(file->path))))
        return json_array_append_new(frame, json_false());
    const char *symbol = file ? module_symbol(file->module, address) : NULL;
    json_t *name = symbol ? name_by_symbol(file, symbol)
                   : file ? name_by_start(file, address)
                          : json_null();
    return json_array_append_new(frame, name) | json_array_append_new(frame, json_boolean(symbol));
}

static int name_places(struct files *files, const json_t *report)
{
    size_t r, p;
    json_t *rank, *place;
    json_array_foreach(field_get(report, "hotspot_frames"), p, place)
        if (name_frame(files, field_get(report, "hotspot_frames"), place) != 0)
            return -1;
    json_array_foreach(field_get(report, "hotspot_ranks"), r, rank)
        json_array_foreach(field_get(rank, "places"), p, place)
            if (name_place(files, place) != 0)
                return -1;
    return 0;
}

/* The line is the function's own, also where it is a call of something that was inlined. */
static int add_lines(const struct files *files, const json_t *rows, size_t most)
{
    size_t i;
    json_t *row;
    json_array_foreach(rows, i, row) {
        uint64_t address;
        const struct file *file =
            locate(files, field_get(row, "module_row"), field_get(row, "offset"), &address);
        json_object_del(row, "module_row");
        json_object_del(row, "offset");
        if (!file || i >= most)
            continue;
        json_t *frames = source_lines_at(file->module, address);
        json_t *own = json_array_get(frames, json_array_size(frames) - 1);
        const int result = json_object_update_existing(row, own);
        json_decref(frames);
        if (result != 0)
            return -1;
    }
    return 0;
}

static int note_stripped(const struct files *files, json_t *notes)
{
    for (const struct file *file = files->rows; file < files->rows + files->count; file++) {
        if (!module_is_stripped(file->module) || file->nameless_s <= NOTED_SHARE * files->time_s)
            continue;
        struct sentence note = {""};
        sentence_add(&note,
                     "%s is stripped, and %s is spent in functions that it has no names for.",
                     mention(file->path).text, units_duration(file->nameless_s).text);
        module_advise_on_names(file->module, &note);
        if (json_array_append_new(notes, json_string(note.text)) != 0)
            return -1;
    }
    return 0;
}

int hotspots_resolve(json_t *report, bool by_rank, struct error *err)
{
    if (!field_get(report, "hotspot_modules"))
        return 0;
    struct files files = {0};
    json_t *problems = json_array();
    const bool failed = open_files(&files, report, problems) != 0 ||
                        name_places(&files, report) != 0 ||
                        hotspots_by_function(report, by_rank) != 0 ||
                        add_lines(&files, field_get(report, "hotspots"), ROWS_WITH_LINES) != 0 ||
                        add_lines(&files, field_get(report, "inclusive"), 0) != 0 ||
                        note_stripped(&files, field_get(report, "hotspot_notes")) != 0 ||
                        json_array_extend(field_get(report, "hotspot_notes"), problems) != 0;
    json_object_del(report, "hotspot_modules");
    json_decref(problems);
    close_files(&files);
    return failed ? error_set(err, "out of memory for the hotspots") : 0;
}

int hotspots_fetch(struct source *source, json_t *report, struct error *err)
{
    if (field_count(report, "coverage.ranks_sampled") && !field_get(report, "hotspot_ranks")) {
        const struct shown run = field_show(report, "run", UNIT_NUMBER);
        const struct parameter parameters[] = {
            {"job", field_text(report, "job")}, {"run", run.text}, {"view", "hotspots"}, {0}};
        /* The samples may have been thinned out, and the rest of the report is still worth
         * showing. */
        json_t *more = source_ask(source, "/v1/query", parameters, err).document;
        json_object_update_missing(report, more);
        json_decref(more);
    }
    return hotspots_resolve(report, false, err);
}

int hotspots_print(FILE *out, json_t *report, uint64_t limit)
{
    if (!field_get(report, "hotspots"))
        return 0;
    const size_t ranks = json_array_size(field_get(report, "hotspot_ranks"));
    struct prose caption = {""};
    prose_append(&caption, "Hotspots, summed over the threads of %zu sampled rank%s", ranks,
                 plural(ranks));
    struct view_table table = *view_named("hotspots");
    table.text.caption = ranks > 0 ? caption.text : NULL;
    if (ranks < 2)
        table.text.extremes_caption = NULL;
    if (ranks == 0 && field_count(report, "coverage.ranks_sampled") == 0)
        fputs("\nNone of these ranks was sampled. That takes 'mpiwatch --hotspots' or 'aggctl run "
              "--hotspots'.\n",
              out);
    return view_table_print(out, &table, report, limit);
}

int hotspots_print_any(FILE *out, json_t *report, uint64_t limit)
{
    return field_count(report, "coverage.ranks_sampled") ? hotspots_print(out, report, limit) : 0;
}
