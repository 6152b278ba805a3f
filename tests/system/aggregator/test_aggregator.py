"""The daemon, fed by a stand-in agent so that every figure and every fault is chosen."""

import contextlib
import os
import resource
import socket
import sqlite3
import ssl
import stat
import threading
import time
from pathlib import Path
from urllib.parse import quote

import pytest

import harness
import wire
from aggregatord import Aggregator, refused_start, started
from harness import AGGCTL, AGGREGATORD, by, eventually, lasting_files, run, spare_port, sql
from wire import Part


@pytest.fixture
def aggregator(folder):
    with started() as daemon:
        yield daemon


@pytest.mark.sanitized
def test_a_run_from_two_nodes_is_reported_live_and_then_written_as_rows(aggregator):
    first, second = Part(ranks=[0, 1], world=4), Part(ranks=[2, 3], world=4, node="n2")
    records = [first.detail(1), second.detail(1), first.totals(5), second.totals(5)]
    link = aggregator.link()
    link.deliver(*records)
    [row] = aggregator.get("jobs")["jobs"]
    assert (row["state"], row["wall_s"], row["nodes"]) == ("running", 5, 2)
    assert aggregator.get("status")["store"]["running"] == 1

    records += [first.timeline(5, 10), second.timeline(5, 10), first.final(10), second.final(10)]
    link.deliver(*records[4:])
    aggregator.settle()
    report = aggregator.get("query?job=1&view=all")
    assert report["summary"]["load_balance"] == pytest.approx(7.5 / 9)
    assert report["coverage"]["collected_bytes"] == sum(map(len, records))
    assert report["timeline"][-1]["end_s"] == pytest.approx(10)
    assert sql("SELECT state, wall_s, mpi_s, slowest_rank, programs FROM runs") == [
        ("finished", 10, 2.5, 0, "app")]
    assert sql("SELECT rank, node, mpi_s FROM ranks") == [
        (0, "n1", 1), (1, "n1", 2), (2, "n2", 3), (3, "n2", 4)]
    assert sql("SELECT node, ranks, mpi_s FROM nodes") == [("n1", 2, 1.5), ("n2", 2, 3.5)]
    assert sql("SELECT calls, time_s FROM functions") == [(400, 10)]

    assert aggregator.link().deliver(*records, *reversed(records)).refused == 0
    assert aggregator.get("query?job=1&view=all") == report


def test_a_late_part_rewrites_the_rows(aggregator):
    link = aggregator.link()
    link.deliver(Part(ranks=[0]).final(10))
    aggregator.settle()
    assert sql("SELECT ranks_seen FROM runs") == [(1,)]
    link.deliver(Part(ranks=[1], node="n2").final(10))
    aggregator.settle()
    assert sql("SELECT ranks_seen, (SELECT calls FROM functions) FROM runs") == [(2, 200)]


def test_what_was_acknowledged_survives_a_kill_and_is_summed_up(aggregator):
    parts = [Part(ranks=range(n * 500, n * 500 + 500), world=20000, node=f"n{n}")
             for n in range(40)]
    aggregator.link().deliver(*[part.final(10) for part in parts])
    aggregator.kill()
    aggregator.start().settle()
    assert sql("SELECT count(*), sum(calls) FROM ranks") == [(20000, 2000000)]
    assert sql("PRAGMA integrity_check") == [("ok",)]


@pytest.mark.sanitized
def test_a_bad_record_is_counted_and_the_rest_go_in(aggregator):
    part, link = Part(), aggregator.link()
    sound = part.detail(1)
    damaged = sound[:-1] + bytes([sound[-1] ^ 1])
    nonsense = [wire.frame(wire.TOTALS, b"\xff" * 9, part=n) for n in range(1, 200)]
    ack = link.deliver(damaged, *nonsense, Part(ranks=[2], world=2).detail(1), part.final(3))
    assert (ack.records, ack.refused, ack.reason) == (202, 201, "rank 2 is not below 2")
    assert aggregator.get("query")["state"] == "finished"
    assert aggregator.get("status")["agents"][0]["refused_records"] == 201
    assert aggregator.lines("refused a record") == 1


@pytest.mark.parametrize("data, reason", [
    (b"GET / HTTP/1.1\r\n\r\n", "damaged frame"),
    (Part().detail(1), "sends a Hello"),
    (wire.frame(wire.HELLO, b"", version=9), "format version 9"),
    (wire.hello(node=""), "did not name its node"),
], ids=["http", "no-hello", "version", "nameless"])
@pytest.mark.sanitized
def test_a_link_that_makes_no_sense_is_told_why_and_dropped(aggregator, data, reason):
    link = wire.Link(wire.connect("ingest.sock"))
    link.stream.sendall(data)
    assert reason in link.ack().reason
    assert link.ack() is None


