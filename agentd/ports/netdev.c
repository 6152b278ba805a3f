/* netdev.c - Ethernet and IP over InfiniBand, from class/net. Only the lowest device of a stack
 * counts: a bond, VLAN, bridge or tunnel repeats the bytes of the ports under it. */
#include "agentd/base/sysfs.h"
#include "agentd/ports/ports.h"
#include "agentd/ports/shaper.h"

#include <net/if_arp.h>
#include <stdio.h>

#define BITS_PER_MEGABIT UINT64_C(1000000)

enum netdev_role {
    NETDEV_IGNORED,
    NETDEV_HARDWARE,
    NETDEV_IPOIB,
    NETDEV_VIRTUAL,       /* the way out of a container */
    NETDEV_BRIDGED_GUEST, /* the host's end of one: what leaves the node passes hardware too */
};

struct search {
    struct ports *ports;
    enum netdev_role role;
    bool found;
};

static const struct port_layout statistics = {
    .unit_bytes = 1,
    .sources = {[PORT_TX] = {.attributes = {"statistics/tx_bytes"}},
                [PORT_RX] = {.attributes = {"statistics/rx_bytes"}},
                [PORT_ERRORS] = {.attributes = {"statistics/tx_errors", "statistics/rx_errors"}}},
};

static enum netdev_role role_of(const char *folder)
{
    uint64_t type;
    if (sysfs_read_count(folder, "type", &type) != 0 ||
        sysfs_contains(folder, "operstate", "down") || sysfs_has(folder, "lower_*"))
        return NETDEV_IGNORED;
    if (type == ARPHRD_INFINIBAND)
        return NETDEV_IPOIB;
    if (type != ARPHRD_ETHER)
        return NETDEV_IGNORED;
    if (sysfs_has(folder, "device"))
        return NETDEV_HARDWARE;
    /* Bonds, bridges, VLANs and tunnels state a DEVTYPE. A veth does not. */
    if (sysfs_contains(folder, "uevent", "DEVTYPE=") || sysfs_has(folder, "bonding") ||
        sysfs_has(folder, "bridge") || sysfs_has(folder, "tun_flags"))
        return NETDEV_IGNORED;
    return sysfs_has(folder, "brport") ? NETDEV_BRIDGED_GUEST : NETDEV_VIRTUAL;
}

/* An unknown speed is -1, which old kernels print unsigned, in 16 or 32 bits. */
uint64_t netdev_bits_per_s(const char *sysfs, const char *name)
{
    char attribute[PATH_MAX];
    uint64_t megabits;
    if (snprintf(attribute, sizeof attribute, "class/net/%s/speed", name) >= PATH_MAX ||
        sysfs_read_count(sysfs, attribute, &megabits) != 0 || megabits == UINT16_MAX ||
        megabits > INT32_MAX)
        return 0;
    return megabits * BITS_PER_MEGABIT;
}

static uint64_t shaped_bits_per_s(const char *folder, uint64_t nominal)
{
    uint64_t index;
    const uint64_t shaped = sysfs_read_count(folder, "ifindex", &index) == 0 && index <= INT32_MAX
                                ? shaper_bits_per_s((uint32_t)index)
                                : 0;
    return shaped && (!nominal || shaped < nominal) ? shaped : nominal;
}

static void add_netdev(void *context, const char *name, const char *folder)
{
    struct search *search = context;
    if (role_of(folder) != search->role)
        return;
    const Wire__PortKind kind =
        search->role == NETDEV_IPOIB ? WIRE__PORT_KIND__PORT_IPOIB : WIRE__PORT_KIND__PORT_ETHERNET;
    ports_add(search->ports, name, folder,
              (struct port){.kind = kind,
                            .link_bits_per_s = shaped_bits_per_s(
                                folder, netdev_bits_per_s(search->ports->sysfs, name)),
                            .layout = &statistics});
    search->found = true;
}

/* Returns whether there were any. */
static bool add_netdevs(struct ports *ports, enum netdev_role role)
{
    struct search search = {.ports = ports, .role = role};
    sysfs_visit(ports->sysfs, "class/net", add_netdev, &search);
    return search.found;
}

void netdev_find(struct ports *ports)
{
    const bool has_ipoib = add_netdevs(ports, NETDEV_IPOIB);
    if (!add_netdevs(ports, NETDEV_HARDWARE) && !has_ipoib)
        add_netdevs(ports, NETDEV_BRIDGED_GUEST);
    add_netdevs(ports, NETDEV_VIRTUAL);
}
