#include "client/aggctl/views/text_cells.h"

#include "client/aggctl/symbols/sites.h"
#include "client/aggctl/text/field.h"

#include <inttypes.h>
#include <stdbool.h>
#include <string.h>

enum { KIBI_BITS = 10, ID_DIGITS_SHOWN = 8 };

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
    if (!field_get(site, "module"))
        return json_string("(other)");
    json_t *address = site_address(site);
    const bool repeats = json_equal(address, field_get(site, "caller"));
    json_decref(address);
    return repeats ? json_null() : json_string(last_two_names(field_text(site, "caller")));
}

int label_site(json_t *row)
{
    return json_object_update_new(
        row, json_pack("{so so}", "place", place_of(row), "caller_label", caller_of(row)));
}

int label_hotspot(json_t *row)
{
    json_t *place = field_get(row, "line")
                        ? json_sprintf("%s:%" PRIu64, file_name(row), field_count(row, "line"))
                        : json_null();
    const char *name = field_text(row, "function");
    return json_object_update_new(row, json_pack("{so ss}", "place", place, "label",
                                                 *name == '(' ? name : last_two_names(name)));
}

/* The bounds are powers of two, which decimal units would hide. */
static json_t *bound_of(const json_t *row, const char *key)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    uint64_t bytes = field_count(row, key);
    size_t unit = 0;
    for (; bytes >> KIBI_BITS; bytes >>= KIBI_BITS)
        unit++;
    return field_get(row, key) ? json_sprintf("%4" PRIu64 " %s", bytes, units[unit]) : json_null();
}

int label_size(json_t *row)
{
    return json_object_update_new(row, json_pack("{so so}", "from", bound_of(row, "from_bytes"),
                                                 "under", bound_of(row, "under_bytes")));
}

static json_t *communicator_of(const json_t *row, const char *name_key, const char *id_key)
{
    if (field_get(row, name_key))
        return json_incref(field_get(row, name_key));
    return field_get(row, id_key) ? json_sprintf("(%.*s)", ID_DIGITS_SHOWN, field_text(row, id_key))
                                  : json_null();
}

int label_communicator(json_t *row)
{
    return json_object_set_new(row, "label",
                               field_get(row, "id") ? communicator_of(row, "name", "id")
                                                    : json_string("(other)"));
}

static json_t *awaited_of(const json_t *group)
{
    const char *ranks = field_text(group, "waits_for");
    const char *any = json_is_true(field_get(group, "waits_for_any")) ? "any" : "";
    const char *more = json_is_true(field_get(group, "waits_for_more")) ? "others" : any;
    return json_sprintf("%s%s%s", ranks, *ranks && *more ? ", " : "", more);
}

int label_hang_group(json_t *row)
{
    const char *where = field_text(row, "where");
    const char *call = field_get(row, "function")      ? field_text(row, "function")
                       : strcmp(where, "outside") == 0 ? "outside MPI"
                                                       : where;
    json_t *site = field_get(row, "line") || !field_get(row, "caller")
                       ? place_of(row)
                       : json_incref(field_get(row, "caller"));
    return json_object_update_new(
        row, json_pack("{ss ss so so so}", "mark", json_is_true(field_get(row, "odd")) ? "->" : " ",
                       "call", call, "site", site, "awaited", awaited_of(row), "label",
                       communicator_of(row, "communicator", "communicator_id")));
}