@pytest.mark.sanitized
def test_a_full_disk_acknowledges_nothing_and_heals(aggregator):
    link, part, pid = aggregator.link(), Part(), aggregator.process.pid
    limits = resource.prlimit(pid, resource.RLIMIT_FSIZE)
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (4096, limits[1]))
    link.send(part.detail(1), part.final(2))
    eventually(lambda: aggregator.lines("cannot store"), "the failure")
    link.stream.sendall(wire.hello())
    assert link.ack().records == 0
    assert aggregator.jobs() == []
    cause = eventually(lambda: aggregator.get("status")["store"]["failure"], "the status")
    status = [AGGCTL, "status", "--server", "unix:api.sock"]
    assert f"Failing: nothing can be stored: {cause}" in " ".join(run(*status).stdout.split())
    assert cause in run(*status, "--format", "csv").stderr
    assert "store_failing" in run(*status, "--expect", "n1", "--format", "csv", status=1).stdout

    resource.prlimit(pid, resource.RLIMIT_FSIZE, limits)
    assert link.deliver() == wire.Ack(2, 0, "")
    assert aggregator.get("status")["store"]["failure"] is None
    assert "Failing" not in run(*status).stdout
    assert aggregator.get("query")["state"] == "finished"
    assert (aggregator.lines("cannot store"), aggregator.lines("storing again")) == (1, 1)


def test_a_stalled_store_stops_reading_and_loses_nothing(aggregator):
    part, link, noise = Part(), aggregator.link(), os.urandom(2**20)
    link.deliver(part.detail(1))

    def flood():
        for age_s in range(2, 122):
            link.send(part.totals(age_s, padding=noise))

    sender = threading.Thread(target=flood)
    with contextlib.closing(sqlite3.connect("runs.db", timeout=60)) as blocker:
        blocker.execute("BEGIN IMMEDIATE")
        sender.start()
        eventually(lambda: link.sent > 60 and aggregator.lines("cannot store"), "a full queue")
        assert link.sent < 70
        assert aggregator.get("query")["summary"]["wall_s"] == 1
    sender.join()
    assert link.deliver() == wire.Ack(121, 0, "")
    assert aggregator.get("query")["summary"]["wall_s"] == 121


def test_the_links_clock_corrects_the_start(aggregator):
    before = time.time()
    for rank, ahead_s in enumerate([7200, -300]):
        aggregator.link(node=f"n{rank}", ahead_s=ahead_s).deliver(
            Part(ranks=[rank], node=f"n{rank}", start_s=before + ahead_s).final(1))
    report, slack = aggregator.get("query"), time.time() - before
    assert (report["runs"], report["coverage"]["ranks_seen"]) == (1, 2)
    assert report["started_unix_s"] == pytest.approx(before, abs=slack)
    agents = by("node", aggregator.get("status")["agents"])
    assert agents["n0"]["clock_offset_s"] == pytest.approx(7200, abs=slack)
    eventually(lambda: not any(a["connected"] for a in aggregator.get("status")["agents"]),
               "the links to close")


def test_silence_loses_a_run_and_ends_idle_links(aggregator):
    """The one test that waits out the real limit."""
    gone, before, after = Part(job="gone"), Part(job="restarted"), Part(job="restarted")
    mute, idle = wire.Link(wire.connect("ingest.sock")), aggregator.link()
    idle.deliver(gone.detail(1), before.detail(1), after.detail(2), after.final(3))
    assert aggregator.jobs("state=running") == ["gone"]
    assert aggregator.jobs("state=finished") == ["restarted"]
    assert (mute.ack(), idle.ack()) == (None, None)
    aggregator.settle()
    assert sql("SELECT job, state FROM runs ORDER BY job") == [
        ("gone", "lost"), ("restarted", "finished")]
    aggregator.link().deliver(gone.totals(40))
    assert aggregator.get("query?job=gone")["state"] == "running"


def test_the_aggregators_own_downtime_loses_no_run(aggregator):
    aggregator.link().deliver(Part().detail(1))
    aggregator.stop()
    sql("UPDATE parts SET heard_unix_s = heard_unix_s - 3600")
    assert harness.query("runs.db")["state"] == "lost"
    aggregator.start().link().deliver(Part(job="2").final(1))
    assert aggregator.get("query?job=1")["state"] == "running"


def test_it_starts_after_a_kill_between_the_wals_header_and_its_first_frame(aggregator):
    aggregator.link().deliver(Part().final(1))
    aggregator.settle()
    aggregator.stop()
    aggregator.start().link().deliver(Part(job="2").final(1))
    aggregator.kill()
    os.truncate("runs.db-wal", 32)
    assert harness.query("runs.db")["job"] == "1"
    assert aggregator.start().jobs("state=finished") == ["1"]


