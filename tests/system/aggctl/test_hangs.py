"""Real runs that hang. They run side by side, since each has to stand still for 5 s."""

import os
import signal

import pytest

from harness import AGGCTL, MPIWATCH, ROOT, finish, mpirun, program, run, start

pytestmark = pytest.mark.alone

SOURCE = (ROOT / "tests/programs/hangs.c").read_text().splitlines()
JOBS = {"outside": ("openmpi", 3), "cycle": ("mpich", 2), "absent": ("openmpi", 3),
        "served": ("openmpi", 2), "computing": ("mpich", 2)}


def end(job):
    """Once only: a launcher that is told twice leaves its ranks behind."""
    os.killpg(job.pid, signal.SIGTERM)


@pytest.fixture
def jobs(site):
    jobs = {name: start(*mpirun(mpi), "-n", ranks, MPIWATCH, "--job", name, program(mpi, "hangs"),
                        name, env=site.env) for name, (mpi, ranks) in JOBS.items()}
    started = list(jobs.values())
    yield jobs
    for job in jobs.values():
        end(job)
    for job in started:
        finish(job, status=None)


def groups(report):
    def comment(group):
        line = group["line"] and SOURCE[group["line"] - 1]
        return line and line.split("/* ")[1].split()[0]
    return [(group["odd"], group["rank_list"], group["function"], comment(group),
             group["waits_for"]) for group in report["hang"]["groups"]]


def test_hung_runs_are_told_from_slow_ones(site, jobs):
    def hung(name):
        return site.report(name, until=lambda report: report["hang"])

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

    report = hung("cycle")
    assert sorted(groups(report)) == [(True, "0", "MPI_Recv", "receive", "1"),
                                      (True, "1", "MPI_Test", "spin", "0")]
    assert "rank 0 waits for rank 1, which waits for rank 0" in report["summary"]["verdict"]
