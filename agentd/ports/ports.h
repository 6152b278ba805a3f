/* ports.h - the node's network ports and their counters. */
#pragma once

#include "agentd/ports/port_counter.h"
#include "common/error.h"
#include "proto/limits.h"

#include <wire.pb-c.h>

enum { PORT_NAME_BYTES = 96, PORT_KINDS = WIRE__PORT_KIND__PORT_SLINGSHOT + 1 };

enum port_counter_id { PORT_TX, PORT_RX, PORT_ERRORS, PORT_XMIT_WAIT, PORT_COUNTERS };

/* Where a family of hardware keeps its counters, under a port's folder. */
struct port_layout {
    uint64_t unit_bytes;
    struct counter_source {
        const char *attributes[2]; /* summed; none if the hardware does not say */
        uint64_t sticks_at;        /* for those that can be narrower than 64 bits */
    } sources[PORT_COUNTERS];
};

struct port {
    char name[PORT_NAME_BYTES];   /* UTF-8 */
    char parent[PORT_NAME_BYTES]; /* the port that counts this one's bytes too, or empty */
    Wire__PortKind kind;
    uint64_t link_bits_per_s; /* 0 if unknown */
    char *folder;
    const struct port_layout *layout;
    struct port_counter_reading readings[PORT_COUNTERS];
};

/* Only ports.c writes it. */
struct ports {
    const char *sysfs;
    uint64_t discovered_ns;
    uint64_t bytes_read_ns; /* these two are 0 until the ports that were found have been read */
    uint64_t health_read_ns;
    size_t count;
    struct port list[LIMIT_PORTS]; /* in order of name, until the next discovery */
};

/* `sysfs` stands for /sys, and must outlive the ports. */
struct ports *ports_create(const char *sysfs, struct error *err);
void ports_destroy(struct ports *ports);

/* Finds the ports anew, unless that was done since `fresh_ns` on CLOCK_MONOTONIC. */
void ports_discover(struct ports *ports, uint64_t fresh_ns);

/* Each brings its two counters up to date in every port's readings, unless that was done after
 * `fresh_ns`, and returns when it was done. A read can cost a firmware command. */
uint64_t ports_read_bytes(struct ports *ports, uint64_t fresh_ns, uint64_t now_ns);
uint64_t ports_read_health(struct ports *ports, uint64_t fresh_ns, uint64_t now_ns);

/* For the finders, one to a family of hardware. It copies `name` and `folder` into the port. */
void ports_add(struct ports *ports, const char *name, const char *folder, struct port port);
void ports_set_parent(struct ports *ports, const char *netdev, const char *parent);

/* The netdevs come first, because the other finders look among them for those whose bytes they
 * count. */
void netdev_find(struct ports *ports);
void rdma_find(struct ports *ports);
void slingshot_find(struct ports *ports);

/* 0 if unknown. */
uint64_t netdev_bits_per_s(const char *sysfs, const char *name);
