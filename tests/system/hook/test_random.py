"""Random communication is counted as the program counted it itself.

MPIWATCH_TEST_SEEDS=FIRST-LAST tries other seeds.
"""

import os
from collections import defaultdict
from pathlib import Path

import pytest

from harness import HOOK, mpirun, program, run

FIRST, LAST = map(int, os.environ.get("MPIWATCH_TEST_SEEDS", "1-3").split("-"))
# MPICH spins while it waits, so it is slow with more ranks than cores.
STEPS = {"openmpi": 400, "mpich": 100}


def add(totals, *amounts):
    totals[:] = map(sum, zip(totals, amounts))


def read_counts(rank):
    functions, peers = defaultdict(lambda: [0, 0, 0]), defaultdict(lambda: [0, 0])
    for line in Path(f"counts.{rank}").read_text().splitlines():
        name, *numbers = line.split()
        calls, sent, received, peer = map(int, numbers)
        add(functions[f"MPI_{name}"], calls, sent, received)
        if peer >= 0:
            add(peers[peer], 1, sent)
    return dict(functions), dict(peers)


@pytest.mark.parametrize("seed", range(FIRST, LAST + 1), ids="seed{}".format)
def test_each_rank_is_counted_as_it_counted_itself(site, mpi, seed):
    ranks = 2 + seed % 3
    run(*mpirun(mpi), "-n", ranks, "env", f"LD_PRELOAD={HOOK}", program(mpi, "random"), seed,
        STEPS.get(mpi, STEPS["mpich"]), env={**site.env, "MPIWATCH_JOB": 1})
    whole = site.report("1")
    for rank in range(ranks):
        functions, peers = read_counts(rank)
        report = site.ask("query", "--job", 1, "--ranks", rank, "--view", "all")
        assert {row["name"]: [row["calls"], row["sent_bytes"], row["received_bytes"]]
                for row in report["functions"]} == functions, f"seed {seed}, rank {rank}"
        assert {row["to"]: [row["messages"], row["bytes"]] for row in whole["peers"]
                if row["from"] == rank} == peers, f"seed {seed}, rank {rank}"
