"""MPI_Pcontrol, --start-paused and --ranks, from the program to the report."""

import pytest
from pytest import approx

from harness import (AGGCTL, HOOK, MPIWATCH, aggctl_json, by, eventually, finish, held_up_s,
                     known_answers, mpirun, program, query, run, start)


def own(done, seconds):
    """Between a mark and the program's own reading of the clock, the hook works for a moment, and a
    busy machine may run others."""
    return approx(seconds, abs=0.02 + held_up_s(done.stdout, "queued", "stolen"))


def collect(mpi, scenario, *options, ranks=2, status=0):
    done = run(AGGCTL, "run", "--dir", "out", *options, "--", *mpirun(mpi), "-n", ranks,
               program(mpi, "regions"), scenario, status=status)
    return query("out"), done


def calls(report):
    return {row["name"]: row["calls"] for row in report["functions"]
            if row["class"] != "lifecycle"}


def notes(report):
    return " ".join(report["notes"])


@pytest.mark.timed
def test_a_pause_is_out_of_the_window(folder, mpi):
    report, done = collect(mpi, "pauses")
    assert calls(report) == {"MPI_Sendrecv": 6, "MPI_Irecv": 2, "MPI_Send": 2, "MPI_Wait": 2}
    assert by("name", report["functions"])["MPI_Irecv"]["received_bytes"] == 100
    assert sum(row["bytes"] for row in report["peers"]) == report["summary"]["sent_bytes"] == 700
    for rank, known in zip(report["ranks"], known_answers(done.stdout), strict=True):
        assert rank["wall_s"] == own(done, known["wall_s"])
        assert rank["paused_s"] == own(done, known["paused_s"])
        assert (rank["cpu_s"] or 0) < known["paused_cpu_s"] / 2
    assert "was paused by MPI_Pcontrol" in notes(report)
    paused = [row for row in report["timeline"] if row["ranks"] == 0]
    assert paused and all(row["mpi_pct"] is row["sent_bytes_per_s"] is None for row in paused)
    for port in report["nodes"][0]["ports"]:
        if port["tx_bytes_per_s"]:
            assert port["tx_bytes"] / port["tx_bytes_per_s"] < report["summary"]["wall_s"] + 0.1


def test_the_cap_on_time_does_not_count_a_pause(folder):
    report, _ = collect("openmpi", "pauses", "--start-paused", "--max-time", "0.3s")
    assert calls(report) == {"MPI_Irecv": 0, "MPI_Sendrecv": 4, "MPI_Send": 2, "MPI_Wait": 2}
    assert report["coverage"]["cap"] == "time"
    assert report["coverage"]["covered_s"] == approx(0.3, abs=0.001)
    assert report["coverage"]["paused_s"] > 0.6


def test_a_run_that_never_resumes_says_so(folder):
    report, _ = collect("openmpi", "plain", "--start-paused")
    assert (report["state"], calls(report), report["summary"]["wall_s"]) == ("finished", {}, None)
    assert "never resumed" in notes(report)


def test_ranks_that_pause_differently_are_not_unbalanced(folder):
    report, _ = collect("openmpi", "uneven_pauses")
    assert (report["summary"]["load_balance"], report["findings"]) == (None, [])
    assert "pauses differ" in notes(report)


def test_a_long_pause_costs_no_bytes_and_the_run_goes_on(folder):
    job = start(*mpirun("openmpi"), "-n", 1, MPIWATCH, "--dir", "out",
                program("openmpi", "regions"), "rests")

    def coverage_after(paused_s):
        def probe():
            done = run(AGGCTL, "query", "--from", "out", status=None)
            coverage = done.returncode == 0 and query("out")["coverage"]
            return coverage and coverage["paused_s"] > paused_s and coverage
        return eventually(probe, "the pause to last")

    try:
        resting = coverage_after(7)
        later = coverage_after(resting["paused_s"] + 1)
        assert later["collected_bytes"] == resting["collected_bytes"]
        assert "1 rank is paused now" in notes(query("out"))
    finally:
        (folder / "resume").touch()
        finish(job)
    report = query("out")
    assert (report["state"], calls(report)) == ("finished", {"MPI_Sendrecv": 3})
    assert not any(row["ranks"] for row in report["timeline"] if 2 < row["start_s"] < 6)


