/* port_totals.c - every part on a node reports the same ports, each from its own start. So one part
 * is the leader, and the node's count is its row in `meters` plus the leader's interval: the bytes
 * between two readings, kept in parts.gauge. The other parts' intervals start where the leader has
 * counted to, so that any of them can take over.
 *
 * A totals record thus writes only to its part's row, which it changes anyway. The node's row
 * changes when the leader does. All of it is in the transaction of the record, so a replay or a
 * restart adds nothing. */
#include "aggregatord/store/runs/port_totals.h"

#include "common/units.h"
#include "proto/limits.h"

#include <math.h>
#include <string.h>

/* A live leading part that is this far behind has been capped or paused. */
enum { OVERDUE_S = 3 * LIMIT_TOTALS_S };

struct interval {
    struct port_totals start, latest;
};

enum { INTERVAL_NUMBERS = sizeof(struct interval) / sizeof(double) };
_Static_assert(INTERVAL_NUMBERS <= 64, "each has a bit of the mask");

/* A node has few kinds of port, so only the numbers that are not 0 are stored. */
struct packed {
    uint64_t mask;
    double numbers[INTERVAL_NUMBERS];
};

/* Returns how many bytes of *packed are in use. */
static size_t pack(const void *readings, size_t size, struct packed *packed)
{
    double numbers[INTERVAL_NUMBERS] = {0};
    memcpy(numbers, readings, size);
    size_t count = 0;
    packed->mask = 0;
    for (size_t i = 0; i < INTERVAL_NUMBERS; i++)
        if (numbers[i] != 0) {
            packed->mask |= UINT64_C(1) << i;
            packed->numbers[count++] = numbers[i];
        }
    return sizeof packed->mask + count * sizeof(double);
}

/* False, and all zeros, for NULL. */
static bool unpack(sqlite3_stmt *row, int column, void *readings, size_t size)
{
    struct packed packed = {0};
    const void *blob = sqlite3_column_blob(row, column);
    const size_t stored = (size_t)sqlite3_column_bytes(row, column);
    if (blob && stored <= sizeof packed)
        memcpy(&packed, blob, stored);
    double numbers[INTERVAL_NUMBERS];
    for (size_t i = 0, count = 0; i < INTERVAL_NUMBERS; i++)
        numbers[i] = packed.mask >> i & 1 ? packed.numbers[count++] : 0;
    memcpy(readings, numbers, size);
    return blob != NULL;
}

static void add_share(struct port_totals *sum, const struct interval *interval, double share)
{
    for (size_t kind = 0; kind < PORT_KIND_COUNT; kind++)
        for (size_t way = 0; way < DIRECTION_COUNT; way++)
            sum->bytes[kind][way] += floor(
                share * (interval->latest.bytes[kind][way] - interval->start.bytes[kind][way]));
}

static void add_interval(struct port_totals *count, const struct interval *interval)
{
    add_share(count, interval, 1);
    count->unix_s = interval->latest.unix_s;
}

/* Between two readings the rate is taken to be even. */
static void move_start(struct interval *interval, double to_unix_s)
{
    const struct interval before = *interval;
    const double from_unix_s = before.start.unix_s;
    if (to_unix_s >= before.latest.unix_s) {
        interval->start = before.latest;
    } else if (to_unix_s > from_unix_s) {
        add_share(&interval->start, &before,
                  (to_unix_s - from_unix_s) / (before.latest.unix_s - from_unix_s));
        interval->start.unix_s = to_unix_s;
    }
}

static void read_ports(struct port_totals *latest, const Wire__Ports *ports, double unix_s)
{
    double sums[PORT_KIND_COUNT][DIRECTION_COUNT] = {{0}};
    double covered_ns = 0;
    for (size_t row = 0; row < ports->n_kind; row++) {
        double *sum = sums[ports->kind[row] < PORT_KIND_COUNT ? ports->kind[row] : 0];
        sum[DIRECTION_TX] += (double)ports->tx_bytes[row];
        sum[DIRECTION_RX] += (double)ports->rx_bytes[row];
        covered_ns += (double)ports->covered_ns[row];
    }
    if (covered_ns > latest->covered_ns)
        latest->unix_s = fmax(latest->unix_s, unix_s);
    latest->covered_ns = covered_ns;
    for (size_t kind = 0; kind < PORT_KIND_COUNT; kind++)
        for (size_t way = 0; way < DIRECTION_COUNT; way++)
            latest->bytes[kind][way] = fmax(latest->bytes[kind][way], sums[kind][way]);
}

