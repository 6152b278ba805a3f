/* rdma.c - InfiniBand, RoCE, Omni-Path and EFA, from class/infiniband. */
#include "agentd/base/sysfs.h"
#include "agentd/ports/ports.h"

#include <ctype.h>
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BITS_PER_GIGABIT 1e9
#define MOST_GIGABITS 1e6

enum { WORD_BYTES = 4, GUID_DIGITS = 16 };

#define PMA_DATA                                                                           \
    [PORT_TX] = {{"counters/port_xmit_data"}, UINT32_MAX}, [PORT_RX] = {                   \
                                                               {"counters/port_rcv_data"}, \
                                                               UINT32_MAX}
#define PMA_ERRORS \
    [PORT_ERRORS] = {{"counters/port_rcv_errors", "counters/port_xmit_discards"}, UINT16_MAX}
#define PLAIN_BYTES                                                           \
    [PORT_TX] = {.attributes = {"hw_counters/tx_bytes"}}, [PORT_RX] = {       \
                                                              .attributes = { \
                                                                  "hw_counters/rx_bytes"}}

static const struct port_layout infiniband = {
    .unit_bytes = WORD_BYTES,
    .sources = {PMA_DATA, PMA_ERRORS, [PORT_XMIT_WAIT] = {{"counters/port_xmit_wait"}, UINT32_MAX}},
};

/* hfi1 puts flits, not words, in port_xmit_data, and leaves port_xmit_wait at 0. */
static const struct port_layout omnipath = {
    .unit_bytes = WORD_BYTES,
    .sources = {[PORT_TX] = {.attributes = {"hw_counters/TxWords"}},
                [PORT_RX] = {.attributes = {"hw_counters/RxWords"}},
                PMA_ERRORS,
                [PORT_XMIT_WAIT] = {.attributes = {"hw_counters/TxWait"}}},
};

/* The errors of an Ethernet link are in its netdev's row, and it has no credits to wait for. */
static const struct port_layout roce_words = {.unit_bytes = WORD_BYTES, .sources = {PMA_DATA}};
static const struct port_layout roce_bytes = {.unit_bytes = 1, .sources = {PLAIN_BYTES}};
static const struct port_layout irdma = {
    .unit_bytes = 1,
    .sources = {[PORT_TX] = {.attributes = {"hw_counters/ip4OutOctets",
                                            "hw_counters/ip6OutOctets"}},
                [PORT_RX] = {.attributes = {"hw_counters/ip4InOctets", "hw_counters/ip6InOctets"}}},
};

static const struct port_layout efa = {
    .unit_bytes = 1,
    .sources = {PLAIN_BYTES, [PORT_ERRORS] = {.attributes = {"hw_counters/rx_drops"}}},
};

/* The first that fits is a port's family. */
static const struct family {
    const char *link_layer;
    const char *hw_counter; /* one that it must have, or NULL */
    Wire__PortKind kind;
    const struct port_layout *layout;
} families[] = {
    {"InfiniBand", "TxWords", WIRE__PORT_KIND__PORT_OMNIPATH, &omnipath},
    {"InfiniBand", NULL, WIRE__PORT_KIND__PORT_INFINIBAND, &infiniband},
    {"Ethernet", "tx_bytes", WIRE__PORT_KIND__PORT_ROCE, &roce_bytes},
    {"Ethernet", "ip4OutOctets", WIRE__PORT_KIND__PORT_ROCE, &irdma},
    {"Ethernet", NULL, WIRE__PORT_KIND__PORT_ROCE, &roce_words},
    {"Unknown", "tx_bytes", WIRE__PORT_KIND__PORT_EFA, &efa},
};

struct search {
    struct ports *ports;
    const char *device;
};

static const struct family *family_of(const char *folder)
{
    char link_layer[32], hw_counters[PATH_MAX];
    if (sysfs_read_text(folder, "link_layer", link_layer, sizeof link_layer) != 0 ||
        sysfs_join(folder, "hw_counters", hw_counters) != 0)
        return NULL;
    for (size_t i = 0; i < sizeof families / sizeof *families; i++)
        if (strcmp(families[i].link_layer, link_layer) == 0 &&
            (!families[i].hw_counter || sysfs_has(hw_counters, families[i].hw_counter)))
            return &families[i];
    return NULL;
}

