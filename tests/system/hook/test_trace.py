"""--trace writes each call as events, which are read here without the product's reader."""

import os
import signal
import sys
from collections import Counter, defaultdict
from pathlib import Path

import pytest

import bindings
import traces
from harness import (AGENTD, AGGCTL, MPIWATCH, by, eventually, finish, mpirun, program, query,
                     run, start)
from traces import ANY, NOBODY, UNKNOWN

FIRST, LAST = map(int, os.environ.get("MPIWATCH_TEST_SEEDS", "1-2").split("-"))
STEPS = {"openmpi": 200, "mpich": 30}


def line(mpi, options, *command, ranks=2):
    return [*mpirun(mpi), "-n", ranks, MPIWATCH, "--dir", "results", *options.split(), *command]


def play(mpi, scenario, options="--trace", **how):
    done = run(*line(mpi, options, program(mpi, "traced"), scenario), **how)
    return traces.read("results"), done.stdout


def check_matched(streams):
    """Returns the messages' sizes, by sender and receiver."""
    sent, received = (traces.messages(streams, side) for side in ("SEND", "RECEIVE"))
    assert ({key: [each.sent_bytes for each in row] for key, row in sent.items()}
            == {key: [each.received_bytes for each in row] for key, row in received.items()})
    sizes = defaultdict(list)
    for key, row in sent.items():
        assert key[0] and min(key[1:]) >= 0 and all(each.ended for each in row + received[key])
        sizes[key[1:3]] += [each.sent_bytes for each in row]
    for communicator, ranks in traces.collectives(streams).items():
        first, *others = [[(each.tag, each.number, each.members) for each in row]
                          for row in ranks.values()]
        assert communicator and all(other == first for other in others)
        assert all(members == len(ranks) for _, _, members in first)
    return sizes


def check_adds_up(streams):
    report = query("results")
    events = [event for stream in streams.values() for event in stream]
    assert sum(map(traces.calls_in, events)) == sum(row["calls"] for row in report["functions"])
    for rank in report["ranks"]:
        stream = streams[rank["rank"], 0]
        assert sum(map(traces.mpi_ns_in, stream)) / 1e9 == pytest.approx(rank["mpi_s"], 0.01, 2e-5)
        assert all(a.end_ns <= b.start_ns or "SAME_CALL" in b.flags
                   for a, b in zip(stream, stream[1:]))


# In seed 99 a matched probe reuses the status of a cancelled receive.
@pytest.mark.parametrize("seed", [*range(FIRST, LAST + 1), 99], ids="seed{}".format)
def test_a_random_program_has_the_messages_that_it_counted(folder, mpi, seed):
    ranks = 2 + seed % 3 if mpi == "openmpi" else 2
    run(*line(mpi, "--trace", program(mpi, "random"), seed, STEPS.get(mpi, STEPS["mpich"]),
              ranks=ranks))
    streams, known = traces.read("results"), defaultdict(list)
    for rank in range(ranks):
        counts = [(name, *map(int, numbers)) for name, *numbers
                  in map(str.split, Path(f"counts.{rank}").read_text().splitlines())]
        for name, _, sent, _, peer in counts:
            if peer >= 0 and name not in ("Put", "Accumulate"):
                known[rank, peer].append(sent)
        events = streams[rank, 0]
        moving = [event for event in events if event.operation != "POLLS"]
        assert [sum(map(traces.calls_in, events)), sum(event.sent_bytes for event in moving),
                sum(event.received_bytes for event in moving)] == [
            sum(row[column] for row in counts) for column in (1, 2, 3)]
        assert (events[0].function, events[-1].function) == ("Init_thread", "Finalize")
        assert Counter((event.peer, event.sent_bytes) for event in events
                       if event.operation == "PUT" and event.peer != NOBODY) == Counter(
            (peer, sent) for name, _, sent, _, peer in counts
            if peer >= 0 and name in ("Put", "Accumulate"))
    assert ({ends: sorted(sizes) for ends, sizes in check_matched(streams).items()}
            == {ends: sorted(sizes) for ends, sizes in known.items()})
    check_adds_up(streams)