@pytest.mark.sanitized
def test_choosing_a_job_and_a_run(aggregator):
    me, odd, now = os.getuid(), "ƒ2a9 '; DROP TABLE runs;--&%", time.time()
    aggregator.link().deliver(
        Part(job="12", step="0", launch=1, uid=me, start_s=now - 9).final(5),
        Part(job="12", step="1", launch=2, uid=me, start_s=now - 8).detail(9),
        Part(job="12", step="2", launch=3, uid=me, start_s=now - 7, invocation=2**64 - 1).final(1),
        Part(job="12.2", uid=me, start_s=now - 6).final(1),
        Part(job=odd, uid=me + 1, start_s=now - 5).final(1))

    def chosen(query):
        report = aggregator.get("query?" + query)
        return report["job"], report["run"], report["runs"]

    assert chosen("job=12") == ("12", 2, 3)
    assert chosen("job=12&run=3") == chosen("invocation=" + "f" * 16) == ("12", 3, 3)
    assert chosen("job=12.0") == ("12", 1, 3)
    assert chosen("job=12.2") == chosen("") == ("12.2", 1, 1)
    assert chosen("job=" + quote(odd)) == (odd, 1, 1)
    assert [row["wall_s"] for row in aggregator.get("query?job=12")["run_list"]] == [5, 9, 1]
    assert aggregator.jobs("job=12.1") == ["12"]

    for target, status, words in [
            ("query?job=12.7", 404, "no job '12.7'; 'aggctl jobs'"),
            ("query?job=%ff", 404, "no job '\\xFF'"),
            ("query?job=12&run=4", 404, "has 3 runs"),
            ("query?job=12.0&run=2", 404, "of that step"),
            ("query?job=12&node=n9", 404, "n9"),
            ("query?job=12&run=0", 400, "count from 1"),
            ("query?job=12&view=nope", 400, "nope"),
            ("query?jbo=12", 400, "unknown parameter 'jbo'; use job, run"),
            ("query?job=1&job=2", 400, "twice"),
            ("query?job=", 400, "needs a value"),
            ("query?job=12%00x", 400, "cannot read"),
            ("query?invocation=xyz", 400, "hexadecimal"),
            ("jobs?since=7", 400, "since"),
            ("jobs?state=done", 400, "running, finished, aborted or lost"),
            ("status?x=1", 400, "unknown parameter"),
            ("nothing", 404, "/v1/jobs")]:
        assert words in aggregator.refusal(target, status)
    for method in "DELETE", "OPTIONS", "PATCH":
        assert "GET" in aggregator.get("jobs", status=405, method=method)["error"]


@pytest.mark.sanitized
def test_listing_merges_running_and_ended_runs(aggregator):
    now = time.time()
    aggregator.link().deliver(
        Part(job="old", start_s=now - 7200, ranks=[0, 3], world=8).final(30),
        Part(job="live", start_s=now - 30, ranks=[2, 3], world=4).detail(20),
        Part(job="dead", start_s=now - 20, uid=5, user="bo").detail(10, wire.ABORTED),
        Part(job="new", start_s=now - 10, ranks=[0], world=1).detail(0))
    eventually(lambda: sql("SELECT count(*) FROM runs WHERE wall_s") == [(2,)], "the summaries")
    assert aggregator.jobs() == ["new", "dead", "live", "old"]
    assert aggregator.jobs("sort=wall") == ["old", "live", "dead", "new"]
    assert aggregator.jobs("sort=Ranks&limit=2") == ["old", "live"]
    assert aggregator.jobs("sort=mpi&limit=0") == ["live", "old", "dead", "new"]
    assert aggregator.jobs("sort=balance&limit=2") == ["old", "live"]
    assert aggregator.jobs("state=ABORTED") == aggregator.jobs("user=bo") == ["dead"]
    assert aggregator.jobs("user=5") == ["dead"]
    assert aggregator.jobs("since=1h") == ["new", "dead", "live"]
    assert aggregator.jobs("job=none") == []
    assert aggregator.get("jobs?limit=1&sort=wall")["total"] == 4
    assert aggregator.get("jobs?limit=1&state=running")["total"] == 2


def test_a_name_that_the_directory_gives_late_replaces_the_uid(aggregator):
    part, link = Part(uid=5, user="5"), aggregator.link()
    link.deliver(part.detail(1))
    part.launch = part.launch.replace(b"\x12\x015", b"\x12\x02bo", 1)
    link.deliver(part.final(2))
    assert aggregator.jobs("user=bo") == ["1"]


