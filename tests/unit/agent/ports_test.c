#include "agentd/ports/traffic.h"
#include "common/units.h"
#include "scratch.h"

#include <criterion/criterion.h>
#include <stdio.h>

static struct ports *ports;
static struct part_traffic traffic;

static void stop(void)
{
    ports_destroy(ports);
    traffic_clear(&traffic);
    scratch_remove();
}

TestSuite(ports, .init = scratch_create, .fini = stop);

static void set(const char *netdev, const char *attribute, const char *text)
{
    char path[256];
    snprintf(path, sizeof path, "class/net/%s/%s", netdev, attribute);
    scratch_write(path, text);
}

static void add_netdev(const char *name, const char *attribute, const char *text)
{
    set(name, "type", "1");
    set(name, "statistics/rx_bytes", "5");
    set(name, attribute, text);
}

static const struct port *discover(size_t *count)
{
    struct error err;
    ports = ports_create(scratch_path(""), &err);
    ports_discover(ports, 0);
    *count = ports->count;
    return ports->list;
}

Test(ports, each_byte_is_counted_once)
{
    add_netdev("eno1", "device/vendor", "0x8086");
    set("eno1", "speed", "25000");
    set("eno1", "master/type", "1");
    add_netdev("eth1", "speed", "-1");
    add_netdev("lo", "type", "772");
    add_netdev("sit0", "type", "776");
    add_netdev("bond0", "bonding/mode", "802.3ad 4");
    add_netdev("br0", "bridge/stp_state", "0");
    add_netdev("eno1.7", "lower_eno1/type", "1");
    add_netdev("vxlan0", "uevent", "DEVTYPE=vxlan\nINTERFACE=vxlan0");
    add_netdev("tap0", "tun_flags", "0x1002");
    add_netdev("veth9", "brport/state", "3");
    add_netdev("eno2", "operstate", "down");
    scratch_write("class/net/bonding_masters", "bond0");

    size_t count;
    const struct port *list = discover(&count);
    cr_assert_eq(count, 2);
    cr_assert(strcmp(list[0].name, "eno1") == 0 && list[0].link_bits_per_s == 25000000000);
    cr_assert(strcmp(list[1].name, "eth1") == 0 && list[1].link_bits_per_s == 0);
}

Test(ports, of_too_many_the_busiest_are_read)
{
    enum { EXCESS = 40, ALL = LIMIT_PORTS + EXCESS };
    for (int i = 0; i < ALL; i++) {
        char name[16], bytes[16];
        snprintf(name, sizeof name, "vf%d", i);
        snprintf(bytes, sizeof bytes, "%d", i * 7 % ALL);
        add_netdev(name, "statistics/tx_bytes", bytes);
    }
    size_t count;
    const struct port *list = discover(&count);
    ports_read_bytes(ports, 0, 1);
    cr_assert_eq(count, LIMIT_PORTS);
    for (size_t i = 0; i < count; i++)
        cr_assert_geq(list[i].readings[PORT_TX].value, EXCESS, "%s", list[i].name);
}

Test(ports, a_bridged_veth_counts_where_there_is_no_hardware)
{
    add_netdev("eth0", "brport/state", "3");
    add_netdev("br0", "lower_eth0/type", "1");
    size_t count;
    cr_assert_str_eq(discover(&count)->name, "eth0");
    cr_assert_eq(count, 1);
}

Test(ports, a_reset_is_an_unknown_interval_and_a_failed_read_a_longer_one)
{
    add_netdev("eth0", "speed", "1000");
    size_t count;
    discover(&count);
    const char *const readings[] = {"1000000", "1000100", "7", "N/A", "307"};
    for (size_t i = 0; i < 5; i++) {
        set("eth0", "statistics/tx_bytes", readings[i]);
        traffic_read(&traffic, ports, (i + 1) * NS_PER_S);
    }
    cr_assert(traffic.count == 1 && traffic.ports->moved.tx_bytes == 400);
    cr_assert(traffic.ports->covered_ns == 3 * NS_PER_S &&
              traffic.ports->peak_tx_bytes_per_s == 150);
}
