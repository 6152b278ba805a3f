"""Whole jobs, checked against answers from outside mpiwatch."""

import re
from pathlib import Path

import pytest
from pytest import approx

from harness import (AGGCTL, HOOK, MPIWATCH, ROOT, by, finish, known_answers, mpirun, program,
                     query, run, start)

MELT = "/usr/share/lammps/examples/melt/in.melt"
# What mpiP 3.5 counts for MELT on 2 ranks, summed over ranks.
MELT_CALLS = {"MPI_Send": 2034, "MPI_Irecv": 2034, "MPI_Wait": 2034, "MPI_Allreduce": 180,
              "MPI_Sendrecv": 78}
MELT_SENT_BYTES = "6.01e+07"


def check_melt(report):
    functions = by("name", report["functions"])
    assert {name: functions[name]["calls"] for name in MELT_CALLS} == MELT_CALLS
    assert f"{functions['MPI_Send']['sent_bytes']:.2e}" == MELT_SENT_BYTES
    assert functions["MPI_Irecv"]["received_bytes"] == functions["MPI_Send"]["sent_bytes"]
    assert report["state"] == "finished"


@pytest.mark.sanitized
def test_lammps_through_the_daemons_counts_as_mpip_does(site):
    run(*mpirun("openmpi"), "-n", 2, MPIWATCH, "--job", 1234, "lmp", "-in", MELT, env=site.env)
    check_melt(site.report("1234"))


def test_lammps_with_nothing_running_counts_as_mpip_does(folder):
    done = run(AGGCTL, "run", "--job", 1234, "--", *mpirun("openmpi"), "-n", 2, "lmp", "-in", MELT)
    assert "Total wall time" in done.stdout and "MPI_Send" in done.stderr
    check_melt(query("mpiwatch-1234"))


@pytest.mark.alone
def test_uneven_lammps_agrees_with_its_own_timing_table(folder):
    """Its figure also has its own readings of the clocks, so the steps are few and long."""
    script, count = re.subn(r"^run +3000$", "replicate 1 2 3\nrun 500",
                            (ROOT / "deploy/demo.lammps").read_text(), flags=re.M)
    assert count == 1
    Path("in").write_text(script)
    run(AGGCTL, "run", "--dir", "out", "--", *mpirun("openmpi"), "-n", 2,
        "lmp", "-in", "in", "-screen", "none")
    sync = re.search(r"^Sync *\|[^|]*\|([^|]*)\|", Path("log.lammps").read_text(), re.M)
    report = query("out")
    assert report["summary"]["slowest_rank"] == 0
    barrier_s = by("name", report["functions"])["MPI_Barrier"]["time_s"] / 2
    assert barrier_s == approx(float(sync[1]), rel=0.05)


def balance(answers):
    compute = [answer["compute_s"] for answer in answers]
    return sum(compute) / len(compute) / max(compute)


@pytest.mark.alone
def test_known_compute_times_give_their_load_balance(site, mpi):
    done = run(*mpirun(mpi), "-n", 4, MPIWATCH, "--job", 1, program(mpi, "known"),
               "--work=500,500,500,1500", env=site.env)
    summary = site.report("1")["summary"]
    assert summary["load_balance"] == approx(balance(known_answers(done.stdout)), abs=0.02)
    assert summary["slowest_rank"] == 3
    assert "rank 3" in summary["verdict"].lower()


@pytest.mark.alone
def test_a_rotating_straggler_is_not_called_balanced(folder):
    run(AGGCTL, "run", "--dir", "out", "--", *mpirun("openmpi"), "-n", 2,
        program("openmpi", "known"), "--work=100,1500", "--rotate", "--rounds=2")
    summary = query("out")["summary"]
    assert summary["load_balance"] > 0.95
    assert summary["load_balance_over_time"] < 0.75


