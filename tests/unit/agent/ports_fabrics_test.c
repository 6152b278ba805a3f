#include "agentd/ports/traffic.h"
#include "common/units.h"
#include "scratch.h"

#include <criterion/criterion.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <unistd.h>

#define MLX "class/infiniband/mlx5_0/ports/1"
#define OTHER "class/infiniband/other/ports/2"
#define IB0 "class/net/ib0"
#define CXI "class/cxi/cxi0/device"
#define XMIT "counters/port_xmit_data"
#define RCV "counters/port_rcv_data"
#define TX "statistics/tx_bytes"
#define GIGABIT UINT64_C(1000000000)

static struct ports *ports;
static struct part_traffic traffic;
static uint64_t now_ns;

static void start(void)
{
    struct error err;
    static char sysfs[256];
    scratch_create();
    snprintf(sysfs, sizeof sysfs, "%s", scratch_path(""));
    ports = ports_create(sysfs, &err);
}

static void stop(void)
{
    ports_destroy(ports);
    traffic_clear(&traffic);
    scratch_remove();
}

TestSuite(fabrics, .init = start, .fini = stop);

static void set(const char *folder, const char *attribute, const char *text)
{
    char path[256];
    snprintf(path, sizeof path, "%s/%s", folder, attribute);
    scratch_write(path, text);
}

static void count(const char *folder, const char *attribute, uint64_t value)
{
    char text[32];
    snprintf(text, sizeof text, "%" PRIu64 "\n", value);
    set(folder, attribute, text);
}

static void add_rdma(const char *folder, const char *link_layer)
{
    set(folder, "state", "4: ACTIVE\n");
    set(folder, "link_layer", link_layer);
    set(folder, "rate", "100 Gb/sec (4X EDR)\n");
    const char *const counters[] = {XMIT, RCV, "counters/port_rcv_errors",
                                    "counters/port_xmit_discards", "counters/port_xmit_wait"};
    for (size_t i = 0; i < sizeof counters / sizeof *counters; i++)
        count(folder, counters[i], 0);
}

static void add_netdev(const char *folder, const char *type)
{
    set(folder, "type", type);
    set(folder, "device/vendor", "0x15b3");
    count(folder, TX, 0);
    count(folder, "statistics/rx_bytes", 0);
}

static void add_ipoib(const char *folder)
{
    add_netdev(folder, "32");
    set(folder, "address", "00:00:10:49:fe:80:00:00:00:00:00:00:0c:42:a1:03:00:65:1a:2c\n");
    set(MLX, "gids/0", "fe80:0000:0000:0001:0c42:a103:0065:1a2c\n");
}

static void sample(void)
{
    ports_discover(ports, UINT64_MAX);
    traffic_read(&traffic, ports, now_ns += NS_PER_S);
}

static void finish(void)
{
    traffic_finish(&traffic, ports, now_ns += NS_PER_S);
}

static const struct port_traffic *row(const char *name)
{
    size_t i = 0;
    while (i < traffic.count && strcmp(traffic.ports[i].name, name) != 0)
        i++;
    cr_assert_lt(i, traffic.count, "no row for %s", name);
    return &traffic.ports[i];
}

static void expect(const char *name, Wire__PortKind kind, uint64_t tx_bytes, uint64_t covered_s)
{
    const struct port_traffic *port = row(name);
    cr_assert(port->kind == kind && port->moved.tx_bytes == tx_bytes &&
                  port->covered_ns == covered_s * NS_PER_S,
              "%s of kind %u sent %" PRIu64 " in %" PRIu64 " ns", name, port->kind,
              port->moved.tx_bytes, port->covered_ns);
}

static void expect_infiniband(uint64_t tx_bytes, uint64_t covered_s)
{
    expect("mlx5_0:1", WIRE__PORT_KIND__PORT_INFINIBAND, tx_bytes, covered_s);
}

static void play_xmit(const char *const *readings)
{
    add_rdma(MLX, "InfiniBand");
    for (; *readings; readings++) {
        set(MLX, XMIT, *readings);
        sample();
    }
}

