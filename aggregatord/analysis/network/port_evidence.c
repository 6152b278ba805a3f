#include "aggregatord/analysis/network/port_evidence.h"

#include "aggregatord/analysis/figures/group.h"
#include "aggregatord/analysis/model/membership.h"

#define FRAMING 1.25          /* headers and acknowledgements of large messages */
#define BYTES_PER_CALL 200.0  /* the same of small ones */
#define COLLECTIVE_FANOUT 4.0 /* a collective's algorithm may send its data several times */

#define MOST_SHARE 0.5
#define WHOLE_SHARE 0.8     /* counters and payload are not read at the same instant */
#define TELLING_SHARE 0.25  /* of the payload, on the nodes whose ports could be read */
#define NOTABLE_SHARE 0.05  /* of the least bytes, for point-to-point bytes to keep a kind in */
#define READ_SHARE 0.5      /* of the window, for a port's rate to stand for the rest */
#define GAPLESS_SHARE 0.9   /* the same, for it to prove anything */
#define CLOSED_SHARE 0.9    /* the lesser direction over the greater */
#define LEAST_VARIATION 0.3 /* of the payload's rate, as standard deviation over mean */
#define LEAST_CORRELATION 0.8
#define LEAST_INTERVALS 8

/* How far a running job's totals have grown past its tables. */
static double growth_of(const struct figures *whole)
{
    double tabled_bytes = 0;
    for (size_t r = 0; r < whole->group.ranks; r++) {
        const struct part_rank *member = whole->ranks[r].member;
        tabled_bytes +=
            (double)member->placed->part->detail->totals->sent_bytes[member->detail_row];
    }
    return fmax(ratio((double)whole->group.sent_bytes, tabled_bytes), 1);
}

struct payload port_evidence_payload(const struct figures *whole)
{
    const struct group_figures *group = &whole->group;
    const double growth = growth_of(whole);
    const double off_node = growth * (double)group->routes.off_node_bytes;
    const double routed = off_node + growth * (double)group->routes.on_node_bytes;
    const double unrouted = fmax((double)group->sent_bytes - routed, 0);
    /* A broadcast is sent once and received everywhere. */
    const double spread = fmax(unrouted, (double)group->received_bytes - routed);
    /* At the least, a collective sends one rank's data from half of the nodes. */
    const double least_share =
        whole->node_count > 1 ? (double)whole->node_count / group->ranks / 2 : 0;
    return (struct payload){
        .proven_bytes = (double)group->routes.off_node_bytes,
        .least_bytes = off_node + least_share * unrouted,
        .most_bytes = FRAMING * (off_node + COLLECTIVE_FANOUT * spread) +
                      BYTES_PER_CALL * (double)group->calls,
    };
}

/* One node's ports of a kind, each one's rate carried over the time that it missed. */
struct wire {
    double tx_bytes;
    double rx_bytes;
    bool unread;
    bool gaps;
};

static struct wire wire_of(const struct node_figures *node, uint32_t kind)
{
    struct wire wire = {.unread = node->port_count == 0};
    for (const struct port_figures *port = node->ports; port < node->ports + node->port_count;
         port++) {
        if (port->kind != kind)
            continue;
        const double read = fraction(port->covered_s, node->group.wall_s);
        if (read >= READ_SHARE) {
            wire.tx_bytes += port->traffic.tx_bytes / read;
            wire.rx_bytes += port->traffic.rx_bytes / read;
        }
        wire.unread |= !(read >= READ_SHARE);
        wire.gaps |= read < GAPLESS_SHARE;
    }
    return wire;
}

/* Point-to-point bytes in one direction, and how many of them each node's own ports can account
 * for: a flood on one node does not make up for silence on another. */
struct byte_check {
    double expected_bytes;
    double seen_bytes;
};

static void byte_check_add(struct byte_check *check, double expected_bytes, double wire_bytes,
                           bool unread)
{
    if (unread && wire_bytes < expected_bytes)
        return;
    check->expected_bytes += expected_bytes;
    check->seen_bytes += fmin(expected_bytes, wire_bytes);
}

struct kind_sums {
    struct byte_check sent;
    struct byte_check received;
    struct wire wire;
    double tx_bytes_per_s; /* nodes' windows may differ, so the directions are compared as rates */
    double rx_bytes_per_s;
    double read_nodes;
};