enum {
    COLUMN_NODE,
    COLUMN_COUNT,
    COLUMN_LEADER,
    COLUMN_LEADS,
    COLUMN_LIVE,
    COLUMN_START,
    COLUMN_OWN
};

static struct port_totals count_in(sqlite3_stmt *row)
{
    struct port_totals count;
    struct interval leader;
    unpack(row, COLUMN_COUNT, &count, sizeof count);
    if (unpack(row, COLUMN_LEADER, &leader, sizeof leader))
        add_interval(&count, &leader);
    return count;
}

static void write_node(struct database *database, int64_t leader, const struct port_totals *count)
{
    struct packed packed;
    const size_t size = pack(count, sizeof *count, &packed);
    database_run(database, "REPLACE INTO meters SELECT node, id, ?2 FROM parts WHERE id = ?1",
                 VALUES(INTEGER(leader), BLOB(&packed, size)));
}

static void write_interval(struct database *database, int64_t part_id,
                           const struct interval *interval)
{
    struct packed packed;
    const size_t size = interval ? pack(interval, sizeof *interval, &packed) : 0;
    database_run(database, "UPDATE parts SET gauge = ?2 WHERE id = ?1",
                 VALUES(INTEGER(part_id), BLOB(interval ? &packed : NULL, size)));
}

void port_totals_store(struct database *database, int64_t part_id, const Wire__Record *record,
                       bool final, const struct intake_context *intake)
{
    if (!record->ports || record->ports->n_kind == 0)
        return;
    sqlite3_stmt *row = database_query(
        database,
        "SELECT NULL, count, leader.gauge, part_id = ?1, leader.status = 'live',"
        " own.node_started_unix_s, own.gauge FROM parts AS own LEFT JOIN meters USING (node)"
        " LEFT JOIN parts AS leader ON leader.id = part_id WHERE own.id = ?1 AND own.node NOT NULL",
        VALUES(INTEGER(part_id)));
    if (!database_next(database, row))
        return;
    const bool led = sqlite3_column_int(row, COLUMN_LEADS);
    const bool has_leader = sqlite3_column_int(row, COLUMN_LIVE);
    const double start_unix_s = sqlite3_column_double(row, COLUMN_START);
    struct interval own;
    if (!unpack(row, COLUMN_OWN, &own, sizeof own))
        own.start.unix_s = own.latest.unix_s = start_unix_s;
    struct port_totals count = count_in(row);
    if (led)
        unpack(row, COLUMN_COUNT, &count, sizeof count);
    sqlite3_reset(row);

    /* A count that reaches into the node's future is from before its clock was set back. */
    const bool stepped =
        !has_leader && count.unix_s > intake->heard_unix_s + intake->clock_offset_s + OVERDUE_S;
    const double counted_unix_s = led || stepped ? -INFINITY : count.unix_s;
    move_start(&own, counted_unix_s);
    read_ports(&own.latest, record->ports, start_unix_s + (double)record->age_ns / NS_PER_S);
    move_start(&own, counted_unix_s);
    const bool leads = own.latest.unix_s > counted_unix_s + (has_leader ? OVERDUE_S : 0);
    if (leads && final)
        add_interval(&count, &own);
    if (leads && (final || !led))
        write_node(database, part_id, &count);
    write_interval(database, part_id, final ? NULL : &own);
}

sqlite3_stmt *port_totals_query(struct database *database)
{
    return database_query(
        database, "SELECT meters.node, count, gauge FROM meters LEFT JOIN parts ON id = part_id",
        NULL);
}

bool port_totals_next(struct database *database, sqlite3_stmt *rows, const char **node,
                      struct port_totals *reading)
{
    if (!database_next(database, rows))
        return false;
    *reading = count_in(rows);
    *node = (const char *)sqlite3_column_text(rows, COLUMN_NODE);
    if (!*node)
        database_fail(database, "out of memory");
    return *node != NULL;
}
