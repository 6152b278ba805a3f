#include "client/aggctl/symbols/leads.h"

#include "aggregatord/analysis/views/json.h"
#include "client/aggctl/text/table.h"

#define PARTS "site_parts"

/* Of a site's time, what rounding may leave. */
#define RESIDUE_SHARE 1e-5

static const char *const place_keys[] = {"caller",   "file",   "line",    "module",
                                         "build_id", "offset", "routine", NULL};
static const char *const figure_keys[] = {"time_s", "mpi_time_pct",   "wait_s",  "transfer_s",
                                          "file_s", "unclassified_s", "samples", NULL};

static json_t *members_of(const json_t *row, const char *const *keys)
{
    json_t *members = json_object();
    for (; *keys; keys++) {
        const json_t *value = field_get(row, *keys);
        members =
            object_with(members, OBJECT({*keys, value ? json_deep_copy(value) : json_null()}));
    }
    return members;
}

static json_t *key_of_site(const json_t *row, const json_t *place)
{
    return json_sprintf("%s %s %s+%" PRIu64, field_text(row, "function"),
                        field_text(place, "module"), field_text(place, "build_id"),
                        field_count(place, "offset"));
}

static const json_t *site_frame(const json_t *path)
{
    return json_array_get(field_get(path, "frames"), 0);
}

int leads_keep_part(json_t *sum, const json_t *path)
{
    if (!field_get(path, "function") || !site_frame(path))
        return 0;
    if (!field_get(sum, PARTS) && json_object_set_new(sum, PARTS, json_array()) != 0)
        return -1;
    return json_array_append_new(field_get(sum, PARTS),
                                 OBJECT({"site", key_of_site(path, site_frame(path))},
                                        {"figures", members_of(path, figure_keys)}));
}

static bool agree_in(const json_t *a, const json_t *b, const char *key)
{
    const json_t *left = field_get(a, key), *right = field_get(b, key);
    return left == right || json_equal(left, right);
}

/* A compiler may copy a line, so the address counts only without one. */
static bool share_place(const json_t *a, const json_t *b)
{
    return agree_in(a, b, "caller") && agree_in(a, b, "file") && agree_in(a, b, "line") &&
           (field_get(a, "line") || (agree_in(a, b, "module") && agree_in(a, b, "offset")));
}

static void add_figures(json_t *lead, const json_t *figures, int sign)
{
    for (const char *const *key = figure_keys; *key; key++) {
        json_t *sum = field_get(lead, *key);
        const json_t *more = field_get(figures, *key);
        if (json_is_integer(sum))
            json_integer_set(sum, json_integer_value(sum) + sign * json_integer_value(more));
        else
            json_real_set(sum, json_real_value(sum) + sign * json_number_value(more));
    }
}

static int add_part(json_t *leads, const json_t *path, json_t *figures)
{
    size_t i;
    json_t *lead;
    json_array_foreach(leads, i, lead)
        if (share_place(lead, path) && agree_in(lead, path, "routine")) {
            add_figures(lead, figures, 1);
            return 0;
        }
    return json_array_append_new(leads,
                                 object_with(members_of(path, place_keys), json_incref(figures)));
}

/* The lead with no place has the time of paths that are cut at the site, or were left out. It has
 * no split, since a traced site's is not from the instants. */
static int finish_site(json_t *site)
{
    json_t *leads = field_get(site, "leads");
    if (json_array_size(leads) == 0)
        return 0;
    json_t *rest = object_with(members_of(NULL, place_keys), members_of(NULL, figure_keys));
    rest = object_with(rest, members_of(site, (const char *[]){"time_s", "mpi_time_pct", NULL}));
    for (size_t i = 0; i < json_array_size(leads); i++)
        add_figures(rest, json_array_get(leads, i), -1);
    const bool is_residue = json_number_value(field_get(rest, "time_s")) <=
                            RESIDUE_SHARE * json_number_value(field_get(site, "time_s"));
    const bool failed = !rest || (!is_residue && json_array_append(leads, rest) != 0);
    json_decref(rest);
    return failed ? -1 : json_object_set_new(site, "leads", table_sort_by_key(leads, "time_s"));
}

static int move_parts(json_t *path, const json_t *leads_by_site)
{
    const json_t *parts = share_place(path, site_frame(path)) ? NULL : field_get(path, PARTS);
    int result = 0;
    for (size_t i = 0; i < json_array_size(parts); i++) {
        const json_t *part = json_array_get(parts, i);
        json_t *leads = json_object_get(leads_by_site, field_text(part, "site"));
        result |= leads ? add_part(leads, path, field_get(part, "figures")) : 0;
    }
    json_object_del(path, PARTS);
    return result;
}

int leads_add_to_sites(json_t *report)
{
    json_t *leads_by_site = json_object(), *row;
    int result = 0;
    size_t i;
    json_array_foreach(field_get(report, "sites"), i, row) {
        json_t *key = key_of_site(row, row);
        result |= json_object_set_new(row, "leads", json_array());
        result |= json_object_set(leads_by_site, json_string_value(key), field_get(row, "leads"));
        json_decref(key);
    }
    json_array_foreach(field_get(report, "paths"), i, row)
        result |= move_parts(row, leads_by_site);
    json_array_foreach(field_get(report, "sites"), i, row)
        result |= finish_site(row);
    json_decref(leads_by_site);
    return result;
}