@pytest.mark.alone
def test_the_programs_of_an_mpmd_launch_stay_apart(site, mpi):
    known = [program(mpi, "known"), "--work=1000,1000,250,500"]
    done = run(*mpirun(mpi), "-n", 2, MPIWATCH, "--job", 1, "--name", "ocean", *known,
               ":", "-n", 2, MPIWATCH, "--job", 1, *known, env=site.env)
    answers = known_answers(done.stdout)
    report = site.report("1")
    assert [rank["program"] for rank in report["ranks"]] == ["ocean", "ocean", "known", "known"]
    programs = by("program", report["programs"])
    assert programs["ocean"]["load_balance"] == approx(balance(answers[:2]), abs=0.02)
    assert programs["known"]["load_balance"] == approx(balance(answers[2:]), abs=0.02)


def test_one_executable_twice_in_a_launch_is_two_programs(folder, mpi):
    if mpi == "intel-abi":
        pytest.skip("its MPI_APPNUM is not the standard's")
    known = program(mpi, "known")
    run(AGGCTL, "run", "--dir", "out", "--", *mpirun(mpi), "-n", 2, known, ":", "-n", 1, known)
    assert sorted(row["ranks"] for row in query("out")["programs"]) == [1, 2]


@pytest.mark.parametrize("where", ["site", "folder"])
def test_a_killed_rank_keeps_all_its_counts(site, mpi, where):
    done = run(*mpirun(mpi), "-n", 2, MPIWATCH, "--job", 1, program(mpi, "known"), "--kill=1",
               "--messages=1000", "--bytes=100", env=site.env if where == "site" else {},
               status=None)
    assert done.returncode != 0
    report = site.report("1", "--ranks", 1, *["--from", "mpiwatch-1"] * (where == "folder"))
    functions = by("name", report["functions"])
    assert report["state"] == "aborted"
    assert (functions["MPI_Send"]["calls"], functions["MPI_Send"]["sent_bytes"]) == (1000, 100000)
    assert functions["MPI_Irecv"]["received_bytes"] == 100000
    assert report["peers"] == [{"from": 1, "to": 0, "messages": 1000, "bytes": 100000}]


def test_a_running_job_shows_who_waits(site, mpi):
    job = start(*mpirun(mpi), "-n", 2, MPIWATCH, "--job", 1, program(mpi, "known"),
                "--messages=10", "--hold=go", env=site.env)
    try:
        report = site.report("1", until=lambda report: len(report["ranks"]) == 2
                             and report["ranks"][1]["in_call"] == "MPI_Recv"
                             and report["ranks"][1]["in_call_s"] > 0.5)
    finally:
        Path("go").touch()
        finish(job)
    assert report["state"] == "running"
    assert report["ranks"][0]["in_call"] is None
    assert report["ranks"][1]["mpi_s"] >= report["ranks"][1]["in_call_s"]
    assert report["summary"]["sent_bytes"] == 160
    assert site.report("1")["state"] == "finished"


def test_a_hook_with_no_agent_leaves_the_job_as_if_unhooked(folder):
    def thermodynamics(**env):
        done = run(*mpirun("openmpi"), "-n", 2, "lmp", "-in", MELT, "-log", "none", env=env)
        return re.search(r"Step.*(?=Loop time)", done.stdout, re.S)[0], done.stderr
    assert thermodynamics(LD_PRELOAD=HOOK) == thermodynamics()
    assert list(folder.iterdir()) == []


@pytest.mark.alone
def test_the_demo_leaves_results_to_query(folder):
    done = run(ROOT / "deploy/demo", "--no-build", MPIWATCH.parents[1], folder / "demo")
    assert "rank 0" in done.stdout.lower() and "MPI_Barrier" in done.stdout
    suggested = [line.strip() for line in done.stdout.splitlines() if "aggctl" in line]
    assert suggested
    for command in suggested:
        run("sh", "-c", command)
    assert query(folder / "demo/runs.db")["summary"]["slowest_rank"] == 0
