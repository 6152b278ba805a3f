from contextlib import nullcontext

import pytest
from pytest import approx

from fabric import PORT_NAME, fabric, shaped, unrelated_traffic, watch_fabric
from harness import by, finish, run, start
from rig import mpirun_across


def has_all_on_the_wire(report):
    return len(report["nodes"]) == 2 and all(
        min(node["sent_bytes"], sum(port["tx_bytes"] or 0 for port in node["ports"])) >= 20_000_000
        for node in report["nodes"])


def exchange(cluster, link):
    """Each node sends the other 20 MB, in bursts. The fabric's counters trail the link's, so the
    window stays open until a report has all of the payload."""
    release = cluster.folder / "release"
    job = start(*mpirun_across("openmpi", link), "-n", 2, cluster.bin / "mpiwatch", "--job", 1,
                cluster.bin / "known.openmpi", "--rounds=4", "--work=300", "--messages=5",
                "--bytes=1000000", f"--hold={release}", env=cluster.env)
    try:
        cluster.report("1", until=has_all_on_the_wire)
    finally:
        release.touch()
        finish(job)
    return cluster.report("1")


@pytest.mark.parametrize("link, ipoib, noise, kind", [
    ("eth1", False, False, "infiniband"),
    ("eth1", False, True, "infiniband"),
    ("eth1", True, False, "ipoib"),
    ("eth0", False, False, "ethernet"),
])
@pytest.mark.timed
def test_the_link_in_use_is_named_also_when_others_use_it(cluster, link, ipoib, noise, kind):
    with fabric(ipoib=ipoib), unrelated_traffic(link, 400) if noise else nullcontext():
        watch_fabric(cluster)
        report = exchange(cluster, link)
    summary = report["summary"]
    assert summary["interconnect"] == kind, summary["interconnect_reason"]
    assert (summary["off_node_bytes"], summary["on_node_bytes"]) == (40_000_000, 0)
    advice = [note for note in report["notes"] if f"UCX_NET_DEVICES={PORT_NAME}" in note]
    assert bool(advice) == (kind != "infiniband")
    for node in report["nodes"]:
        assert by("kind", node["interconnects"])[kind]["tx_bytes"] > 19_000_000


@pytest.mark.parametrize("mbit", [110, 800], ids=["like the payload", "far more"])
def test_traffic_on_infiniband_does_not_make_an_infiniband_run(cluster, mbit):
    with fabric(), shaped("eth0", 1000), unrelated_traffic("eth1", mbit):
        watch_fabric(cluster)
        report = exchange(cluster, "eth0")
    assert by("kind", report["interconnects"])["infiniband"]["tx_bytes"] > 10_000_000
    summary = report["summary"]
    assert summary["interconnect"] == "ethernet" or (
        summary["interconnect"] is None and "each busy enough" in summary["interconnect_reason"])


@pytest.mark.timed
def test_a_late_and_capped_window_is_all_that_the_report_is_about(cluster):
    with fabric():
        watch_fabric(cluster)
        run(*mpirun_across("openmpi"), "-n", 2, cluster.bin / "mpiwatch", "--job", 1,
            "--start-after", "500ms", "--max-time", "1s", cluster.bin / "known.openmpi",
            "--rounds=100", "--work=20", "--messages=1", "--bytes=1000000", env=cluster.env)
        report = cluster.report("1")
    summary, timeline = report["summary"], report["timeline"]
    assert (report["state"], report["coverage"]["cap"]) == ("finished", "time")
    assert summary["wall_s"] == approx(1, rel=0.01) and summary["elapsed_s"] > 2
    assert summary["interconnect"] == "infiniband", summary["interconnect_reason"]
    assert timeline[0]["start_s"] == approx(0.5, rel=0.01)
    assert timeline[-1]["end_s"] == approx(1.5, abs=0.25)
