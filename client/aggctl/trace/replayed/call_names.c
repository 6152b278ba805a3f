#include "client/aggctl/trace/replayed/call_names.h"

#include "client/aggctl/symbols/sites.h"
#include "client/aggctl/text/field.h"
#include "client/aggctl/views/text_cells.h"
#include "common/array.h"
#include "common/key_index.h"
#include "common/text.h"
#include "proto/function.h"

#include <inttypes.h>
#include <stdlib.h>

struct call_names {
    const struct chosen_trace *trace;
    json_t *report;
    json_t *sites; /* they hold the names' texts */
    struct key_index module_index, index;
    struct module **modules;
    struct call_name *names;
};

const char *gap_cause_name(int32_t cause)
{
    static const char *const causes[TRACE_GAP_CAUSE_COUNT] = {
        [TRACE_GAP_OVERRUN] = "events were lost",   [TRACE_GAP_PAUSE] = "paused",
        [TRACE_GAP_UNTRACED] = "not traced",        [TRACE_GAP_BUDGET] = "the budget was spent",
        [TRACE_GAP_MISSING] = "missing or damaged", [TRACE_GAP_SUSPENDED] = "suspended",
    };
    return cause >= 0 && cause < TRACE_GAP_CAUSE_COUNT && causes[cause] ? causes[cause] : "unknown";
}

struct call_names *call_names_create(const struct chosen_trace *trace, json_t *report)
{
    struct call_names *names = calloc(1, sizeof *names);
    if (!names)
        return NULL;
    *names = (struct call_names){.trace = trace, .report = report, .sites = json_array()};
    return names;
}

void call_names_destroy(struct call_names *names)
{
    if (!names)
        return;
    for (size_t i = 0; i < names->module_index.count; i++)
        module_destroy(names->modules[i]);
    free(names->modules);
    free(names->names);
    key_index_clear(&names->module_index);
    key_index_clear(&names->index);
    json_decref(names->sites);
    free(names);
}

/* Opens it when it is first needed. NULL if out of memory. */
static const struct module *module_of(struct call_names *names, uint32_t id, const json_t *file)
{
    const uint32_t known = names->module_index.count;
    const uint32_t number = ARRAY_RESERVE(names->modules, known, 1)
                                ? key_index_of(&names->module_index, id, 0)
                                : KEY_INDEX_FAILED;
    if (number != known)
        return number == KEY_INDEX_FAILED ? NULL : names->modules[number];
    const struct module_wanted wanted = {field_text(file, "module"), field_text(file, "build_id"),
                                         (time_t)field_count(names->report, "started_unix_s")};
    const struct module *module = names->modules[number] = module_create(&wanted);
    if (module && module_problem(module) &&
        site_note_problem(names->report, wanted.path, module) != 0)
        return NULL;
    return module;
}

static int add_place(struct call_names *names, json_t *site, const struct trace_shape *shape)
{
    const json_t *file = chosen_trace_module(names->trace, shape->module);
    if (!field_get(file, "module"))
        return 0;
    const struct module *module = module_of(names, shape->module, file);
    if (!module ||
        json_object_update_new(site, json_pack("{sO sI}", "module", field_get(file, "module"),
                                               "offset", (json_int_t)shape->offset)) != 0 ||
        site_resolve(site, module) != 0)
        return -1;
    return text_cells_add(site, COLUMNS(COLUMN("=place"), COLUMN("=caller")));
}

static json_t *title_of(const struct trace_shape *shape)
{
    if (shape->operation == TRACE_GAP)
        return json_sprintf("gap: %s", gap_cause_name(shape->tag));
    const char *name = function_name(shape->function);
    const char *polls = shape->operation == TRACE_POLLS ? " (polls)" : "";
    return name ? json_sprintf("%s%s", name, polls)
                : json_sprintf("unknown-%u%s", shape->function, polls);
}

static int add_name(struct call_names *names, const struct trace_shape *shape, uint32_t number)
{
    const bool is_gap = shape->operation == TRACE_GAP;
    json_t *site = json_pack("{so}", "title", title_of(shape));
    if (json_array_append_new(names->sites, site) != 0 || !ARRAY_RESERVE(names->names, number, 1) ||
        (!is_gap && add_place(names, site, shape) != 0))
        return -1;
    names->names[number] = (struct call_name){
        .title = field_text(site, "title"),
        .place = json_string_value(field_get(site, "=place")),
        .caller = json_string_value(field_get(site, "=caller")),
        .file = json_string_value(field_get(site, "file")),
        .line = (uint32_t)field_count(site, "line"),
        .number = number,
        .function = is_gap ? FUNCTION_NONE : shape->function,
    };
    return 0;
}

const struct call_name *call_names_of(struct call_names *names, const struct trace_shape *shape)
{
    const uint32_t known = names->index.count;
    const uint64_t polls = shape->operation == TRACE_POLLS;
    const uint32_t number =
        shape->operation == TRACE_GAP
            ? key_index_of(&names->index, (uint32_t)shape->tag, UINT64_MAX)
            : key_index_of(&names->index, (uint64_t)shape->module << 32 | shape->offset,
                           polls << 16 | shape->function);
    if (number == KEY_INDEX_FAILED || (number == known && add_name(names, shape, number) != 0))
        return NULL;
    return &names->names[number];
}

struct communicator_name call_names_communicator(const struct call_names *names, uint64_t id)
{
    struct communicator_name name = {"unknown"};
    if (id)
        snprintf(name.text, sizeof name.text, "%016" PRIx64, id);
    const char *given = field_text(chosen_trace_communicator(names->trace, id), "name");
    if (*given)
        text_to_utf8(given, name.text, sizeof name.text);
    return name;
}
