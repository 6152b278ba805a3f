#include "agentd/ports/ports.h"

#include "agentd/base/sysfs.h"
#include "common/clock.h"
#include "common/saturating.h"
#include "common/text.h"

#include <stdlib.h>
#include <string.h>

static void (*const finders[])(struct ports *ports) = {netdev_find, rdma_find, slingshot_find};

struct ports *ports_create(const char *sysfs, struct error *err)
{
    struct ports *ports = calloc(1, sizeof *ports);
    if (ports)
        ports->sysfs = sysfs;
    else
        error_describe(err, "out of memory");
    return ports;
}

static void forget(struct ports *ports)
{
    while (ports->count > 0)
        free(ports->list[--ports->count].folder);
}

void ports_destroy(struct ports *ports)
{
    if (ports)
        forget(ports);
    free(ports);
}

static int by_name(const void *left, const void *right)
{
    const struct port *a = left, *b = right;
    return strcmp(a->name, b->name);
}

void ports_discover(struct ports *ports, uint64_t fresh_ns)
{
    if (ports->discovered_ns > fresh_ns)
        return;
    forget(ports);
    ports->bytes_read_ns = ports->health_read_ns = 0;
    for (size_t i = 0; i < sizeof finders / sizeof *finders; i++)
        finders[i](ports);
    qsort(ports->list, ports->count, sizeof *ports->list, by_name);
    ports->discovered_ns = clock_ns(CLOCK_MONOTONIC);
}

static struct port_counter_reading read_counter(const char *folder,
                                                const struct counter_source *source)
{
    struct port_counter_reading sum = {.state = PORT_COUNTER_UNREADABLE};
    const size_t most = sizeof source->attributes / sizeof *source->attributes;
    for (size_t i = 0; i < most && source->attributes[i]; i++) {
        uint64_t value;
        if (sysfs_read_count(folder, source->attributes[i], &value) != 0)
            return (struct port_counter_reading){.state = PORT_COUNTER_UNREADABLE};
        if (value >= SATURATING_MAX || (source->sticks_at && value == source->sticks_at))
            return (struct port_counter_reading){.state = PORT_COUNTER_STUCK};
        sum =
            (struct port_counter_reading){.state = PORT_COUNTER_VALID, .value = sum.value + value};
    }
    return sum;
}

static void read_counters(struct ports *ports, enum port_counter_id first,
                          enum port_counter_id last)
{
    for (struct port *port = ports->list; port < ports->list + ports->count; port++)
        for (size_t i = first; i <= last; i++)
            port->readings[i] = read_counter(port->folder, &port->layout->sources[i]);
}

uint64_t ports_read_bytes(struct ports *ports, uint64_t fresh_ns, uint64_t now_ns)
{
    if (ports->bytes_read_ns <= fresh_ns) {
        read_counters(ports, PORT_TX, PORT_RX);
        ports->bytes_read_ns = now_ns;
    }
    return ports->bytes_read_ns;
}

uint64_t ports_read_health(struct ports *ports, uint64_t fresh_ns, uint64_t now_ns)
{
    if (ports->health_read_ns <= fresh_ns) {
        read_counters(ports, PORT_ERRORS, PORT_XMIT_WAIT);
        ports->health_read_ns = now_ns;
    }
    return ports->health_read_ns;
}

/* A fabric's port that has sent nothing yet matters more than an Ethernet one that only chatters.
 */
enum { FABRIC_HEAD_START_BYTES = 1000000000 };

/* Since its counter began. It is read only when the list is full. */
static uint64_t lifetime_bytes(struct port *port)
{
    struct port_counter_reading *sent = &port->readings[PORT_TX];
    if (sent->state == PORT_COUNTER_UNREADABLE)
        *sent = read_counter(port->folder, &port->layout->sources[PORT_TX]);
    return sent->state == PORT_COUNTER_STUCK
               ? UINT64_MAX
               : saturating_scaled(sent->value, (double)port->layout->unit_bytes);
}

static uint64_t importance_of(struct port *port)
{
    const bool is_ethernet = port->kind == WIRE__PORT_KIND__PORT_ETHERNET;
    return saturating_sum(lifetime_bytes(port), is_ethernet ? 0 : FABRIC_HEAD_START_BYTES);
}

static void drop_quietest(struct ports *ports, struct port newest)
{
    struct port *quietest = &newest;
    for (struct port *port = ports->list; port < ports->list + ports->count; port++)
        if (importance_of(port) < importance_of(quietest))
            quietest = port;
    free(quietest->folder);
    *quietest = newest;
}

void ports_add(struct ports *ports, const char *name, const char *folder, struct port port)
{
    text_to_utf8(name, port.name, sizeof port.name);
    port.folder = strdup(folder);
    if (!port.folder)
        return;
    if (ports->count < LIMIT_PORTS)
        ports->list[ports->count++] = port;
    else
        drop_quietest(ports, port);
}

void ports_set_parent(struct ports *ports, const char *netdev, const char *parent)
{
    for (struct port *port = ports->list; port < ports->list + ports->count; port++)
        if (strcmp(port->name, netdev) == 0)
            text_to_utf8(parent, port->parent, sizeof port->parent);
}
