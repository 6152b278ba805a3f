#include "agentd/ports/traffic.h"

#include "common/array.h"
#include "common/saturating.h"
#include "common/units.h"

#include <stdlib.h>
#include <string.h>

/* The shortest interval for a peak rate. In a shorter one, data that was queued earlier inflates
 * it. */
#define SHORTEST_PEAK_NS (50 * NS_PER_MS)

/* Parts that ask this close together share one reading. */
#define SHARED_READING_NS (10 * NS_PER_MS)
#define HEALTH_GAP_NS (30 * NS_PER_S)

static struct port_traffic *row_named(const struct part_traffic *traffic, const char *name)
{
    for (size_t i = 0; i < traffic->count; i++)
        if (strcmp(traffic->ports[i].name, name) == 0)
            return &traffic->ports[i];
    return NULL;
}

/* At the limit, that of a port which has gone and had moved nothing. */
static struct port_traffic *free_row(struct part_traffic *traffic)
{
    if (traffic->count < LIMIT_PORTS)
        return ARRAY_RESERVE(traffic->ports, traffic->count, 1) ? &traffic->ports[traffic->count++]
                                                                : NULL;
    for (struct port_traffic *row = traffic->ports; row < traffic->ports + traffic->count; row++)
        if (row->listed_ns < traffic->bytes_read_ns && !row->moved.tx_bytes && !row->moved.rx_bytes)
            return row;
    return NULL;
}

static struct port_traffic *add_row(struct part_traffic *traffic, const struct port *port)
{
    struct port_traffic *row = free_row(traffic);
    if (!row)
        return NULL;
    *row = (struct port_traffic){.kind = port->kind, .errors = -1, .xmit_wait = -1};
    memcpy(row->name, port->name, sizeof row->name);
    return row;
}

/* What a port did while it was away is unknown: its driver may have been reloaded. */
static void list_rows(struct part_traffic *traffic, const struct ports *ports, uint64_t read_ns)
{
    for (const struct port *port = ports->list; port < ports->list + ports->count; port++) {
        struct port_traffic *row = row_named(traffic, port->name);
        if (!row)
            row = add_row(traffic, port);
        if (!row)
            continue;
        if (row->listed_ns != traffic->bytes_read_ns)
            row->tx = row->rx = (struct port_counter){0};
        row->listed_ns = read_ns;
        row->link_bits_per_s = port->link_bits_per_s;
        row->awaits_netdev = false;
    }
}

/* A port and its netdev are not read in one instant, so a shortfall is made up in the next
 * interval. An older one is dropped: it would hide traffic of a port that leaves its netdev out. */
static uint64_t own_bytes(uint64_t counted, uint64_t of_netdevs, uint64_t *shortfall)
{
    const uint64_t due = saturating_sum(of_netdevs, *shortfall);
    *shortfall = min_u64(saturating_between(counted, due), of_netdevs);
    return saturating_between(due, counted);
}

static struct port_bytes bytes_sum(struct port_bytes a, struct port_bytes b)
{
    return (struct port_bytes){saturating_sum(a.tx_bytes, b.tx_bytes),
                               saturating_sum(a.rx_bytes, b.rx_bytes)};
}

static void add_interval(struct port_traffic *row, struct port_bytes counted, uint64_t interval_ns)
{
    const struct port_bytes own = {
        own_bytes(counted.tx_bytes, row->of_netdevs.tx_bytes, &row->shortfall.tx_bytes),
        own_bytes(counted.rx_bytes, row->of_netdevs.rx_bytes, &row->shortfall.rx_bytes)};
    row->covered_ns += interval_ns;
    row->moved = bytes_sum(row->moved, own);
    if (interval_ns >= SHORTEST_PEAK_NS)
        row->peak_tx_bytes_per_s =
            max_u64(row->peak_tx_bytes_per_s,
                    saturating_scaled(own.tx_bytes, (double)NS_PER_S / (double)interval_ns));
}

static bool is_readable(const struct port *port)
{
    return port->readings[PORT_TX].state != PORT_COUNTER_UNREADABLE &&
           port->readings[PORT_RX].state != PORT_COUNTER_UNREADABLE;
}

/* Returns whether the bytes since the row's last reading are known. */
static bool add_reading(struct port_traffic *row, const struct port *port, uint64_t read_ns,
                        struct port_bytes *counted)
{
    uint64_t tx, rx;
    const bool knows_tx = port_counter_advance(&row->tx, port->readings[PORT_TX], &tx);
    const bool knows_rx = port_counter_advance(&row->rx, port->readings[PORT_RX], &rx);
    *counted = (struct port_bytes){tx * port->layout->unit_bytes, rx * port->layout->unit_bytes};
    if (knows_tx && knows_rx)
        add_interval(row, *counted, saturating_between(row->read_ns, read_ns));
    else
        row->shortfall = (struct port_bytes){0};
    row->of_netdevs = (struct port_bytes){0};
    row->read_ns = read_ns;
    return knows_tx && knows_rx;
}

