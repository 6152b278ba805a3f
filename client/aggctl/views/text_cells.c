#include "client/aggctl/views/text_cells.h"

#include "client/aggctl/symbols/sites.h"
#include "client/aggctl/text/field.h"

#include <inttypes.h>
#include <stdbool.h>
#include <string.h>

enum { ID_DIGITS_SHOWN = 8 };

static const char *file_name(const json_t *frame)
{
    return basename(field_text(frame, "file"));
}

/* Copies of one inlined call differ only in an outer line, which may be any of them. */
static json_t *place_of(const json_t *site)
{
    const json_t *outers = field_get(site, "inlined_into"), *inner = site;
    const uint64_t line = field_count(site, "line");
    if (!line)
        return site_address(site);
    json_t *place = json_sprintf("%s:%" PRIu64, file_name(site), line);
    for (size_t i = 0; place && field_get(json_array_get(outers, i), "line"); i++) {
        const json_t *outer = json_array_get(outers, i);
        const bool same_file = strcmp(file_name(inner), file_name(outer)) == 0;
        json_t *longer =
            json_sprintf("%s < %s:%" PRIu64, json_string_value(place),
                         same_file ? "" : file_name(outer), field_count(outer, "line"));
        json_decref(place);
        place = longer;
        inner = outer;
    }
    return place;
}

/* "Grid::swap" of "app::mesh::Grid::swap": the outer names are alike from row to row. */
static const char *last_two_names(const char *name)
{
    const char *last = name, *before = name;
    int depth = 0;
    for (const char *at = name; *at; at++) {
        depth += (strchr("<({", *at) != NULL) - (strchr(">)}", *at) != NULL);
        if (depth == 0 && at[0] == ':' && at[1] == ':') {
            before = last;
            last = at + 2;
        }
    }
    return before;
}

/* Null where the place would only be repeated. */
static json_t *caller_of(const json_t *site)
{
    if (!field_get(site, "module") && !field_get(site, "file"))
        return json_string("(other)");
    json_t *address = site_address(site);
    const bool repeats = json_equal(address, field_get(site, "caller"));
    json_decref(address);
    return repeats ? json_null() : json_string(last_two_names(field_text(site, "caller")));
}

static json_t *routine_of(const json_t *path)
{
    return field_get(path, "routine") ? json_string(last_two_names(field_text(path, "routine")))
                                      : json_null();
}

/* For a table that has no room for both. The place tells of the caller. */
static json_t *caller_or_routine_of(const json_t *row)
{
    return field_get(row, "routine")
               ? json_sprintf("via %s", last_two_names(field_text(row, "routine")))
               : caller_of(row);
}

static json_t *line_of(const json_t *row)
{
    return field_get(row, "line")
               ? json_sprintf("%s:%" PRIu64, file_name(row), field_count(row, "line"))
               : json_null();
}

static json_t *function_of(const json_t *hotspot)
{
    const char *name = field_text(hotspot, "function");
    return json_string(*name == '(' ? name : last_two_names(name));
}

static json_t *innermost_of(const json_t *path)
{
    return json_string(last_two_names(field_text(path, "innermost")));
}

static json_t *called_from_of(const json_t *hotspot)
{
    return field_get(hotspot, "called_from")
               ? json_string(last_two_names(field_text(hotspot, "called_from")))
               : json_null();
}

/* Without a library's version, which would take the room of its name. */
static json_t *module_of(const json_t *row)
{
    const char *name = basename(field_text(row, "module"));
    const char *suffix = strstr(name, ".so.");
    const size_t length = suffix ? (size_t)(suffix - name) + strlen(".so") : strlen(name);
    return length ? json_stringn(name, length) : json_null();
}

static json_t *name_or_id(const json_t *row, const char *name_key, const char *id_key)
{
    if (field_get(row, name_key))
        return json_incref(field_get(row, name_key));
    return field_get(row, id_key) ? json_sprintf("(%.*s)", ID_DIGITS_SHOWN, field_text(row, id_key))
                                  : json_null();
}

static json_t *communicator_of(const json_t *row)
{
    return field_get(row, "id") ? name_or_id(row, "name", "id") : json_string("(other)");
}

static json_t *call_communicator_of(const json_t *group)
{
    return name_or_id(group, "communicator", "communicator_id");
}

static json_t *awaited_of(const json_t *group)
{
    const char *ranks = field_text(group, "waits_for");
    const char *any = json_is_true(field_get(group, "waits_for_any")) ? "any" : "";
    const char *more = json_is_true(field_get(group, "waits_for_more")) ? "others" : any;
    return json_sprintf("%s%s%s", ranks, *ranks && *more ? ", " : "", more);
}

static json_t *tag_of(const json_t *group)
{
    return field_get(group, "tag") ? json_sprintf("%" PRIu64, field_count(group, "tag"))
           : json_is_true(field_get(group, "tag_is_any")) ? json_string("any")
                                                          : json_null();
}

static json_t *odd_mark_of(const json_t *group)
{
    return json_string(json_is_true(field_get(group, "odd")) ? "->" : " ");
}

static json_t *call_of(const json_t *group)
{
    const char *where = field_text(group, "where");
    return json_string(field_get(group, "function")    ? field_text(group, "function")
                       : strcmp(where, "outside") == 0 ? "outside MPI"
                                                       : where);
}

static json_t *site_of(const json_t *group)
{
    return field_get(group, "line") || !field_get(group, "caller")
               ? place_of(group)
               : json_incref(field_get(group, "caller"));
}

static const struct {
    const char *key;
    json_t *(*of)(const json_t *row);
} cells[] = {
    {"=place", place_of},         {"=caller", caller_of},
    {"=routine", routine_of},     {"=caller_or_routine", caller_or_routine_of},
    {"=site", site_of},           {"=line", line_of},
    {"=function", function_of},   {"=communicator", communicator_of},
    {"=call", call_of},           {"=call_communicator", call_communicator_of},
    {"=awaited", awaited_of},     {"=odd_mark", odd_mark_of},
    {"=module", module_of},       {"=tag", tag_of},
    {"=innermost", innermost_of}, {"=called_from", called_from_of},
};

int text_cells_add(json_t *row, const struct column *columns)
{
    for (const struct column *column = columns; column->key; column++)
        for (size_t i = 0; *column->key == '=' && i < sizeof cells / sizeof *cells; i++)
            if (strcmp(column->key, cells[i].key) == 0 &&
                json_object_set_new(row, column->key, cells[i].of(row)) != 0)
                return -1;
    return 0;
}
