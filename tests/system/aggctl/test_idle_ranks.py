"""The balance and the verdict of ranks that sleep, poll or have helper threads."""

import sys
from pathlib import Path

import pytest
from pytest import approx

from diagnosis import core_wait_s, findings_of
from harness import AGGCTL, ROOT, by, known_answers, mpirun, program, query, run

pytestmark = pytest.mark.alone

IDLES = program("openmpi", "idles")


def report_of(ranks, *command, options=()):
    said = run(AGGCTL, "run", "--dir", "out", *options, "--", *mpirun("openmpi"), "-n", ranks,
               *command).stdout
    return query("out"), known_answers(said)


def check_cause(report, kind, rank):
    """On a busy machine, the wait for a core is a true cause too."""
    findings = findings_of(report)
    if "shared_core" not in findings:
        assert (report["findings"][0]["kind"], report["findings"][0]["ranks"]) == (kind, [rank])
    assert kind == "blocked" or "blocked" not in findings


def true_balance(answers):
    work_s = [answer["compute_s"] for answer in answers]
    return sum(work_s) / len(work_s) / max(work_s)


@pytest.mark.parametrize("options", [[], ["--trace"]], ids=["sampled", "traced"])
def test_a_rank_that_sleeps_between_polls_waits(folder, options):
    report, answers = report_of(2, IDLES, "waits_asleep", options=options)
    waited_s = answers[1]["compute_s"] - answers[0]["compute_s"]
    slack_s = 0.1 * waited_s + sum(core_wait_s(row) for row in report["counters"])
    assert report["summary"]["load_balance"] == approx(true_balance(answers), abs=slack_s)
    assert by("name", report["functions"])["MPI_Iprobe"]["time_s"] == approx(waited_s, abs=slack_s)
    check_cause(report, "imbalance", 1)
    assert report["counters"][0]["blocked_s"] < 0.1 * waited_s
    if options:
        assert report["ranks"][0]["wait_s"] == approx(waited_s, abs=slack_s)


def test_a_rank_that_others_wait_for_is_blocked_and_a_progress_thread_changes_nothing(folder):
    report, answers = report_of(2, IDLES, "has_progress_thread")
    held_up = core_wait_s(report["counters"][0]) / answers[1]["compute_s"]
    assert report["summary"]["load_balance"] == approx(true_balance(answers), abs=0.02 + held_up)
    check_cause(report, "blocked", 1)


@pytest.mark.parametrize("scenario", ["communicates_in_the_background", "leaves_all_to_a_thread",
                                      "outlives_the_first_thread"])
def test_the_balance_is_of_the_work_whichever_thread_does_it(folder, scenario):
    report, answers = report_of(2, IDLES, scenario)
    # The kernel says how long a thread waited for a core only to that thread.
    starved = max(1 - answer["cpu_s"] / answer["compute_s"] for answer in answers)
    assert report["summary"]["load_balance"] == approx(true_balance(answers), abs=0.07 + starved)
    if starved < 0.1:
        check_cause(report, "imbalance", 1)


def test_a_pool_with_one_task_has_three_idle_ranks(folder):
    report, _ = report_of(4, sys.executable, "-m", "mpi4py.futures",
                          ROOT / "tests/programs/bindings/one_task.py")
    worker = max(report["ranks"], key=lambda row: row["cpu_s"])["rank"]
    assert report["summary"]["slowest_rank"] == worker != 0
    held_up = sum(core_wait_s(row) for row in report["counters"] if row["rank"] != worker)
    assert report["summary"]["load_balance"] < 0.35 + held_up
    check_cause(report, "imbalance", worker)
    assert [note for note in report["notes"] if note.startswith("Rank 0 is blocked outside MPI")]


def test_a_region_with_an_idle_rank_is_not_called_balanced(folder):
    Path("idle.py").write_text("""
import ctypes, time
from mpi4py import MPI
ctypes.CDLL(None).MPI_Pcontrol(5)
until = time.time() + 1.2
while time.time() < until:
    if MPI.COMM_WORLD.rank:
        time.sleep(0.1)
""")
    report, _ = report_of(2, sys.executable, "idle.py")
    assert report["ranks"][1]["idle_s"] > 0.12 and report["regions"][0]["load_balance"] is None
    summary = query("out", "--region", 5)["summary"]
    assert summary["load_balance"] is None and "ranks were idle" in summary["verdict"]
