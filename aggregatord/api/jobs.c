/* jobs.c - /v1/jobs. Runs with a stored summary come straight from an index. The others' states and
 * figures have to be worked out, so that is done only for the runs that are shown, unless the
 * filter or the order depends on them. */
#include "aggregatord/api/routes.h"

#include "aggregatord/analysis/model/figures.h"
#include "aggregatord/api/filter.h"
#include "common/units.h"

#include <string.h>

static const struct sort {
    const char *name;
    struct order order;
    bool needs_figures;
} sorts[] = {
    {"start", {"started_unix_s", true}, false}, {"wall", {"wall_s", true}, true},
    {"ranks", {"world_size", true}, false},     {"mpi", {"mpi_pct", true}, true},
    {"balance", {"load_balance", false}, true},
};

enum { SORT_COUNT = sizeof sorts / sizeof *sorts };

static const struct sort *read_sort(struct parameters *parameters, struct error *err)
{
    const char *names[SORT_COUNT + 1] = {0};
    for (size_t i = 0; i < SORT_COUNT; i++)
        names[i] = sorts[i].name;
    size_t sort = 0;
    return parameters_choice(parameters, "sort", names, &sort, err) == 0 ? &sorts[sort] : NULL;
}

static void keep_state(struct catalog_entries *entries, const char *state)
{
    size_t kept = 0;
    for (size_t i = 0; i < entries->count; i++) {
        const struct catalog_entry entry = entries->items[i];
        if (strcmp(json_string_value(json_object_get(entry.row, "state")), state) == 0)
            entries->items[kept++] = entry;
        else
            json_decref(entry.row);
    }
    entries->count = kept;
}

static void refresh_all(const struct reader *reader, struct catalog_entries *entries)
{
    for (size_t i = 0; i < entries->count; i++)
        catalog_refresh(reader, &entries->items[i], NULL);
}

/* Returns how many runs match. */
static int64_t list_runs(const struct reader *reader, const struct filter *filter,
                         const struct sort *sort, struct catalog_entries *entries)
{
    struct database *database = reader->database;
    const struct order *order = &sort->order;
    if (!filter->state && !sort->needs_figures) {
        catalog_list(database, &filter->selection, order, filter->limit, entries);
        refresh_all(reader, entries);
        return catalog_count(database, &filter->selection);
    }
    struct selection selection = filter->selection;
    selection.stored_state = run_state_name(RUN_RUNNING);
    catalog_list(database, &selection, order, 0, entries);
    refresh_all(reader, entries);
    if (filter->state)
        keep_state(entries, filter->state);
    const int64_t unsettled = (int64_t)entries->count;

    selection.stored_state = filter->state;
    selection.settled_only = true;
    catalog_list(database, &selection, order, filter->limit, entries);
    catalog_sort(entries, order);
    if (filter->limit)
        catalog_cut(entries, filter->limit);
    return filter->state ? unsettled + catalog_count(database, &selection)
                         : catalog_count(database, &filter->selection);
}

/* Goes by the stored states, so a few runs whose summaries are still due may come on top. */
static bool is_too_long(struct database *database, const struct filter *filter)
{
    struct selection selection = filter->selection;
    selection.stored_state = filter->state;
    return (filter->limit == 0 || filter->limit > FILTER_MOST_ROWS) &&
           catalog_count(database, &selection) > FILTER_MOST_ROWS;
}

void answer_jobs(const struct api_context *api, struct parameters *parameters,
                 struct api_reply *reply)
{
    struct filter filter;
    const struct sort *sort = read_sort(parameters, &reply->refusal);
    if (!sort || filter_read(api, parameters, &filter, &reply->refusal) != 0) {
        reply->status = STATUS_BAD_REQUEST;
        return;
    }
    struct catalog_entries entries = {0};
    json_int_t total = 0;
    if (!filter.is_empty && is_too_long(api->reader.database, &filter)) {
        reply_refuse(reply, STATUS_TOO_LARGE,
                     "over %s runs match, which is the most that one listing holds; give a "
                     "limit or a filter, or read the SQL tables",
                     units_count(FILTER_MOST_ROWS).text);
        return;
    }
    if (!filter.is_empty)
        total = list_runs(&api->reader, &filter, sort, &entries);
    reply->document = json_pack("{sI so}", "total", total, "jobs", catalog_to_json(&entries));
    catalog_release(&entries);
}
