/* slingshot.c - Slingshot adapters, from class/cxi. */
#include "agentd/base/sysfs.h"
#include "agentd/ports/ports.h"

static const struct port_layout telemetry = {
    .unit_bytes = 1,
    .sources = {[PORT_TX] = {.attributes = {"device/telemetry/hni_sts_tx_ok_octets"}},
                [PORT_RX] = {.attributes = {"device/telemetry/hni_sts_rx_ok_octets"}}},
};

struct search {
    struct ports *ports;
    const char *adapter;
    uint64_t link_bits_per_s;
};

/* The telemetry counts all that passes the link, so also the bytes of the adapter's netdev. */
static void claim_netdev(void *context, const char *name, const char *folder)
{
    (void)folder;
    struct search *search = context;
    ports_set_parent(search->ports, name, search->adapter);
    search->link_bits_per_s = netdev_bits_per_s(search->ports->sysfs, name);
}

static void add_adapter(void *context, const char *name, const char *folder)
{
    struct search search = *(const struct search *)context;
    if (sysfs_contains(folder, "device/properties/link", "0"))
        return;
    search.adapter = name;
    sysfs_visit(folder, "device/net", claim_netdev, &search);
    ports_add(search.ports, name, folder,
              (struct port){.kind = WIRE__PORT_KIND__PORT_SLINGSHOT,
                            .link_bits_per_s = search.link_bits_per_s,
                            .layout = &telemetry});
}

void slingshot_find(struct ports *ports)
{
    sysfs_visit(ports->sysfs, "class/cxi", add_adapter, &(struct search){.ports = ports});
}
