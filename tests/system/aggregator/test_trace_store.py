"""Traces beside the database, from stand-in agents."""

import os
import stat
import struct
from pathlib import Path

import pytest

import records
import wire
from aggregatord import disk_bytes, started, whole_run
from harness import AGGCTL, aggctl_json, eventually, run, sql
from head import head_fixture  # noqa: F401
from trace_files import block, download, stored
from users import ADA, BOB, acting_as, needs_root
from wire import Part

pytestmark = pytest.mark.sanitized


def await_file(part, *frames):
    wanted = b"".join(frames)
    eventually(lambda: stored(part).exists() and stored(part).read_bytes() == wanted, "the blocks")


def traced_run(link, job, blocks=1, ballast=0, **fields):
    part = Part(job=str(job), **fields)
    frames = [block(part, number, ballast=ballast) for number in range(blocks)]
    link.deliver(part.detail(1))
    link.stream.sendall(b"".join(frames))
    link.deliver(part.timeline(1, 2, 3), part.final(3))
    return part, frames


def test_blocks_of_a_nodes_own_parts_are_stored_privately_and_given_back(folder):
    with started() as daemon:
        link, other, part = daemon.link(), daemon.link(node="n2"), Part()
        frames = [block(part, number, ballast=900_000) for number in range(6)]
        link.stream.sendall(frames[0] + block(Part()))  # before any record
        assert link.deliver(part.detail(1)) == wire.Ack(1, 0, "")
        other.stream.sendall(block(part, 1, rank=1))
        other.deliver(Part(job="2", node="n2").detail(1))
        spoilt = bytearray(block(part, 9))
        spoilt[-1] ^= 1
        link.stream.sendall(spoilt + b"".join(frames[1:]))
        assert link.deliver(part.final(2)) == wire.Ack(2, 0, "")
        [listed] = daemon.get("trace?job=1&run=1")["parts"]
        await_file(part, *frames)
        assert (listed["node"], listed["ranks"]) == ("n1", [0, 1])
        assert download("api.sock", listed["id"]) == b"".join(frames)
        assert list(stored(part).parent.iterdir()) == [stored(part)]
        assert [stat.S_IMODE(path.stat().st_mode)
                for path in (stored(part).parent, stored(part))] == [0o700, 0o600]
        eventually(lambda: daemon.get("status")["store"]["trace_bytes"] >= 5_400_000, "the size")
        said = run(AGGCTL, "status", "--server", "unix:api.sock").stdout
        assert "Traces           5.4" in said
    store = aggctl_json("status", "--from", "runs.db")["store"]
    assert store["trace_bytes"] == len(b"".join(frames))


def test_a_block_that_comes_after_the_summary_has_it_made_again(folder):
    with started() as daemon:
        link = daemon.link()
        part, frames = traced_run(link, 1)
        daemon.settle()
        [(before,)] = sql("SELECT revision FROM runs")
        link.stream.sendall(block(part, 1))
        eventually(lambda: sql(f"SELECT 1 FROM runs WHERE revision > {before}"), "a new summary")


def test_long_traces_are_replayed_by_their_own_thread(folder):
    with started() as daemon:
        link, blocks = daemon.link(), {"1": 10, "2": 1, "3": 11}
        for job, count in blocks.items():
            part, frames = traced_run(link, job, count, 900_000)
            await_file(part, *frames)
        eventually(lambda: len(sql("SELECT 1 FROM documents WHERE view = 'replay'")) == 3,
                   "the replays")
        for job, count in blocks.items():
            eventually(lambda: count == aggctl_json(
                "query", "--server", "unix:api.sock", "--job", job, "--view", "unreceived"
            )["trace"]["calls"], "every call")


def test_room_is_taken_from_traces_first_and_from_the_user_with_the_most(folder):
    budget = 8_000_000
    with started("unix:ingest.sock", "--max-size", f"{budget}B") as daemon:
        link = daemon.link()

        def kept():
            daemon.settle()
            daemon.get("trace?job=small&run=1")  # waits for the blocks that are queued
            return [job for job, part in parts.items() if stored(part).exists()]

        def traces_bytes():
            return sum(path.stat().st_size for path in Path("runs.db-traces").iterdir())

        parts = {"small": traced_run(link, "small", 1, 100_000, uid=ADA)[0]}
        for job in range(4):
            parts[job] = traced_run(link, job, 15, 100_000, uid=BOB)[0]
        eventually(lambda: kept() == ["small", 1, 2, 3], "the oldest to go")
        parts["huge"] = traced_run(link, "huge", 100, 100_000, uid=BOB)[0]
        eventually(lambda: daemon.get("status")["store"]["dropped_trace_blocks"], "its end to go")
        assert kept() == ["small", "huge"] and disk_bytes() + traces_bytes() <= budget
        assert not sql("SELECT 1 FROM runs WHERE thinned")
        for job in range(100, 110):
            link.deliver(*whole_run(job, ballast=100_000, uid=ADA))
        eventually(lambda: kept() == ["small"], "records to push the trace out")
        assert not sql("SELECT 1 FROM runs WHERE thinned")
        assert disk_bytes() + traces_bytes() <= budget


