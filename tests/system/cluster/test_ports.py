import pytest
from pytest import approx

from fabric import PORT_NAME, fabric, shaped, unrelated_traffic, watch_fabric
from harness import by, known_answers, run
from rig import NODES, link_bytes, mpirun_across


def send_over_eth1(cluster, megabytes):
    """For each node: its ports as reported, what its eth1 sent, and its rank's own wall time."""
    watch_fabric(cluster)
    before = {node: link_bytes(node, "eth1") for node in NODES}
    done = run(*mpirun_across("openmpi"), "-n", 2, cluster.bin / "mpiwatch", "--job", 1,
               cluster.bin / "known.openmpi", "--work=500", f"--messages={megabytes}",
               "--bytes=1000000", env=cluster.env)
    nodes = by("node", cluster.report("1")["nodes"])
    return [(by("name", nodes[node]["ports"]), link_bytes(node, "eth1") - before[node],
             answer["wall_s"])
            for node, answer in zip(NODES, known_answers(done.stdout), strict=True)]


@pytest.mark.timed
def test_a_shaped_link_is_seen_as_infiniband(cluster):
    with fabric(infiniband_gbit=2.5), shaped("eth1", 200), unrelated_traffic("eth0", 20):
        nodes = send_over_eth1(cluster, 120)
    for ports, sent_bytes, wall_s in nodes:
        assert sorted(ports) == ["eth0", PORT_NAME]
        port = ports[PORT_NAME]
        assert (port["kind"], port["errors"], port["xmit_wait"]) == ("infiniband", 0, 0)
        assert port["tx_bytes"] == approx(sent_bytes, rel=0.05)
        assert port["tx_bytes_per_s"] == approx(sent_bytes / wall_s, rel=0.05)
        assert port["utilization"] == approx(sent_bytes / wall_s * 8 / 2.5e9, rel=0.05)
        assert ports["eth0"]["tx_bytes"] > 1e6


@pytest.mark.timed
def test_mpi_over_ipoib_is_counted_once(cluster):
    with fabric(ipoib=True), shaped("eth1", 400):
        nodes = send_over_eth1(cluster, 50)
    for ports, sent_bytes, _ in nodes:
        ipoib = ports["ib0"]
        assert (ipoib["kind"], ipoib["tx_bytes"]) == ("ipoib", approx(sent_bytes, rel=0.05))
        assert ports[PORT_NAME]["tx_bytes"] < 0.05 * sent_bytes