@pytest.mark.timed
def test_regions_overlap_repeat_and_stay_open(folder, mpi):
    report, done = collect(mpi, "marks")
    assert calls(report) == {"MPI_Sendrecv": 2 * (1 + 3 * 14 + 32), "MPI_Barrier": 2}
    assert [(row["region"], row["ranks"], row["entries"], row["calls"], row["sent_bytes"])
            for row in report["regions"]] == [
        (5, 2, 6, 36, 3600), (6, 2, 6, 72, 7200), (7, 2, 4, 2, 0), (2**31 - 1, 1, 1, 32, 3200)]

    six = query("out", "--region", 6)
    assert calls(six) == {"MPI_Sendrecv": 72}
    assert [(row["messages"], row["bytes"]) for row in six["peers"]] == [(36, 3600)] * 2
    assert six["nodes"][0]["sent_bytes"] == six["programs"][0]["sent_bytes"] == 7200
    assert six["summary"]["elapsed_s"] is six["ranks"][0]["cpu_s"] is None
    assert not {"timeline", "interconnects"} & set(six) and not six["nodes"][0]["ports"]
    assert query("out", "--region", 6, "--ranks", 1)["summary"]["calls"] == 36

    seven, known = query("out", "--region", 7), known_answers(done.stdout)
    for rank, timed in zip(seven["ranks"], known, strict=True):
        assert rank["wall_s"] == own(done, timed["wall_s"])
        assert rank["compute_s"] == own(done, timed["compute_s"])
    assert seven["summary"]["slowest_rank"] == 1
    assert seven["summary"]["load_balance"] == report["regions"][2]["load_balance"]
    assert seven["summary"]["verdict"].startswith("In region 7, ")


def test_a_run_without_regions_says_which_levels_mark_one(folder):
    run(AGGCTL, "run", "--dir", "out", "--", *mpirun("openmpi"), "-n", 1,
        program("openmpi", "known"))
    assert "level of 5 or more" in run(AGGCTL, "query", "out", "--region", 3, status=1).stderr


@pytest.mark.sanitized
def test_what_a_region_cannot_answer_is_refused(folder):
    collect("openmpi", "marks")
    for arguments, status, words in [
            (["--region", 8], 1, "no region 8; it has 5, 6, 7 and 2147483647"),
            (["--region", 0], 2, "not a region"),
            (["--region", "solver"], 2, "not a region"),
            (["--region", 5, "--view", "timeline"], 2, "not kept by region"),
            (["--region", 5, "--view", "ports"], 2, "not kept by region"),
            (["--region", 2**31 - 1, "--ranks", 0], 1, "no rank matches")]:
        assert words in run(AGGCTL, "query", "--from", "out", *arguments, status=status).stderr


def test_past_the_limit_on_regions_the_totals_hold(folder):
    report, _ = collect("openmpi", "many_marks", ranks=1)
    assert calls(report) == {"MPI_Send": 80000}
    assert [(row["region"], row["calls"]) for row in report["regions"]] == [
        (region, 2000) for region in range(5, 37)]
    assert "more than 32 regions" in notes(report)


@pytest.mark.sanitized
def test_regions_give_way_to_the_byte_budget(folder):
    report, _ = collect("openmpi", "many_marks", "--max-bytes", "1k", ranks=1)
    assert sum(path.stat().st_size for path in (folder / "out").iterdir()) <= 1000
    assert report["summary"]["calls"] > 0 and "To fit --max-bytes" in notes(report)


def test_a_region_that_is_open_at_a_kill(folder):
    report, _ = collect("openmpi", "killed", ranks=1, status=None)
    [region] = report["regions"]
    assert (report["state"], region["calls"]) == ("aborted", 3)
    assert 0.1 <= region["wall_s"] <= report["summary"]["wall_s"]


@pytest.mark.timed
def test_marks_from_another_thread_cut_a_call_in_progress(folder, mpi):
    _, done = collect(mpi, "threads")
    waits = by("name", query("out", "--ranks", 0)["functions"])["MPI_Recv"]
    [known] = known_answers(done.stdout)
    assert waits["time_s"] == own(done, known["waited_s"])
    assert calls(query("out", "--region", 5)) == {"MPI_Recv": 1, "MPI_Send": 1, "MPI_Sendrecv": 2}


