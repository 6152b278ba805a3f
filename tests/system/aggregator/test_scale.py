"""The benchmark of scale, on a small cluster. Its speeds are not judged here."""

import socket
import sqlite3
import ssl
import sys

import wire
from harness import PATIENCE_S, ROOT, run

sys.path.append(str(ROOT / "tests/bench"))
from simulation import Cluster, seconds_until  # noqa: E402


def test_the_benchmark_goes_through_every_trial_and_loses_nothing():
    done = run(ROOT / "tests/bench/scale", "--nodes", 12, "--seconds", 1, "--padding", 30,
               status=None)
    rows = [line.split() for line in done.stdout.splitlines()]
    assert "ten times the duration" in done.stdout, done.stdout + done.stderr
    for start in ["runs", "that", "differ"], ["records", "refused"]:
        assert [row[-2:] for row in rows if row[:len(start)] == start] == [["meets", "0"]]


def test_a_listing_agrees_with_the_report_and_the_audit_notices_lost_totals(tmp_path):
    cluster = Cluster(tmp_path, nodes=3, large_ranks=150, padding=0)
    aggregator = cluster.aggregator
    try:
        cluster.start()
        cluster.tell("speed 20")
        seconds_until(lambda: aggregator.value("SELECT count(*) FROM ticks") == 3, "totals")
        assert cluster.audit() == (1, [])
        [listed] = aggregator.get("/v1/jobs")["jobs"]
        summary = aggregator.get("/v1/query?job=1")["summary"]
        assert (listed["ranks_seen"], listed["nodes"], listed["programs"]) == (150, 3, "solver")
        for figure in "wall_s", "mpi_pct", "load_balance":
            assert abs(listed[figure] - summary[figure]) < 1e-6
        with sqlite3.connect(aggregator.database, timeout=60) as store:
            store.execute("UPDATE parts SET collected_bytes = collected_bytes - 3000 WHERE id = 1")
        store.close()
        assert cluster.audit() == (1, ["1"])
    finally:
        cluster.stop()


def test_a_record_that_shares_a_tls_record_with_a_large_one_is_acknowledged(tmp_path):
    cluster = Cluster(tmp_path, nodes=1, large_ranks=1, padding=0)
    context = ssl.create_default_context(cafile=cluster.certs / "ca.pem")
    context.load_cert_chain(cluster.certs / "agent.pem", cluster.certs / "agent.key")
    try:
        cluster.aggregator.start()
        plain = socket.create_connection(cluster.reservation.getsockname(), PATIENCE_S)
        with context.wrap_socket(plain, server_hostname="127.0.0.1") as stream:
            link, part = wire.Link(stream).greet(), wire.Part()
            for age_s, ballast in enumerate(range(40000, 56000, 3000), 1):
                part.ballast = ballast
                large = part.detail(age_s)
                part.ballast = 6000
                assert link.deliver(large, part.timeline(age_s)).refused == 0
    finally:
        cluster.stop()
