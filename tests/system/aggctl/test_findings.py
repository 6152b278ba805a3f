"""Each finding, from a real program that has its fault. The bandwidth's is in cluster/."""

import contextlib
import os
import shutil
import socket

import pytest
from pytest import approx

from diagnosis import findings_of
from harness import (AGENTD, AGGCTL, MPIWATCH, PROGRAMS, Daemon, eventually, finish, known_answers,
                     mpirun, program, query, run, serves, start)

pytestmark = pytest.mark.alone

MPI = "openmpi"
DISKS = ["ext2/ext3", "xfs"]
KNOWN, BOTTLENECKS = program(MPI, "known"), program(MPI, "bottlenecks")


@pytest.fixture
def on_device(folder):
    """KNOWN, as a program whose sleeps are a GPU's work."""
    library = shutil.copy(PROGRAMS / "libraries/libshim.so", folder / "libcudart.so.12")
    return KNOWN, f"--device={library}"


def launch(ranks, *command, results="out"):
    return start(AGGCTL, "run", "--dir", results, "--", *mpirun(MPI), "-n", ranks, *command)


def had_cores(findings, report, _):
    return findings.get("shared_core", {"cost_s": 0})["cost_s"] <= report["summary"]["wall_s"] / 2


def diagnose(ranks, *command, until=had_cores):
    """A busy machine can be a run's true fault, so it is repeated until it had only its own."""
    def attempt():
        shutil.rmtree("out", ignore_errors=True)
        done = finish(launch(ranks, *command))
        report = query("out")
        diagnosis = findings_of(report), report, known_answers(done.stdout)
        return until(*diagnosis) and diagnosis
    return eventually(attempt, "a run that the machine left alone")


def on_time(*work_s):
    """Whether the ranks, by their own clocks, took no longer than they meant to."""
    return lambda findings, report, answers: all(
        answer["compute_s"] < meant_s + 0.05 and answer["wall_s"] < max(work_s) + 0.25
        for answer, meant_s in zip(answers, work_s, strict=True))


@pytest.fixture(scope="module", autouse=True)
def slow_starter(tmp_path_factory):
    """Its 10 s pass while the other tests run."""
    results = tmp_path_factory.mktemp("slow-start")
    job = launch(1, BOTTLENECKS, "compute", 10000, results=results)
    yield job, results
    if job.returncode is None:
        finish(job)


def test_a_healthy_run_raises_none_although_its_ranks_wait_for_a_device(on_device):
    findings, report, _ = diagnose(3, *on_device, "--work=1500", "--messages=2", "--bytes=1000",
                                   until=on_time(1.5, 1.5, 1.5))
    assert not findings and "healthy" in report["summary"]["verdict"]


def test_ranks_that_all_sleep_are_blocked(folder):
    findings, report, _ = diagnose(2, KNOWN, "--work=300")
    assert findings["blocked"]["cost_s"] > 0.25 and "healthy" not in report["summary"]["verdict"]


def test_imbalance_and_its_outlier(on_device):
    findings, report, answers = diagnose(3, *on_device, "--work=200,1200,200",
                                         until=on_time(0.2, 1.2, 0.2))
    first_s, slow_s, last_s = (answer["compute_s"] for answer in answers)
    held_up_s = findings.get("shared_core", {"cost_s": 0})["cost_s"]
    assert "blocked_io" not in findings
    assert findings["imbalance"]["cost_s"] == approx(
        slow_s - (first_s + slow_s + last_s) / 3, abs=0.15 + held_up_s)
    assert [row["rank"] for row in report["outlier_ranks"]["top"]] == [1]


def test_a_moving_straggler(on_device):
    findings, report, _ = diagnose(2, *on_device, "--work=50,800", "--rotate", "--rounds=2")
    assert "keeps changing" in findings["moving_straggler"]["text"]
    assert report["summary"]["balance_interval_s"] > 0


def test_a_straggler_that_moves_faster_than_the_timeline(on_device):
    findings, report, _ = diagnose(2, *on_device, "--work=1,20", "--rotate", "--rounds=30")
    assert "keeps changing" in findings["moving_straggler"]["text"]


def test_a_slow_node(site, on_device):
    path = site.folder / "slow.sock"
    agent = Daemon([AGENTD, "--config", os.devnull, "--socket", path, "--spool", "slow-spool",
                    "--aggregator", f"unix:{site.folder}/ingest.sock", "--node", "tortoise"],
                   "slow.log", lambda: serves(path, socket.SOCK_SEQPACKET))
    ranks = [MPIWATCH, "--job", 1, "--name", "app", *on_device, "--work=300,300,1000"]
    with contextlib.ExitStack() as undo:
        undo.callback(agent.start().stop)
        run(*mpirun(MPI), "-n", 2, *ranks, ":", "-n", 2, "env", f"MPIWATCH_SOCKET={path}", *ranks,
            env=site.env)
        report = site.report("1")
    findings = findings_of(report)
    assert "on tortoise" in findings["slow_node"]["text"]
    summary = report["summary"]
    assert summary["load_balance_between_nodes"] < summary["load_balance_within_nodes"]


def test_ranks_that_share_a_core(folder):
    cpu = min(os.sched_getaffinity(0))
    findings, _, _ = diagnose(3, "taskset", "-c", cpu, BOTTLENECKS, "compute",
                              until=lambda *_: True)
    assert f"3 ranks share CPU {cpu}" in findings["shared_core"]["text"]


def test_file_output_is_named_in_place_of_the_imbalance(folder):
    if run("stat", "--file-system", "--format=%T", ".").stdout.strip() not in DISKS:
        pytest.skip("the temporary folder is not on a local disk")
    findings, report, _ = diagnose(2, BOTTLENECKS, "write_file")
    assert "rank 0" in findings["blocked_io"]["text"]
    excess_s = report["summary"]["slowest_compute_s"] - report["summary"]["compute_s"]
    assert findings.get("imbalance", {"cost_s": 0})["cost_s"] < excess_s


def test_output_through_mpi(folder):
    findings, report, _ = diagnose(2, BOTTLENECKS, "write_through_mpi")
    assert "rank 0" in findings["mpi_io"]["text"] and "blocked_io" not in findings


def test_small_messages(folder):
    findings, report, _ = diagnose(2, BOTTLENECKS, "chatter")
    assert "messages of 8 B on average" in findings["latency"]["text"]
    assert "bandwidth" not in findings


def test_a_slow_start(slow_starter):
    job, results = slow_starter
    finish(job)
    assert findings_of(query(results))["slow_startup"]["cost_s"] >= 10