Test(fabrics, infiniband_counts_words_at_any_width)
{
    add_rdma(MLX, "InfiniBand");
    set(MLX, "rate", "2.5 Gb/sec (1X SDR)");
    count(MLX, "counters/port_rcv_errors", 40);
    sample();
    count(MLX, XMIT, 5000000000);
    count(MLX, RCV, 7);
    count(MLX, "counters/port_rcv_errors", 42);
    count(MLX, "counters/port_xmit_discards", 3);
    count(MLX, "counters/port_xmit_wait", 900);
    finish();
    expect_infiniband(20000000000, 1);
    cr_assert(traffic.ports->moved.rx_bytes == 28 && traffic.ports->link_bits_per_s == 2500000000);
    cr_assert(traffic.ports->errors == 5 && traffic.ports->xmit_wait == 900);
}

Test(fabrics, a_counter_stuck_at_its_maximum_is_unknown_and_not_idle)
{
    play_xmit((const char *[]){"10", "20", "4294967295", "4294967295", "50", "55", NULL});
    expect_infiniband(60, 2);
}

Test(fabrics, a_false_zero_or_all_ones_is_no_spike)
{
    play_xmit((const char *[]){"9000000000", "0", "9000000010", "18446744073709551615",
                               "9000000020", "9000000021", NULL});
    expect_infiniband(4, 1);
    cr_assert_eq(traffic.ports->peak_tx_bytes_per_s, 4);
}

Test(fabrics, ports_that_do_not_answer_are_unknown_and_the_others_go_on)
{
    add_rdma(OTHER, "InfiniBand");
    unlink(scratch_path(OTHER "/" XMIT));
    set(OTHER, XMIT "/folder", "so that it opens, and the read fails");
    play_xmit((const char *[]){"N/A (no PMA)\n", "10", "N/A (no PMA)\n", "", "-1", "20", NULL});
    expect_infiniband(40, 4);
    expect("other:2", WIRE__PORT_KIND__PORT_INFINIBAND, 0, 0);
}

Test(fabrics, errors_and_waits_that_stick_or_are_reset_are_unknown)
{
    add_rdma(MLX, "InfiniBand");
    add_rdma(OTHER, "InfiniBand");
    count(MLX, "counters/port_xmit_wait", UINT32_MAX);
    count(MLX, "counters/port_rcv_errors", 9);
    count(OTHER, "counters/port_xmit_discards", UINT16_MAX);
    sample();
    count(MLX, "counters/port_rcv_errors", 0);
    now_ns += 60 * NS_PER_S;
    sample();
    finish();
    cr_assert(row("mlx5_0:1")->errors == -1 && row("mlx5_0:1")->xmit_wait == -1);
    cr_assert(row("other:2")->errors == -1 && row("other:2")->xmit_wait == 0);
}

Test(fabrics, a_port_counts_only_while_it_is_up)
{
    add_rdma(MLX, "InfiniBand");
    add_rdma(OTHER, "InfiniBand");
    set(OTHER, "state", "2: INIT");
    set(CXI, "properties/link", "0");
    const char *const states[] = {"4: ACTIVE", "4: ACTIVE", "1: DOWN", "4: ACTIVE", "4: ACTIVE"};
    for (size_t i = 0; i < 5; i++) {
        set(MLX, "state", states[i]);
        count(MLX, XMIT, i);
        sample();
    }
    cr_assert_eq(traffic.count, 1);
    expect_infiniband(8, 2);
}

Test(fabrics, a_rate_that_makes_no_sense_is_unknown)
{
    add_rdma(MLX, "InfiniBand");
    add_netdev(IB0, "32");
    const char *const rates[] = {"",      "0 GB/sec",  "-1", "nan Gb/sec", "4294967295 Gb/sec",
                                 "65535", "4294967295"};
    for (size_t i = 0; i < sizeof rates / sizeof *rates; i++) {
        set(MLX, "rate", rates[i]);
        set(IB0, "speed", rates[i]);
        sample();
        cr_assert(row("mlx5_0:1")->link_bits_per_s == 0 && row("ib0")->link_bits_per_s == 0);
    }
}