/* From "2.5 Gb/sec (1X SDR)". */
static uint64_t stated_bits_per_s(const char *folder)
{
    char text[64], *unit;
    if (sysfs_read_text(folder, "rate", text, sizeof text) != 0)
        return 0;
    const double gigabits = strtod(text, &unit);
    const bool believable =
        strstr(unit, " Gb/sec") == unit && gigabits > 0 && gigabits < MOST_GIGABITS;
    return believable ? (uint64_t)(gigabits * BITS_PER_GIGABIT) : 0;
}

/* RoCE's `rate` is an InfiniBand rate that stands in for its netdev's, which may be a bond.
 * Older EFA drivers state 100 Gb/s whatever the link. */
static uint64_t link_bits_per_s(const char *sysfs, const char *folder, Wire__PortKind kind)
{
    char netdev[IF_NAMESIZE + 1];
    if (kind == WIRE__PORT_KIND__PORT_ROCE &&
        sysfs_read_text(folder, "gid_attrs/ndevs/0", netdev, sizeof netdev) == 0)
        return netdev_bits_per_s(sysfs, netdev);
    return kind == WIRE__PORT_KIND__PORT_EFA ? 0 : stated_bits_per_s(folder);
}

/* A port's GID and the address of IP over InfiniBand both end in the port's GUID. */
static int read_guid(const char *folder, const char *attribute, char guid[GUID_DIGITS])
{
    char text[80];
    if (sysfs_read_text(folder, attribute, text, sizeof text) != 0)
        return -1;
    size_t digits = 0;
    for (size_t i = strlen(text); i-- > 0 && digits < GUID_DIGITS;)
        if (isxdigit((unsigned char)text[i]))
            guid[digits++] = text[i];
    return digits == GUID_DIGITS ? 0 : -1;
}

static void claim_ipoib(struct ports *ports, const char *name, const char *folder)
{
    char ours[GUID_DIGITS], theirs[GUID_DIGITS];
    if (read_guid(folder, "gids/0", ours) != 0)
        return;
    for (const struct port *port = ports->list; port < ports->list + ports->count; port++)
        if (port->kind == WIRE__PORT_KIND__PORT_IPOIB &&
            read_guid(port->folder, "address", theirs) == 0 &&
            memcmp(ours, theirs, GUID_DIGITS) == 0)
            ports_set_parent(ports, port->name, name);
}

static void add_port(void *context, const char *number, const char *folder)
{
    const struct search *search = context;
    const struct family *family = family_of(folder);
    char name[PORT_NAME_BYTES];
    if (!family || !sysfs_contains(folder, "state", "ACTIVE") ||
        snprintf(name, sizeof name, "%s:%s", search->device, number) >= PORT_NAME_BYTES)
        return;
    ports_add(search->ports, name, folder,
              (struct port){.kind = family->kind,
                            .link_bits_per_s =
                                link_bits_per_s(search->ports->sysfs, folder, family->kind),
                            .layout = family->layout});
    claim_ipoib(search->ports, name, folder);
}

struct verbs_search {
    const char *device;
    bool any_has_verbs, has_verbs;
};

static void note_verbs(void *context, const char *name, const char *folder)
{
    (void)name;
    struct verbs_search *search = context;
    char device[PORT_NAME_BYTES];
    if (sysfs_read_text(folder, "ibdev", device, sizeof device) != 0)
        return;
    search->any_has_verbs = true;
    search->has_verbs |= strcmp(device, search->device) == 0;
}

/* A sub-device for subnet management has a port for each plane of its parent's, and counts the
 * same bytes. Its name is the administrator's choice; what marks it is that it gets no verbs. */
static bool is_sub_device(const char *sysfs, const char *device)
{
    struct verbs_search search = {.device = device};
    sysfs_visit(sysfs, "class/infiniband_verbs", note_verbs, &search);
    return search.any_has_verbs && !search.has_verbs;
}

static void add_device(void *context, const char *name, const char *folder)
{
    struct search *search = context;
    search->device = name;
    if (!is_sub_device(search->ports->sysfs, name))
        sysfs_visit(folder, "ports", add_port, search);
}

void rdma_find(struct ports *ports)
{
    sysfs_visit(ports->sysfs, "class/infiniband", add_device, &(struct search){.ports = ports});
}