def test_a_trace_goes_with_its_run_and_a_crash_is_tidied(head):
    link = head.link()
    old, kept = traced_run(link, "old"), traced_run(link, "kept")
    live = Part(job="live")
    first = block(live)
    link.deliver(live.detail(1))
    link.stream.sendall(first)
    await_file(live, first)
    eventually(lambda: not sql("SELECT 1 FROM due_summaries"), "the summaries")
    head.evict("job = 'old'")
    eventually(lambda: not stored(old[0]).exists(), "the trace to expire")
    head.daemon.kill()
    stored(live).write_bytes(first + block(live, 1)[:50])
    stored(Part()).write_bytes(first)
    Path(f"{stored(kept[0])}.unfinished-abcdef").touch()
    head.daemon.start()
    eventually(lambda: len(list(Path("runs.db-traces").iterdir())) == 2
               and stored(live).stat().st_size == len(first), "the traces' thread to tidy up")
    assert {path: path.read_bytes() for path in Path("runs.db-traces").iterdir()} == {
        stored(live): first, stored(kept[0]): kept[1][0]}


def next_order(link):
    while True:
        header = link.read(wire.HEADER_BYTES)
        payload = link.read(struct.unpack_from("<I", header, 8)[0])
        ack = records.decode("Ack", wire.through_zstd(wire.zstd.ZSTD_decompress, payload, 4096))
        if ack.order:
            return ack.order.part, ack.order.duration_ns


def order(target, status=200):
    return wire.get("api.sock", f"/v1/trace?{target}", status, "POST")


def test_an_order_reaches_each_node_of_a_running_run(head):
    links = {node: head.link(node) for node in ("n1", "n2")}
    parts = {node: Part(ranks=[rank], node=node) for rank, node in enumerate(links)}
    for node, link in links.items():
        link.deliver(parts[node].detail(1), Part(job=f"on-{node}", node=node).detail(1))
    for target, words in (("for=61s", "60 s"), ("for=0s", "1 ms"), ("", "1 ms"), ("for=2", "for")):
        assert words in order("job=1&run=1&" + target, 400)["error"]
    order("job=1&run=1&for=2s")
    for node, link in links.items():
        assert next_order(link) == ([parts[node].id], 2 * wire.NS)
        link.deliver(parts[node].final(2))
    assert "not running" in order("job=1&run=1&for=2s", 409)["error"]


@needs_root
def test_only_the_owner_or_an_administrator_orders_or_reads(head):
    link, part = head.link(), Part(uid=ADA)
    first = block(part)
    link.deliver(part.detail(1))
    link.stream.sendall(first)
    await_file(part, first)
    with acting_as(BOB):
        refusal = wire.get("api.sock", "/v1/trace?job=1&run=1", 404)
        assert order("job=1&run=1&for=1s", 404) == refusal
        download("api.sock", f"{part.id:x}", 404)
    reader = head.token("all", "--all")
    answers = [run("curl", "-s", "--noproxy", "*", "--cacert", "certs/ca.pem", "-X", method, "-o",
                   os.devnull, "-w", "%{http_code}", "-H", f"Authorization: Bearer {reader}",
                   f"{head.url}/v1/trace?job=1&run=1{more}").stdout
               for method, more in (("GET", ""), ("POST", "&for=1s"))]
    assert answers == ["200", "403"]
    with acting_as(ADA):
        order("job=1&run=1&for=3s")
        assert download("api.sock", f"{part.id:x}") == first
    assert next_order(link) == ([part.id], 3 * wire.NS)


def test_an_import_brings_whole_blocks_and_nothing_else(folder):
    part, other = Part(), Part(job="2")
    Path("results").mkdir()
    Path("results/n1.mpw").write_bytes(part.final(1) + other.final(1))
    frames = [block(part, number) for number in range(3)]
    source = Path(f"results/{part.id:016x}.mpt")
    source.write_bytes(frames[0] + b"noise" + block(other) + frames[1])
    Path("secret").write_bytes(block(other))
    Path(f"results/{other.id:016x}.mpt").symlink_to("../secret")
    done = run(AGGCTL, "import", "results", "--db", "runs.db")
    assert "Imported 2 runs" in done.stdout and "symbolic link" in done.stderr
    assert list(Path("runs.db-traces").iterdir()) == [stored(part)]
    assert stored(part).read_bytes() == b"".join(frames[:2])
    assert "Nothing new" in run(AGGCTL, "import", "results", "--db", "runs.db").stdout
    source.write_bytes(b"".join(frames))
    assert "Added newer" in run(AGGCTL, "import", "results", "--db", "runs.db").stdout
    assert stored(part).read_bytes() == b"".join(frames)


def test_a_lower_limit_says_that_it_deletes_traces(folder):
    with started() as daemon:
        part, frames = traced_run(daemon.link(), 1, 10, 500_000)
        await_file(part, *frames)
    with started("unix:ingest.sock", "--max-size", "4M") as daemon:
        assert daemon.lines("of the 5.00 MB of traces") == 1
        eventually(lambda: not stored(part).exists(), "the trace to go")
        assert daemon.jobs() == ["1"]
