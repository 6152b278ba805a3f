#include "aggregatord/analysis/views/view.h"

#include "aggregatord/analysis/views/name_list.h"

// clang-format off
/* Every view. The first is the default. */
#define VIEWS(X)          \
    X(summary_view)       \
    X(functions_view)     \
    X(ranks_view)         \
    X(late_ranks_view)    \
    X(nodes_view)         \
    X(counters_view)      \
    X(programs_view)      \
    X(interconnects_view) \
    X(regions_view)       \
    X(peers_view)         \
    X(trace_view)         \
    X(sites_view)         \
    X(paths_view)         \
    X(sizes_view)         \
    X(communicators_view) \
    X(hotspots_view)      \
    X(hang_view)          \
    X(timeline_view)      \
    X(heatmap_view)       \
    X(matrix_view)        \
    X(throughput_view)
// clang-format on

/* The tables that text and the page show first. The others follow in the order of their views. */
static const char first_in_text[] =
    "summary findings functions hotspots sites paths sizes communicators ranks late-ranks nodes "
    "programs regions counters node-counters interconnects node-interconnects settings ports peers "
    "node-peers program-peers timeline";
static const char first_in_page[] =
    "functions sites paths hotspots programs late-ranks nodes interconnects regions sizes "
    "communicators";

#define DECLARATION(name) extern const struct view name;
#define ADDRESS(name) &(name),

VIEWS(DECLARATION)

const struct view *const views[] = {VIEWS(ADDRESS) NULL};

_Static_assert(sizeof views / sizeof(void *) - 1 <= VIEWS_MOST, "a set has a bit for each view");

uint64_t views_kept(enum view_kept kept)
{
    uint64_t set = 0;
    for (size_t v = 0; views[v]; v++)
        set |= views[v]->kept == kept ? view_bit(v) : 0;
    return set;
}

unsigned views_needs(uint64_t set)
{
    unsigned needs = 0;
    for (size_t v = 0; views[v]; v++)
        needs |= set & view_bit(v) ? views[v]->needs : 0;
    return needs;
}

uint64_t views_brought(uint64_t set)
{
    uint64_t brought = 0;
    for (size_t v = 0; views[v]; v++)
        for (size_t other = 0; set & view_bit(v) && views[other]; other++)
            brought |= name_list_has(views[v]->brings, views[other]->name) ? view_bit(other) : 0;
    return brought;
}

static bool views_have_key(uint64_t set, const char *key)
{
    for (size_t v = 0; views[v]; v++)
        if (set & view_bit(v) && name_list_has(views[v]->keys, key))
            return true;
    return false;
}

void views_remove(json_t *report, uint64_t unwanted, uint64_t wanted)
{
    for (void *at = json_object_iter(report); at;) {
        const char *key = json_object_iter_key(at);
        at = json_object_iter_next(report, at);
        if (views_have_key(unwanted, key) && !views_have_key(wanted, key))
            json_object_del(report, key);
    }
}

static struct view_tables list_tables(const char *first)
{
    struct view_tables list = {0};
    for (size_t v = 0; views[v]; v++)
        for (const struct view_table *table = views[v]->tables; table->name; table++)
            if (list.count < VIEW_TABLES_MOST)
                list.rows[list.count++] = (struct named_table){table->name, table};
    name_list_sort(first, list.rows, list.count, sizeof *list.rows);
    return list;
}

struct view_tables view_tables_in_text(void)
{
    return list_tables(first_in_text);
}

struct view_tables view_tables_in_page(void)
{
    return list_tables(first_in_page);
}

const struct view *view_of_table(const struct view_table *table)
{
    for (size_t v = 0; views[v]; v++)
        for (const struct view_table *own = views[v]->tables; own->name; own++)
            if (own == table)
                return views[v];
    return NULL;
}

struct view_columns view_table_columns(const struct view_table *table)
{
    struct view_columns columns = {0};
    size_t count = 0;
    for (; count < VIEW_COLUMNS_MOST && table->columns[count].key; count++) {
        columns.of[count] = table->columns[count];
        if (name_list_has(table->text.hidden, columns.of[count].key))
            columns.of[count].presence = SHOW_NEVER;
    }
    name_list_sort(table->order, columns.of, count, sizeof *columns.of);
    return columns;
}
