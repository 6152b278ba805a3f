"""An aggregator on its own, for stand-in agents to feed."""

import contextlib
import os
import signal
import threading
from pathlib import Path

import harness
import wire
from command_line import with_options
from harness import AGGREGATORD, eventually, run, sql
from wire import Part


class Aggregator(harness.Daemon):
    def __init__(self, ingest="unix:ingest.sock", *options, prefix=()):
        command = [AGGREGATORD, "--config", os.devnull, "--db", "runs.db", "--ingest", ingest,
                   "--api", "unix:api.sock"]
        super().__init__([*prefix, *with_options(command, *options)],
                         "aggregator.log", lambda: harness.serves("api.sock"))

    def link(self, **hello):
        return wire.Link(wire.connect("ingest.sock")).greet(**hello)

    def get(self, target, **options):
        return wire.get("api.sock", "/v1/" + target, **options)

    def refusal(self, target, status):
        return self.get(target, status=status)["error"]

    def jobs(self, query=""):
        listing = self.get("jobs?" + query)
        assert "limit" in query or listing["total"] == len(listing["jobs"])
        return [row["job"] for row in listing["jobs"]]

    def settle(self):
        eventually(lambda: not sql("SELECT 1 FROM runs WHERE state = 'running'"), "the summaries")

    def lines(self, text):
        return sum(text in line for line in self.log.read_text().splitlines())


@contextlib.contextmanager
def started(*arguments, **options):
    daemon = Aggregator(*arguments, **options).start()
    try:
        yield daemon
    finally:
        daemon.stop()


def refused_start(*options, status=1):
    done = run(*with_options(Aggregator().command, *options), status=status)
    assert done.stderr.count("\n") == 1
    return done.stderr


def disk_bytes():
    total = 0
    for path in Path().glob("runs.db*"):
        with contextlib.suppress(FileNotFoundError):
            total += path.stat().st_size
    return total


@contextlib.contextmanager
def within(budget, *options, **keywords):
    done, sizes = threading.Event(), []

    def sample():
        while not done.wait(0.002):
            sizes.append(disk_bytes())

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        with started("unix:ingest.sock", "--max-size", f"{budget}B", *options,
                     **keywords) as daemon:
            yield daemon
    finally:
        done.set()
        sampler.join()
    assert 0 < max(sizes) <= budget


def whole_run(job, ballast=0, **fields):
    part = Part(job=str(job), ballast=ballast, **fields)
    return [part.detail(1), part.timeline(1, 2, 3), part.final(3)]


def reload(daemon):
    """Returns what the daemon logged of it."""
    before = len(daemon.log.read_text())
    daemon.process.send_signal(signal.SIGHUP)
    eventually(lambda: "reload" in daemon.log.read_text()[before:], "the reload")
    return daemon.log.read_text()[before:]
