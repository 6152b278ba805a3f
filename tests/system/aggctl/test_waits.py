"""Wait against transfer on one node, beside what the ranks measured of themselves."""

import csv

import pytest
from pytest import approx

from harness import AGGCTL, by, known_answers, mpirun, program, query, run
from waits import PARTS, WAITS_IN, check_sums, check_waits

# A rank that is kept from its core inside a call turns its peers' wait into transfer.
pytestmark = pytest.mark.alone


def play(scenario, *options, mpi="openmpi", ranks=2):
    done = run(AGGCTL, "run", "--dir", "results", *options, "--", *mpirun(mpi), "-n", ranks,
               program(mpi, "waits"), scenario)
    return query("results"), done.stdout


@pytest.mark.parametrize("scenario", sorted(set(WAITS_IN) - {"spin", "waitall", "allreduce"}))
def test_a_late_rank_keeps_the_other_waiting(folder, scenario):
    check_waits(*play(scenario), WAITS_IN[scenario])


@pytest.mark.parametrize("scenario, function", [
    ("waitall", "MPI_Waitall"), ("wildcards", "MPI_Mprobe"), ("persistent", "MPI_Wait"),
    ("burst", "MPI_Waitall"), ("spin", "MPI_Test"), ("peeks", "MPI_Request_get_status"),
    ("overtaken", "MPI_Recv")])
def test_requests_and_wildcards_are_matched(folder, mpi, scenario, function):
    check_waits(*play(scenario, mpi=mpi), function)


def test_an_eager_send_waits_for_nobody(folder):
    report, output = play("eager")
    check_waits(report, output)
    send = by("name", report["functions"])["MPI_Send"]
    assert send["wait_s"] <= known_answers(output)[0]["wait_s"] + 1e-4


def test_ranks_that_pause_apart_still_count_alike(folder):
    report, output = play("pauses")
    assert report["ranks"][0]["wait_s"] == approx(known_answers(output)[0]["wait_s"],
                                                  abs=0.05 * report["summary"]["wall_s"])


def test_one_long_wait_among_a_million_calls_is_found(folder):
    report, output = play("needle")
    check_sums(report)
    receive = by("name", report["functions"])["MPI_Recv"]
    assert receive["calls"] == 1_000_001
    assert receive["wait_s"] >= 0.95 * known_answers(output)[0]["wait_s"] > 0


@pytest.mark.parametrize("scenario", ["allreduce", "late_sender"])
def test_waiting_for_a_rank_that_is_not_collected_is_unclassified(folder, scenario):
    report, _ = play(scenario, "--ranks", "0")
    summary = report["summary"]
    assert (summary["wait_s"], summary["transfer_s"], report["late_ranks"]) == (0, 0, [])
    assert summary["unclassified_s"] == summary["mpi_s"] > 0


def test_the_late_rank_is_named_in_every_format_and_under_a_filter(folder):
    report, output = play("allreduce", ranks=4)
    check_waits(report, output, "MPI_Allreduce")
    assert report["summary"]["clock_error_s"] == 0
    assert sum(rank["caused_wait_s"] for rank in report["ranks"]) == approx(
        sum(rank["wait_s"] for rank in report["ranks"]), rel=1e-3)

    alone = query("results", "--ranks", "1")
    assert all(alone["summary"][part] == report["ranks"][1][part] for part in PARTS)
    assert alone["late_ranks"][0]["rank"] == 3

    ask = [AGGCTL, "query", "--from", "results"]
    assert "% for rank 3)" in " ".join(run(*ask).stdout.split())
    rows = csv.DictReader(run(*ask, "--view", "late-ranks", "--format", "csv").stdout.splitlines())
    assert next(rows)["rank"] == "3"
    [row] = csv.DictReader(run(*ask, "--format", "csv").stdout.splitlines())
    assert float(row["wait_s"]) == approx(report["summary"]["wait_s"])
