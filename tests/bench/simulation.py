"""An aggregator, the simulated agents of load/ on its TLS port, and their figures."""

import contextlib
import json
import os
import signal
import socket
import sqlite3
import statistics
import subprocess
import time
from pathlib import Path

import harness
import wire

PROGRAMS = harness.PROGRAMS.parent / "bench"
PATIENCE_S = 300


class Score:
    def __init__(self):
        self.missed = []

    def heading(self, text):
        print(text, flush=True)

    def show(self, label, value, most=None):
        row = f"  {label:<64}{value:10.3f}"
        if most is not None:
            row += f"  {'meets' if value <= most else 'MISSES'} {most:.4g}"
            self.missed += [label] * (value > most)
        print(row, flush=True)


def median_s(action, times=3):
    def once():
        start = time.monotonic()
        action()
        return time.monotonic() - start
    return statistics.median(once() for _ in range(times))


def seconds_until(probe, what):
    start = time.monotonic()
    while not probe():
        assert time.monotonic() - start < PATIENCE_S, f"gave up waiting for {what}"
        time.sleep(0.25)
    return time.monotonic() - start


def write_results(folder, *options):
    folder.mkdir()
    harness.run(PROGRAMS / "results", *options, cwd=folder)
    return folder


class Aggregator(harness.Daemon):
    """With default settings, until it is given others."""

    def __init__(self, folder, ingest):
        self.api, self.database = folder / "api.sock", folder / "runs.db"
        self.config = folder / "aggregatord.conf"
        self.config.touch()
        super().__init__(
            [harness.AGGREGATORD, "--config", self.config, "--db", self.database,
             "--api", f"unix:{self.api}", "--ingest", *ingest],
            folder / "aggregator.log", lambda: harness.serves(self.api))

    def reload(self, settings):
        self.config.write_text(settings)
        self.process.send_signal(signal.SIGHUP)

    def get(self, target):
        return wire.get(self.api, target)

    def value(self, sql):
        store = sqlite3.connect(f"file:{self.database}?mode=ro", uri=True, timeout=PATIENCE_S)
        with contextlib.closing(store):
            return store.execute(sql).fetchone()[0]

    def has_settled(self, job):
        return self.value(f"SELECT count(*) FROM runs WHERE job = '{job}' AND state = 'finished'")

    def aggctl_s(self, *arguments):
        return median_s(lambda: harness.run(harness.AGGCTL, *arguments,
                                            "--server", f"unix:{self.api}"))

    def counter(self, file, name):
        lines = Path(f"/proc/{self.process.pid}/{file}").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith(f"{name}:"))

    def usage(self):
        """So far: seconds, CPU seconds, and bytes written to the disk."""
        stat = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        cpu_s = (int(stat[11]) + int(stat[12])) / os.sysconf("SC_CLK_TCK")
        return time.monotonic(), cpu_s, self.counter("io", "write_bytes")

    def peak_gib(self):
        return self.counter("status", "VmHWM") / 2**20


class Cluster:
    def __init__(self, folder, nodes, large_ranks, padding):
        self.nodes, self.large_ranks = nodes, large_ranks
        self.certs = folder / "certs"
        harness.run(harness.AGGCTL, "certs", "--dir", self.certs, "--aggregator", "127.0.0.1")
        # Bound but not listening, which keeps the port ours across the aggregator's restart.
        self.reservation = socket.socket()
        self.reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.reservation.bind(("127.0.0.1", 0))
        port = self.reservation.getsockname()[1]
        self.aggregator = Aggregator(folder, [
            f"127.0.0.1:{port}", "--tls-ca", self.certs / "ca.pem",
            "--tls-cert", self.certs / "aggregator.pem",
            "--tls-key", self.certs / "aggregator.key"])
        self.command = [PROGRAMS / "load", "--port", port, "--nodes", nodes,
                        "--large-ranks", large_ranks, "--padding", padding]
        self.agents = None

    def start(self):
        self.aggregator.start()
        self.agents = harness.start(*self.command, cwd=self.certs, stdin=subprocess.PIPE)

    def stop(self):
        try:
            if self.agents:
                harness.finish(self.agents, stdin="")
        finally:
            self.aggregator.stop()
            self.reservation.close()

    def tell(self, command):
        print(command, file=self.agents.stdin, flush=True)
        answer = self.agents.stdout.readline()
        assert answer, self.agents.stderr.read()
        return json.loads(answer)

    def is_caught_up(self):
        readings = self.tell("read")
        return readings["connected"] == self.nodes and readings["lag_s"] < 2

    def during(self, action):
        """The agents' readings over an action, with the aggregator's use of CPU and disk."""
        self.tell("read")
        before = self.aggregator.usage()
        action()
        seconds, cpu_s, written = (b - a for a, b in zip(before, self.aggregator.usage()))
        return {**self.tell("read"), "seconds": seconds, "cores": cpu_s / seconds,
                "written_per_s": written / seconds}

    def stored(self, job):
        report = self.aggregator.get(f"/v1/query?job={job}&view=programs")
        [program] = report["programs"]
        return {"ranks": program["ranks"], "calls": program["calls"],
                "sent_bytes": program["sent_bytes"],
                "collected_bytes": report["coverage"]["collected_bytes"]}

    def audit(self):
        """Halts the agents. Returns how many runs they had, and those that are stored wrongly."""
        self.tell("halt")
        seconds_until(lambda: self.tell("read")["spooled"] == 0, "the spools to empty")
        counts = self.tell("counts")
        return len(counts), [job for job, made in counts.items() if self.stored(job) != made]
