"""However a rank starts, multiplies and ends, it is one record with the right state."""

import os
from collections import Counter
from pathlib import Path

import pytest
from pytest import approx

from harness import (AGGCTL, HOOK, MPIS, MPIWATCH, aggctl_json, by, eventually, finish, mpirun,
                     program, query, run, start)

# What these MPIs cannot do, with or without the hook.
LACK_SESSIONS = {"openmpi"}
CANNOT_START_AGAIN = {"mpich", "intel", "intel-abi"}
CANNOT_INIT_IN_A_SESSION = {"intel", "intel-abi"}
CANNOT_SPAWN = {"mpich"}
CANNOT_OPEN_PORTS = {"mpich", "mpich-4.3", "mpich-5", "mvapich"}


def launch(mpi, ranks, name, *arguments):
    return [*mpirun(mpi), "-n", ranks, MPIWATCH, "--job", 1, program(mpi, name), *arguments]


def calls(report):
    return {row["name"]: row["calls"] for row in report["functions"]}


def session_cases(mpi):
    """The steps of tests/programs/sessions.c that this MPI can take, with the turns of each."""
    cases = {"sS": 1, "ssSS": 3, "wsSW": 2, "wsWS": 3}
    if mpi not in CANNOT_INIT_IN_A_SESSION:
        cases |= {"swWS": 3}
    if mpi not in CANNOT_START_AGAIN:
        cases |= {"sSsSsS": 3, "sSwW": 2}
    return [(mpi, steps, turns) for steps, turns in cases.items() if mpi not in LACK_SESSIONS]


@pytest.mark.parametrize("mpi, steps, turns", [case for mpi in MPIS for case in session_cases(mpi)])
def test_sessions_are_counted_exactly_with_world_ranks(site, mpi, steps, turns):
    run(*launch(mpi, 3, "sessions", steps), env=site.env)
    report = site.report("1")
    assert (report["state"], report["runs"]) == ("finished", 1)
    assert [rank["in_call"] for rank in report["ranks"]] == [None] * 3
    names = {"s": "MPI_Session_init", "S": "MPI_Session_finalize", "w": "MPI_Init",
             "W": "MPI_Finalize"}
    assert {name: calls(report).get(name, 0) for name in names.values()} == {
        name: 3 * steps.count(step) for step, name in names.items()}
    assert calls(report)["MPI_Comm_create_from_group"] == 3 * (turns - steps.count("w"))
    exchange = by("name", report["functions"])["MPI_Sendrecv"]
    assert (exchange["calls"], exchange["received_bytes"]) == (3 * turns, 12 * turns)
    assert {(row["from"], row["to"]): row["messages"] for row in report["peers"]} == Counter(
        (rank, (rank + (-1) ** turn) % 3) for rank in range(3) for turn in range(turns))


@pytest.mark.parametrize("mpi", [mpi for mpi in MPIS if mpi not in LACK_SESSIONS])
def test_an_intercommunicator_from_groups_has_world_ranks_for_peers(site, mpi):
    run(*launch(mpi, 2, "processes", "joins_groups"), env=site.env)
    report = site.report("1")
    assert calls(report)["MPI_Intercomm_create_from_groups"] == 2
    assert {(row["from"], row["to"]) for row in report["peers"]} == {(0, 1), (1, 0)}


@pytest.mark.parametrize("mpi", [mpi for mpi in MPIS if mpi not in CANNOT_OPEN_PORTS])
def test_ports_and_their_names_are_counted(site, mpi):
    run(*launch(mpi, 2, "processes", "connects"), env=site.env)
    report = site.report("1")
    once = """Open_port Publish_name Comm_accept Unpublish_name Close_port Lookup_name Comm_connect
        Send Recv""".split()
    assert [calls(report)["MPI_" + name] for name in once] == [1] * len(once)
    assert [(row["from"], row["to"], row["bytes"]) for row in report["peers"]] == [(0, 1, 5)]


def test_a_session_left_open_is_an_abort(site):
    run(*launch("mpich", 1, "sessions", "s"), env=site.env, status=None)
    assert site.report("1")["state"] == "aborted"


