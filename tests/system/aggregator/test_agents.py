"""A site's agents: their certificates, renewal, and what `aggctl status` says of them."""

import csv
import json
import os
import random
import shutil
import signal
import socket
import time
from pathlib import Path

import pytest

import wire
from harness import (AGENTD, AGGCTL, AGGREGATORD, MPIWATCH, Daemon, by, eventually, finish,
                     has_ended, mpirun, program, run, serves, spare_port, start)

pytestmark = pytest.mark.sanitized

SERVER = ["--server", "unix:api.sock"]
NODES = ["node01", "node02", "node03"]
DAY_S = 24 * 3600


def certs(*arguments, folder="certs", status=0):
    return run(AGGCTL, "certs", "--dir", folder, *arguments, status=status)


def status(*arguments, code=0):
    return run(AGGCTL, "status", *SERVER, *arguments, status=code).stdout


def health(*arguments):
    return json.loads(status(*arguments, "--format", "json", code=None))


def problems(*arguments):
    return [(row["problem"], row["nodes"]) for row in health(*arguments)["problems"]]


def shorten(stem, days):
    """Signs the certificate again, to end in so many days."""
    Path("request.pem").write_text(run(
        "openssl", "x509", "-in", f"certs/{stem}.pem", "-x509toreq", "-key", f"certs/{stem}.key",
        "-copy_extensions", "copy").stdout)
    signer = ["-key", "certs/ca.key"] if stem == "ca" else [
        "-CA", "certs/ca.pem", "-CAkey", "certs/ca.key"]
    run("openssl", "x509", "-req", "-in", "request.pem", *signer, "-copy_extensions", "copy",
        "-days", days, "-out", "short.pem")
    os.replace("short.pem", f"certs/{stem}.pem")


class Daemons:
    """Real daemons, with TLS over loopback."""

    def __init__(self):
        self.address = f"127.0.0.1:{spare_port()}"
        self.by_name = {}
        certs("--aggregator", "127.0.0.1")

    def start(self, name, command, stem, ready, ca="certs/ca.pem"):
        self.by_name[name] = Daemon(
            [*command, "--config", os.devnull, "--tls-ca", ca, "--tls-cert", f"{stem}.pem",
             "--tls-key", f"{stem}.key"], f"{name}.log", ready).start()

    def start_aggregator(self, *flags):
        self.start("aggregator", [AGGREGATORD, "--db", "runs.db", "--api", "unix:api.sock",
                                  *(flags or ["--ingest", self.address])],
                   "certs/aggregator", lambda: serves("api.sock"))

    def start_agent(self, node, stem="certs/agent", **options):
        self.start(node, [AGENTD, "--node", node, "--socket", f"{node}.sock",
                          "--spool", f"{node}.spool", "--aggregator", self.address],
                   stem, lambda: serves(f"{node}.sock", socket.SOCK_SEQPACKET), **options)

    def reload(self, *names):
        for name in names:
            self.by_name[name].process.send_signal(signal.SIGHUP)


@pytest.fixture
def daemons(folder):
    daemons = Daemons()
    yield daemons
    for daemon in reversed(daemons.by_name.values()):
        daemon.stop()


def launch(*arguments):
    """A rank on each node."""
    ranks = [word for node in NODES for word in (
        ":", "-n", 1, "-env", "MPIWATCH_SOCKET", Path(f"{node}.sock").resolve(),
        MPIWATCH, "--job", "ring", program("mpich", "known"), "--messages=100", *arguments)]
    return start(*mpirun("mpich"), *ranks[1:])


def report(until):
    def probe():
        text = run(AGGCTL, "query", "ring", *SERVER, "--view", "all", "--format", "json",
                   status=None).stdout
        return text and until(json.loads(text)) and json.loads(text)
    return eventually(probe, "the job")


def assert_nothing_lost():
    ended = report(has_ended)
    assert sorted(rank["node"] for rank in ended["ranks"]) == NODES
    assert by("name", ended["functions"])["MPI_Send"]["calls"] == 300
    assert status("--expect", "node[01-03]") == "3 of 3 expected agents connected and up to date\n"


@pytest.mark.parametrize("shared", [True, False])
def test_agents_share_a_certificate_or_have_their_own(daemons, shared):
    daemons.start_aggregator()
    for node in NODES:
        if not shared:
            certs("--agent", node)
        daemons.start_agent(node, "certs/agent" if shared else f"certs/{node}")
    finish(launch())
    assert_nothing_lost()


