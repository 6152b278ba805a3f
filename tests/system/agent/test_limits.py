"""One user does their worst to a daemon, and another is served all the same."""

import contextlib
import ctypes
import json
import os
import resource
import select
import signal
import socket
import struct
import sys
import time
import zlib
from pathlib import Path

import pytest

import harness
import wire
from harness import AGGCTL, eventually, finish, run, start
from machine import SANITIZED
from users import ADA, EVE, acting_as, needs_root
from wire import Part

pytestmark = needs_root

OFFER = struct.pack("II", 0x6f77706d, 1)
MIB = 2**20
STUCK_FILE = harness.ROOT / "tests/system/support/stuck_file.py"


def capped(mib):
    return [] if SANITIZED else ["prlimit", f"--as={mib * MIB}"]


@contextlib.contextmanager
def started(folder, agent=(), aggregator=(), options=()):
    site = harness.Site(folder)
    site.agent.command[:0] = [*agent, *capped(512)]
    site.aggregator.command[:0] = [*aggregator, *capped(4096)]
    site.aggregator.command += options
    try:
        site.aggregator.start()
        site.agent.start()
        yield site
    finally:
        site.stop()


@pytest.fixture
def site(folder):
    with started(folder) as site:
        yield site


@pytest.fixture(scope="module")
def forger():
    return ctypes.CDLL(harness.PROGRAMS / "libraries/libforger.so")


def segment(forger, job, rank=0, world=1, full_threads=0, finished=False):
    fd = forger.forger_segment(job.encode(), rank, world, full_threads, finished)
    assert fd >= 0
    return fd


def connect(uid):
    peer = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    with acting_as(uid):
        peer.connect("agent.sock")
    return peer


def offer(uid, *fds):
    """Takes the descriptors."""
    with connect(uid) as peer:
        socket.send_fds(peer, [OFFER], fds)
    for fd in fds:
        os.close(fd)


def serves_ada(site, forger, job="honest"):
    offer(ADA, segment(forger, job, finished=True))
    return site.report(job)["state"] == "finished"


def said(site, text):
    return eventually(lambda: text in site.agent.log.read_text(), f"'{text}' in the log")


def status():
    return wire.get("api.sock", "/v1/status")


def refused_ranks(site):
    """A new link starts with a heartbeat."""
    site.aggregator.stop()
    site.aggregator.start()
    return eventually(lambda: [row for row in status()["agents"] if row["connected"]],
                      "the agent")[0]["refused_ranks"]


