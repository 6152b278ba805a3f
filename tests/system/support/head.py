"""An aggregator with HTTPS on loopback, that stand-in agents fill."""

import signal
from pathlib import Path

import pytest

import wire
from harness import (AGGCTL, AGGREGATORD, Daemon, aggctl_json, eventually, run, serves, spare_port,
                     sql)

# Quotes, a backslash, line ends, a terminal's escape, a formula and a label's own syntax.
ODD_TEXT = '=a"b\\c\nd\r\x1b[31m\u2028é"} 1 \\xff'


class Head:
    def __init__(self):
        self.port = spare_port()
        self.url = f"https://127.0.0.1:{self.port}"
        self.env = {"MPIWATCH_SERVER": "unix:api.sock", "MPIWATCH_TLS_CA": "certs/ca.pem"}
        run(AGGCTL, "certs", "--dir", "certs", "--aggregator", "127.0.0.1")
        Path("head.conf").touch()
        self.daemon = Daemon(
            [AGGREGATORD, "--config", "head.conf", "--db", "runs.db", "--tls-ca", "certs/ca.pem",
             "--tls-cert", "certs/aggregator.pem", "--tls-key", "certs/aggregator.key",
             "--ingest", "unix:ingest.sock", "--api", f"127.0.0.1:{self.port}",
             "--api", "unix:api.sock"], "head.log", lambda: serves("api.sock"))

    def link(self, node="n1"):
        return wire.Link(wire.connect("ingest.sock")).greet(node=node)

    def store(self, *records):
        link = self.link()
        with link.stream:
            ack = link.deliver(*records)
        assert ack.refused == 0, ack
        # Dated ahead, so that a slow machine does not find them silent.
        sql("UPDATE parts SET heard_unix_s = strftime('%s') + 3000 WHERE status = 'live'")
        eventually(lambda: not sql("SELECT 1 FROM due_summaries"), "the runs' rows")

    def evict(self, condition):
        """Ages those runs past --max-age."""
        sql(f"UPDATE runs SET settled_s = settled_s - 400 * 86400 WHERE {condition}")
        self.daemon.process.send_signal(signal.SIGHUP)
        eventually(lambda: not sql(f"SELECT 1 FROM runs WHERE {condition}"), "the eviction")

    def restart(self):
        self.daemon.kill()
        self.daemon.start()

    def aggctl(self, *arguments, token=None, **options):
        remote = {"MPIWATCH_SERVER": self.url, "MPIWATCH_TOKEN": token} if token else {}
        return run(AGGCTL, *arguments, env={**self.env, **remote}, **options)

    def ask(self, *arguments):
        return aggctl_json(*arguments, "--server", "unix:api.sock")

    def token(self, name, *options):
        return self.aggctl("token", "issue", name, *options).stdout.strip()


@pytest.fixture(name="head")
def head_fixture(folder):
    head = Head()
    head.daemon.start()
    yield head
    head.daemon.stop()
