"""Polls, of which only a sample is timed, against programs that time themselves."""

import os
import statistics
import sys
from pathlib import Path

import pytest

from diagnosis import core_wait_s
from harness import HOOK, ROOT, by, finish, mpirun, program, run, start

pytestmark = pytest.mark.alone

BINDINGS = ROOT / "tests/programs/bindings"
SETTINGS = {"MPIWATCH_JOB": 1, "OMPI_MCA_mpi_yield_when_idle": 0}


@pytest.fixture
def launch(site, mpi):
    def launch(scenario, ranks, **env):
        return start(*mpirun(mpi), "-n", ranks, "env", f"LD_PRELOAD={HOOK}", program(mpi, "polls"),
                     scenario, env={**site.env, **SETTINGS, **env})
    return launch


@pytest.mark.parametrize("scenario, ranks", [
    ("spins_between_work", 1), ("spins_among_nulls", 1), ("moves_large_messages", 2),
    ("works_between_polls", 1)])
def test_polls_are_counted_exactly_and_their_share_holds(site, launch, scenario, ranks):
    said = finish(launch(scenario, ranks)).stdout
    polls, cpu_s, without_cpu_s, bare_s = map(float, said.split())
    report = site.report("1")
    row, rank = by("name", report["functions"])["MPI_Testany"], report["ranks"][0]
    assert row["calls"] == polls
    point_s = (rank["mpi_s"] + rank["compute_s"]) / 100
    # The program's figure has the hook's cost in it, which only a spin counts as MPI time.
    # The summary has the mean over ranks, and only the first polls.
    hook_s = ranks * report["summary"]["overhead_pct"] * point_s
    assert hook_s > 0
    least_s = {"spins_between_work": cpu_s, "spins_among_nulls": cpu_s,
               "moves_large_messages": cpu_s - hook_s, "works_between_polls": bare_s}[scenario]
    assert least_s - point_s <= row["time_s"] <= cpu_s + without_cpu_s + point_s


@pytest.mark.parametrize("scenario", ["spins_on_a_probe", "spins_past_finished_requests"])
def test_a_spin_is_mpi_time_however_little_its_polls_do(site, launch, scenario):
    cpu_s = float(finish(launch(scenario, 1)).stdout.split()[1])
    assert site.report("1")["ranks"][0]["mpi_s"] >= 0.9 * cpu_s


def regions_and_cpu_s(site, mpi, *command):
    said = run(*mpirun(mpi), "-n", 1, "env", f"LD_PRELOAD={HOOK}", *command,
               env={**site.env, **SETTINGS}).stdout
    regions = by("region", site.report("1")["regions"])
    return [(regions[number], float(cpu_s)) for number, cpu_s in enumerate(said.split(), 5)]


def play_gaps(site, mpi, job):
    """For each kind of gap: the compute time, less the least that it may be and less the most."""
    said = run(*mpirun(mpi), "-n", 1, "env", f"LD_PRELOAD={HOOK}", program(mpi, "idles"),
               "fills_gaps", env={**site.env, **SETTINGS, "MPIWATCH_JOB": job}).stdout
    report = site.report(job)
    # Time without a core is a spin's only once it is known to spin.
    slack_s = core_wait_s(report["counters"][0])
    works_s = [float(line.split()[1]) for line in said.splitlines() if line.startswith("gap")]
    return [(region["compute_s"] - (0.9 * work_s - slack_s),
             region["compute_s"] - (work_s + 0.15 * region["wall_s"] + slack_s))
            for region, work_s in zip(report["regions"], works_s, strict=True)]


def test_a_gap_between_polls_is_waiting_unless_it_holds_work(site, mpi):
    """In the median of three runs: a processor that slows down for a while makes a gap longer, and
    the kernel does not count that as steal."""
    gaps = ["long sleep", "brief sleep", "sleep after several", "yield", "clock", "CPU clock",
            "work", "work and yield", "work and sleep"]
    for gap, *runs in zip(gaps, *(play_gaps(site, mpi, job) for job in "123"), strict=True):
        over_least_s, over_most_s = map(statistics.median, zip(*runs))
        assert over_most_s <= 0 <= over_least_s, (gap, runs)


def test_a_fortran_spin_is_mpi_time_though_most_of_it_is_in_the_binding(site, mpi):
    run(f"mpifort.{mpi}", "-O2", BINDINGS / "spin.F90", "-o", "spin")
    spins = regions_and_cpu_s(site, mpi, "./spin")
    assert [region["mpi_s"] >= 0.95 * cpu_s for region, cpu_s in spins] == [True] * 4, spins


def test_a_python_spin_is_mpi_time_and_work_between_polls_is_not(site):
    *spins, (sleep, _), (work, work_cpu_s) = regions_and_cpu_s(site, "openmpi", sys.executable,
                                                               BINDINGS / "spin.py")
    assert [region["mpi_s"] >= 0.9 * cpu_s for region, cpu_s in spins] == [True] * 5, spins
    assert sleep["mpi_s"] >= 0.8 * sleep["wall_s"]
    assert work["compute_s"] >= 0.8 * work_cpu_s


@pytest.mark.parametrize("mpi", ["mpich"])
def test_a_session_that_another_thread_opens_loses_no_polled_bytes(site, launch):
    finish(launch("polls_across_a_session", 1))
    assert by("name", site.report("1")["functions"])["MPI_Irecv"]["received_bytes"] == 4


@pytest.mark.parametrize("scenario", ["spins_until_told", "sleeps_until_told"])
def test_a_rank_that_spins_shows_as_in_that_call(site, launch, scenario):
    def spins(report):
        rank = report["ranks"][0]
        return rank["in_call"] == "MPI_Testany" and rank["in_call_s"] > 0.1
    process = launch(scenario, 1)
    try:
        site.report("1", until=spins)
    finally:
        Path("stop").touch()
        finish(process)
    assert site.report("1")["ranks"][0]["in_call"] is None


def test_a_rank_that_spins_with_a_sliver_of_a_core_stays_in_that_call(site):
    """Beside a busy loop, at the lowest priority, it is off the core for over 100 ms at a time."""
    process = start("taskset", "-c", min(os.sched_getaffinity(0)), "sh", "-c",
                    '(until [ -e stop ]; do :; done) & exec "$@"', "sh",
                    "env", f"LD_PRELOAD={HOOK}", program("mpich", "polls"), "spins_until_told",
                    env={**site.env, **SETTINGS})

    def rank_after(wall_s):
        report = site.report("1", until=lambda report: report["ranks"][0]["wall_s"] > wall_s)
        return report["ranks"][0]

    try:
        rank = rank_after(0)
        os.setpriority(os.PRIO_PROCESS, process.pid, 19)
        rank = rank_after(rank["wall_s"] + 1.5)
        for _ in range(3):
            rank = rank_after(rank["wall_s"])
            assert rank["in_call"] == "MPI_Testany" and rank["in_call_s"] > rank["wall_s"] / 2
    finally:
        Path("stop").touch()
        finish(process)


@pytest.mark.parametrize("edge", ["MPIWATCH_MAX_TIME", "MPIWATCH_START_AFTER"])
def test_polls_count_on_their_own_side_of_a_windows_edge(site, launch, edge):
    finish(launch("polls_twice", 1, **{edge: "1s"}))
    assert by("name", site.report("1")["functions"])["MPI_Testany"]["calls"] == 1000