def cpu_s(daemon):
    fields = Path(f"/proc/{daemon.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def peak_mib(daemon):
    facts = Path(f"/proc/{daemon.process.pid}/status").read_text()
    return int(facts.split("VmHWM:")[1].split()[0]) / 1024


def test_full_tables_in_all_threads_get_only_a_users_cpu_time(site, forger):
    """To read them all would take over 10 s."""
    started_s = time.monotonic()
    with stopped(site.agent):
        for rank in range(16):
            offer(EVE, segment(forger, "heavy", rank, 8192, full_threads=64))
    eventually(lambda: cpu_s(site.agent) >= 1, "the burst to be spent")
    assert serves_ada(site, forger)
    assert cpu_s(site.agent) < 5 + (time.monotonic() - started_s) / 4
    site.agent.kill()


@contextlib.contextmanager
def stopped(daemon):
    daemon.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        daemon.process.send_signal(signal.SIGCONT)


@pytest.mark.skipif(SANITIZED, reason="the limit follows the cap on memory")
def test_tables_past_a_users_memory_are_given_up(site, forger):
    with stopped(site.agent):
        for rank in range(100):
            offer(EVE, segment(forger, "wide", rank, 8192, full_threads=1))
    said(site, "the user's tables take over 67.1 MB")
    assert serves_ada(site, forger)
    assert "out of memory" not in site.agent.log.read_text()


def test_a_crowd_of_one_rank_runs_ends_at_the_limit_on_ranks(folder, forger):
    if resource.getrlimit(resource.RLIMIT_NOFILE)[1] < 2000:
        pytest.skip("too few descriptors")
    with started(folder, agent=["prlimit", "--nofile=2000"]) as site:
        for number in range(510):
            offer(EVE, segment(forger, f"crowd{number}"))
        said(site, "the user has 500 ranks")
        assert serves_ada(site, forger)


@pytest.mark.sanitized
def test_a_flood_of_runs_in_an_outage_costs_nobody_else_their_totals(site, forger):
    site.agent.stop()
    site.aggregator.stop()
    site.agent.command += ["--max-spool", "100KB"]
    site.agent.start()
    offer(ADA, segment(forger, "honest", finished=True))
    eventually(lambda: any(site.spool.iterdir()), "the first record")
    for number in range(100):
        offer(EVE, segment(forger, f"flood{number}", finished=True))
    said(site, "the spool is full")
    site.agent.stop()
    site.aggregator.start()
    site.agent.start()
    assert site.report("honest")["state"] == "finished"


def test_a_run_of_the_largest_size_is_cheap_to_ask_about(site, forger):
    offer(EVE, segment(forger, "huge", 2**22 - 1, 2**22, finished=True))
    report = site.report("huge", until=lambda report: report["ranks"])
    assert report["coverage"]["world_size"] == 2**22
    assert SANITIZED or peak_mib(site.aggregator) < 64


@pytest.mark.sanitized
def test_descriptors_of_other_kinds_are_refused_and_closed(site, forger):
    reader, writer = os.pipe()
    kinds = [os.dup(writer), os.open(".", os.O_RDONLY), os.memfd_create("unsealed")]
    with contextlib.suppress(OSError):
        kinds.append(os.memfd_create("huge", os.MFD_HUGETLB | os.MFD_ALLOW_SEALING))
    for fd in kinds:
        offer(EVE, fd)
    offer(EVE, segment(forger, "extras", finished=True), *[os.dup(writer) for _ in range(200)])
    os.close(writer)
    assert site.report("extras")["state"] == "finished"
    assert select.select([reader], [], [], harness.PATIENCE_S)[0] and os.read(reader, 1) == b""
    assert refused_ranks(site) == len(kinds)
    node = status()["agents"][0]["node"]
    done = run(AGGCTL, "status", "--expect", node, "--format", "json", env=site.env, status=1)
    [problem] = json.loads(done.stdout)["problems"]
    assert problem["problem"] == "refusing_ranks" and f"{len(kinds)} so far" in problem["detail"]


def test_a_flood_of_empty_connections_is_counted_and_its_user_named(site, forger):
    def connect_and_leave(count):
        with acting_as(EVE):
            for _ in range(count):
                with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as peer:
                    peer.connect("agent.sock")

    def is_named():
        return f"user {EVE}: the user floods the socket" in site.agent.log.read_text()

    connect_and_leave(100)
    assert serves_ada(site, forger) and not is_named()
    eventually(lambda: connect_and_leave(4000) or is_named(), "the flood to be noticed")
    assert serves_ada(site, forger, "later") and refused_ranks(site) > 0


def lingering(stack, server):
    """A socket whose last close waits for an hour, since its peer never reads."""
    sender = socket.socket()
    sender.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 4096)
    sender.connect(server.getsockname())
    stack.enter_context(server.accept()[0])
    sender.setblocking(False)
    with contextlib.suppress(BlockingIOError):
        while True:
            sender.send(bytes(65536))
    sender.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 3600))
    return sender.detach()


@pytest.mark.sanitized
def test_sockets_that_linger_hold_nothing_up(site, forger):
    with contextlib.ExitStack() as stack, socket.create_server(("127.0.0.1", 0)) as server:
        with stopped(site.agent), connect(EVE) as peer:
            for _ in "read", "never read":
                fds = [lingering(stack, server) for _ in range(4)]
                socket.send_fds(peer, [OFFER], fds)
                for fd in fds:
                    os.close(fd)
        said(site, f"refused a rank of user {EVE}")
        assert serves_ada(site, forger)


def needs_mounts():
    if run("unshare", "--mount", "true", status=None).returncode != 0:
        pytest.skip("cannot make a mount namespace")


def test_files_that_never_close_shut_out_only_their_sender(site, forger):
    needs_mounts()
    if not os.access("/dev/fuse", os.W_OK):
        pytest.skip("no FUSE")
    sender = start("unshare", "--mount", sys.executable, STUCK_FILE,
                   "agent.sock", 50, stdin=-1)
    try:
        said(site, "will not close")
        assert serves_ada(site, forger)
        assert len(os.listdir(f"/proc/{site.agent.process.pid}/task")) < 25
    finally:
        finish(sender)


def test_a_directory_that_never_answers_holds_up_neither_daemon(folder, forger):
    needs_mounts()
    os.mkfifo("silent")
    deaf = ["unshare", "--mount", "sh", "-c", "mount --bind silent /etc/passwd && "
            'mount --bind silent /etc/group && exec "$@"', "sh"]
    with started(folder, deaf, deaf, ["--admin-group", "staff"]) as site:
        assert serves_ada(site, forger)
        for _ in range(30):
            with acting_as(ADA):
                assert wire.get("api.sock", "/v1/jobs")["jobs"][0]["user"] == str(ADA)
        assert "directory server" in site.aggregator.log.read_text()


def store_wide_run(parts):
    """Each part makes about 10 MB of the view of ranks."""
    link = wire.Link(wire.connect("ingest.sock")).greet()
    for first in range(0, parts * 4096, 4096):
        part = Part(ranks=range(first, first + 4096), world=parts * 4096, uid=EVE,
                    node=f"{first:n>2000}")
        assert link.deliver(part.final(3)).refused == 0