@pytest.mark.parametrize("mpi", [mpi for mpi in MPIS if mpi not in CANNOT_SPAWN])
@pytest.mark.parametrize("where", ["site", "folder"])
def test_a_spawned_world_is_another_run_of_the_job(site, mpi, where):
    command = [program(mpi, "processes"), "spawns"]
    between_worlds = {"OMPI_MCA_btl": "self,vader,tcp", "OMPI_MCA_btl_tcp_if_include": "lo"}
    if where == "site":
        run(*mpirun(mpi), "-n", 1, *command,
            env={**site.env, **between_worlds, "LD_PRELOAD": HOOK})
        eventually(lambda: site.ask("jobs")["total"] == 2, "both runs")
        [job] = {row["job"] for row in site.ask("jobs")["jobs"]}
        # An aggregator numbers runs as they arrive, and short-lived children may be first.
        parent, children = sorted((site.report(job, "--run", number) for number in (1, 2)),
                                  key=lambda report: report["started_unix_s"])
    else:
        run(AGGCTL, "run", "--dir", "out", "--", *mpirun(mpi), "-n", 1, *command,
            env=between_worlds)
        [job] = {row["job"] for row in aggctl_json("jobs", "--from", "out")["jobs"]}
        parent, children = (query("out", "--job", job, "--run", number) for number in (1, 2))
    assert [(report["runs"], report["state"], len(report["ranks"]))
            for report in (parent, children)] == [(2, "finished", 1), (2, "finished", 2)]
    assert (calls(parent)["MPI_Comm_spawn"], calls(children)["MPI_Comm_disconnect"]) == (1, 2)
    assert by("name", parent["functions"])["MPI_Send"]["sent_bytes"] == 24
    assert by("name", children["functions"])["MPI_Recv"]["received_bytes"] == 24
    assert not [row for row in parent["peers"] if row["to"] in (0, 1)]


def test_an_epoch_with_another_world_harms_nobody_and_blames_nobody(folder):
    run(AGGCTL, "run", "--dir", "out", "--", *mpirun("openmpi"), "-n", 1,
        program("openmpi", "processes"), "shares_epochs_with_a_child",
        env={"OMPI_MCA_btl": "self,vader,tcp", "OMPI_MCA_btl_tcp_if_include": "lo",
             "OMPI_MCA_osc": "pt2pt"})
    [job] = {row["job"] for row in aggctl_json("jobs", "--from", "out")["jobs"]}
    wait = by("name", query("out", "--job", job, "--run", 1)["functions"])["MPI_Win_wait"]
    assert (wait["calls"], wait["wait_s"], wait["transfer_s"]) == (20, 0, 0)


def test_a_launch_is_named_without_a_guess(site, mpi):
    for _ in range(2):
        run(*launch(mpi, 2, "processes", "exchanges"), env=site.env)
    for number in (1, 2):
        report = site.report("1", "--run", number)
        assert (report["runs"], report["notes"], report["state"]) == (2, [], "finished")


def test_commands_that_a_rank_runs_neither_end_it_nor_add_to_it(site, mpi):
    run(*launch(mpi, 1, "processes", "runs_commands"), env=site.env)
    report = site.report("1")
    assert (report["runs"], report["state"]) == (1, "finished")
    assert calls(report) == {"MPI_Init_thread": 1, "MPI_Sendrecv": 4, "MPI_Finalize": 1}


def test_a_child_does_not_keep_its_rank_alive(site):
    job = start(program("mpich", "processes"), "dies_before_its_child",
                env={**site.env, "LD_PRELOAD": HOOK, "MPIWATCH_JOB": 1})
    try:
        assert site.report("1")["state"] == "aborted"
        os.killpg(job.pid, 0)
    finally:
        Path("go").touch()
        finish(job)


@pytest.mark.parametrize("scenario", ["aborts", "exits"])
def test_an_abrupt_end_is_as_bare_and_keeps_its_counts(site, mpi, scenario):
    hooked = run(*launch(mpi, 1, "processes", scenario), env=site.env, status=None)
    if scenario == "aborts":
        assert hooked.returncode == 7
    report = site.report("1")
    assert (report["state"], calls(report)["MPI_Sendrecv"]) == ("aborted", 1)


def test_a_run_of_10_ms_is_whole(site, mpi):
    run(*launch(mpi, 2, "known", "--work=10", "--messages=3"), env=site.env)
    report = site.report("1")
    assert (report["state"], calls(report)["MPI_Send"]) == ("finished", 6)
    assert all(rank["compute_s"] >= 0.01 for rank in report["ranks"])


def test_a_requeued_job_is_another_run(site):
    for restart in (0, 1):
        run(*mpirun("mpich"), "-n", 2, MPIWATCH, program("mpich", "known"),
            f"--messages={restart + 1}",
            env={**site.env, "SLURM_JOB_ID": 5, "SLURM_RESTART_COUNT": restart})
    assert [calls(site.report("5", "--run", number))["MPI_Send"] for number in (1, 2)] == [2, 4]


@pytest.mark.timed
def test_a_long_receive_is_spread_over_the_intervals_that_it_covers(site):
    job = start(*launch("openmpi", 2, "known", "--hold=go"), env=site.env)
    try:
        site.report("1", until=lambda report: len(report["ranks"]) == 2
                    and (report["ranks"][1]["in_call_s"] or 0) > 3)
    finally:
        Path("go").touch()
        finish(job)
    shares = [row["mpi_pct"] for row in site.report("1")["timeline"] if row["ranks"] == 2]
    middle = shares[len(shares) // 4:-len(shares) // 4]
    assert middle and middle == approx([50] * len(middle), abs=5)
