"""The findings that need a real link."""

import os
import shutil
import signal
import time
from contextlib import contextmanager

import pytest

from diagnosis import findings_of
from fabric import shaped
from harness import eventually, finish, program, run, start
from rig import NODES, mpirun_across


@pytest.mark.alone
def test_an_exchange_over_a_slow_link_is_bound_by_bandwidth(cluster):
    with shaped("eth1", 40):
        run(*mpirun_across("openmpi"), "-n", 2, cluster.bin / "mpiwatch", "--job", 1,
            cluster.bin / "known.openmpi", "--rounds=8", "--messages=1", "--bytes=1000000",
            env=cluster.env)
    report = cluster.report("1")
    findings = findings_of(report)
    assert "1.00 MB on average" in findings["bandwidth"]["text"]
    assert not findings.keys() & {"latency", "slow_link"}


@pytest.mark.alone
def test_many_small_messages_do_not_hide_the_large_ones(cluster):
    bottlenecks = shutil.copy(program("openmpi", "bottlenecks"), cluster.bin)
    with shaped("eth1", 40):
        run(*mpirun_across("openmpi"), "-n", 2, cluster.bin / "mpiwatch", "--job", 1, bottlenecks,
            "mixed_sizes", env=cluster.env)
    report = cluster.report("1")
    assert "1.00 MB on average" in findings_of(report)["bandwidth"]["text"]


@pytest.mark.alone
def test_long_waits_for_large_messages_are_not_the_small_ones_latency(cluster):
    bottlenecks = shutil.copy(program("openmpi", "bottlenecks"), cluster.bin)
    with shaped("eth1", 40):
        run(*mpirun_across("openmpi"), "-n", 2, cluster.bin / "mpiwatch", "--job", 1, bottlenecks,
            "mixed_sizes_posted", env=cluster.env)
    report = cluster.report("1")
    latency_s = sum(row["cost_s"] for row in report["findings"] if row["kind"] == "latency")
    # The link needs 1.6 s for the large ones, less the bursts that it lets through.
    assert latency_s < report["summary"]["wall_s"] - 0.5


@contextmanager
def hanging(cluster, scenario):
    hangs = shutil.copy(program("openmpi", "hangs"), cluster.bin)
    job = start(*mpirun_across("openmpi"), "-n", 2, cluster.bin / "mpiwatch", "--job", 1, hangs,
                scenario, env=cluster.env)
    try:
        yield
    finally:
        os.killpg(job.pid, signal.SIGTERM)
        finish(job, status=None)


def test_an_idle_network_proves_a_deadlock_in_the_hang_view_alone(cluster):
    def is_proven():
        hang = cluster.ask("query", "--job", 1, "--view", "hang")["hang"]
        return hang["cause"] == "cycle" and not hang["may_be_transfer"]
    with hanging(cluster, "cycle"):
        cluster.report("1", until=lambda report: "idle network" in report["summary"]["verdict"])
        eventually(is_proven, "the same verdict without the timeline")


def test_a_rank_that_stops_on_one_node_hangs_the_other(cluster):
    with hanging(cluster, "outside"):
        report = cluster.report("1", until=lambda report: report["hang"] and all(
            group["module"] for group in report["hang"]["groups"] if group["function"]))
    hang = report["hang"]
    assert (hang["cause"], hang["odd_ranks"]) == ("outside", "1") and hang["stalled_s"] >= 5
    assert [(group["first_node"], group["function"], group["communicator"])
            for group in hang["groups"]] == [("node2", None, None),
                                             ("node1", "MPI_Allreduce", "MPI_COMM_WORLD")]
    assert hang["groups"][1]["file"].endswith("/hangs.c")
    assert "rank 1 on node2 is outside MPI" in report["summary"]["verdict"]


@pytest.mark.alone
@pytest.mark.parametrize("node", NODES)
def test_one_slow_link_is_named_by_its_node(cluster, node):
    with shaped("eth1", 80, [node]):
        time.sleep(1)  # for which an agent keeps what it knows of its ports
        run(*mpirun_across("openmpi"), "-n", 2, cluster.bin / "mpiwatch", "--job", 1,
            cluster.bin / "known.openmpi", "--rounds=10", "--messages=1", "--bytes=1000000",
            env=cluster.env)
    report = cluster.report("1")
    first = report["findings"][0]
    assert (first["kind"], first["nodes"]) == ("slow_link", [node])
    assert "eth1, which is limited to 10.0 MB/s" in first["text"]
    assert first["cost_s"] == pytest.approx(1, rel=0.2)  # 10 MB at 10 MB/s