def ask(uid, target):
    with acting_as(uid):
        stream = wire.connect("api.sock")
    stream.sendall(f"GET /v1/{target} HTTP/1.1\r\n\r\n".encode())
    return stream


def code_of(stream):
    return int(stream.recv(12, socket.MSG_PEEK | socket.MSG_WAITALL).split()[1])


def length_of(stream):
    head = stream.recv(512, socket.MSG_PEEK | socket.MSG_WAITALL)
    return int(head.partition(b"Content-Length:")[2].split()[0])


def test_unread_answers_make_only_their_own_user_wait(site):
    store_wide_run(1)
    unread = []
    while sum(map(length_of, unread)) < 64 * MIB:
        unread.append(ask(EVE, "query?view=ranks"))
        assert code_of(unread[-1]) == 200
    more = [ask(EVE, "jobs") for _ in range(70)]
    assert code_of(ask(ADA, "jobs")) == 200
    assert not select.select(more, [], [], 0.1)[0]

    unread[0].settimeout(0.5)
    with pytest.raises(TimeoutError):
        unread[0].sendall(bytes(32 * MIB))
    for stream in unread:
        stream.close()
    assert list(map(code_of, more)) == [200] * 70
    assert status()["turned_away"]["requests"] == 0


@pytest.mark.skipif(SANITIZED, reason="too slow there")
def test_an_answer_or_a_request_past_the_limit_is_refused_and_counted(site):
    store_wide_run(29)
    assert "256 MiB" in wire.get("api.sock", "/v1/query?job=1&view=ranks", 413)["error"]
    assert "65536 bytes" in wire.get("api.sock", "/v1/jobs?job=" + "1" * 65536, 413)["error"]
    assert status()["turned_away"]["requests"] == 2
    assert "2 requests" in run(AGGCTL, "status", env=site.env).stdout
    with wire.connect("api.sock") as stream:
        stream.sendall(b"POST /v1/tokens HTTP/1.1\r\nContent-Length: 1\r\n\r\nx")
        assert code_of(stream) == 413
    assert code_of(ask(ADA, "jobs?job=" + "1" * 140000)) in (400, 413)


def test_a_listing_past_the_limit_is_refused_before_it_takes_memory(site):
    site.aggregator.stop()
    for [index] in harness.sql("SELECT name FROM sqlite_master WHERE name GLOB 'runs_by_*'"):
        if index not in ("runs_by_state", "runs_by_settling"):  # the rest only take time to fill
            harness.sql(f"DROP INDEX {index}")
    harness.sql("INSERT INTO runs (job, run, own_run, restart, uid, user, label, started_unix_s,"
                " world_size, ranks_expected, launch, node_started_unix_s, state)"
                " WITH RECURSIVE runs (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM runs"
                " LIMIT 100001) SELECT '1', n, n, 0, n < 3, '', '', n, 1, 1, 0, n, 'finished'"
                " FROM runs")
    site.aggregator.start()
    for choice in "limit=0", "limit=100001&sort=wall", "limit=0&state=finished&job=1":
        assert "over 100,000 runs" in wire.get("api.sock", f"/v1/jobs?{choice}", 413)["error"]
    assert SANITIZED or peak_mib(site.aggregator) < 64
    assert len(wire.get("api.sock", "/v1/jobs?limit=0&user=1")["jobs"]) == 3
    assert wire.get("api.sock", "/v1/jobs")["total"] == 100001


@pytest.mark.sanitized
def test_records_past_each_limit_are_refused_and_counted(site):
    link = wire.Link(wire.connect("ingest.sock")).greet(node="far")
    for count, (record, words) in enumerate([
            (Part(ranks=range(4097), world=4097).final(1), "the limit is 4096"),
            (Part(world=2**22 + 1).final(1), "the limit is 4194304"),
            (Part(job="j" * 2048).final(1), "under 2048 bytes"),
            (Part().totals(1, padding=bytes(64 * MIB)), "at most 67108864 bytes")], 1):
        ack = link.deliver(record)
        assert ack.refused == count and words in ack.reason
    header = b"MPWF" + struct.pack("<BBBxIIQQ", 1, wire.TOTALS, 0, 16 * MIB + 1, 0, 1, 1)
    link.send(header + struct.pack("<I", zlib.crc32(header)))
    assert "larger than the limit" in link.ack().reason
    document = status()
    assert harness.by("node", document["agents"])["far"]["refused_records"] == 4
    assert document["turned_away"]["links"] == 1


def test_a_large_runs_tables_arrive_after_their_wait_and_so_do_others_behind_them(site, forger):
    offer(EVE, segment(forger, "large", world=20000, finished=True))
    assert serves_ada(site, forger)
    large = site.report("large", until=lambda report: report["state"] == "finished")
    assert (large["coverage"]["ranks_seen"], large["coverage"]["ranks_expected"]) == (1, 20000)