Test(fabrics, ipoib_is_taken_out_of_its_own_port_only)
{
    add_rdma(MLX, "InfiniBand");
    add_rdma(OTHER, "InfiniBand");
    set(OTHER, "gids/0", "fe80:0000:0000:0001:0c42:a103:0065:1a2d");
    add_ipoib(IB0);
    add_ipoib(IB0 ".8001");
    add_ipoib("class/net/bond0");
    set("class/net/bond0", "lower_ib0/type", "32");
    sample();
    count(IB0, TX, 3000);
    count(IB0 ".8001", TX, 600);
    count(MLX, XMIT, 1000);
    count(OTHER, XMIT, 1000);
    sample();
    cr_assert_eq(traffic.count, 4);
    expect("ib0", WIRE__PORT_KIND__PORT_IPOIB, 3000, 1);
    expect("ib0.8001", WIRE__PORT_KIND__PORT_IPOIB, 600, 1);
    expect_infiniband(400, 1);
    expect("other:2", WIRE__PORT_KIND__PORT_INFINIBAND, 4000, 1);
}

Test(fabrics, a_port_that_lags_its_ipoib_gains_no_bytes)
{
    add_rdma(MLX, "InfiniBand");
    add_ipoib(IB0);
    const uint64_t netdev_bytes[] = {0, 4000, 8000, 8000}, port_words[] = {0, 900, 1950, 2000};
    for (size_t i = 0; i < 4; i++) {
        count(IB0, TX, netdev_bytes[i]);
        count(MLX, XMIT, port_words[i]);
        sample();
    }
    expect_infiniband(0, 3);
}

Test(fabrics, roce_is_apart_from_its_netdevs_and_has_the_rate_of_their_bond)
{
    add_rdma(MLX, "Ethernet");
    set(MLX, "gid_attrs/ndevs/0", "bond0\n");
    add_rdma(OTHER, "Ethernet");
    count(OTHER, "hw_counters/tx_bytes", 0);
    count(OTHER, "hw_counters/rx_bytes", 0);
    add_netdev("class/net/ens1", "1");
    add_netdev("class/net/bond0", "1");
    set("class/net/bond0", "lower_ens1/type", "1");
    set("class/net/bond0", "speed", "200000");
    add_netdev("class/net/bond0.7", "1");
    set("class/net/bond0.7", "lower_bond0/type", "1");
    sample();
    count(MLX, XMIT, 1000);
    count(OTHER, "hw_counters/tx_bytes", 77);
    count("class/net/ens1", TX, 300);
    finish();
    cr_assert_eq(traffic.count, 3);
    expect("mlx5_0:1", WIRE__PORT_KIND__PORT_ROCE, 4000, 1);
    expect("other:2", WIRE__PORT_KIND__PORT_ROCE, 77, 1);
    expect("ens1", WIRE__PORT_KIND__PORT_ETHERNET, 300, 1);
    cr_assert(row("mlx5_0:1")->link_bits_per_s == 200 * GIGABIT && row("mlx5_0:1")->errors == -1);
}

Test(fabrics, omnipath_is_read_in_words_whether_or_not_its_flits_can_be)
{
    add_rdma(OTHER, "InfiniBand");
    for (uint64_t i = 0; i < 2; i++) {
        count(OTHER, "hw_counters/TxWords", 1000 * i);
        count(OTHER, "hw_counters/RxWords", 10 * i);
        count(OTHER, "hw_counters/TxWait", 6 * i);
        count(OTHER, XMIT, 500 * i);
        sample();
    }
    set(OTHER, XMIT, "");
    set(OTHER, "counters/port_rcv_errors", "");
    finish();
    expect("other:2", WIRE__PORT_KIND__PORT_OMNIPATH, 4000, 2);
    cr_assert(traffic.ports->moved.rx_bytes == 40 && traffic.ports->xmit_wait == 6 &&
              traffic.ports->errors == -1);
}