/* A parent port's own bytes are known only where those of its netdevs are. */
static void add_netdev(struct port_traffic *row, const struct port *port, uint64_t read_ns,
                       struct port_traffic *parent)
{
    struct port_bytes counted;
    if (!is_readable(port))
        parent->awaits_netdev = true;
    else if (add_reading(row, port, read_ns, &counted))
        parent->of_netdevs = bytes_sum(parent->of_netdevs, counted);
    else
        parent->tx.has_value = false;
}

static void add_bytes(struct part_traffic *traffic, const struct ports *ports, uint64_t read_ns)
{
    for (const struct port *port = ports->list; port < ports->list + ports->count; port++) {
        struct port_traffic *row = row_named(traffic, port->name);
        struct port_traffic *parent = row_named(traffic, port->parent);
        if (row && parent)
            add_netdev(row, port, read_ns, parent);
    }
    for (const struct port *port = ports->list; port < ports->list + ports->count; port++) {
        struct port_traffic *row = row_named(traffic, port->name);
        struct port_bytes counted;
        if (row && !row_named(traffic, port->parent) && !row->awaits_netdev && is_readable(port))
            add_reading(row, port, read_ns, &counted);
    }
}

/* A count of errors has no covered time to qualify it, so one unknown interval makes it unknown. */
static int64_t events_after(struct port_events *events, struct port_counter_reading reading)
{
    uint64_t rise;
    if (reading.state == PORT_COUNTER_UNREADABLE || events->has_gap)
        return -1;
    events->has_gap = !port_counter_advance(&events->counter, reading, &rise);
    events->total = saturating_sum(events->total, rise);
    return events->has_gap ? -1 : (int64_t)events->total;
}

static struct port_events events_from(struct port_counter_reading reading)
{
    return (struct port_events){
        .counter = {.has_value = reading.state == PORT_COUNTER_VALID, .value = reading.value}};
}

static void add_health(struct part_traffic *traffic, const struct ports *ports)
{
    for (const struct port *port = ports->list; port < ports->list + ports->count; port++) {
        struct port_traffic *row = row_named(traffic, port->name);
        if (row && traffic->health_read_ns) {
            row->errors = events_after(&row->error_events, port->readings[PORT_ERRORS]);
            row->xmit_wait = events_after(&row->wait_events, port->readings[PORT_XMIT_WAIT]);
        } else if (row) {
            row->error_events = events_from(port->readings[PORT_ERRORS]);
            row->wait_events = events_from(port->readings[PORT_XMIT_WAIT]);
        }
    }
}

/* A part's first and last readings must be fresh: a cached one would add others' bytes, or miss
 * some. */
static void read_ports(struct part_traffic *traffic, struct ports *ports, uint64_t now_ns,
                       bool at_end)
{
    const uint64_t fresh_ns =
        at_end ? now_ns
               : max_u64(saturating_between(SHARED_READING_NS, now_ns), traffic->bytes_read_ns);
    const uint64_t read_ns = ports_read_bytes(ports, fresh_ns, now_ns);
    list_rows(traffic, ports, read_ns);
    add_bytes(traffic, ports, read_ns);
    traffic->bytes_read_ns = read_ns;
    traffic->latest_ns = now_ns;
    if (at_end || now_ns >= traffic->health_read_ns + HEALTH_GAP_NS) {
        const uint64_t health_ns = ports_read_health(ports, fresh_ns, now_ns);
        add_health(traffic, ports);
        traffic->health_read_ns = health_ns;
    }
}

void traffic_read(struct part_traffic *traffic, struct ports *ports, uint64_t now_ns)
{
    const bool is_first = !traffic->began_ns;
    if (is_first)
        traffic->began_ns = now_ns;
    read_ports(traffic, ports, now_ns, is_first);
}

void traffic_finish(struct part_traffic *traffic, struct ports *ports, uint64_t now_ns)
{
    if (traffic->began_ns)
        read_ports(traffic, ports, now_ns, true);
}

void traffic_skip(struct part_traffic *traffic)
{
    for (size_t i = 0; i < traffic->count; i++) {
        struct port_traffic *row = &traffic->ports[i];
        row->tx = row->rx = (struct port_counter){0};
        row->wait_events.has_gap = true;
        row->xmit_wait = -1;
    }
}

void traffic_clear(struct part_traffic *traffic)
{
    free(traffic->ports);
    *traffic = (struct part_traffic){0};
}