static struct kind_sums sum_nodes(const struct figures *whole, uint32_t kind)
{
    struct kind_sums sums = {0};
    for (const struct node_figures *node = whole->nodes; node < whole->nodes + whole->node_count;
         node++) {
        if (!(node->group.wall_s > 0))
            continue;
        const struct wire wire = wire_of(node, kind);
        /* The senders' windows may have outlasted this node's. */
        const double watched = fraction(node->group.wall_s, whole->group.wall_s);
        byte_check_add(&sums.sent, (double)node->group.routes.off_node_bytes, wire.tx_bytes,
                       wire.unread);
        byte_check_add(&sums.received, watched * (double)node->inbound_bytes, wire.rx_bytes,
                       wire.unread);
        sums.wire.tx_bytes += wire.tx_bytes;
        sums.wire.rx_bytes += wire.rx_bytes;
        sums.wire.unread |= wire.unread;
        sums.wire.gaps |= wire.gaps && !wire.unread;
        sums.tx_bytes_per_s += wire.tx_bytes / node->group.wall_s;
        sums.rx_bytes_per_s += wire.rx_bytes / node->group.wall_s;
        sums.read_nodes += !wire.unread;
    }
    return sums;
}

/* NaN if too few of the bytes were due at ports that could be read. */
static double seen_share(const struct byte_check *check, const struct payload *payload)
{
    const bool telling = payload->proven_bytes >= LEAST_PAYLOAD_BYTES &&
                         check->expected_bytes >= TELLING_SHARE * payload->proven_bytes;
    return telling ? check->seen_bytes / check->expected_bytes : NAN;
}

static enum rating rating_of(const struct figures *whole, const struct kind_sums *sums,
                             const struct payload *payload)
{
    const double proven_share =
        fmin(seen_share(&sums->sent, payload), seen_share(&sums->received, payload));
    if (proven_share < MOST_SHARE)
        return sums->wire.gaps ? RATING_UNLIKELY : RATING_RULED_OUT;
    const double read = sums->read_nodes / (double)whole->node_count;
    const double share = fmin(sums->wire.tx_bytes, sums->wire.rx_bytes) / payload->least_bytes;
    if (!(proven_share < WHOLE_SHARE) && share >= WHOLE_SHARE * fmax(read, TELLING_SHARE))
        return RATING_AMPLE;
    if (sums->wire.unread)
        return RATING_UNREAD;
    if (share >= MOST_SHARE ||
        (!isnan(proven_share) && payload->proven_bytes >= NOTABLE_SHARE * payload->least_bytes))
        return RATING_BUSY;
    /* With a rank a node, no collective stays on one. */
    const bool certain = whole->node_count == whole->world_size && !sums->wire.gaps;
    return certain ? RATING_RULED_OUT : RATING_UNLIKELY;
}

/* Steady traffic beside the payload does not lower the correlation, and a steady payload has no
 * shape to follow. */
static bool follows(const struct timeline *fine, uint32_t kind, double least_slope)
{
    double count = 0, x = 0, y = 0, xx = 0, yy = 0, xy = 0;
    for (const struct interval *interval = fine->intervals;
         interval < fine->intervals + fine->count; interval++) {
        const double sent = ratio(interval->sent_bytes, interval->end_s - interval->start_s);
        const double wire = interval->tx_bytes_per_s[kind];
        if (interval->ranks == 0 || isnan(sent + wire))
            continue;
        count++;
        x += sent;
        y += wire;
        xx += sent * sent;
        yy += wire * wire;
        xy += sent * wire;
    }
    const double sent_spread = count * xx - x * x;
    const double wire_spread = count * yy - y * y;
    const double together = count * xy - x * y;
    return count >= LEAST_INTERVALS && sqrt(sent_spread) > LEAST_VARIATION * x &&
           together > least_slope * sent_spread &&
           together > LEAST_CORRELATION * sqrt(sent_spread * wire_spread);
}

struct port_evidence port_evidence_of(const struct figures *whole, const struct timeline *fine,
                                      const struct payload *payload, uint32_t kind)
{
    const struct kind_sums sums = sum_nodes(whole, kind);
    const double closure = ratio(fmin(sums.tx_bytes_per_s, sums.rx_bytes_per_s),
                                 fmax(sums.tx_bytes_per_s, sums.rx_bytes_per_s));
    return (struct port_evidence){
        .rating = rating_of(whole, &sums, payload),
        .tx_bytes = sums.wire.tx_bytes,
        .matches = sums.wire.tx_bytes <= payload->most_bytes && closure >= CLOSED_SHARE,
        .follows = follows(fine, kind,
                           MOST_SHARE * payload->least_bytes / (double)whole->group.sent_bytes),
    };
}
