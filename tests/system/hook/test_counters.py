"""The kernel's counters, against what programs measured of themselves or were made to do."""

import csv
import errno
import io
import resource
import shutil

import pytest
from pytest import approx

from harness import (AGGCTL, HOOK, PROGRAMS, aggctl_json, finish, held_up_s, known_answers, mpirun,
                     program, run, start)
from machine import SOFT_PMU, needs_perf

MIB = 1 << 20
# What MPI and the hook may sleep themselves.
OWN_SLEEP_S = 0.04


def launch(site, scenario, mpi="mpich", ranks=1, job="1", preload=(), **env):
    settings = {**site.env, "MPIWATCH_JOB": job, **env,
                "LD_PRELOAD": ":".join(map(str, (HOOK, *preload)))}
    return start(*mpirun(mpi), "-n", ranks, "env", *(f"{k}={v}" for k, v in settings.items()),
                 program(mpi, "counters"), scenario)


def collect(site, scenario, status=0, **options):
    """The report, the ranks' own figures, and by how much those may differ."""
    output = finish(launch(site, scenario, **options), status).stdout
    return site.report("1"), known_answers(output), OWN_SLEEP_S + held_up_s(output, "stolen")


def stand_in(folder, name):
    return shutil.copy(PROGRAMS / "libraries/libshim.so", folder / name)


@pytest.mark.timed
def test_sleep_outside_mpi_is_blocked(site, mpi):
    report, known, slack_s = collect(site, "sleeps_by_turns", mpi=mpi, ranks=2)
    for row, own in zip(report["counters"], known, strict=True):
        assert 0.6 - slack_s < row["blocked_s"] < own["slept_s"] + slack_s
        assert 0.6 - 0.01 < row["blocked_max_s"] < own["slept_s"] + slack_s


@pytest.mark.timed
def test_sleep_inside_mpi_is_not(site):
    report, _, slack_s = collect(site, "sleeps_in_mpi")
    [row] = report["counters"]
    assert row["wall_s"] - row["compute_s"] > 0.3
    assert row["blocked_s"] <= row["blocked_max_s"] < slack_s
    assert 0.19 < row["main_cpu_s"] <= row["cpu_s"] + 0.01


@pytest.mark.timed
def test_ranks_on_one_core_wait_for_it_and_are_not_blocked(site):
    report, known, slack_s = collect(site, "shares_a_core", ranks=2, MPIWATCH_HARDWARE_COUNTERS=0)
    for row, own in zip(report["counters"], known, strict=True):
        assert own["lost_s"] / 2 - slack_s < row["core_wait_s"] < row["wall_s"] - 0.19
        assert row["blocked_s"] < slack_s and row["involuntary_switches"] > 0
        assert (row["cpus"], row["cpu_count"]) == (str(int(own["cpu"])), 1)
        assert (row["ranks_on_cpus"], row["rebound"]) == (2, own["had"] > 1)

    waits = [row["core_wait_s"] for row in report["counters"]]
    [node] = report["node_counters"]
    assert node["core_wait_s"] == approx(sum(waits) / 2)
    assert node["minor_faults"] == sum(row["minor_faults"] for row in report["counters"])
    spread = report["counter_spreads"]["core_wait_s"]
    assert spread == node["spreads"]["core_wait_s"]
    assert (spread["min"], spread["max_rank"]) == (min(waits), waits.index(max(waits)))

    view = ("query", "--job", "1", "--view", "counters", "--server", f"unix:{site.api}")
    assert aggctl_json(*view, "--ranks", "1")["counters"] == report["counters"][1:]
    rows = csv.DictReader(io.StringIO(run(AGGCTL, *view, "--format", "csv").stdout))
    assert [float(row["core_wait_s"]) for row in rows] == approx(waits)
    text = run(AGGCTL, *view, "--limit", "1").stdout
    assert max(map(len, text.splitlines())) <= 100
    assert "Core wait" in text and "1 of 2 rows left" in text and "not available" in text
    by_node = run(AGGCTL, *view[:4], "node-counters", *view[5:]).stdout
    assert all(shown.count("Over all of these ranks") == 1 for shown in (text, by_node))
    assert "not kept by region" in run(AGGCTL, *view, "--region", "5", status=2).stderr