def test_expiry_is_announced_until_a_renewal_is_reloaded(daemons):
    for stem in ("aggregator", "agent", "ca"):
        shorten(stem, 29)
    daemons.start_aggregator()
    for node in NODES:
        daemons.start_agent(node)
    job = launch("--hold=go")
    try:
        report(lambda running: len(running["ranks"]) == 3)
        due = [("ca_expiry", None), ("ca_expiry", "node[01-03]"),
               ("certificate_expiry", None), ("certificate_expiry", "node[01-03]")]
        assert problems() == due
        end = by("node", health()["agents"])["node01"]["certificate_expires_unix_s"]
        assert end == pytest.approx(time.time() + 29 * DAY_S, abs=600)
        day = time.strftime("%F", time.localtime(end))
        assert status().count(f"the agent's certificate expires on {day}") == 1
        status("--expect", "node01", code=1)

        certs("--renew")
        assert problems() == due
        daemons.reload("node02")
        eventually(lambda: problems()[-1] == ("certificate_expiry", "node[01,03]"), "one reload")
        daemons.reload("aggregator", "node01", "node03")
        eventually(lambda: problems() == [], "the other reloads")
    finally:
        Path("go").touch()
        finish(job)
    assert_nothing_lost()


def test_a_renewed_ca_and_the_old_one_accept_each_others_certificates(daemons):
    shorten("ca", 29)
    shutil.copytree("certs", "old")
    certs("--renew")
    daemons.start_aggregator()
    daemons.start_agent("old1", "old/agent", ca="old/ca.pem")
    eventually(lambda: problems("--expect", "old1") == [("ca_expiry", "old1")], "the agent")


def test_a_certificate_that_serves_only_https_is_watched_too(daemons):
    shorten("aggregator", 29)
    daemons.start_aggregator("--ingest", "unix:ingest.sock", "--api", daemons.address)
    assert problems() == [("certificate_expiry", None)]
    certs("--renew")
    daemons.reload("aggregator")
    eventually(lambda: problems() == [], "the reload")


def test_31_days_are_no_cause_for_a_warning(daemons):
    shorten("aggregator", 31)
    daemons.start_aggregator()
    assert problems() == []


def test_a_refused_agent_is_named_with_the_cause_until_it_is_mended(daemons):
    certs("--aggregator", "127.0.0.1", folder="other")
    shorten("agent", -1)
    daemons.start_aggregator()
    daemons.start_agent("n1")
    daemons.start_agent("n2")
    daemons.start_agent("n3", "other/agent")
    daemons.start_agent("n4", "other/agent", ca="other/ca.pem")
    eventually(lambda: len(health()["refused_agents"]) == 4, "the refusals")
    rows = by("nodes", health("--expect", "n[1-4]")["problems"])
    assert rows["n[1-2]"]["detail"] == "certificate refused: certificate has expired"
    assert rows["n3"]["detail"].startswith("certificate refused: ")
    assert rows["n4"]["detail"].startswith("refusing the aggregator's certificate: ")
    assert health()["agents"] == []
    certs("--renew")
    daemons.reload("n1", "n2")
    eventually(lambda: problems("--expect", "n[1-2]") == [], "the agents")
    assert sorted(by("node", health()["refused_agents"])) == ["n3", "n4"]


def test_install_copies_all_but_the_cas_key_and_replaces_no_key_or_setting(folder):
    certs("--aggregator", "::1,head", "--install", "etc")
    installed = {path.name: path.read_text() for path in Path("etc").iterdir()}
    assert installed.pop("agentd.conf") == "aggregator = [::1]:7420\n"
    assert installed == {path.name: path.read_text() for path in Path("certs").iterdir()
                         if path.name not in ("ca.key", "aggctl.conf")}
    assert [path for path in Path("etc").glob("*.key") if path.stat().st_mode & 0o007] == []
    refusal = certs("--aggregator", "head", "--install", "etc", folder="other", status=1)
    assert "etc/aggregator.key is another key" in refusal.stderr
    assert Path("etc/ca.pem").read_text() == installed["ca.pem"]
    certs("--aggregator", "new", "--renew", "--install", "etc")
    assert Path("etc/agent.pem").read_text() == Path("certs/agent.pem").read_text()
    assert Path("etc/agent.pem").read_text() != installed["agent.pem"]
    assert "[::1]" in Path("etc/agentd.conf").read_text()
    assert "no aggregator.pem to renew" in certs("--renew", folder="empty", status=1).stderr


@pytest.fixture
def greet(site):
    """Connects a stand-in for an agent, which says what it is told to."""
    links = []

    def greet(node, ahead_s=0, spool_bytes=0, lag_s=0, lost=0):
        link = socket.socket(socket.AF_UNIX)
        links.append(link)
        link.connect("ingest.sock")
        link.sendall(wire.frame(wire.HELLO, wire.message(
            node, "test", time.time_ns() + ahead_s * wire.NS, 0, spool_bytes, lag_s * wire.NS,
            lost)))
        assert link.recv(4096)
        return link
    yield greet
    for link in links:
        link.close()


