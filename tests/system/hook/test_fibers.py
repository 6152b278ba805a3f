"""User-level threads that switch stacks inside MPI calls, against the program's own arithmetic."""

import pytest

from harness import HOOK, by, mpirun, program, run

FIBERS, ROUNDS, TESTS = 6, 40, 50
CALLS = FIBERS * ROUNDS
BYTES = ROUNDS * sum(4 * (n + 1) for n in range(FIBERS))


def play(site, mpi, scenario, seed=0, *settings):
    run(*mpirun(mpi), "-n", 1, "env", f"LD_PRELOAD={HOOK}", "MPIWATCH_JOB=1", *settings,
        program(mpi, "fibers"), scenario, seed, env=site.env)
    return site.report("1")


def communication(report):
    return [row for row in report["functions"]
            if row["name"] not in ("MPI_Init_thread", "MPI_Finalize")]


def counts(report):
    return {row["name"][4:]: (row["calls"], row["sent_bytes"], row["received_bytes"])
            for row in communication(report)}


@pytest.mark.parametrize("scenario, seed", [
    ("guarded", 1), ("inside_the_main_stack", 2), ("in_three_threads", 3)])
def test_counts_are_exact_in_any_order_of_stacks(site, mpi, scenario, seed):
    report = play(site, mpi, scenario, seed)
    assert counts(report) == {
        "Comm_dup": (FIBERS, 0, 0), "Test": (CALLS * TESTS, 0, 0), "Waitall": (CALLS, 0, 0),
        "Send": (CALLS, BYTES, 0), "Isend": (CALLS, BYTES, 0), "Allreduce": (CALLS, BYTES, BYTES),
        "Recv": (CALLS, 0, BYTES), "Irecv": (CALLS, 0, BYTES)}
    assert [(row["messages"], row["bytes"]) for row in report["peers"]] == [(2 * CALLS, 2 * BYTES)]
    assert sum(row["calls"] for row in report["sizes"] if row["function"] == "MPI_Recv"
               and row["bytes"]) == CALLS


@pytest.mark.parametrize("scenario, seed", [("guarded", 1), ("inside_the_main_stack", 2)])
def test_no_time_counts_for_two_calls(site, mpi, scenario, seed):
    """Near a cap every poll is timed. Otherwise their time is an estimate, which one interrupt can
    carry past the length of so short a run."""
    report = play(site, mpi, scenario, seed, "MPIWATCH_MAX_TIME=9s")
    inside = sum(row["time_s"] for row in communication(report))
    assert 0 < inside <= report["ranks"][0]["wall_s"]


def test_the_stack_of_a_call_that_was_left_may_be_unmapped(site, mpi):
    counted = by("name", play(site, mpi, "unmapped")["functions"])
    assert (counted["MPI_Ssend"]["calls"], counted["MPI_Barrier"]["calls"]) == (2, 2)


def test_pcontrol_reads_nothing_past_the_top_of_a_stack(site, mpi):
    assert [row["region"] for row in play(site, mpi, "marks_at_the_top")["regions"]] == [5]
