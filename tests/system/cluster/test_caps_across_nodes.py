from pathlib import Path

import pytest
from pytest import approx

from harness import by, query, run
from rig import NODES, link_bytes, mpirun_across


def walls(report):
    return [rank["mpi_s"] + rank["compute_s"] for rank in report["ranks"]]


@pytest.mark.timed
def test_unequal_nodes_share_one_budget_and_stop_together(cluster):
    run(*mpirun_across("openmpi", hosts=["node1:3", "node2:1"]), "-n", 4, cluster.bin / "mpiwatch",
        "--dir", cluster.folder / "out", "--max-bytes", "12k", cluster.bin / "known.openmpi",
        "--rounds=300", "--work=20", "--messages=1", env=cluster.env)
    report = query("out")
    assert sum(file.stat().st_size for file in Path("out").iterdir()) <= 12000
    assert (report["state"], report["coverage"]["cap"]) == ("finished", "bytes")
    assert sorted(node["ranks"] for node in report["nodes"]) == [1, 3]
    assert walls(report) == approx([walls(report)[0]] * 4, abs=0.01)


@pytest.mark.timed
def test_ports_count_the_window_only_while_the_aggregator_is_away(cluster, mpi):
    cluster.aggregator.stop()
    before = link_bytes("node1", "eth1")
    run(*mpirun_across(mpi), "-n", 2, cluster.bin / "mpiwatch", "--job", 1, "--start-after", "1s",
        "--max-time", "1s", cluster.bin / f"known.{mpi}", "--rounds=300", "--work=10",
        "--messages=1", "--bytes=100000", env=cluster.env)
    whole = link_bytes("node1", "eth1") - before
    cluster.aggregator.start()

    report = cluster.report("1")
    assert (report["state"], report["coverage"]["cap"]) == ("finished", "time")
    assert walls(report) == approx([1, 1], abs=1e-3)
    for name in NODES:
        node = by("node", report["nodes"])[name]
        wire = by("name", node["ports"])["eth1"]["tx_bytes"]
        assert wire == approx(node["sent_bytes"], rel=0.2) and wire < whole / 2
