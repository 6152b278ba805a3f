#include "aggregatord/store/runs/partitions.h"

enum { IDLE_S = 30 * 24 * 3600 }; /* after which a name gives up its row, if rows are short */

#define NAME "iif(partition = '', '(none)', partition)"
#define CHANGE(figure) "ifnull(" figure ", 0) - ifnull(counted_" figure ", 0)"
#define GAIN(figure) "max(" CHANGE(figure) ", 0)"

/* A node that reports late can move lost time between MPI and imbalance. No counter may fall, so
 * what one figure loses is subtracted from the other's gain. */
#define LOSS_GAIN(figure, other) "max(" CHANGE(figure) " + min(" CHANGE(other) ", 0), 0)"

#define VALUE(figure, gain) gain
#define COUNT(figure, gain) "counted_" figure " = ifnull(counted_" figure ", 0) + " gain
#define ADD(figure, gain) figure " = " figure " + excluded." figure
// clang-format off
#define EACH_FIGURE(OF)                                                                \
    OF("core_s", GAIN("core_s")) ", "                                                  \
    OF("measured_core_s", GAIN("measured_core_s")) ", "                                \
    OF("mpi_lost_core_s", LOSS_GAIN("mpi_lost_core_s", "imbalance_lost_core_s")) ", "  \
    OF("imbalance_lost_core_s", LOSS_GAIN("imbalance_lost_core_s", "mpi_lost_core_s"))
// clang-format on

static bool has_room(struct database *database)
{
    return database_integer(database, "SELECT count(*) FROM partitions WHERE name != '(other)'",
                            NULL, 0) < PARTITIONS_MOST;
}

/* Only time that was measured takes another name's row: a job can claim any number of ranks. */
static bool has_row_for(struct database *database, const struct value *run)
{
    if (database_integer(database, "SELECT 1 FROM runs, partitions WHERE id = ?1 AND name = " NAME,
                         run, false) ||
        has_room(database))
        return true;
    database_run(database, "DELETE FROM partitions WHERE used_s < (SELECT clock_s FROM store) - ?1",
                 VALUES(INTEGER(IDLE_S)));
    return has_room(database) ||
           database_run(database,
                        "DELETE FROM partitions WHERE name = (SELECT name FROM partitions"
                        " WHERE name != '(other)' AND measured_core_s < (SELECT measured_core_s"
                        " FROM runs WHERE id = ?1 AND counted_core_s IS NULL)"
                        " ORDER BY measured_core_s LIMIT 1)",
                        run) > 0;
}

void partitions_credit(struct database *database, int64_t run_id)
{
    const struct value *run = VALUES(INTEGER(run_id));
    const bool named = has_row_for(database, run);
    // clang-format off
    database_run(database,
                 "INSERT INTO partitions SELECT iif(?2, " NAME ", '(other)'), settled_s,"
                 " counted_core_s IS NULL, " EACH_FIGURE(VALUE) " FROM runs WHERE id = ?1"
                 " ON CONFLICT DO UPDATE SET used_s = excluded.used_s, runs = runs + excluded.runs, "
                 EACH_FIGURE(ADD),
                 VALUES(INTEGER(run_id), INTEGER(named)));
    // clang-format on
    database_run(database, "UPDATE runs SET " EACH_FIGURE(COUNT) " WHERE id = ?1", run);
}
