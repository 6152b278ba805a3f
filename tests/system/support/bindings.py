"""The program of tests/programs that every language has, and the figures that its source says."""

import re

from harness import HOOK, ROOT, mpirun, run

SOURCES = ROOT / "tests/programs"
FORTRAN = SOURCES / "bindings/bindings.F90"
BUILDS = {
    "c++": ["mpicxx", "-x", "c++", SOURCES / "bindings.c"],
    "mpif.h": ["mpifort", "-DMPIF_H", "-fallow-argument-mismatch", FORTRAN],
    "mpi": ["mpifort", "-DUSE_MPI", "-fallow-argument-mismatch", FORTRAN],
    "mpi_f08": ["mpifort", "-DUSE_MPI_F08", FORTRAN],
    "mpi_f08-sections": ["mpifort", "-DUSE_MPI_F08", "-DSECTIONS", FORTRAN],
}
# Calls, integers sent and integers received, over the 3 ranks.
FUNCTIONS = {
    "Init": (3, 0, 0), "Finalize": (3, 0, 0),
    "Sendrecv": (6, 3 * (2 + 6), 3 * (2 + 6)), "Ssend": (1, 3, 0), "Recv": (1, 0, 3),
    "Send": (3, 0, 0), "Isend": (15, 15 * 4, 0), "Irecv": (15, 0, 15 * 4),
    "Wait": (6, 0, 0), "Waitall": (9, 0, 0), "Waitany": (6, 0, 0), "Waitsome": (3, 0, 0),
    "Send_init": (3, 0, 0), "Recv_init": (3, 0, 0), "Startall": (6, 6 * 5, 6 * 5),
    "Request_free": (6, 0, 0), "Comm_split": (3, 0, 0), "Comm_free": (3, 0, 0),
    "Bcast": (3, 7, 2 * 7), "Allreduce": (3, 3 * 8, 3 * 8), "Allgatherv": (3, 6, 3 * 6),
    "Gather": (3, 9, 9), "Alltoall": (3, 18, 18), "Alltoallw": (3, 9, 9),
    "Win_create": (3, 0, 0), "Win_fence": (6, 0, 0), "Put": (3, 3 * 11, 0), "Win_free": (3, 0, 0),
    "File_open": (3, 0, 0), "File_write_at_all": (3, 3 * 12, 0), "File_read_at": (3, 0, 3 * 6),
    "File_close": (3, 0, 0), "Barrier": (3, 0, 0),
}
# The integers in each message.
FORWARD = [2, 4, 4, 4, 4, 4, 5, 5, 11]
MESSAGES = {(0, 1): FORWARD + [3], (1, 2): FORWARD, (2, 0): FORWARD,
            (1, 0): [6], (2, 1): [6], (0, 2): [6]}


def check(site, mpi, *command):
    done = run(*mpirun(mpi), "-n", 3, "env", f"LD_PRELOAD={HOOK}", *command,
               env={**site.env, "MPIWATCH_JOB": 1})
    report = site.report("1")
    all_polls, any_polls = zip(*re.findall(r"polls (\d+) (\d+)", done.stdout))
    expected = {**FUNCTIONS, "Testall": (sum(map(int, all_polls)), 0, 0),
                "Testany": (sum(map(int, any_polls)), 0, 0)}
    assert {row["name"][4:]: (row["calls"], row["sent_bytes"] / 4, row["received_bytes"] / 4)
            for row in report["functions"]} == expected
    assert {(row["from"], row["to"]): (row["messages"], row["bytes"]) for row in report["peers"]
            } == {pair: (len(sizes), 4 * sum(sizes)) for pair, sizes in MESSAGES.items()}
