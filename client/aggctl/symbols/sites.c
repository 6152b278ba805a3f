#include "client/aggctl/symbols/sites.h"

#include "client/aggctl/symbols/paths.h"
#include "client/aggctl/symbols/source_lines.h"
#include "client/aggctl/text/field.h"

#include <inttypes.h>
#include <string.h>

enum { FILES_NAMED = 3 };

#define OUR_OPENMP_LIBRARY "libmpiwatch-openmp."

json_t *site_address(const json_t *site)
{
    if (!field_get(site, "module"))
        return json_null();
    return json_sprintf("%s+0x%" PRIx64, basename(field_text(site, "module")),
                        field_count(site, "offset"));
}

/* The offset is of the return address, which may lie on the next line, or in the next function. */
static int resolve(json_t *site, const struct module *module)
{
    json_t *lines = source_lines_at(module, field_count(site, "offset") - 1);
    const bool failed = json_object_update(site, json_array_get(lines, 0)) != 0 ||
                        json_array_remove(lines, 0) != 0 ||
                        json_object_set(site, "inlined_into", lines) != 0 ||
                        (!field_get(site, "caller") &&
                         json_object_set_new(site, "caller", site_address(site)) != 0);
    json_decref(lines);
    return failed ? -1 : 0;
}

static bool is_pending(const json_t *site)
{
    return field_get(site, "module") && !field_get(site, "inlined_into");
}

static bool share_module(const json_t *a, const json_t *b)
{
    return strcmp(field_text(a, "module"), field_text(b, "module")) == 0 &&
           strcmp(field_text(a, "build_id"), field_text(b, "build_id")) == 0;
}

/* Our library runs the program's regions and tasks, so it is where their tail calls return to. */
static bool ends_region(const json_t *site)
{
    const char *file = basename(field_text(site, "module"));
    return strncmp(file, OUR_OPENMP_LIBRARY, strlen(OUR_OPENMP_LIBRARY)) == 0;
}

static int name_region_end(json_t *site)
{
    return json_object_update_new(
        site, json_pack("{ss s[]}", "caller", "(OpenMP tail call)", "inlined_into"));
}

int site_resolve(json_t *site, const struct module *module)
{
    return ends_region(site) ? name_region_end(site) : resolve(site, module);
}

static int name_region_ends(json_t *report, const json_t *sites)
{
    bool any = false;
    for (size_t i = 0; i < json_array_size(sites); i++) {
        json_t *site = json_array_get(sites, i);
        if (!is_pending(site) || !ends_region(site))
            continue;
        any = true;
        if (name_region_end(site) != 0)
            return -1;
    }
    if (!any)
        return 0;
    return json_array_append_new(
        field_get(report, "notes"),
        json_string("A tail call at the end of an OpenMP region or task leaves no trace of its "
                    "line. Compile with -fno-optimize-sibling-calls to see it."));
}

int site_note_problem(json_t *report, const char *path, const struct module *module)
{
    json_t *notes = field_get(report, "notes");
    json_t *note = json_sprintf("%s %s, so its call sites are given as offsets.", path,
                                module_problem(module));
    bool is_known = false;
    for (size_t i = 0; i < json_array_size(notes); i++)
        is_known |= json_equal(note, json_array_get(notes, i));
    const int result = is_known ? 0 : json_array_append(notes, note);
    json_decref(note);
    return result;
}

/* Resolves every site in the module of the one at `first`. */
static int resolve_module(json_t *report, const json_t *sites, size_t first, size_t *problems)
{
    const json_t *site = json_array_get(sites, first);
    const struct module_wanted wanted = {field_text(site, "module"), field_text(site, "build_id"),
                                         (time_t)field_count(report, "started_unix_s")};
    struct module *module = module_create(&wanted);
    int result = module ? 0 : -1;
    for (size_t i = first; result == 0 && i < json_array_size(sites); i++)
        if (is_pending(json_array_get(sites, i)) && share_module(site, json_array_get(sites, i)))
            result = resolve(json_array_get(sites, i), module);
    if (result == 0 && module_problem(module) && ++*problems <= FILES_NAMED)
        result = site_note_problem(report, wanted.path, module);
    module_destroy(module);
    return result;
}

static int resolve_all(json_t *report, json_t *sites)
{
    static const char *const keys[] = {"hang.groups", "sites", "unreceived"};
    for (size_t k = 0; k < sizeof keys / sizeof *keys; k++)
        if (json_is_array(field_get(report, keys[k])) &&
            json_array_extend(sites, field_get(report, keys[k])) != 0)
            return -1;
    if (name_region_ends(report, sites) != 0 || paths_list_places(report, sites) != 0)
        return -1;
    size_t problems = 0;
    for (size_t i = 0; i < json_array_size(sites); i++)
        if (is_pending(json_array_get(sites, i)) &&
            resolve_module(report, sites, i, &problems) != 0)
            return -1;
    if (problems <= FILES_NAMED)
        return 0;
    return json_array_append_new(
        field_get(report, "notes"),
        json_sprintf("So are those of %zu more of the run's files.", problems - FILES_NAMED));
}

int sites_resolve(json_t *report, struct error *err)
{
    json_t *sites = json_array();
    const bool is_done = sites && resolve_all(report, sites) == 0 && paths_finish(report) == 0;
    json_decref(sites);
    return is_done ? 0 : error_set(err, "out of memory for the names of call sites");
}
