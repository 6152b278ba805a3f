#include "client/aggctl/views/lead_rows.h"

#include "aggregatord/analysis/views/json.h"
#include "client/aggctl/views/text_cells.h"

/* Under a limit a site has its first leads, and any others with this share of MPI time. */
enum { FIRST_LEADS = 3, LEAST_LEAD_PCT = 1 };

static json_t *row_of_lead(json_t *lead, const json_t *site, const struct column *columns)
{
    json_t *row =
        object_with(json_copy(lead), json_pack("{sO}", "function", field_get(site, "function")));
    if (row && text_cells_add(row, columns) == 0)
        return row;
    json_decref(row);
    return NULL;
}

static json_t *row_of_whole(json_t *site)
{
    return object_with(json_copy(site), json_pack("{ss}", "function", "  all through"));
}

struct lead_rows lead_rows_of(const struct table *table)
{
    struct lead_rows all = {json_array(), table->limit, 0};
    size_t r, i;
    json_t *row, *lead;
    json_array_foreach(table->rows, r, row) {
        const json_t *leads = field_get(row, "leads");
        json_array_foreach(leads, i, lead) {
            const bool is_shown =
                !table->limit || i < FIRST_LEADS ||
                json_number_value(field_get(lead, "mpi_time_pct")) >= LEAST_LEAD_PCT;
            if (is_shown)
                all.rows = array_with(all.rows, row_of_lead(lead, row, table->columns));
            all.limit += is_shown && r < table->limit;
            all.left_out += !is_shown;
        }
        all.rows =
            array_with(all.rows, json_array_size(leads) ? row_of_whole(row) : json_incref(row));
    }
    return all;
}
