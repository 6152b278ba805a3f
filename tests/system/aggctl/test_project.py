"""aggctl project, against what ranks that sleep have measured of themselves."""

import csv
import io

import pytest
from pytest import approx

import manual
import wire
from harness import AGGCTL, PROGRAMS, aggctl_json, known_answers, mpirun, program, run
from head import head_fixture  # noqa: F401
from machine import needs_perf
from wire import Part

MPI = "openmpi"


def collect(ranks, *options):
    """Each rank's compute time, and the wall time, by their own clocks."""
    answers = known_answers(run(AGGCTL, "run", "--dir", "out", "--", *mpirun(MPI), "-n", ranks,
                                program(MPI, "known"), *options).stdout)
    return [row["compute_s"] for row in answers], max(row["wall_s"] for row in answers)


def project(*options):
    return aggctl_json("project", "--from", "out", *options)


def unslept_s(compute_s):
    """The most that a rank spent outside both MPI and its sleep, as when it had no core."""
    ranks = aggctl_json("query", "out", "--view", "ranks")["ranks"]
    return max(0, *(rank["compute_s"] - own_s for rank, own_s in zip(ranks, compute_s)))


def between(value, low, high):
    return low - 0.05 <= value <= high + 0.05


@pytest.mark.timed
def test_speeding_up_the_straggler_makes_another(folder):
    compute_s, wall_s = collect(3, "--work=200,1200,500")
    answer = project("--speedup", "100", "--ranks", 1)
    # On a busy machine the hook's window is the longer, by time that the ranks did not sleep.
    held_up_s = max(wall_s, answer["wall_s"]) - max(compute_s) + unslept_s(compute_s)
    assert answer["wall_s"] == aggctl_json("query", "out")["summary"]["wall_s"] >= wall_s - 0.05
    for options, least_s in [(["--speedup", 100, "--ranks", 1], max(compute_s[0], compute_s[2])),
                             (["--speedup", 100, "--ranks", 0], max(compute_s[1:])),
                             (["--speedup", 4], max(compute_s) / 4),
                             (["--balanced"], sum(compute_s) / 3),
                             (["--ignore-mpi"], max(compute_s)),
                             (["--balanced", "--ignore-mpi", "--speedup", 2], sum(compute_s) / 6)]:
        answer = project(*options)
        assert between(answer["projected_wall_s"], least_s, least_s + 2 * held_up_s), options


@pytest.mark.parametrize("options", [["--work=400,0", "--rounds=4"],
                                     ["--work=20,0", "--rounds=60"]])
@pytest.mark.timed
def test_ranks_that_take_turns_gain_from_balance_although_their_totals_are_equal(folder, options):
    compute_s, wall_s = collect(2, "--rotate", *options)
    answer = project("--balanced")
    held_up_s = abs(max(wall_s, answer["wall_s"]) - sum(compute_s)) + unslept_s(compute_s)
    for projected_s in answer["projected_wall_s"], project("--speedup", 2)["projected_wall_s"]:
        assert projected_s == approx(sum(compute_s) / 2, abs=0.1 + 2 * held_up_s)


@needs_perf
@pytest.mark.timed
def test_functions_are_sped_up_by_the_time_that_they_measured(folder):
    done = run(AGGCTL, "run", "--dir", "out", "--hotspots=1", "--", *mpirun(MPI), "-n", 2,
               program(MPI, "hotspots"), "shares", env={"LIBRARIES": PROGRAMS / "libraries"})
    own = known_answers(done.stdout)[1]
    alone = ["--ignore-mpi", "--ranks", 1]
    answer = project(*alone, "--speedup", "beta=10", "--speedup", "ALPHA = 2x")
    # A hypervisor's steal is in the samples' clock, and not in a thread's.
    assert project(*alone)["projected_wall_s"] - answer["projected_wall_s"] == approx(
        0.9 * own["beta"] + 0.5 * own["alpha"], rel=0.15)
    assert answer["assumptions"][1].startswith("alpha is 2 times as fast")
    for options, words in [(["beta=2"], "rank 0 was not sampled"), (["gamma=2"], "the longest are"),
                           (["beta=2", "--ranks", 0], "too few samples of the ranks that change")]:
        assert words in run(AGGCTL, "project", "out", "--speedup", *options, status=1).stderr


@pytest.fixture
def hour(head):
    """Its ranks compute for 0.9, 0.8, 0.7 and 0.6 of it. Job 99 lacks half of its ranks."""
    head.store(Part("1234", range(4), 4).final(3600), Part("99", [0, 1], 4).final(10))
    return head


@pytest.mark.sanitized
def test_the_formats(hour):
    text = hour.aggctl("project", 1234, "--balanced").stdout
    assert "It would take 51m 00s instead of 1h 00m: 15% less, or 1.18 times as fast." in text
    assert "Assumptions:\n- At every moment" in text
    assert max(map(len, text.splitlines())) <= 100
    done = hour.aggctl("project", 1234, "--speedup", "2x", "--ranks", 0, "--format", "csv")
    [row] = csv.DictReader(io.StringIO(done.stdout))
    assert (float(row["wall_s"]), float(row["projected_wall_s"])) == approx((3600, 3240))
    assert (row["slowest_rank"], row["projected_slowest_rank"]) == ("0", "1")
    assert "2 times as fast" in done.stderr


@pytest.mark.parametrize("options, words", [
    (["--speedup", 0.001], "900.10 times as long."),
    (["--ignore-mpi", "--ranks", 3], "alone would take 36m 00s; the whole run took 1h 00m."),
    (["--ignore-mpi", "--ranks", "0-3"], "It would take 54m 00s instead of 1h 00m: 10% less")])
def test_only_a_gain_of_the_whole_run_is_called_a_speedup(hour, options, words):
    assert words in hour.aggctl("project", 1234, *options).stdout


@pytest.mark.sanitized
def test_the_api_and_its_manual(hour):
    answer = wire.get("api.sock", "/v1/project?job=1234&balanced=true&ignore_mpi=1&speedup=3")
    assert answer["projected_wall_s"] == approx(900)
    own = set(answer) - set(wire.get("api.sock", "/v1/query?job=1234"))
    assert "wall_s" in own and own <= manual.quoted(manual.section("api.md", "/v1/project"))
    for query in ["balanced=0", "balanced=perhaps", "speedup=0", "speedup=2&ranks=x", "parts=0:1",
                  "parts=1:1:2,0:1:2", "parts=0:2:2", "parts=0:1:0", "parts=0.5:1:2"]:
        wire.get("api.sock", f"/v1/project?job=1234&{query}", 400)


@pytest.mark.parametrize("options, status, words", [
    ([1234], 2, "--balanced, --ignore-mpi or --speedup"),
    ([1234, "--speedup", "fast"], 2, "'fast' is not a speed-up"),
    ([1234, "--speedup", 2, "--speedup", 3], 2, "twice"),
    ([1234, "--balanced", "--ranks", "3-4"], 1, "not collected"),
    ([1234, "--speedup", "=2"], 2, "names no function"),
    ([1234, "--speedup", "solve=0"], 2, "'0' is not a speed-up"),
    ([1234, "--speedup", "solve=2"], 1, "collect it with --hotspots"),
    ([99, "--balanced"], 1, "2 of its 4 ranks"),
    ([7, "--balanced"], 1, "no job '7'")])
def test_refusals(hour, options, status, words):
    done = hour.aggctl("project", *options, status=status)
    assert words in done.stderr and not done.stdout
