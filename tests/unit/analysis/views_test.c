/* What must hold of every view's description, so that a new one is tested by being listed. */
#include "aggregatord/analysis/views/name_list.h"
#include "aggregatord/analysis/views/view.h"
#include "tests/unit/analysis/scene.h"

static const struct scene_part two_nodes[] = {
    {"n1", .world_size = 3, .steps = 4, RANKS({0, 1, 1}, {1, 2, 0, .name = "air"})},
    {"n2", .world_size = 3, .steps = 4, RANKS({2, 1, 1})},
};

static json_t *report_of(struct report_request request)
{
    return scene_report(two_nodes, COUNT_OF(two_nodes), request);
}

static size_t count_names(const char *list)
{
    size_t names = 1;
    for (; *list; list++)
        names += *list == ' ';
    return names;
}

/* Retention removes a view from a stored report by these keys. */
Test(views, each_adds_exactly_the_keys_that_it_lists)
{
    json_t *other = report_of((struct report_request){.view = "functions"});
    const size_t heading_keys = json_object_size(other) - 1;
    json_decref(other);
    for (size_t v = 0; views[v]; v++) {
        json_t *report = report_of((struct report_request){.views = view_bit(v)}), *value;
        const char *key;
        size_t listed = 0;
        json_object_foreach(report, key, value)
            listed += name_list_has(views[v]->keys, key);
        cr_expect_eq(listed, count_names(views[v]->keys), "%s lacks a key", views[v]->name);
        cr_expect_eq(json_object_size(report), heading_keys + listed, "%s has a key too many",
                     views[v]->name);
        json_decref(report);
    }
}

Test(views, every_table_is_listed_once_with_all_its_columns)
{
    const struct view_tables tables = view_tables_in_text();
    cr_assert_lt(tables.count, VIEW_TABLES_MOST);
    for (size_t i = 0; i < tables.count; i++) {
        const struct view_table *table = tables.rows[i].table;
        cr_expect(view_of_table(table));
        cr_expect_null(view_table_columns(table).of[VIEW_COLUMNS_MOST - 1].key, "%s", table->name);
        for (size_t j = 0; j < i; j++)
            cr_expect_str_neq(table->name, tables.rows[j].name);
    }
}

Test(views, one_that_retention_deletes_with_the_timeline_asks_for_it)
{
    for (size_t v = 0; views[v]; v++)
        cr_expect(views[v]->kept != KEPT_WITH_TIMELINE || views[v]->needs & NEEDS_TIMELINE, "%s",
                  views[v]->name);
}

/* aggctl refuses by the same description, before it asks. */
Test(views, the_timeline_is_refused_by_region)
{
    struct error err;
    cr_assert_neq(report_check(&(struct report_request){"timeline", .region = "5"}, &err), 0);
    cr_expect(strstr(err.text, "'timeline' is not kept by region"), "%s", err.text);
    cr_expect_eq(report_check(&(struct report_request){"summary", .region = "5"}, &err), 0);
}

Test(name_list, a_name_matches_only_as_a_whole)
{
    cr_expect(name_list_has("ranks rank_spreads", "rank_spreads"));
    cr_expect(!name_list_has("ranks rank_spreads", "rank"));
    cr_expect(!name_list_has("rank", "ranks") && !name_list_has(NULL, "rank"));
}

Test(name_list, listed_rows_come_first_and_the_others_keep_their_order)
{
    const char *rows[] = {"e", "a", "d", "b", "c"}, *const sorted[] = {"c", "a", "e", "d", "b"};
    name_list_sort("c absent a", rows, COUNT_OF(rows), sizeof *rows);
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        cr_expect_str_eq(rows[i], sorted[i]);
}
