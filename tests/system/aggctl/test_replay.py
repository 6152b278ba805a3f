"""A traced run's report, beside what the ranks measured of themselves."""

import re

import pytest
from pytest import approx

from harness import AGGCTL, by, known_answers, mpirun, program, query, run
from waits import PARTS, check_sums, check_traced_waits


def play(name, scenario, *options, ranks=2, mpi="openmpi"):
    done = run(AGGCTL, "run", "--dir", "results", "--trace", *options, "--", *mpirun(mpi),
               "-n", ranks, program(mpi, name), scenario)
    return query("results"), done.stdout


@pytest.mark.alone
@pytest.mark.parametrize("scenario", ["bcast", "late_receiver", "waitall", "spin", "wildcards"])
def test_waits_are_what_the_ranks_measured(folder, scenario):
    check_traced_waits(*play("waits", scenario))


@pytest.mark.alone
@pytest.mark.parametrize("scenario, function", [
    ("chain", "MPI_Recv"), ("nonblocking", "MPI_Wait"), ("persistent", "MPI_Wait"),
    ("neighbours", "MPI_Neighbor_allgather"), ("fence", "MPI_Win_fence"),
    ("epoch", "MPI_Win_wait"), ("flush", "MPI_Win_flush"), ("reopen", "MPI_File_open"),
    ("close_file", "MPI_File_close"), ("write_all", "MPI_File_write_at_all"),
    ("split", "MPI_File_write_all_begin")])
def test_a_wait_is_traced_to_the_rank_that_slept(folder, monkeypatch, scenario, function):
    # With the other components, these calls return without the late rank.
    if scenario == "flush":
        monkeypatch.setenv("OMPI_MCA_osc", "pt2pt")
    if scenario == "split":
        monkeypatch.setenv("OMPI_MCA_io", "^ompio")
    report, output = play("causes", scenario, ranks=3)
    check_sums(report)
    truth_s = {answer["rank"]: answer["wait_s"] for answer in known_answers(output)}[0]
    first = query("results", "--ranks", "0")
    row = by("name", first["functions"])[function]
    # The sleeper may leave the barrier late, and is then in MPI for some of that time.
    tolerance_s = 0.005 * report["summary"]["wall_s"]
    assert truth_s - row["transfer_s"] - tolerance_s <= row["wait_s"] <= row["time_s"]
    assert row["wait_s"] >= 0.8 * truth_s
    assert by("rank", first["late_ranks"])[2]["caused_wait_s"] >= 0.8 * truth_s
    for table in ["sites", "communicators"]:
        assert sum(row["wait_s"] or 0 for row in report[table]) == approx(
            3 * report["summary"]["wait_s"], abs=tolerance_s)
    trace = report["trace"]
    assert trace["unmatched_sends"] + trace["unmatched_receives"] == 0
    assert trace["unmatched_collectives"] == 0
    assert [(row["rank"], row["peer"], row["tag"], row["bytes"]) for row in report["unreceived"]
            ] == [(0, 2, 77, 8)]


@pytest.mark.alone
def test_a_nonblocking_collective_on_a_file_waits_for_its_members(folder):
    """Open MPI 4's does not need them, or crashes."""
    report, output = play("causes", "iread_all", mpi="mpich")
    assert by("name", report["functions"])["MPI_Wait"]["wait_s"] >= (
        0.8 * known_answers(output)[0]["wait_s"]) > 0
    assert report["late_ranks"][0]["rank"] == 1
    assert report["trace"]["unmatched_collectives"] == 0
    assert "file I/O" in run(AGGCTL, "compare", "results/", "results/").stdout


@pytest.mark.timed
def test_a_deadlock_is_wait(folder):
    run(AGGCTL, "run", "--dir", "results", "--trace", "--", *mpirun("openmpi"), "-n", 2,
        program("openmpi", "traced"), "deadlock", status=None)
    said = run(AGGCTL, "trace", "results/").stdout
    # Once one rank has died, nothing is known of what the other depends on.
    assert float(re.search(r"([\d.]+)% wait", said)[1]) > 50, said


@pytest.mark.sanitized
@pytest.mark.timed
def test_the_estimate_and_the_views_of_a_traced_run(folder):
    report, _ = play("causes", "chain", ranks=3)
    through = {row["peer"]: row for row in report["peer_times"] if row["rank"] == 0}
    assert through[1]["wait_s"] - through[1]["caused_wait_s"] > 0.1 < through[2]["caused_wait_s"]
    estimate = query("results", "--estimate")
    assert (estimate["summary"]["wait_method"], estimate["peer_times"]) == ("sample", None)
    assert sum(estimate["summary"][part] for part in PARTS) == approx(report["summary"]["mpi_s"])
    ask = [AGGCTL, "query", "--from", "results", "--view"]
    unreceived = run(*ask, "unreceived").stdout
    assert "MPI_Send" in unreceived and "causes.c:" in unreceived
    assert "MPI_COMM_WORLD" in unreceived
    assert "--trace" in run(*ask, "peer-times", "--estimate").stdout
    run(AGGCTL, "import", "results", "--db", "stored.db")
    assert query("stored.db")["peer_times"] == report["peer_times"]
    assert query("stored.db", "--estimate")["summary"] == estimate["summary"]