def test_files_are_private_and_a_stop_tidies_up(folder):
    Path("runs.db").touch()
    Path("runs.db").chmod(0o666)
    with started(prefix=["sh", "-c", 'umask 0; exec "$@"', "sh"]) as daemon:
        daemon.link().deliver(Part().final(1))
        modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in lasting_files(folder)}
    assert (modes["api.sock"], modes["ingest.sock"]) == (0o666, 0o660)
    assert [modes["runs.db" + side] & 7 for side in ("", "-wal", "-shm")] == [0, 0, 0]
    assert sorted(os.listdir()) == ["aggregator.log", "runs.db", "runs.db.nodes"]


def test_a_second_daemon_is_refused(aggregator):
    assert "in use by an aggregator" in refused_start("--api", "unix:b", "--ingest", "unix:c")
    aggregator.link().deliver(Part().final(1))
    assert aggregator.jobs() == ["1"]


@pytest.mark.parametrize("kind, words", [
    ("newer", "schema version 99, and mpiwatch"), ("foreign", "another program's"),
    ("text", "not an mpiwatch database")])
@pytest.mark.sanitized
def test_a_database_that_is_not_for_us_is_left_alone(folder, kind, words):
    if kind == "newer":
        Aggregator().start().stop()
        sql("PRAGMA user_version = 99")
    elif kind == "foreign":
        sql("CREATE TABLE theirs (x)")
    else:
        Path("runs.db").write_text("notes\n")

    def snapshot():
        return {path: (path.read_bytes(), path.stat().st_mode) for path in folder.iterdir()}

    before = snapshot()
    assert words in refused_start()
    assert words in run(AGGCTL, "jobs", "--from", "runs.db", status=1).stderr
    assert snapshot() == before


def test_bad_settings_get_one_line(folder):
    assert "write unix:PATH" in refused_start("--api", "https://127.0.0.1:1", status=2)
    assert "abstract" in refused_start("--api", "unix:@open", status=2)
    assert "--ingest" in run(AGGREGATORD, "--config", os.devnull, status=2).stderr
    assert "aggctl certs" in refused_start("--ingest", "127.0.0.1:1", "--tls-ca", "none.pem")
    assert os.listdir() == []
    assert "cannot write the database" in refused_start("--db", folder)


@pytest.mark.sanitized
def test_links_past_the_file_limit_leave_the_api_working(folder):
    with started(prefix=["prlimit", "--nofile=64:200"]) as daemon:
        links = [daemon.link(node=f"n{n}") for n in range(100)]
        assert wire.Link(wire.connect("ingest.sock")).ack() is None
        assert len(daemon.get("status")["agents"]) == len(links)
        assert daemon.lines("ulimit") == 1
        assert daemon.get("status")["turned_away"]["links"] == 1


@pytest.mark.sanitized
def test_tls_admits_only_the_sites_agents(folder):
    for site in "ours", "theirs":
        run(AGGCTL, "certs", "--dir", site, "--aggregator", "127.0.0.1")
    port = spare_port()

    def connect(site):
        context = ssl.create_default_context(cafile="ours/ca.pem")
        if site:
            context.load_cert_chain(f"{site}/agent.pem", f"{site}/agent.key")
        stream = socket.create_connection(("127.0.0.1", port), harness.PATIENCE_S)
        return wire.Link(context.wrap_socket(stream, server_hostname="127.0.0.1"))

    with started(f"127.0.0.1:{port}", "--tls-ca", "ours/ca.pem", "--tls-cert",
                 "ours/aggregator.pem", "--tls-key", "ours/aggregator.key") as daemon:
        for site in ["theirs", None] * 5:
            with pytest.raises(OSError):
                connect(site).greet()
        part, link = Part(), connect("ours").greet()
        totals = [part.totals(2, padding=os.urandom(size)) for size in range(1, 200000, 4999)]
        assert link.deliver(*totals, part.final(3)).refused == 0
        assert daemon.get("query")["state"] == "finished"
        assert daemon.lines("no TLS handshake with 127.0.0.1") == 1


def test_a_real_run_is_one_whole_run_after_both_daemons_are_killed(site):
    job = harness.start(*harness.mpirun("openmpi"), "-n", 2, harness.MPIWATCH, "--job", "7",
                        harness.program("openmpi", "known"), "--rounds=1", "--messages=50",
                        "--hold=go", env=site.env)
    try:
        site.report("7", until=lambda report: report["coverage"]["ranks_seen"] == 2)
        site.aggregator.kill()
        site.agent.kill()
        site.agent.start()
        site.aggregator.start()
    finally:
        Path("go").touch()
        harness.finish(job)
    report = site.report("7")
    assert (report["runs"], report["state"]) == (1, "finished")
    assert by("name", report["functions"])["MPI_Irecv"]["calls"] == 100