Test(fabrics, efa_counts_bytes)
{
    add_rdma(OTHER, "Unknown");
    for (uint64_t i = 0; i < 2; i++) {
        count(OTHER, "hw_counters/tx_bytes", 1001 * i);
        count(OTHER, "hw_counters/rx_bytes", 0);
        count(OTHER, "hw_counters/rx_drops", 2 * i);
        sample();
    }
    finish();
    expect("other:2", WIRE__PORT_KIND__PORT_EFA, 1001, 2);
    cr_assert(traffic.ports->errors == 2 && traffic.ports->xmit_wait == -1 &&
              traffic.ports->link_bits_per_s == 0);
}

Test(fabrics, slingshot_has_stamped_octets_that_include_its_netdev)
{
    add_netdev("class/net/hsn0", "1");
    set("class/net/hsn0", "speed", "200000");
    set(CXI, "net/hsn0/type", "1");
    set(CXI, "properties/link", "1");
    set(CXI, "telemetry/hni_sts_rx_ok_octets", "5@1700000000.123456789\n");
    set(CXI, "telemetry/hni_sts_tx_ok_octets", "70000000000000000@1700000000.123456789\n");
    sample();
    set(CXI, "telemetry/hni_sts_tx_ok_octets", "70000000000001000@1700000001.123456789\n");
    count("class/net/hsn0", TX, 100);
    sample();
    expect("cxi0", WIRE__PORT_KIND__PORT_SLINGSHOT, 900, 1);
    expect("hsn0", WIRE__PORT_KIND__PORT_ETHERNET, 100, 1);
    cr_assert_eq(row("cxi0")->link_bits_per_s, 200 * GIGABIT);
}

/* Closes are watched too, because the kernel merges equal events that follow each other. */
static int watch(const char *relative)
{
    const int fd = inotify_init1(IN_NONBLOCK);
    cr_assert_geq(inotify_add_watch(fd, scratch_path(relative), IN_OPEN | IN_CLOSE_NOWRITE), 0);
    return fd;
}

static size_t reads_seen(int fd)
{
    char events[65536];
    const ssize_t length = read(fd, events, sizeof events);
    close(fd);
    return length < 0 ? 0 : (size_t)length / (2 * sizeof(struct inotify_event));
}

Test(fabrics, parts_share_readings_and_errors_are_read_rarely)
{
    add_rdma(MLX, "InfiniBand");
    sample();
    struct part_traffic second = {0};
    traffic_read(&second, ports, now_ns);
    const int data = watch(MLX "/" XMIT), waits = watch(MLX "/counters/port_xmit_wait");
    for (size_t i = 0; i < 70; i++) {
        sample();
        traffic_read(&second, ports, now_ns + NS_PER_MS);
    }
    traffic_finish(&second, ports, now_ns + 2 * NS_PER_MS);
    cr_assert_eq(reads_seen(data), 71);
    cr_assert_eq(reads_seen(waits), 3);
    cr_assert_eq(second.ports->covered_ns, 70 * NS_PER_S + 2 * NS_PER_MS);
    traffic_clear(&second);
}

/* Now and then it fails to answer, or is reset, once it is high enough for the fall to show. */
static void drift(const char *folder, const char *attribute, uint64_t *value, uint64_t rise,
                  unsigned short seed[3])
{
    const long fate = nrand48(seed) % 10;
    *value = fate == 0 && *value > 50 * rise ? 0 : *value + rise;
    count(folder, attribute, *value);
    if (fate == 1)
        set(folder, attribute, "N/A (no PMA)");
}

