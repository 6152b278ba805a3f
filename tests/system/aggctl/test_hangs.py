"""Real runs that hang. They run side by side, since each has to stand still for 5 s."""

import os
import re
import signal
import sys

import pytest

from harness import AGGCTL, MPIWATCH, ROOT, by, finish, mpirun, program, run, start

pytestmark = pytest.mark.alone

SCRIPT = ROOT / "tests/programs/hangs.py"
SOURCE = (ROOT / "tests/programs/hangs.c").read_text().splitlines()
JOBS = {"outside": ("openmpi", 3), "cycle": ("mpich", 2), "absent": ("openmpi", 3),
        "served": ("openmpi", 2), "computing": ("mpich", 2), "mistagged": ("openmpi", 2)}


def end(job):
    """Once only: a launcher that is told twice leaves its ranks behind."""
    os.killpg(job.pid, signal.SIGTERM)


@pytest.fixture
def jobs(site):
    jobs = {name: start(*mpirun(mpi), "-n", ranks, MPIWATCH, "--job", name, program(mpi, "hangs"),
                        name, env=site.env) for name, (mpi, ranks) in JOBS.items()}
    jobs["script"] = start(*mpirun("openmpi"), "-n", 2, MPIWATCH, "--job", "script", sys.executable,
                           SCRIPT, env=site.env)
    started = list(jobs.values())
    yield jobs
    for job in jobs.values():
        end(job)
    for job in started:
        finish(job, status=None)


def comment(place):
    line = place["line"] and SOURCE[place["line"] - 1]
    return line and line.split("/* ")[1].split()[0]


def groups(report):
    return [(group["odd"], group["rank_list"], group["function"], comment(group),
             group["waits_for"]) for group in report["hang"]["groups"]]


def test_hung_runs_are_told_from_slow_ones(site, jobs):
    def hung(name):
        return site.report(name, until=lambda report: report["hang"])

    def hung_by_paths(name, count):
        """The paths come with the tables, which a node may send after the totals."""
        return site.report(name, until=lambda report: report["hang"] and count <= sum(
            bool(group["path"]) for group in report["hang"]["groups"]))

    report = hung_by_paths("mistagged", 2)
    waiter, other = sorted(report["hang"]["groups"], key=lambda group: group["rank_list"])
    assert [comment(frame) for frame in waiter["frames"][:2]] == ["wrapper", "second"]
    assert (waiter["tag"], waiter["communicator"], other["tag"]) == (1, "MPI_COMM_WORLD", None)
    assert waiter["frames"][-1]["caller"] == "main" and comment(other["frames"][0]) == "step"
    assert re.fullmatch(r"Rank 0 wants tag 1 from rank 1, .* sent has tag 7: check the tags\.",
                        report["findings"][0]["advice"])
    text = " ".join(run(AGGCTL, "query", "mistagged", env=site.env).stdout.split())
    assert f"Rank 0 in MPI_Wait {waiter['path']}" in text
    end(jobs.pop("mistagged"))

    waiter = by("rank_list", hung_by_paths("script", 1)["hang"]["groups"])["0"]
    lines = SCRIPT.read_text().splitlines()
    assert [lines[place["line"] - 1].split("# ")[1] for place in (waiter, *waiter["frames"][-2:])
            ] == ["meet", "meet", "second"]
    assert (waiter["caller"], waiter["file"]) == ("meet", str(SCRIPT))
    end(jobs.pop("script"))

    report = hung("absent")
    assert report["hang"]["cause"] == "absent"
    assert groups(report) == [(True, "1", "MPI_Recv", "stray", None),
                              (False, "0,2", "MPI_Barrier", "meet", None)]
    assert report["hang"]["groups"][0]["waits_for_any"]
    end(jobs.pop("absent"))

    outside = [(True, "2", None, None, None), (False, "0-1", "MPI_Allreduce", "sum", None)]
    report = hung("outside")
    assert groups(report) == outside and report["hang"]["stalled_s"] >= 5
    assert [finding["kind"] for finding in report["findings"]][:1] == ["hang"]
    text = " ".join(run(AGGCTL, "query", "outside", env=site.env).stdout.split())
    assert "-> 1 2 outside MPI" in text and "2 0-1 MPI_Allreduce hangs.c:" in text
    assert "is outside MPI, while 2 ranks are in MPI_Allreduce" in text
    end(jobs.pop("outside"))
    report = site.report("outside")
    assert report["state"] == "aborted" and groups(report) == outside
    assert "looked hung" in report["summary"]["verdict"]
    assert "cancelled" in report["findings"][1]["advice"]

    for name in "served", "computing":
        report = site.report(name, until=lambda report: report["coverage"]["covered_s"] > 6.5)
        assert report["hang"] is None and "hung" not in report["summary"]["verdict"]
        end(jobs.pop(name))

    report = hung_by_paths("cycle", 2)
    assert [group["tag"] for group in report["hang"]["groups"]] == [0, 0]  # not the first poll's
    assert "tag" not in report["findings"][0]["advice"]  # the messages of tag 9 were received
    assert sorted(groups(report)) == [(True, "0", "MPI_Recv", "receive", "1"),
                                      (True, "1", "MPI_Test", "spin", "0")]
    assert "rank 0 waits for rank 1, which waits for rank 0" in report["summary"]["verdict"]