FORTRAN = """program marks
{before}
implicit none
{after}
integer :: error
call MPI_Init(error)
call MPI_Barrier(MPI_COMM_WORLD, error)
call MPI_Pcontrol(1)
call MPI_Pcontrol(5)
call MPI_Barrier(MPI_COMM_WORLD, error)
call MPI_Pcontrol(-5)
call MPI_Barrier(MPI_COMM_WORLD, error)
call MPI_Finalize(error)
end
"""
PYTHON = """import ctypes
from mpi4py import MPI
MPI.COMM_WORLD.Barrier()
MPI.Pcontrol(1)
ctypes.CDLL(None).MPI_Pcontrol(5)
MPI.COMM_WORLD.Barrier()
ctypes.CDLL(None).MPI_Pcontrol(-5)
MPI.COMM_WORLD.Barrier()
"""


def check_binding(mpi, *command):
    run(*mpirun(mpi), "-n", 1, MPIWATCH, "--dir", "out", "--start-paused", *command)
    report = query("out")
    assert calls(report)["MPI_Barrier"] == 2
    assert [(row["region"], row["entries"], row["calls"]) for row in report["regions"]] == [
        (5, 1, 1)]


@pytest.mark.parametrize("before, after",
                         [("", "include 'mpif.h'"), ("use mpi", ""), ("use mpi_f08", "")])
def test_fortran(folder, mpi, before, after):
    (folder / "marks.f90").write_text(FORTRAN.format(before=before, after=after))
    run(f"mpif90.{mpi}", "marks.f90", "-o", "marks")
    check_binding(mpi, "./marks")


def test_a_program_that_loads_mpi_privately(folder):
    check_binding("openmpi", "/usr/bin/python3", "-c", PYTHON)


TOOL = r"""#include <stdarg.h>
#include <stdio.h>
int PMPI_Pcontrol(int, ...);
int MPI_Pcontrol(int level, ...)
{
    va_list rest;
    va_start(rest, level);
    const char *name = level == 3 ? va_arg(rest, const char *) : NULL;
    if (name)
        printf("tool %s %g\n", name, va_arg(rest, double));
    va_end(rest);
    return PMPI_Pcontrol(level);
}
"""


@pytest.mark.parametrize("order", ["{hook} {tool}", "{tool} {hook}"])
def test_another_tool_gets_the_call_and_it_counts_once(site, order):
    (site.folder / "tool.c").write_text(TOOL)
    run("cc", "-shared", "-fPIC", "tool.c", "-o", "tool.so")
    preload = order.format(hook=HOOK, tool=site.folder / "tool.so")
    done = run(*mpirun("openmpi"), "-n", 1, "env", f"LD_PRELOAD={preload}", "MPIWATCH_JOB=7",
               program("openmpi", "regions"), "marks", env=site.env)
    assert "tool name 1.5" in done.stdout
    assert [row["entries"] for row in site.report(7)["regions"]] == [3, 3, 2]


def test_only_the_chosen_ranks_are_collected(folder, mpi):
    report, done = collect(mpi, "plain", "--ranks", "1, 3-9,3", ranks=4)
    coverage = report["coverage"]
    assert (report["state"], [row["rank"] for row in report["ranks"]]) == ("finished", [1, 3])
    assert (coverage["world_size"], coverage["ranks_expected"], coverage["ranks_seen"]) == (4, 2, 2)
    assert "ranks reported" not in notes(report) and "have reported" not in done.stderr
    [job] = aggctl_json("jobs", "--from", "out")["jobs"]
    assert (job["world_size"], job["ranks_expected"]) == (4, 2)


def test_a_chosen_rank_can_still_be_missing(folder):
    app = [program("openmpi", "regions"), "plain"]
    done = run(*mpirun("openmpi"), "-n", 3, MPIWATCH, "--dir", "out", "--ranks", "1,4", *app,
               ":", "-n", 2, *app)
    assert "see the results" in done.stderr
    assert "1 of 2 ranks reported, and the figures leave out the rest (4)" in notes(query("out"))


def test_a_list_that_chooses_no_rank_gets_a_message(folder):
    app = [program("openmpi", "regions"), "plain"]
    done = run(*mpirun("openmpi"), "-n", 2, MPIWATCH, "--dir", "out", "--ranks", "2-5", *app)
    assert done.stderr.count("chooses none of the ranks, 0 to 1") == 1
    report = query("out")
    assert len(report["ranks"]) == 2 and "MPIWATCH_RANKS chooses none" in notes(report)
    assert "not a list of ranks" in run(MPIWATCH, "--ranks", "3-1", *app, status=2).stderr