def test_each_kind_of_call_names_its_peer(folder, mpi):
    streams, _ = play(mpi, "kinds")
    for rank in (0, 1):
        other, events = 1 - rank, streams[rank, 0]
        assert [(event.function, event.operation, event.peer) for event in events[1:-1]] == [
            ("Comm_split", "COLLECTIVE", NOBODY), ("Ibcast", "COLLECTIVE", 1),
            ("Wait", "OTHER", UNKNOWN), ("Win_allocate", "COLLECTIVE", NOBODY),
            ("Win_fence", "COLLECTIVE", NOBODY), ("Put", "PUT", other),
            ("Win_fence", "COLLECTIVE", NOBODY), ("Win_post", "POST", other),
            ("Win_start", "START", other), ("Get", "GET", other),
            ("Win_complete", "COMPLETE", other), ("Win_wait", "EXPOSED", other),
            ("Barrier", "COLLECTIVE", NOBODY), ("Win_lock", "LOCK", other),
            ("Win_flush", "FLUSH", other), ("Win_unlock", "UNLOCK", other),
            ("Barrier", "COLLECTIVE", NOBODY), ("Win_lock_all", "LOCK", ANY),
            ("Win_unlock_all", "UNLOCK", ANY), ("Win_free", "COLLECTIVE", NOBODY),
            ("Cart_create", "COLLECTIVE", NOBODY), ("Neighbor_allgather", "COLLECTIVE", NOBODY),
            ("Neighbor_allgather", "NEIGHBOUR", other), ("File_open", "COLLECTIVE", NOBODY),
            ("File_write_at", "FILE", UNKNOWN), ("File_iread_at", "FILE", UNKNOWN),
            ("Wait", "FILE", UNKNOWN), ("File_close", "COLLECTIVE", NOBODY),
            ("Send", "OTHER", UNKNOWN)]
        assert [event.tag for event in events if event.operation == "LOCK"] == [1, 0]
        assert [event.number for event in events if event.operation == "NEIGHBOUR"] == [1]
        assert len({event.communicator for event in events[5:21]}) == 2  # the window and the world
        assert [(event.sent_bytes, event.received_bytes) for event in events[-6:-3]] == [
            (32, 0), (0, 0), (0, 20)]
        assert events[-2].flags == {"FAILED"}
        assert all(event.module and event.offset for event in events)
    check_matched(streams)


def test_exchanges_partitions_and_persistent_collectives(folder, mpi):
    streams, output = play(mpi, "recent")
    if "has MPI 4" not in output:
        pytest.skip("this MPI lacks them")
    assert check_matched(streams) == {(0, 1): [8, 32], (1, 0): [8]}
    assert {key[3] for key in traces.messages(streams, "SEND")} == {5, 6, 7}
    [[broadcast]] = [ranks[0] for ranks in traces.collectives(streams).values()]
    assert (broadcast.peer, broadcast.received_bytes, broadcast.ended) == (1, 12, True)


def test_communicators_past_the_segments_rows_have_ids_and_resolve_wildcards(folder):
    streams, _ = play("openmpi", "communicators")
    assert check_matched(streams) == {(0, 1): [4] * 600, (1, 0): [4] * 600}
    assert len(traces.collectives(streams)) == 601


def test_a_communicator_that_earns_its_row_late_gives_its_messages_no_numbers(folder):
    run(*line("openmpi", "--trace", program("openmpi", "tables"), "late_communicators"))
    assert "posted" in [row["name"] for row in query("results")["communicators"]]
    streams = traces.read("results")
    for side in ("SEND", "RECEIVE"):
        assert [each.number for row in traces.messages(streams, side).values()
                for each in row] == [0] * 60


@pytest.mark.alone
def test_failed_polls_are_one_event(folder, mpi):
    streams, output = play(mpi, "spin")
    _, _, polls, found, _ = streams[0, 0]
    assert (polls.operation, polls.number, polls.peer) == ("POLLS", int(output) - 1, 1)
    assert (found.function, found.operation, found.peer, found.tag) == ("Test", "RECEIVE", 1, 3)
    check_adds_up(streams)


def test_each_thread_has_a_stream(folder):
    streams, _ = play("openmpi", "threads")
    assert check_matched(streams) == {(0, 1): [4] * 60, (1, 0): [4] * 60}
    assert [event.function for event in streams[0, 0]] == ["Init_thread", "Finalize"]


def test_a_pause_is_a_gap_and_numbers_go_on_through_it(folder):
    streams, _ = play("openmpi", "paused")
    for events in streams.values():
        assert [(event.operation, event.number) for event in events[1:-1]] == [
            ("SEND", 1), ("RECEIVE", 1), ("GAP", 0), ("SEND", 3), ("RECEIVE", 3), ("COLLECTIVE", 2)]
        assert traces.gaps(events) == ["PAUSE"] and events[3].end_ns - events[3].start_ns >= 50e6
    check_adds_up(streams)


def test_only_the_chosen_ranks_and_time_are_traced(folder):
    streams, _ = play("openmpi", "many", "--trace --ranks 1 --start-after 1h")
    assert {key: [event.function for event in events] for key, events in streams.items()} == {
        (1, 0): ["Init_thread", None, "Finalize"]}


def counts(report):
    return [(row["name"], row["calls"], row["sent_bytes"]) for row
            in sorted(report["functions"], key=lambda row: row["name"])]


