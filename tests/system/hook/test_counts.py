"""What the hook counts, against figures worked out from the programs' source."""

import re
import sys
from pathlib import Path

import pytest
from pytest import approx

from harness import HOOK, MPIS, PROGRAMS, by, mpirun, program, run

LIFECYCLE = {"MPI_Init_thread", "MPI_Finalize"}

# What 3 ranks send and receive in all, with blocks of 2 ints, or of 1, 2 and 3.
COLLECTIVE_INTS = {
    "Bcast": (2, 4), "Reduce": (6, 2), "Allreduce": (6, 6), "Scan": (6, 6), "Exscan": (6, 4),
    "Gather": (6, 6), "Gatherv": (6, 6), "Scatter": (6, 6), "Scatterv": (6, 6),
    "Allgather": (6, 18), "Allgatherv": (6, 18),
    "Alltoall": (18, 18), "Alltoallv": (18, 18), "Alltoallw": (18, 18),
    "Reduce_scatter": (18, 6), "Reduce_scatter_block": (18, 6)}

needs_mpi_4 = pytest.mark.parametrize("mpi", [mpi for mpi in MPIS if "openmpi" not in mpi])
# What an MPI itself fails or hangs in, with or without the hook.
BEYOND = {"mvapich": {"creation"},
          "intel": {"one_sided", "synchronisation", "persistent_collectives"}}


@pytest.fixture
def play(site, mpi):
    def play(name, scenario, ranks, behind="", **env):
        if scenario in BEYOND.get(mpi.removesuffix("-abi"), ()):
            pytest.skip(f"{mpi} cannot run this")
        done = run(*mpirun(mpi), "-n", ranks, "env", f"LD_PRELOAD={HOOK} {behind}",
                   program(mpi, name), scenario, env={**site.env, "MPIWATCH_JOB": 1, **env})
        return {**site.report("1"), "stdout": done.stdout}
    return play


def traffic(report):
    """(calls, sent, received) of each function that moved bytes."""
    return {row["name"][4:]: (row["calls"], row["sent_bytes"], row["received_bytes"])
            for row in report["functions"] if row["sent_bytes"] or row["received_bytes"]}


def calls(report):
    return {row["name"][4:]: row["calls"] for row in report["functions"]
            if row["name"] not in LIFECYCLE}


def peers(report):
    return {(row["from"], row["to"]): (row["messages"], row["bytes"]) for row in report["peers"]}


def test_the_family_matches_the_real_header(mpi):
    run(*mpirun(mpi), "-n", 1, program(mpi, "family"))


def test_every_send_mode(play):
    report = play("messages", "modes", 2)
    assert traffic(report) == {
        "Send": (1, 1, 0), "Bsend": (1, 10, 0), "Ssend": (1, 100, 0), "Rsend": (1, 1000, 0),
        "Isend": (1, 1, 0), "Ibsend": (1, 10, 0), "Issend": (1, 100, 0), "Irsend": (1, 1000, 0),
        "Start": (4, 1111, 0), "Irecv": (12, 0, 3333),
        "Sendrecv": (2, 28, 28), "Sendrecv_replace": (2, 80, 80)}
    assert peers(report) == {(0, 1): (14, 3333 + 12 + 40), (1, 0): (2, 16 + 40)}


@pytest.mark.parametrize("scenario", ["completions", "completions_with_locks"])
def test_received_bytes_go_to_the_receive_however_it_completes(play, scenario):
    report = play("messages", scenario, 2)
    assert traffic(report) == {"Send": (32, 32, 0), "Isend": (32, 3200, 0), "Irecv": (64, 0, 3232)}
    assert {verb + which for verb in ("Wait", "Test") for which in ("", "all", "any", "some")
            } <= set(calls(report))


def test_probes_move_nothing_and_matched_receives_what_arrived(play):
    assert traffic(play("messages", "probes", 2)) == {
        "Send": (4, 1111, 0), "Recv": (1, 0, 1), "Mrecv": (1, 0, 10), "Imrecv": (1, 0, 100),
        "Irecv": (1, 0, 1000)}


def test_persistent_requests_count_at_each_start(play):
    report = play("messages", "persistent", 2)
    assert traffic(report) == {"Startall": (200, 4800, 4800), "Start": (4, 48, 48)}
    assert peers(report) == {(0, 1): (101, 2424), (1, 0): (101, 2424)}


