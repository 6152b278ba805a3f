#include "client/aggctl/views/row_choice.h"

#include "aggregatord/analysis/views/json.h"
#include "client/aggctl/text/choice.h"
#include "client/aggctl/text/field.h"
#include "client/aggctl/text/table.h"

#include <string.h>

static const struct column *find_column(const struct view_columns *columns, const char *key,
                                        struct error *err)
{
    size_t count = 0;
    while (columns->of[count].key)
        count++;
    return choice_find(columns->of, count, sizeof *columns->of, "column", key, err);
}

static const char *key_of_function(const struct view_table *table)
{
    return strcmp(table->name, "functions") == 0 ? "name" : "function";
}

int row_choice_check(const struct row_choice *choice, const struct view_table *table,
                     struct error *err)
{
    if (!choice->function && !choice->sort)
        return 0;
    if (!table->columns || table->gather)
        return error_set(err,
                         "the view '%s' cannot be filtered or sorted; choose a table, such as "
                         "--view functions",
                         table->name);
    const struct view_columns columns = view_table_columns(table);
    if (choice->function && !find_column(&columns, key_of_function(table), err))
        return error_set(err, "the view '%s' has no functions; leave out --function", table->name);
    return !choice->sort || find_column(&columns, choice->sort, err) ? 0 : -1;
}

static bool names(const json_t *row, const char *key, const char *function)
{
    const json_t *frames = field_get(row, "frames");
    for (size_t f = 0; f < json_array_size(frames); f++)
        if (strcasestr(field_text(json_array_get(frames, f), "caller"), function))
            return true;
    return strcasestr(field_text(row, key), function) ||
           strcasestr(field_text(row, "caller"), function) ||
           strcasestr(field_text(row, "routine"), function);
}

/* A site that is not named itself stays for the sake of those of its leads that are. */
// NOLINTNEXTLINE(misc-no-recursion)
static size_t keep_named(json_t *rows, const char *key, const char *function)
{
    for (size_t i = json_array_size(rows); i-- > 0;) {
        const json_t *row = json_array_get(rows, i);
        if (!names(row, key, function) && keep_named(field_get(row, "leads"), key, function) == 0)
            json_array_remove(rows, i);
    }
    return json_array_size(rows);
}

static bool sort_in_place(json_t *rows, const char *key)
{
    if (json_array_size(rows) == 0)
        return true;
    json_t *sorted = table_sort_by_key(rows, key);
    const bool is_done =
        sorted && json_array_clear(rows) == 0 && json_array_extend(rows, sorted) == 0;
    json_decref(sorted);
    return is_done;
}

int row_choice_apply(const struct row_choice *choice, const struct view_table *table,
                     json_t *report, struct error *err)
{
    json_t *rows = field_get(report, view_table_key(table));
    if (choice->function)
        keep_named(rows, key_of_function(table), choice->function);
    if (choice->function && json_object_set_new(report, "is_filtered", json_true()) != 0)
        return error_set(err, "out of memory");
    if (!choice->sort || !rows)
        return 0;
    const struct view_columns columns = view_table_columns(table);
    const char *key = find_column(&columns, choice->sort, err)->key;
    bool is_done =
        sort_in_place(rows, key) && json_object_set_new(report, "sorted_by", json_string(key)) == 0;
    for (size_t i = 0; is_done && i < json_array_size(rows); i++)
        is_done = sort_in_place(field_get(json_array_get(rows, i), "leads"), key);
    return is_done ? 0 : error_set(err, "out of memory");
}
