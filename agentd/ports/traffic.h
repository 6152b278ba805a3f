/* traffic.h - what each port has moved since a part began. No byte is in two rows. */
#pragma once

#include "agentd/ports/ports.h"

struct port_bytes {
    uint64_t tx_bytes;
    uint64_t rx_bytes;
};

struct port_events {
    struct port_counter counter;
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

    uint64_t listed_ns; /* the last reading in which it was among the ports */
    uint64_t read_ns;
    struct port_counter tx;
    struct port_counter rx;
    struct port_events error_events;
    struct port_events wait_events;
    struct port_bytes of_netdevs; /* which have rows of their own, since read_ns */
    struct port_bytes shortfall;  /* its netdevs' bytes that its own counters lack so far */
    bool awaits_netdev;           /* one of its netdevs could not be read this time */
};

struct part_traffic {
    struct port_traffic *ports;
    size_t count;
    uint64_t began_ns;
    uint64_t latest_ns;
    uint64_t bytes_read_ns;
    uint64_t health_read_ns;
};

/* A port that goes away keeps its row, unless that is empty and rows are short. */
void traffic_read(struct part_traffic *traffic, struct ports *ports, uint64_t now_ns);

/* The last reading. It is fresh, and has the counters of errors, which most readings leave out. */
void traffic_finish(struct part_traffic *traffic, struct ports *ports, uint64_t now_ns);

/* Leaves out the bytes that have moved since the last reading. Errors in that time still count. */
void traffic_skip(struct part_traffic *traffic);

void traffic_clear(struct part_traffic *traffic);
