/* compare_csv.c - a record for each value of each side, which any pivot table can take. */
#include "aggregatord/analysis/views/name_list.h"
#include "client/aggctl/text/csv.h"
#include "client/aggctl/views/compare_print.h"

static const struct column columns[] = {
    {.key = "table"},      {.key = "name"},  {.key = "detail"},
    {.key = "figure"},     {.key = "side"},  {.key = "value"},
    {.key = "difference"}, {.key = "ratio"}, {0},
};

static int print_record(FILE *out, json_t *record)
{
    if (!record)
        return -1;
    csv_print_row(out, columns, record);
    json_decref(record);
    return 0;
}

/* A row that is about one side, or about one function or call path of it. */
static int print_members(FILE *out, const char *table, const char *side, json_t *row)
{
    int failed = 0;
    const char *figure;
    json_t *value;
    json_object_foreach(row, figure, value)
        if (json_is_object(value))
            failed |= print_members(out, table, side, value);
        else if (!name_list_has("side function path", figure))
            failed |= print_record(out, json_pack("{ss sO? sO? ss ss sO}", "table", table, "name",
                                                  field_get(row, "function"), "detail",
                                                  field_get(row, "path"), "figure", figure, "side",
                                                  side, "value", value));
    return failed;
}

static int print_values(FILE *out, const char *table, const json_t *sides, const json_t *row)
{
    int failed = 0;
    for (size_t s = 0; s < json_array_size(sides); s++)
        failed |=
            print_record(out, json_pack("{ss sO? sO? sO? ss sO? sO? sO?}", "table", table, "name",
                                        field_get(row, "name"), "detail", field_get(row, "detail"),
                                        "figure", field_get(row, "figure"), "side",
                                        field_text(json_array_get(sides, s), "side"), "value",
                                        json_array_get(field_get(row, "values"), s), "difference",
                                        json_array_get(field_get(row, "differences"), s), "ratio",
                                        json_array_get(field_get(row, "ratios"), s)));
    return failed;
}

int compare_print_csv(FILE *out, json_t *comparison, struct error *err)
{
    csv_print_header(out, columns);
    int failed = 0;
    const char *table;
    json_t *rows;
    json_object_foreach(comparison, table, rows)
        for (size_t i = 0; i < json_array_size(rows); i++) {
            json_t *row = json_array_get(rows, i);
            if (json_is_string(row))
                failed |= print_record(out, json_pack("{ss sO}", "table", table, "value", row));
            else if (field_get(row, "side"))
                failed |= print_members(out, table, field_text(row, "side"), row);
            else
                failed |= print_values(out, table, field_get(comparison, "sides"), row);
        }
    return failed ? error_set(err, "out of memory") : 0;
}
