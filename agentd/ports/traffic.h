/* traffic.h - what each port has moved since a part began. No byte is in two rows. */
#pragma once

#include "agentd/ports/ports.h"

struct port_bytes {
    uint64_t tx_bytes;
    uint64_t rx_bytes;
};

struct port_events {
    struct counter counter;
    uint64_t total;
    bool has_gap;
};

struct port_traffic {
    char name[PORT_NAME_BYTES];
    Wire__PortKind kind;
    uint64_t link_bits_per_s;
    uint64_t covered_ns;
    struct port_bytes moved;
    uint64_t peak_tx_bytes_per_s;
    int64_t errors; /* these two are -1 if the port does not say */
    int64_t xmit_wait;

    uint64_t listed_ns; /* the last sample in which it was among the ports */
    uint64_t read_ns;
    struct counter tx;
    struct counter rx;
    struct port_events error_events;
    struct port_events wait_events;
    struct port_bytes carried; /* for other rows, since read_ns */
    struct port_bytes owed;    /* carried just before, but not yet seen in its own counters */
    bool awaits_netdev;        /* one that it carries could not be read in this sample */
};

struct traffic {
    struct port_traffic *ports;
    size_t count;
    uint64_t began_ns;
    uint64_t sampled_ns;
    uint64_t bytes_read_ns;
    uint64_t health_read_ns;
};

/* A port that goes away keeps its row. */
void traffic_sample(struct traffic *traffic, const struct ports *ports, uint64_t now_ns);

/* In place of the last sample. It reads afresh, also the counters that most samples leave out. */
void traffic_finish(struct traffic *traffic, const struct ports *ports, uint64_t now_ns);

/* What has moved since the last sample is not to count. Errors do all the same. */
void traffic_skip(struct traffic *traffic);

void traffic_clear(struct traffic *traffic);
