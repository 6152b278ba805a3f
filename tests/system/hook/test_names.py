"""Programs are named for what the user started, and launches are told apart."""

import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from aggregatord import started
from harness import AGGCTL, MPIWATCH, PROGRAMS, aggctl_json, by, mpirun, program, query, run, sql
from machine import needs_perf
from wire import Part

pytestmark = pytest.mark.usefixtures("folder")

KNOWN = program("mpich", "known")


def collect(*command, mpi="openmpi", ranks=1, options=()):
    run(AGGCTL, "run", "--dir", "out", *options, "--", *mpirun(mpi), "-n", ranks, *command)


def loader():
    return re.search(r"interpreter: (\S+)]", run("readelf", "-l", KNOWN).stdout)[1]


def test_python_programs_are_their_scripts_and_modules():
    for name in "a", "b", "c", "d":
        Path(f"{name}.py").write_text("from mpi4py import MPI\n")
    for line in ["a.py", "-u -X dev ./b.py", "-m c", "-m mpi4py d.py", "-c 'import a'"]:
        collect(sys.executable, *shlex.split(line), "secret")
    jobs = aggctl_json("jobs", "--from", "out")["jobs"]
    assert [row["programs"] for row in jobs[::-1]] == [
        "a.py", "b.py", "c", "d.py", Path(sys.executable).resolve().name]
    assert "secret" not in str([query("out", "--job", row["job"]) for row in jobs])
    assert "b.py" in run(AGGCTL, "jobs", "--from", "out", "--by", "application").stdout


def test_under_the_loader_the_program_and_its_sites_are_the_executables():
    collect(loader(), "--library-path", "/nonexistent", KNOWN, mpi="mpich")
    report = query("out")
    assert [(row["program"], row["executable"]) for row in report["programs"]] == [
        ("known", str(KNOWN))]
    assert by("function", report["sites"])["MPI_Barrier"]["file"].endswith("known.c")


@needs_perf
def test_under_the_loader_hotspots_are_the_executables(monkeypatch):
    monkeypatch.setenv("LIBRARIES", str(PROGRAMS / "libraries"))
    collect(loader(), program("mpich", "hotspots"), "shares", mpi="mpich", options=["--hotspots"])
    assert by("function", query("out")["hotspots"])["alpha"]["file"].endswith("hotspots.c")


@pytest.mark.parametrize("name", ["model", "model (deleted)"])
def test_a_deleted_executable_keeps_its_name(name):
    shutil.copy(program("mpich", "endings"), name)
    collect(f"./{name}", "unlink", mpi="mpich")
    assert not Path(name).exists()
    assert [row["program"] for row in query("out")["programs"]] == [name]


def standing_in(name, *command):
    """The command, as the child of a process of that name."""
    return ["bash", "-c", f'exec -a /usr/libexec/flux/{name} sh -c \'"$@"; exit\' - "$@"', "-",
            *command]


def test_flux_jobs_inside_slurm_are_runs_of_its_job():
    """A stand-in for the broker hides Slurm's variables as Flux does."""
    slurm = {"SLURM_JOB_ID": 77, "SLURM_JOB_ACCOUNT": "ice", "SLURM_RESTART_COUNT": 1}
    for job in "ƒA", "ƒB":
        run(*standing_in("flux-broker", "env", *(f"--unset={name}" for name in slurm),
                         "FLUX_URI=local:///nonexistent", f"FLUX_JOB_ID={job}",
                         *standing_in("flux-shell", MPIWATCH, KNOWN)), env=slurm)
    assert [(row["job"], row["run"], row["account"])
            for row in aggctl_json("jobs", "--from", "mpiwatch-77")["jobs"]] == [
                ("77", 2, "ice"), ("77", 1, "ice")]


def test_flux_jobs_are_not_the_launch_of_the_hydra_that_started_flux():
    def job(name):
        return shlex.join(["env", f"FLUX_JOB_ID={name}", *standing_in(
            "flux-shell", str(MPIWATCH), "printenv", "MPIWATCH_SOCKET")])
    agents = run(*mpirun("mpich"), "-n", 1, "sh", "-c", f"{job('ƒA')}; {job('ƒB')}",
                 env={"MPIWATCH_JOB": "one"}).stdout.split()
    assert len(set(agents)) == 2


@pytest.mark.parametrize("rank, local_rank", [("PALS_RANKID", "PALS_LOCAL_RANKID"),
                                              ("FLUX_TASK_RANK", "FLUX_TASK_LOCAL_ID")])
def test_one_rank_speaks_under_pals_and_flux(folder, rank, local_rank):
    """Of the launch, and of its node: a copy of `mpiwatch` alone finds no agent to start."""
    lone = shutil.copy(MPIWATCH, folder)

    def speaks(launcher, number, local_number):
        return bool(run(launcher, "true", env={rank: number, local_rank: local_number}).stderr)
    assert [speaks(MPIWATCH, *place) for place in [(0, 0), (1, 1), (2, 0)]] == [True, False, False]
    assert [speaks(lone, *place) for place in [(0, 0), (1, 1), (2, 0)]] == [True, False, True]


@pytest.mark.parametrize("order", [1, -1], ids=["head_first", "head_last"])
def test_a_node_that_made_up_a_job_joins_the_schedulers(order):
    with started() as aggregator:
        link = aggregator.link()
        scheduled = {"job": "12.head", "batch": {"raw_job": "12.head.example.org"}}
        link.deliver(Part(**scheduled, launch=6).final(1))
        parts = [Part(**scheduled, ranks=[1]), Part(job="r0c0ffee", ranks=[0], node="n2")][::order]
        assert link.deliver(parts[0].final(2)).refused == 0
        aggregator.settle()
        assert link.deliver(parts[1].detail(1), parts[1].final(2)).refused == 0
        link.deliver(Part(job="r0c0ffef", ranks=[0], launch=8).final(1))
        aggregator.settle()
        assert sorted(aggregator.jobs()) == ["12.head", "12.head", "r0c0ffef"]
        report = aggregator.get("query?job=12.head&run=2")
        assert (report["job"], report["runs"], report["coverage"]["nodes"]) == ("12.head", 2, 2)
        for table in "jobs", "job_losses":
            assert sql(f"SELECT job, runs FROM {table} ORDER BY job") == [
                ("12.head", 2), ("r0c0ffef", 1)]
