
/* ports.c - what a reader should know about the ports. */
#include "aggregatord/analysis/figures/group.h"
#include "aggregatord/analysis/network/traffic.h"
#include "aggregatord/analysis/notes/kinds.h"
#include "common/units.h"

#include <string.h>

#define NOTABLE_GAP_S 0.5
#define NOTABLE_COVERAGE 0.9
#define IDLE_SHARE 0.1 /* of the bytes of the port that MPI used */
#define BYTES_PER_WORD 4
/* xmit_wait counts the device's own unit of time: about that of sending a word, or longer. */
#define NOTABLE_XMIT_WAIT_PER_WORD 0.1
#define NOTABLE_XMIT_WAIT 1e6

static bool is_idle(const struct port_figures *port, const struct port_figures *used)
{
    return traffic_moved_bytes(port) < IDLE_SHARE * traffic_moved_bytes(used);
}

static bool is_faster(const struct port_figures *port, const struct port_figures *used)
{
    const double gain = port->traffic.link_bytes_per_s / used->traffic.link_bytes_per_s;
    switch (port->kind) {
    case WIRE__PORT_KIND__PORT_UNKNOWN:
    case WIRE__PORT_KIND__PORT_IPOIB:
        return false;
    case WIRE__PORT_KIND__PORT_ETHERNET:
        return gain > 1 && is_idle(port, used);
    default:
        /* At the same link speed, RDMA still saves the kernel's copies and latency. */
        return !(gain < 1);
    }
}

/* The node's fastest port that would serve better than the one in use, or NULL. */
static const struct port_figures *faster_on(const struct node_figures *node, uint32_t kind)
{
    const struct port_figures *used = traffic_busiest_port(node, kind), *best = NULL;
    for (size_t p = 0; used && p < node->port_count; p++)
        if (is_faster(&node->ports[p], used) &&
            (!best || node->ports[p].traffic.link_bytes_per_s > best->traffic.link_bytes_per_s))
            best = &node->ports[p];
    return best;
}

static void say_switch(struct sentence *note, const char *library, const struct port_figures *port)
{
    const struct mention name = mention(port->name);
    const bool tcp = port->kind == WIRE__PORT_KIND__PORT_ETHERNET;
    const bool verbs =
        port->kind == WIRE__PORT_KIND__PORT_INFINIBAND || port->kind == WIRE__PORT_KIND__PORT_ROCE;
    if (!tcp && !verbs)
        sentence_add(note, "Choose its libfabric provider with FI_PROVIDER.");
    else if (strstr(library, "Open MPI") && tcp)
        sentence_add(note, "Try --mca btl_tcp_if_include %s.", name.text);
    else if (strstr(library, "Open MPI"))
        sentence_add(note, "Try --mca pml ucx, and -x UCX_NET_DEVICES=%s before each program.",
                     name.text);
    else if (tcp)
        sentence_add(note, "Try UCX_NET_DEVICES=%s or FI_TCP_IFACE=%s.", name.text, name.text);
    else if (strstr(library, "Intel"))
        sentence_add(note, "Try I_MPI_FABRICS=shm:ofi FI_PROVIDER=mlx, or verbs.");
    else
        sentence_add(note, "Try UCX_NET_DEVICES=%s without UCX_TLS, or FI_PROVIDER=verbs.",
                     name.text);
}

void note_faster_port(struct sentence *note, const struct figures *whole,
                      const struct identified_network *network)
{
    if (network->kind != WIRE__PORT_KIND__PORT_ETHERNET &&
        network->kind != WIRE__PORT_KIND__PORT_IPOIB)
        return;
    const struct port_figures *faster = faster_on(whole->nodes, network->kind);
    bool idle = true;
    for (const struct node_figures *node = whole->nodes; node < whole->nodes + whole->node_count;
         node++) {
        const struct port_figures *own = faster_on(node, network->kind);
        if (!faster || !own || own->kind != faster->kind)
            return;
        idle = idle && is_idle(own, traffic_busiest_port(node, network->kind));
    }
    if (!faster)
        return;
    sentence_add(note, "The run used %s while the faster %s port %s %s. ", network->name,
                 port_kind_name(faster->kind), mention(faster->name).text,
                 network->kind == WIRE__PORT_KIND__PORT_IPOIB ? "could have carried it directly"
                 : idle                                       ? "sat idle"
                                                              : "was not used for it");
    say_switch(note, whole->library, faster);
}

