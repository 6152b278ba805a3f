"""SIGHUP: new certificates and limits are taken up, and a bad reload changes nothing."""

import shutil
import socket
import ssl
from pathlib import Path

import pytest

from aggregatord import reload
from harness import (AGENTD, AGGCTL, AGGREGATORD, Daemon, aggctl_json, eventually, run, serves,
                     spare_port)

pytestmark = pytest.mark.sanitized


def install_certificates(source, names):
    for name in names:
        shutil.copy(Path(source) / name, name)


@pytest.fixture
def port():
    return spare_port()


@pytest.fixture
def aggregator(folder, port):
    for authority in ("old", "new"):
        run(AGGCTL, "certs", "--dir", authority, "--aggregator", "127.0.0.1")
    Path("aggregator.conf").write_text("tls-ca = old/ca.pem\n")
    install_certificates("old", ["aggregator.pem", "aggregator.key"])
    daemon = Daemon([AGGREGATORD, "--config", "aggregator.conf", "--db", "runs.db",
                     "--ingest", f"127.0.0.1:{port}", "--api", "unix:api.sock",
                     "--tls-cert", "aggregator.pem", "--tls-key", "aggregator.key"],
                    "aggregator.log", lambda: serves("api.sock"))
    yield daemon.start()
    daemon.stop()


def status():
    return aggctl_json("status", "--server", "unix:api.sock")


def serves_certificate_of(authority, port):
    context = ssl.create_default_context(cafile=f"{authority}/ca.pem")
    with socket.create_connection(("127.0.0.1", port)) as plain:
        try:
            context.wrap_socket(plain, server_hostname="127.0.0.1").close()
        except ssl.SSLCertVerificationError:
            return False
    return True


def test_the_aggregator_takes_a_new_certificate_only_with_its_key(aggregator, port):
    install_certificates("new", ["aggregator.pem"])
    assert "the old settings stay: cannot use aggregator.key" in reload(aggregator)
    assert serves_certificate_of("old", port)
    install_certificates("new", ["aggregator.key"])
    assert "reloaded" in reload(aggregator)
    assert serves_certificate_of("new", port) and not serves_certificate_of("old", port)


def test_the_aggregator_takes_a_new_budget_only_from_a_sound_file(aggregator):
    default = status()["retention"]["max_bytes"]
    Path("aggregator.conf").write_text("tls-ca = old/ca.pem\nmax-size = 50M\nmax-age = 3\n")
    assert "aggregator.conf line 3: max-age: '3' needs a unit" in reload(aggregator)
    assert status()["retention"]["max_bytes"] == default
    Path("aggregator.conf").write_text("tls-ca = old/ca.pem\nmax-size = 50M\n")
    reload(aggregator)
    eventually(lambda: status()["retention"]["max_bytes"] == 50_000_000, "the new budget")


def test_an_agent_gets_through_once_its_certificate_is_mended(aggregator, port):
    files = ["ca.pem", "agent.pem", "agent.key"]
    install_certificates("new", files)
    Path("agent.conf").write_text("node = first\n")
    agent = Daemon([AGENTD, "--config", "agent.conf", "--socket", "agent.sock", "--spool", "spool",
                    "--aggregator", f"127.0.0.1:{port}", "--tls-ca", "ca.pem",
                    "--tls-cert", "agent.pem", "--tls-key", "agent.key"],
                   "agent.log", lambda: serves("agent.sock", socket.SOCK_SEQPACKET)).start()
    try:
        eventually(lambda: "TLS" in agent.log.read_text(), "the refusal")
        install_certificates("old", files)
        Path("agent.conf").write_text("node = second\n")
        assert "'node' has changed, which takes effect at the next restart" in reload(agent)
        assert eventually(lambda: status()["agents"], "the agent")[0]["node"] == "first"
    finally:
        agent.stop()
