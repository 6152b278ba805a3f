"""What needs the other MPIs: the makers' benchmarks, -gtool, MPI 4.1's calls, and an old glibc."""

import re
from pathlib import Path

import pytest

import other_mpis
from harness import HOOK, MPIWATCH, by, known_answers, mpirun, program, query, run

OSU = "libexec/osu-micro-benchmarks/mpi"
IMB = ["-msglog", "0:6", "-iter", 10]
needs_mpi_4_1 = pytest.mark.parametrize("mpi", ["mpich-4.3", "mpich-5", "mpich-5-abi", "mvapich"])


def without_times(output):
    """The sizes, repetitions and verdicts of the tables."""
    return [[word for word in line.split() if not re.fullmatch(r"\d+\.\d+", word)]
            for line in output.splitlines() if re.match(r"\s*\d|# Benchmarking", line)]


@pytest.mark.parametrize("mpi, command, function", [
    ("intel", ["bin/IMB-MPI1", *IMB], "MPI_Alltoallv"),
    ("intel", ["bin/IMB-NBC", *IMB, "Ibcast_pure", "Iallreduce_pure"], "MPI_Ibcast"),
    ("intel", ["bin/IMB-RMA", *IMB, "Unidir_put", "Bidir_get"], "MPI_Put"),
    ("mvapich", [f"{OSU}/pt2pt/osu_bw", "-c", "-m", "1:64", "-i", 5, "-x", 1], "MPI_Isend"),
    ("mvapich", [f"{OSU}/collective/osu_allreduce", "-c", "-m", "1:64", "-i", 5, "-x", 1],
     "MPI_Allreduce")])
def test_a_makers_benchmark_is_as_bare(site, mpi, command, function):
    launch = [*mpirun(mpi), "-n", 2]
    command = [other_mpis.home(mpi) / command[0], *command[1:]]
    bare = without_times(run(*launch, *command).stdout)
    hooked = without_times(run(*launch, MPIWATCH, "--job", 1, *command, env=site.env).stdout)
    assert bare and hooked == bare
    report = site.report("1")
    assert report["state"] == "finished"
    assert by("name", report["functions"])[function]["sent_bytes"] > 0


@pytest.mark.parametrize("tool, world, ranks, expected", [
    ("{}:0-15", 18, range(16), 18),
    ("{} --ranks 1-2:1-2", 4, [1, 2], 2),
    ("{0} --name a:0;{0} --name b:1-2", 3, range(3), 3)])
def test_intels_gtool_collects_the_ranks_that_it_names(folder, tool, world, ranks, expected):
    done = run(*mpirun("intel"), "-n", world, "-gtool", tool.format(MPIWATCH),
               program("intel", "known"), "--messages=3", "--bytes=100",
               env={"KNOWN_SETTLE_MS": 100})
    assert len(known_answers(done.stdout)) == world
    [results] = folder.glob("mpiwatch-*")
    report = query(results)
    assert (report["state"], report["runs"]) == ("finished", 1)
    assert report["coverage"]["ranks_expected"] == expected
    assert {row["rank"]: row["sent_bytes"] for row in report["ranks"]} == dict.fromkeys(ranks, 300)


def recent(site, mpi, scenario):
    run(*mpirun(mpi), "-n", 1, MPIWATCH, "--job", 1, program(mpi, "recent"), scenario, env=site.env)
    return by("name", site.report("1")["functions"])


@needs_mpi_4_1
def test_a_receive_that_is_seen_complete_before_its_wait_counts_once(site, mpi):
    assert {name: row["received_bytes"] for name, row in recent(site, mpi, "peeks").items()
            if row["received_bytes"]} == {"MPI_Start": 3, "MPI_Irecv": 30}


@needs_mpi_4_1
def test_buffer_flushes_are_counted(site, mpi):
    once = """Init_thread Finalize Session_init Session_finalize Waitall Buffer_flush Buffer_iflush
        Buffer_detach Comm_flush_buffer Comm_iflush_buffer Comm_detach_buffer Session_flush_buffer
        Session_iflush_buffer Session_detach_buffer""".split()
    assert {name[4:]: row["calls"] for name, row in recent(site, mpi, "flushes").items()
            } == dict.fromkeys(once, 1)


def test_a_program_with_an_old_glibc_starts():
    [root] = Path(other_mpis.FOLDER).glob("sysroot_linux-64-2.17/*/sysroot")
    done = run(root / "lib64/ld-2.17.so", "--library-path", root / "lib64",
               root / "usr/bin/getconf", "GNU_LIBC_VERSION",
               env={"LD_PRELOAD": HOOK, "LD_BIND_NOW": 1})
    assert (done.stdout, done.stderr) == ("glibc 2.17\n", "")