@pytest.mark.parametrize("scenario", ["restarts", "restarts_with_locks"])
def test_a_start_may_replace_the_handle(play, scenario):
    report = play("messages", scenario, 1)
    assert traffic(report) == {"Start": (3, 60000, 0), "Recv": (3, 0, 60000)}
    assert peers(report) == {(0, 0): (3, 60000)}


def test_null_processes_and_cancelled_receives_move_nothing(play):
    report = play("messages", "nothing_moves", 2)
    assert (traffic(report), peers(report)) == ({}, {})
    assert calls(report) == {"Send": 2, "Recv": 2, "Isend": 2, "Irecv": 4, "Mprobe": 2,
                             "Imrecv": 2, "Cancel": 2, "Waitall": 4}


def test_a_type_counts_by_its_size_even_on_a_reused_handle(play):
    total = 2 * 4 * 55 + 100000
    assert traffic(play("messages", "types", 2)) == {"Send": (11, total, 0), "Recv": (11, 0, total)}


def test_peers_are_world_ranks_even_on_a_reused_handle(play):
    assert peers(play("messages", "communicators", 4)) == {
        (0, 1): (1, 10), (0, 2): (1, 100), (0, 3): (1, 1000), (1, 2): (1, 7), (3, 0): (1, 7)}


def test_thousands_of_receives_at_once(play):
    assert traffic(play("messages", "many_requests", 2)) == {
        "Send": (5000, 15000, 0), "Irecv": (5000, 0, 15000)}


@pytest.mark.parametrize("scenario, messages", [
    ("busy_threads", 160000), ("crowd_of_threads", 2000), ("brief_threads", 2000)])
def test_threads_are_counted_exactly(play, scenario, messages):
    report = play("messages", scenario, 1)
    assert traffic(report) == {"Isend": (messages, 12 * messages, 0),
                               "Irecv": (messages, 0, 12 * messages)}
    assert peers(report) == {(0, 0): (messages, 12 * messages)}
    assert report["ranks"][0]["mpi_s"] == 0


def test_a_communicator_may_be_freed_under_a_send(play):
    assert traffic(play("messages", "freed_during_send", 1)) == {
        "Ssend": (1, 5, 0), "Irecv": (1, 0, 5)}


def test_a_freed_communicator_is_not_asked_about_however_many_follow_it(play):
    report = play("messages", "many_freed_during_send", 1)
    assert traffic(report) == {"Ssend": (1, 5, 0), "Mrecv": (1, 0, 5)}
    assert (0, 0) not in peers(report)


def test_a_type_may_be_freed_under_a_send(play):
    report = play("messages", "type_freed_during_send", 1)
    assert (traffic(report), calls(report)["Ssend"]) == ({"Recv": (1, 0, 5)}, 1)


def in_both_forms(ints):
    """From the ints that 3 ranks send and receive in all."""
    return {form: (3, 4 * sent, 4 * received) for name, (sent, received) in ints.items()
            for form in (name, "I" + name.lower())}


@pytest.mark.parametrize("scenario", ["plain", "in_place"])
def test_collectives_count_their_significant_arguments(play, scenario):
    report = play("collectives", scenario, 3)
    assert traffic(report) == in_both_forms(COLLECTIVE_INTS)
    assert set(calls(report).values()) == {3, 3 * 17}
    assert peers(report) == {}


def test_collectives_between_two_groups(play):
    assert traffic(play("collectives", "two_groups", 3)) == in_both_forms({
        "Bcast": (2, 2), "Reduce": (2, 2), "Allreduce": (6, 6),
        "Gather": (2, 2), "Gatherv": (1, 1), "Scatter": (2, 2), "Scatterv": (1, 1),
        "Allgather": (6, 8), "Allgatherv": (4, 5),
        "Alltoall": (8, 8), "Alltoallv": (8, 8), "Alltoallw": (8, 8)})


