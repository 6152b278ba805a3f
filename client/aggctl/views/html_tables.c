#include "client/aggctl/views/html_tables.h"

#include "aggregatord/analysis/compare/tables.h"
#include "aggregatord/analysis/views/json.h"
#include "aggregatord/analysis/views/name_list.h"
#include "aggregatord/analysis/views/view.h"

/* As in page/units.js. The others are shown as they are. */
static const char *const unit_names[UNIT_YES_NO + 1] = {
    [UNIT_COUNT] = "count",     [UNIT_SECONDS] = "seconds",     [UNIT_RANK_SECONDS] = "rankSeconds",
    [UNIT_BYTES] = "bytes",     [UNIT_BINARY_BYTES] = "binary", [UNIT_RATE] = "rate",
    [UNIT_PERCENT] = "percent", [UNIT_RATIO] = "ratio",         [UNIT_DATE] = "date",
    [UNIT_YES_NO] = "yesNo",
};

static json_t *table_json(const struct view_table *table)
{
    const struct page_layout *page = &table->page;
    const struct view_columns own = view_table_columns(table);
    json_t *columns = json_array();
    for (const struct column *at = page->columns ? page->columns : own.of; at->key; at++)
        if (at->heading)
            columns = array_with(columns, json_pack("{ss ss ss*}", "key", at->key, "heading",
                                                    at->heading, "unit", unit_names[at->unit]));
    return json_pack("{ss ss ss* ss* ss* so}", "key", view_table_key(table), "title", page->title,
                     "about", page->remark, "barredKey", page->barred_key, "notesKey",
                     table->notes_key, "columns", columns);
}

json_t *html_tables_of_report(void)
{
    const struct view_tables list = view_tables_in_page();
    json_t *tables = json_array();
    for (size_t i = 0; i < list.count; i++)
        if (list.rows[i].table->page.title)
            tables = array_with(tables, table_json(list.rows[i].table));
    return tables;
}

static json_t *compared_json(const struct compare_table *table)
{
    json_t *figures = json_array();
    for (const struct compare_figure *at = table->figures; at->key; at++)
        figures = array_with(figures, json_pack("{ss ss ss*}", "key", at->key, "label", at->label,
                                                "unit", unit_names[at->unit]));
    return json_pack("{ss ss ss* ss* so}", "key", table->key, "title", table->page.title, "name",
                     table->page.name_heading, "detail", table->page.detail_heading, "figures",
                     figures);
}

json_t *html_tables_of_comparison(void)
{
    struct compare_table list[VIEW_TABLES_MOST];
    size_t count = 0;
    for (; count < VIEW_TABLES_MOST && compare_tables[count].key; count++)
        list[count] = compare_tables[count];
    name_list_sort(COMPARE_FIRST_IN_PAGE, list, count, sizeof *list);
    json_t *tables = json_array();
    for (size_t i = 0; i < count; i++)
        tables = array_with(tables, compared_json(&list[i]));
    return tables;
}