@pytest.mark.timed
def test_files_count_and_pipes_sockets_and_pauses_do_not(site):
    report, _, slack_s = collect(site, "moves_bytes")
    [row] = report["counters"]
    on_storage = run("stat", "-f", "-c", "%T", ".").stdout.strip() != "tmpfs"
    assert row["file_written_bytes"] == approx(4 * MIB * on_storage, abs=MIB)
    assert row["file_read_bytes"] == approx(4 * MIB * on_storage, abs=MIB)
    assert row["syscall_read_bytes"] == approx(20 * MIB, abs=100)
    assert row["syscall_written_bytes"] == approx(20 * MIB, abs=100)
    assert 0 < row["minor_faults"] - 4 * MIB / resource.getpagesize() + 1 < 500
    assert row["voluntary_switches"] >= 50
    assert 0.045 < row["blocked_s"] <= row["wall_s"] == approx(row["covered_s"], abs=slack_s)


@pytest.mark.timed
def test_a_killed_rank_says_how_far_its_counters_reach(site):
    report, [own], slack_s = collect(site, "dies", status=None)
    [row] = report["counters"]
    assert 1.1 <= row["covered_s"] < row["wall_s"] - 1.1
    assert 1.1 - slack_s < row["blocked_s"] < own["slept_s"] + slack_s
    assert row["blocked_max_s"] > 2.29
    assert "The counters of rank 0 cover" in report["counter_notes"][0]


@pytest.mark.sanitized
def test_a_library_for_accelerators_is_noted_though_loaded_late(site, folder):
    said = {"libcudart.so.12": "CUDA", "libamdhip64.so.6": "HIP", "libnccl.so.2": "NCCL",
            "librccl-1f3a.so.1": "RCCL", "libcudalike.so": None}
    for name, word in said.items():
        finish(launch(site, "loads", job=word, LIBRARY=stand_in(folder, name)))
        notes = site.report(str(word))["notes"]
        assert [note.split()[0] for note in notes if "appears as compute" in note] == (
            [word] if word else [])


@needs_perf
@pytest.mark.timed
def test_hardware_is_counted_late_in_all_threads_unless_the_job_counts(site, folder):
    with_papi = launch(site, "gives_way", job="2", preload=[SOFT_PMU],
                       LIBRARY=stand_in(folder, "libpapi.so.7"))
    process = launch(site, "counts_late", preload=[SOFT_PMU])
    finish(with_papi)
    output = finish(process).stdout
    [own], slack_s = known_answers(output), OWN_SLEEP_S + held_up_s(output, "stolen")
    [row] = site.report("1")["counters"]
    # The stand-in counts nanoseconds on the CPU, stolen ones too.
    assert 0.19e9 < row["cycles"] < (row["cpu_s"] + slack_s + own["threads_s"]) * 1e9
    assert row["instructions_per_cycle"] == approx(1, abs=0.1) and row["cache_misses"] is None
    assert own["threads_s"] < row["hardware_s"] < row["wall_s"] - 5
    assert site.report("2")["counters"][0]["hardware"] == "other-tool"


@needs_perf
def test_descriptors_that_the_program_has_reused_are_left_alone(site):
    report, _, _ = collect(site, "reuses_descriptors", preload=[SOFT_PMU],
                           MPIWATCH_HARDWARE_COUNTERS=1)
    assert (report["counters"][0]["hardware"], report["counters"][0]["cycles"]) == ("closed", None)


@needs_perf
def test_missing_hardware_counters_have_their_reason(site):
    cases = {"turned-off": ({"MPIWATCH_HARDWARE_COUNTERS": "Off"}, "is 0"),
             "seccomp": ({"FILTER": 1}, "seccomp"),
             "forbidden": ({"REFUSAL": errno.EACCES}, "perf_event_paranoid"),
             "no-pmu": ({"REFUSAL": errno.ENOENT}, "no PMU")}
    for state, (env, reason) in cases.items():
        finish(launch(site, "has_no_counters", job=state, preload=[SOFT_PMU],
                      **{"MPIWATCH_HARDWARE_COUNTERS": 1, **env}))
        report = site.report(state)
        assert (report["counters"][0]["hardware"], report["counters"][0]["cycles"]) == (state, None)
        assert "not available" in report["counter_notes"][-1]
        assert reason in report["counter_notes"][-1]


def test_a_large_run_has_its_slowest_ranks_and_the_extremes_of_all(folder):
    run(PROGRAMS.parent / "bench/results", "--ranks", 10050, "--duration", "1s")
    report = aggctl_json("query", "--from", folder, "--view", "counters")
    assert (len(report["counters"]), report["counters_left_out"]) == (10000, 50)
    computes = [row["compute_s"] for row in report["counters"]]
    spread = report["counter_spreads"]["compute_s"]
    assert spread["min"] < min(computes) and spread["max"] == max(computes)
    assert sum(node["ranks"] for node in report["node_counters"]) == 10050