def test_the_trace_gives_way_to_the_counts_under_a_byte_cap(folder):
    streams, _ = play("openmpi", "many", "--trace --max-bytes 120kB")
    traced = query("results")
    assert sum(path.stat().st_size for path in Path("results").iterdir()) <= 120000
    for events in streams.values():
        assert traces.gaps(events) == ["BUDGET"] == traces.gaps(events[-1:])
        assert [event.tag for event in events[1:-1]] == list(range(len(events) - 2)) != []
    assert "at its budget: half of the run's --max-bytes of 120 kB" in str(traced["notes"])
    Path("results").rename("traced")
    assert play("openmpi", "many", "--max-bytes 120kB")[0] == {}
    assert counts(query("results")) == counts(traced)


def private_agent(folder):
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            words = path.read_bytes().split(b"\0")
        except OSError:
            continue
        if words[0].endswith(AGENTD.name.encode()) and bytes(folder / "results") in words:
            return int(path.parent.name)


def test_a_rank_does_not_wait_for_a_stopped_agent_and_its_lost_events_are_counted(folder):
    job = start(*line("openmpi", "--trace", program("openmpi", "traced"), "flood", ranks=1))
    eventually(Path("started").exists, "the rank")
    agent = private_agent(folder)
    os.kill(agent, signal.SIGSTOP)
    try:
        Path("go").touch()
        eventually(Path("flooded").exists, "the rank's calls")
    finally:
        os.kill(agent, signal.SIGCONT)
    finish(job)
    events = traces.read("results")[0, 0]
    [gap] = [event for event in events if event.operation == "GAP"]
    assert traces.gaps([gap]) == ["OVERRUN"] and gap.number + len(events) - 1 == 140003
    tags = [event.tag for event in events if event.function == "Send"]
    assert tags == [number % 30000 for number in range(140000 - len(tags), 140000)]


@pytest.mark.parametrize("options", ["--trace", "--trace=last"])
def test_a_killed_job_leaves_what_led_to_its_end(folder, options):
    play("openmpi", "killed", options, status=None)

    def once_written():
        streams = traces.read("results")
        return (len(streams) == 2 and streams[0, 0][-1].function == "Recv"
                and streams[1, 0][-1].tag == 19999 and streams)
    streams = eventually(once_written, "the last events")
    waiting, events = streams[0, 0][-1], streams[1, 0]
    assert (waiting.operation, waiting.peer) == ("RECEIVE", 1) and "UNFINISHED" in waiting.flags
    if options == "--trace":
        assert len(events) == 20001
    else:
        assert traces.gaps(events) == ["UNTRACED"] and 16000 < len(events) < 16384
        assert events[0].number + len(events) - 1 == 20001


def test_the_last_events_are_written_while_a_job_hangs(folder):
    job = start(*line("openmpi", "--trace=last", program("openmpi", "traced"), "hang"))
    try:
        streams = eventually(lambda: len(found := traces.read("results")) == 2 and found, "a dump")
    finally:
        Path("go").touch()
        finish(job)
    assert (streams[0, 0][-1].function, streams[1, 0][-1].tag) == ("Barrier", 9)
    assert "UNFINISHED" in streams[0, 0][-1].flags
    for events in traces.read("results").values():
        assert [event.tag for event in events if event.function == "Send"] == list(range(20))


def test_a_rank_with_no_room_for_a_ring_is_counted_all_the_same(folder):
    run(*line("openmpi", "--trace", "bash", "-c", 'ulimit -f 60000; exec "$@"', "-",
              program("openmpi", "traced"), "many", ranks=1))
    report = query("results")
    assert by("name", report["functions"])["MPI_Send"]["calls"] == 40000
    assert "could not be traced" in str(report["notes"])


@pytest.mark.parametrize("language", ["mpi_f08", "python"])
def test_other_languages_under_aggctl_run(folder, language):
    command = [sys.executable, bindings.SOURCES / "bindings/bindings.py"]
    if language != "python":
        compiler, *arguments = bindings.BUILDS[language]
        run(f"{compiler}.openmpi", *arguments, "-o", "bindings")
        command = ["./bindings"]
    run(AGGCTL, "run", "--dir", "results", "--trace", "--", *mpirun("openmpi"), "-n", 3, *command)
    streams, put = traces.read("results"), 11
    assert {ends: sorted(sizes) for ends, sizes in check_matched(streams).items()} == {
        ends: sorted(4 * size for size in sizes if size != put)
        for ends, sizes in bindings.MESSAGES.items()}
    check_adds_up(streams)


@pytest.mark.parametrize("words, message", [
    (["--trace=lots"], "--trace: 'lots' is not 'all', 'last' or 'none'"),
    (["--trace", "last"], "write --trace=last")])
def test_a_bad_value_gets_a_message(folder, words, message):
    assert message in run(MPIWATCH, *words, "true", status=2).stderr
