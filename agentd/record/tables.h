/* tables.h - the one interface of a detail's tables, which tables.c lists.
 *
 * A table's file defines its struct detail_table. It never frees anything: a rank's copy is one
 * block, which the rank charges to its user's quota, and messages come from the record's pool. */
#pragma once

#include "agentd/base/wire_table.h"
#include "agentd/record/record.h"

/* A record in the making. */
struct record_draft {
    const struct record_source *source;
    struct wire_pool pool; /* a table whose own allocation fails also sets its lacks_memory */
    Wire__Detail *detail;
    size_t longest_rows; /* see record_encode; a table that obeys the cut's most_rows raises it */
    const char *notice;  /* for the report, if the agent's own limits cut a table; else NULL */
    size_t table;        /* the row of tables.c that is being filled */
};

struct detail_table {
    /* Before each detail, and as the rank ends. If it gives no data, the rank keeps its last copy.
     * NULL for a table of what the rank holds anyway. */
    struct table_copy (*read)(struct rank *rank);
    /* Adds the table to draft->detail. The copies are as their ranks wrote them: unchecked. */
    void (*fill)(struct record_draft *draft);
};

/* For `read`: a copy of these bytes of the rank's segment, or no data. */
struct table_copy tables_copy_segment(const struct rank *rank, size_t offset, size_t bytes);

/* For `fill`: the data that the table's `read` last gave for this member, or NULL. */
static inline const void *tables_copy_of(const struct record_draft *draft, size_t member)
{
    return draft->source->ranks[member]->copies[draft->table].data;
}

/* The same for another table. */
const void *tables_copy_for(const struct detail_table *table, const struct record_draft *draft,
                            size_t member);

void tables_read(struct rank *rank);
void tables_fill(struct record_draft *draft);

/* How far rows are cut at this extent before the next extent is tried. */
size_t tables_least_rows(enum record_extent extent);

/* Tells the user what was cut to fit `limit`. */
struct error tables_notice(const struct record_cut *cut, const char *limit);
