"""Wait against transfer between two nodes, whose clocks the analysis has to align."""

import glob
import shutil

import pytest

from fabric import shaped
from faults import FAKETIME
from harness import program, run
from rig import mpirun_across
from waits import WAITS_IN, check_sums, check_traced_waits, check_waits


def play(cluster, scenario, *options):
    waits = shutil.copy(program("openmpi", "waits"), cluster.bin)
    done = run(*mpirun_across("openmpi"), "-n", 2, cluster.bin / "mpiwatch", "--job", scenario,
               *options, waits, scenario, env=cluster.env)
    return cluster.report(scenario), done.stdout


@pytest.mark.alone
def test_a_late_rank_keeps_the_other_node_waiting(cluster):
    for scenario, function in WAITS_IN.items():
        report, output = play(cluster, scenario)
        check_waits(report, output, function)
        assert report["summary"]["clock_error_s"] is None


def set_clock_of_node2(cluster, ahead):
    agent, [faketime] = cluster.agents["node2"], glob.glob(FAKETIME)
    agent.stop()
    binary = agent.command.index(cluster.bin / "mpiwatch-agentd")
    agent.command[binary:binary] = [
        "env", f"LD_PRELOAD={faketime}", f"FAKETIME={ahead}", "FAKETIME_DONT_FAKE_MONOTONIC=1",
        "NO_FAKE_STAT=1", "FAKETIME_FORCE_MONOTONIC_FIX=0", "ASAN_OPTIONS=verify_asan_link_order=0"]
    agent.start()


@pytest.mark.alone
def test_a_wall_clock_that_is_minutes_off_misleads_nobody(cluster):
    set_clock_of_node2(cluster, "+5m")
    for scenario in ["allreduce", "late_sender"]:
        check_waits(*play(cluster, scenario), WAITS_IN[scenario])
    assert max(abs(agent["clock_offset_s"]) for agent in cluster.ask("status")["agents"]) > 290


@pytest.mark.alone
def test_a_balanced_exchange_on_a_slow_link_is_transfer(cluster):
    for scenario in ["bulk_blocking", "bulk_nonblocking"]:
        with shaped("eth1", 200):
            report, _ = play(cluster, scenario)
        check_sums(report)
        summary = report["summary"]
        assert summary["wait_s"] < 0.1 * summary["mpi_s"]
        assert summary["transfer_s"] > 0.8 * summary["mpi_s"]


@pytest.mark.alone
def test_a_traced_run_has_exact_waits_between_nodes_whose_clocks_differ(cluster):
    set_clock_of_node2(cluster, "+0.01")
    for scenario in ["allreduce", "late_sender"]:
        report, output = play(cluster, scenario, "--trace")
        check_traced_waits(report, output)
        assert report["trace"]["unmatched_receives"] == 0
