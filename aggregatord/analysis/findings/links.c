/* links.c - one node's link is slower than the other nodes', and holds up the run's messages. */
#include "aggregatord/analysis/findings/kinds.h"
#include "aggregatord/analysis/network/identify.h"
#include "aggregatord/analysis/network/traffic.h"

/* A node's busiest port, and how much longer its bytes take than at the usual speed. */
struct slow_link {
    const struct node_figures *node;
    const struct port_figures *port;
    double usual_bytes_per_s;
    double extra_s;
};

/* What at least half of the nodes have or exceed. Speeds are few, so each is tried in turn. NaN if
 * too few say. */
static double usual_bytes_per_s(const struct figures *figures, uint32_t kind)
{
    for (double tried = INFINITY;;) {
        double speed = 0;
        size_t as_fast = 0;
        for (size_t n = 0; n < figures->node_count; n++) {
            const struct port_figures *port = traffic_busiest_port(&figures->nodes[n], kind);
            const double own = port ? port->traffic.link_bytes_per_s : NAN;
            as_fast += own >= tried;
            speed = own < tried ? fmax(speed, own) : speed;
        }
        if (2 * as_fast >= figures->node_count)
            return tried;
        if (speed == 0)
            return NAN;
        tried = speed;
    }
}

static struct slow_link slowest_link(const struct figures *figures, uint32_t kind)
{
    struct slow_link slowest = {.usual_bytes_per_s = usual_bytes_per_s(figures, kind)};
    for (const struct node_figures *node = figures->nodes;
         node < figures->nodes + figures->node_count; node++) {
        const struct port_figures *port = traffic_busiest_port(node, kind);
        const double extra_s = port ? port->traffic.tx_bytes * (1 / port->traffic.link_bytes_per_s -
                                                                1 / slowest.usual_bytes_per_s)
                                    : 0;
        if (extra_s > slowest.extra_s && node->group.sent_bytes > node->group.routes.on_node_bytes)
            slowest = (struct slow_link){node, port, slowest.usual_bytes_per_s, extra_s};
    }
    return slowest;
}

static void say_port(struct finding *finding, const struct figures *figures, struct slow_link link)
{
    finding_blame_node(finding, link.node->name);
    const struct mention node = mention(link.node->name), port = mention(link.port->name);
    sentence_add(&finding->claim, "%s sends %s through %s, which is limited to %s where %s %s",
                 node.text, units_size(link.port->traffic.tx_bytes).text, port.text,
                 units_rate(link.port->traffic.link_bytes_per_s).text,
                 figures->node_count > 2 ? "other nodes have" : "the other node has",
                 units_rate(link.usual_bytes_per_s).text);
    sentence_add(&finding->advice,
                 "Run again without %s, and have that port's cable, negotiated speed and traffic "
                 "shaping checked (--view ports).",
                 node.text);
}

static void say_held(struct finding *finding, struct held_link link)
{
    const struct mention node = mention(link.node->name);
    finding_blame_node(finding, link.node->name);
    if (link.other) {
        finding_blame_node(finding, link.other->name);
        sentence_add(&finding->claim, "messages between %s and %s", node.text,
                     mention(link.other->name).text);
    } else {
        sentence_add(&finding->claim, "messages to or from %s", node.text);
    }
    sentence_add(&finding->claim,
                 " hold up %.0f%% of the large transfers' time, against %.0f%% for the median "
                 "node, which moves about as much",
                 100 * link.share, 100 * link.usual_share);
    sentence_add(
        &finding->advice,
        "Run again without %s, and have its cable, its switch port and other traffic there "
        "checked (--view ports).",
        node.text);
}

/* A port's speed is the surer evidence, where it explains most of the loss. */
bool find_slow_link(struct evidence *evidence, struct finding *finding)
{
    const struct figures *figures = evidence->figures;
    const struct slow_link link =
        slowest_link(figures, identify_network(evidence->whole, &(struct timeline){0}).kind);
    const double large_s = evidence->costs.transfer_s * evidence->in_mpi_share *
                           evidence->transfers.of[TRANSFER_LARGE].share;
    const double held_s = large_s * (evidence->held_link.share - evidence->held_link.usual_share);
    const bool is_stated = link.port && link.extra_s > held_s / 2;
    const struct charge charge = {
        {[LOSS_TRANSFER] = is_stated ? fmin(link.extra_s, large_s) : held_s}};
    if (!(is_stated || evidence->held_link.node) ||
        !evidence_charge(evidence, finding, charge, "a slow link"))
        return false;
    evidence->slow_link_s = finding->cost_s;
    if (is_stated)
        say_port(finding, figures, link);
    else
        say_held(finding, evidence->held_link);
    return true;
}