/* At steady rates, bytes over covered time must be those rates, whichever intervals are known. */
Test(fabrics, resets_and_failed_reads_never_change_a_steady_rate)
{
    add_rdma(MLX, "InfiniBand");
    add_ipoib(IB0);
    for (unsigned short round = 0; round < 8; round++) {
        unsigned short seed[3] = {round, 7, 11};
        const uint64_t rdma_words = 1 + (uint64_t)nrand48(seed),
                       ipoib_words = 1 + (uint64_t)nrand48(seed);
        uint64_t port = UINT64_C(1) << 50, netdev = port;
        for (size_t step = 0; step < 150; step++) {
            drift(MLX, XMIT, &port, rdma_words + ipoib_words, seed);
            drift(IB0, TX, &netdev, 4 * ipoib_words, seed);
            sample();
        }
        const struct port_traffic *rows[] = {row("mlx5_0:1"), row("ib0")};
        const uint64_t rates[] = {4 * rdma_words, 4 * ipoib_words};
        for (size_t i = 0; i < 2; i++) {
            const uint64_t covered_s = rows[i]->covered_ns / NS_PER_S;
            cr_assert(covered_s > 120 && covered_s < 149, "round %u covered %" PRIu64, round,
                      covered_s);
            cr_assert_eq(rows[i]->moved.tx_bytes, rates[i] * covered_s, "round %u", round);
            cr_assert_leq(rates[i] - rows[i]->peak_tx_bytes_per_s, 1, "round %u", round);
        }
        traffic_clear(&traffic);
    }
}

Test(fabrics, irdma_counts_the_octets_of_both_versions_of_ip)
{
    set(OTHER, "state", "4: ACTIVE\n");
    set(OTHER, "link_layer", "Ethernet\n");
    count(OTHER, "hw_counters/ip4OutOctets", 1000);
    count(OTHER, "hw_counters/ip6OutOctets", 0);
    count(OTHER, "hw_counters/ip4InOctets", 0);
    count(OTHER, "hw_counters/ip6InOctets", 0);
    sample();
    sample();
    expect("other:2", WIRE__PORT_KIND__PORT_ROCE, 0, 1); /* idle, which is not unknown */
    count(OTHER, "hw_counters/ip4OutOctets", 1700);
    count(OTHER, "hw_counters/ip6OutOctets", 30);
    count(OTHER, "hw_counters/ip4InOctets", 5);
    count(OTHER, "hw_counters/ip6InOctets", 90);
    finish();
    expect("other:2", WIRE__PORT_KIND__PORT_ROCE, 730, 2);
    cr_assert_eq(row("other:2")->moved.rx_bytes, 95);
}

/* The sub-device's name begins its parent's, and both have the GID of the IP netdev. */
Test(fabrics, a_sub_device_for_subnet_management_is_left_out)
{
    const char *const planes[] = {"class/infiniband/mlx5/ports/1", "class/infiniband/mlx5/ports/2"};
    set("class/infiniband_verbs", "abi_version", "6\n");
    set("class/infiniband_verbs/uverbs0", "ibdev", "mlx5_0\n");
    set("class/infiniband_verbs/uverbs1", "ibdev", "other\n");
    add_rdma(MLX, "InfiniBand");
    add_rdma(OTHER, "InfiniBand");
    add_ipoib(IB0);
    for (size_t i = 0; i < 2; i++) {
        add_rdma(planes[i], "InfiniBand");
        set(planes[i], "gids/0", "fe80:0000:0000:0001:0c42:a103:0065:1a2c\n");
    }
    sample();
    count(MLX, XMIT, 1000);
    count(planes[0], XMIT, 500);
    count(planes[1], XMIT, 500);
    count(OTHER, XMIT, 7);
    count(IB0, TX, 400);
    finish();
    cr_assert_eq(traffic.count, 3);
    expect_infiniband(3600, 1);
    expect("other:2", WIRE__PORT_KIND__PORT_INFINIBAND, 28, 1);
}

Test(fabrics, a_port_that_comes_late_to_a_full_list_is_counted)
{
    for (int i = 0; i < LIMIT_PORTS; i++) {
        char folder[32];
        snprintf(folder, sizeof folder, "class/net/vf%d", i);
        add_netdev(folder, "1");
        count(folder, TX, 1000);
    }
    sample();
    add_rdma(MLX, "InfiniBand");
    sample();
    sample();
    count(MLX, XMIT, 25);
    finish();
    expect_infiniband(100, 1);
    cr_assert_eq(traffic.count, LIMIT_PORTS);
}
