/* ports.c - counters are node-wide. Parts that follow each other, as after an agent's restart, saw
 * different bytes. Parts that ran side by side saw the same ones. */
#include "aggregatord/analysis/figures/ports.h"

#include "aggregatord/analysis/figures/group.h"
#include "aggregatord/analysis/model/membership.h"

#include <string.h>

/* Virtual ports state a speed that they do not keep to; sampling explains only a little excess. */
#define BELIEVABLE_UTILIZATION 1.05

/* One port as one part saw it. */
struct reading {
    const Wire__Ports *ports;
    size_t row;
    size_t order;
    double start_s;
    double end_s;
};

const char *port_kind_name(uint32_t kind)
{
    static const char *const names[PORT_KIND_COUNT] = {
        [WIRE__PORT_KIND__PORT_UNKNOWN] = "unknown",
        [WIRE__PORT_KIND__PORT_ETHERNET] = "ethernet",
        [WIRE__PORT_KIND__PORT_INFINIBAND] = "infiniband",
        [WIRE__PORT_KIND__PORT_IPOIB] = "ipoib",
        [WIRE__PORT_KIND__PORT_ROCE] = "roce",
        [WIRE__PORT_KIND__PORT_OMNIPATH] = "omnipath",
        [WIRE__PORT_KIND__PORT_EFA] = "efa",
        [WIRE__PORT_KIND__PORT_SLINGSHOT] = "slingshot",
    };
    return names[port_kind_known(kind)];
}

struct traffic_figures traffic_unknown(void)
{
    return (struct traffic_figures){NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN};
}

static const char *name_of(const struct reading *reading)
{
    return reading->ports->name[reading->row];
}

static int by_name_then_start(const void *left, const void *right)
{
    const struct reading *a = left;
    const struct reading *b = right;
    int order = strcmp(name_of(a), name_of(b));
    if (order == 0)
        order = ORDER(a->start_s, b->start_s);
    if (order == 0)
        order = ORDER(b->end_s, a->end_s);
    return order ? order : ORDER(a->order, b->order);
}

static double events_of(int64_t count)
{
    return count < 0 ? NAN : (double)count;
}

static struct port_figures port_of(const struct reading *readings, size_t count)
{
    struct port_figures port = {
        .name = name_of(readings),
        .kind = port_kind_known(readings->ports->kind[readings->row]),
        .traffic = traffic_unknown(),
    };
    double tx_bytes = 0, rx_bytes = 0, peak = 0, link_bytes_per_s = 0, reached_s = -INFINITY;
    double errors = NAN, xmit_wait = NAN;
    for (const struct reading *reading = readings; reading < readings + count; reading++) {
        const Wire__Ports *ports = reading->ports;
        const size_t row = reading->row;
        link_bytes_per_s = fmax(link_bytes_per_s, (double)ports->link_bits_per_s[row] / 8);
        peak = fmax(peak, (double)ports->peak_tx_bytes_per_s[row]);
        const double unseen = fraction(reading->end_s - fmax(reading->start_s, reached_s),
                                       reading->end_s - reading->start_s);
        if (!(unseen > 0))
            continue;
        reached_s = reading->end_s;
        port.covered_s += unseen * seconds_of(ports->covered_ns[row]);
        tx_bytes += unseen * (double)ports->tx_bytes[row];
        rx_bytes += unseen * (double)ports->rx_bytes[row];
        errors = known_sum(errors, unseen * events_of(ports->errors[row]));
        xmit_wait = known_sum(xmit_wait, unseen * events_of(ports->xmit_wait[row]));
    }
    port.traffic.link_bytes_per_s = link_bytes_per_s > 0 ? link_bytes_per_s : NAN;
    if (port.covered_s == 0)
        return port;
    const double rate = tx_bytes / port.covered_s;
    const double utilization = ratio(fmax(tx_bytes, rx_bytes) / port.covered_s, link_bytes_per_s);
    port.traffic = (struct traffic_figures){
        .tx_bytes = round(tx_bytes),
        .rx_bytes = round(rx_bytes),
        .tx_bytes_per_s = rate,
        .peak_tx_bytes_per_s = peak > 0 || tx_bytes == 0 ? fmax(peak, rate) : NAN,
        .utilization = utilization <= BELIEVABLE_UTILIZATION ? fmin(utilization, 1) : NAN,
        .link_bytes_per_s = port.traffic.link_bytes_per_s,
        .errors = round(errors),
        .xmit_wait = round(xmit_wait),
    };
    return port;
}

static void list_readings(const struct run_node *run_node, struct reading *readings)
{
    size_t count = 0;
    for (size_t s = 0; s < run_node->placed_count; s++) {
        const Wire__Record *record = part_newest(run_node->placed_parts[s].part);
        const double end_s = run_node->placed_parts[s].collected_to_s;
        for (size_t row = 0; row < record->ports->n_name; row++, count++)
            readings[count] = (struct reading){
                .ports = record->ports,
                .row = row,
                .order = count,
                .start_s = end_s - seconds_of(record->ports->covered_ns[row]),
                .end_s = end_s,
            };
    }
    qsort(readings, count, sizeof *readings, by_name_then_start);
}

int ports_merge(struct node_figures *node, struct arena *arena, struct error *err)
{
    size_t count = 0;
    for (size_t s = 0; s < node->run_node->placed_count; s++)
        count += part_newest(node->run_node->placed_parts[s].part)->ports->n_name;
    struct reading *readings;
    if (!ARENA_ROWS(arena, node->ports, count, err) || !ARENA_ROWS(arena, readings, count, err))
        return -1;
    list_readings(node->run_node, readings);
    for (size_t first = 0, next = 1; first < count; first = next++) {
        while (next < count && strcmp(name_of(&readings[first]), name_of(&readings[next])) == 0)
            next++;
        node->ports[node->port_count++] = port_of(readings + first, next - first);
    }
    return 0;
}