def test_every_way_to_make_a_communicator(play):
    once = """Comm_dup Comm_dup_with_info Comm_idup Wait Comm_create Comm_create_group Comm_split
        Comm_split_type Intercomm_create Intercomm_merge Cart_create Cart_sub Graph_create
        Dist_graph_create Dist_graph_create_adjacent Comm_disconnect""".split()
    # Open MPI 4.1's default, treematch, hangs at random in MPI_Dist_graph_create, hooked or not.
    report = play("collectives", "creation", 3, OMPI_MCA_topo="basic")
    assert calls(report) == {**dict.fromkeys(once, 3), "Comm_free": 39}


def in_bytes(ints):
    return {name: (count, 4 * sent, 4 * received) for name, (count, sent, received) in ints.items()}


@pytest.mark.parametrize("scenario, communicators, edges, senders", [
    ("line_then_ring", 2, 4 + 6, 3 + 3), ("graph", 1, 4, 3), ("fan", 1, 2, 1)])
def test_neighbourhood_collectives(play, scenario, communicators, edges, senders):
    ints = {"allgather": (2 * senders, 2 * edges), "allgatherv": (3 * senders, 3 * edges),
            "alltoall": (2 * edges, 2 * edges), "alltoallv": (3 * edges, 3 * edges),
            "alltoallw": (3 * edges, 3 * edges)}
    started = [2 * sum(direction) for direction in zip(*ints.values())]
    assert traffic(play("breadth", scenario, 3)) == in_bytes({
        "Start": (30 * communicators, *started),
        **{form + name: (3 * communicators, *moved) for name, moved in ints.items()
           for form in ("Neighbor_", "Ineighbor_")}})


def test_persistent_collectives_count_at_each_start(play):
    # With its default algorithm, MPICH 4.0 fails in a persistent scatter, hooked or not.
    report = play("breadth", "persistent_collectives", 3,
                  MPIR_CVAR_ISCATTER_INTRA_ALGORITHM="tsp_tree")
    started = [2 * sum(direction) for direction in zip(*COLLECTIVE_INTS.values())]
    assert traffic(report) == in_bytes({"Start": (3 * 2 * 17, *started)})
    assert {name + "_init" for name in COLLECTIVE_INTS} < set(calls(report))


def test_one_sided_calls_count_at_the_origin_with_world_ranks_for_peers(play):
    report = play("breadth", "one_sided", 3)
    assert traffic(report) == in_bytes({
        "Put": (4, 2, 0), "Get": (4, 0, 4), "Accumulate": (2, 6, 0), "Get_accumulate": (4, 8, 18),
        "Fetch_and_op": (4, 2, 4), "Compare_and_swap": (2, 4, 2), "Rput": (2, 12, 0),
        "Rget": (2, 0, 14), "Raccumulate": (2, 16, 0), "Rget_accumulate": (2, 18, 18)})
    assert peers(report) == {(1, 2): (8, 4 * 34), (1, 0): (8, 4 * 34)}


def test_every_way_to_synchronise_a_window(play):
    counted = calls(play("breadth", "synchronisation", 2))
    once = "allocate fence wait lock flush flush_local flush_all flush_local_all sync unlock free"
    assert counted.pop("Win_test") >= 2
    assert counted == {"Comm_split": 2, "Comm_free": 2, "Win_post": 4, "Win_start": 4,
                       "Win_complete": 4, **{"Win_" + name: 2 for name in once.split()}}


def test_file_calls_count_once_with_their_bytes(play):
    forms = """{} {}_at {}_all {}_at_all {}_shared {}_ordered i{} i{}_at i{}_all i{}_at_all
        i{}_shared {}_all_begin {}_at_all_begin {}_ordered_begin""".split()
    report = play("breadth", "files", 2)
    assert traffic(report) == in_bytes({
        "File_" + form.format(verb): (2, 2 * ints * (verb == "write"), 2 * ints * (verb == "read"))
        for ints, form in enumerate(forms, 1) for verb in ("write", "read")})
    assert {name: count for name, count in calls(report).items()
            if not name.startswith("File_")} == {"Wait": 20}
    assert peers(report) == {}


def test_a_read_counts_only_up_to_the_end_of_the_file(play):
    assert traffic(play("breadth", "end_of_file", 1)) == {
        "File_write_at": (1, 10, 0), "File_read_at": (3, 0, 10)}


def test_a_message_of_three_gibibytes(play):
    report = play("breadth", "three_gibibytes", 1)
    assert traffic(report) == {"Send": (1, 3 << 30, 0), "Irecv": (1, 0, 3 << 30)}
    assert peers(report) == {(0, 0): (1, 3 << 30)}


