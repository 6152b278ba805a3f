"""All of the aggregator's threads at once. tests/threads/run repeats this under ThreadSanitizer."""

import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

import wire
from aggregatord import started, whole_run

pytestmark = pytest.mark.sanitized

ROUNDS = 12


def send_runs(daemon, node):
    for job in range(ROUNDS):
        link = daemon.link(node=node)
        ack = link.deliver(*whole_run(f"{node}-{job}", 60_000, node=node),
                           wire.frame(wire.TOTALS, b"", 1, 1), wire.Part(job=node).detail(1))
        assert (ack.records, ack.refused) == (5, 1)
        link.stream.close()


def ask_about_runs(daemon, _):
    for _ in range(ROUNDS):
        assert daemon.get("status")["store"]["failure"] is None
        assert "first" in daemon.jobs("limit=0")
        assert daemon.get("query?job=first&view=all")["summary"]["calls"] == 60


def manage_tokens(daemon, name):
    for _ in range(ROUNDS):
        daemon.get(f"tokens?name={name}&user=0", method="POST")
        assert name in [row["name"] for row in daemon.get("tokens")["tokens"]]
        daemon.get(f"tokens?name={name}", method="DELETE")
        daemon.process.send_signal(signal.SIGHUP)


def test_storing_summing_up_thinning_answering_and_reloading_go_on_together(folder):
    with started("unix:ingest.sock", "--max-size", "6M") as daemon, ThreadPoolExecutor(6) as pool:
        daemon.link().deliver(*whole_run("first"))
        tasks = [pool.submit(task, daemon, name) for name in ("a", "b")
                 for task in (send_runs, ask_about_runs, manage_tokens)]
        for task in tasks:
            task.result()
        assert daemon.get("jobs?state=finished")["total"] == 2 * ROUNDS + 1