def test_each_expected_node_is_named_with_its_problem(greet):
    for number in range(1, 11):
        greet(f"node{number:04}.example.org")
    for number in (11, 12):
        greet(f"node{number:04}").close()
    greet("node0013", lag_s=90, spool_bytes=1_000_000)
    greet("node0014", lag_s=300, spool_bytes=2_000_000, ahead_s=-300)
    greet("node0015", lost=7)
    greet("NODE0016", ahead_s=-3600)
    expect = ["--expect", "node[0001-2000],node0001"]
    eventually(lambda: ("disconnected", "node[0011-0012]") in problems(*expect), "the hang-ups")
    document = health(*expect)
    assert document["expected"] == {"nodes": 2000, "well": 10}
    rows = document["problems"]
    assert [(row["problem"], row["count"], row["nodes"]) for row in rows] == [
        ("never_seen", 1984, "node[0017-2000]"), ("disconnected", 2, "node[0011-0012]"),
        ("lagging", 2, "node[0013-0014]"), ("losing_records", 1, "node0015"),
        ("clock_off", 1, "node0016")]
    assert document["started_unix_s"] == pytest.approx(time.time(), abs=600)
    assert rows[0]["detail"].endswith(
        time.strftime("%F %R", time.localtime(document["started_unix_s"])))
    assert rows[2]["detail"] == "lagging by up to 5m 00s, with 3.00 MB spooled"
    assert "7 lost" in rows[3]["detail"]
    text = status(*expect, code=1)
    assert text.startswith("10 of 2,000 expected agents") and len(text.splitlines()) == 11
    assert "1,984 nodes: node[0017-2000]\n" in text
    table = csv.DictReader(status(*expect, "--format", "csv", code=1).splitlines())
    assert [row["nodes"] for row in table] == [row["nodes"] for row in rows]
    status("--expect", "node[0001-0010]")


def test_short_names_match_full_ones_but_domains_must_agree(greet):
    greet("a1.east")
    greet("a2")
    greet("a3").close()
    greet("a3.east")
    assert problems("--expect", "a[1-3],a[1-3].east") == []
    assert problems("--expect", "a1.west,a10") == [("never_seen", "a1.west,a10")]


def test_a_bad_list_is_wrong_usage_and_no_aggregator_a_failure(folder):
    assert "--expect: the range '9-1' runs backwards" in run(
        AGGCTL, "status", "--expect", "n[9-1]", status=2).stderr
    status("--expect", "n1", code=1)


def random_host_list(chance):
    def bracket():
        starts = [chance.choice([0, 7, 97, 998]) + chance.randrange(3)
                  for _ in range(chance.randint(1, 3))]
        return "[" + ",".join(
            f"{first:0{width}}" + chance.choice(["", f"-{first + chance.randrange(5):0{width}}"])
            for first in starts for width in [chance.randint(1, 4)]) + "]"
    return ",".join("".join(chance.choice(["n", "gpu-", "r1c"]) + bracket()
                            for _ in range(chance.randint(1, 2)))
                    for _ in range(chance.randint(1, 4)))


@pytest.mark.skipif(not shutil.which("scontrol"), reason="needs Slurm")
def test_host_lists_mean_what_they_mean_to_slurm(site):
    # Without a configuration scontrol would search the network for one.
    Path("slurm.conf").write_text("ClusterName=test\nSlurmctldHost=localhost\n")

    def hosts(text):
        return run("scontrol", "show", "hostnames", text,
                   env={"SLURM_CONF": Path("slurm.conf").resolve()}).stdout.split()
    for seed in range(40):
        text = random_host_list(random.Random(seed))
        [row] = health("--expect", text)["problems"]
        known = sorted(set(hosts(text)))
        assert (row["count"], sorted(hosts(row["nodes"]))) == (len(known), known), text


@pytest.mark.parametrize("daemon, text, flags, message", [
    (AGENTD, b"node = a\r\nAggregator = head\r\n", [], "site.conf line 2: aggregator: 'head' is"),
    (AGENTD, b"aggregator = unix:a\nmax_spool = 1k\n", [], "site.conf line 2: max-spool must be"),
    (AGENTD, b"aggregator = unix:a\ndefault-max-time = 5\n", [], "line 2: default-max-time: "),
    (AGENTD, b"aggregator = unix:a\n", ["--aggregator", "head"], ": --aggregator: 'head' is"),
    (AGENTD, "aggregator = unix:a\r\n".encode("utf-16"), [], "site.conf line 1: "),
    (AGGREGATORD, b"\xef\xbb\xbfingest = 7420\n", [], "site.conf line 1: ingest: '7420' is"),
    (AGGREGATORD, b"\nmax-size = 1k\n", [], "site.conf line 2: max-size: "),
    (AGGREGATORD, b"max-size = 1G\n", ["--max-size", "1k"], ": --max-size: "),
])
def test_a_bad_setting_is_traced_to_its_line_or_flag(folder, daemon, text, flags, message):
    Path("site.conf").write_bytes(text)
    assert message in run(daemon, "--config", "site.conf", *flags, status=2).stderr