/* The port for which `measure` is largest, and how many have a positive one. */
struct worst {
    const struct node_figures *node;
    const struct port_figures *port;
    size_t count;
};

static struct worst worst_port(const struct figures *figures,
                               double (*measure)(const struct node_figures *node,
                                                 const struct port_figures *port))
{
    struct worst worst = {0};
    double most = 0;
    for (size_t n = 0; n < figures->node_count; n++)
        for (size_t p = 0; p < figures->nodes[n].port_count; p++) {
            const struct node_figures *node = &figures->nodes[n];
            const double amount = measure(node, &node->ports[p]);
            worst.count += amount > 0;
            if (amount > most) {
                most = amount;
                worst = (struct worst){node, &node->ports[p], worst.count};
            }
        }
    return worst;
}

static void say_port(struct sentence *note, const struct worst *worst)
{
    sentence_add(note, "%s on %s", mention(worst->port->name).text,
                 mention(worst->node->name).text);
    if (worst->count > 1)
        sentence_add(note, ", the worst of %s ports,", units_count(worst->count).text);
}

static double gap_of(const struct node_figures *node, const struct port_figures *port)
{
    return NOTABLE_COVERAGE * node->group.wall_s - port->covered_s - NOTABLE_GAP_S;
}

void note_port_gaps(struct sentence *note, const struct figures *figures)
{
    const struct worst worst = worst_port(figures, gap_of);
    if (!worst.port)
        return;
    sentence_add(note, "Port counters have gaps: ");
    say_port(note, &worst);
    sentence_add(note, " was read for %s of %s. Their bytes and rates are of the time read.",
                 units_duration(worst.port->covered_s).text,
                 units_duration(worst.node->group.wall_s).text);
}

static double errors_of(const struct node_figures *node, const struct port_figures *port)
{
    (void)node;
    return port->traffic.errors;
}

void note_port_errors(struct sentence *note, const struct figures *figures)
{
    const struct worst worst = worst_port(figures, errors_of);
    if (!worst.port)
        return;
    const uint64_t errors = (uint64_t)fmin(worst.port->traffic.errors, 0x1p63);
    sentence_add(note, "Port ");
    say_port(note, &worst);
    sentence_add(note, " counted %s error%s; have its link checked (--view ports).",
                 units_count(errors).text, plural(errors));
}

static double congestion_of(const struct node_figures *node, const struct port_figures *port)
{
    (void)node;
    const double words = port->traffic.tx_bytes / BYTES_PER_WORD;
    const double xmit_wait = port->traffic.xmit_wait;
    return xmit_wait >= fmax(NOTABLE_XMIT_WAIT, NOTABLE_XMIT_WAIT_PER_WORD * words) ? xmit_wait : 0;
}

void note_congestion(struct sentence *note, const struct figures *figures)
{
    const struct worst worst = worst_port(figures, congestion_of);
    if (!worst.port)
        return;
    sentence_add(note, "Port ");
    say_port(note, &worst);
    sentence_add(note, " often waited to send (xmit_wait): the fabric or a receiver is congested.");
}

void note_shared_nodes(struct sentence *note, const struct figures *figures)
{
    const struct node_figures *first = NULL;
    size_t others = 0;
    for (size_t n = 0; n < figures->node_count; n++)
        if (figures->nodes[n].shared) {
            others += first != NULL;
            first = first ? first : &figures->nodes[n];
        }
    if (!first)
        return;
    sentence_add(note, "Another run shared %s", mention(first->name).text);
    if (others > 0)
        sentence_add(note, " and %s more node%s", units_count(others).text, plural(others));
    sentence_add(note, ", so the wire figures include its traffic.");
}