@needs_mpi_4
def test_large_count_forms_share_the_row_of_their_function(play):
    assert traffic(play("breadth", "large_counts", 2)) == in_bytes({
        "Send": (2, 2, 0), "Irecv": (2, 0, 2), "Allreduce": (2, 4, 4), "Alltoallv": (2, 12, 12)})


@needs_mpi_4
def test_partitions_make_one_message_at_each_start(play):
    report = play("breadth", "partitions", 2)
    assert traffic(report) == {"Start": (6, 240, 240)}
    assert peers(report) == {(0, 1): (3, 240)}
    assert {"Pready", "Pready_range", "Pready_list", "Parrived"} < set(calls(report))


@needs_mpi_4
def test_nonblocking_exchanges(play):
    assert traffic(play("breadth", "exchanges", 2)) == {
        "Isendrecv": (4, 24 + 28, 24 + 28), "Isendrecv_replace": (2, 40, 40)}


def test_a_type_may_be_freed_before_its_operations_end(play):
    assert traffic(play("handles", "type_freed_early", 1)) == {
        "Isend": (1, 12, 0), "Irecv": (1, 0, 12), "Startall": (1, 24, 24)}


@pytest.mark.parametrize("scenario", ["completed_in_callback", "completed_in_callback_with_locks"])
def test_a_receive_that_a_callback_completes_keeps_its_bytes(play, scenario):
    report = play("handles", scenario, 1)
    assert traffic(report) == {"Send": (2, 12, 0), "Irecv": (2, 0, 12)}
    assert "Waitall" not in calls(report)


def test_the_report_says_how_many_requests_were_missed(play):
    report = play("handles", "vast_wait", 1)
    assert traffic(report) == {"Send": (2, 8, 0)}
    assert any(re.search(r"\b2 .*requests", note) for note in report["notes"]), report["notes"]


def test_a_free_waits_for_the_question_about_its_handle(play):
    report = play("handles", "freed_during_questions", 1,
                  behind=PROGRAMS / "libraries/libslow-queries.so")
    assert traffic(report) == {"Sendrecv": (1, 8, 8)}
    assert peers(report) == {(0, 0): (1, 8)}


def check_spin(report, stdout):
    worked_s, spun_s = map(float, stdout.split())
    rank = report["ranks"][0]
    assert (rank["compute_s"], rank["mpi_s"]) == approx((worked_s, spun_s), abs=0.1 * spun_s)


@pytest.mark.alone
def test_spinning_is_mpi_time_and_work_between_polls_is_not(play):
    report = play("host", "works_then_spins", 1, OMPI_MCA_mpi_yield_when_idle=0)
    check_spin(report, report["stdout"])


@pytest.mark.alone
def test_times_hold_where_the_kernel_distrusts_the_cpu_counter(site):
    if run("unshare", "--mount", "true", status=None).returncode:
        pytest.skip("needs root, for a mount namespace")
    Path("source").write_text("hpet\n")
    script = ("mount --bind source /sys/devices/system/clocksource/clocksource0/current_clocksource"
              ' && exec "$@"')
    done = run("unshare", "--mount", "sh", "-c", script, "sh", *mpirun("mpich"), "-n", 1,
               "env", f"LD_PRELOAD={HOOK}", program("mpich", "host"), "works_then_spins",
               env={**site.env, "MPIWATCH_JOB": 1})
    check_spin(site.report("1"), done.stdout)


def test_mpi4py_which_loads_mpi_privately(site):
    script = ("from mpi4py import MPI; world = MPI.COMM_WORLD; other = 1 - world.rank\n"
              "world.Sendrecv(bytes(8), other, recvbuf=bytearray(99))")
    run(*mpirun("openmpi"), "-n", 2, "env", f"LD_PRELOAD={HOOK}", sys.executable, "-c", script,
        env={**site.env, "MPIWATCH_JOB": 1})
    report = site.report("1")
    assert traffic(report) == {"Sendrecv": (2, 16, 16)}
    assert peers(report) == {(0, 1): (1, 8), (1, 0): (1, 8)}
    assert by("name", report["functions"])["MPI_Finalize"]["calls"] == 2
