"""aggctl certs, checked with the openssl command."""

import time

import pytest

from harness import AGGCTL, aggctl_json, by, finish, run, start

pytestmark = pytest.mark.sanitized

HOSTS = "head.example.org, 10.0.0.1,[fd00::1]"


def certs(*arguments, **options):
    return run(AGGCTL, "certs", "--dir", "tls", *arguments, **options)


def verifies(stem, purpose, *checks):
    return run("openssl", "verify", "-x509_strict", "-CAfile", "tls/ca.pem", "-purpose", purpose,
               *checks, f"tls/{stem}.pem", status=None).returncode == 0


def contents(folder):
    return {path.name: path.read_bytes() for path in (folder / "tls").iterdir()}


def changed(before, after):
    return {name for name in {*before, *after} if before.get(name) != after.get(name)}


def test_each_certificate_serves_its_own_side_only(folder):
    said = certs("--aggregator", HOSTS, umask=0).stdout
    assert verifies("aggregator", "sslserver", "-verify_hostname", "head.example.org")
    assert verifies("aggregator", "sslserver", "-verify_ip", "10.0.0.1")
    assert verifies("aggregator", "sslserver", "-verify_ip", "fd00::1")
    assert verifies("agent", "sslclient", "-attime", int(time.time()) - 3600)
    assert not verifies("aggregator", "sslserver", "-verify_hostname", "other.example.org")
    assert not verifies("aggregator", "sslclient") and not verifies("agent", "sslserver")
    assert len(contents(folder)) == 7
    assert contents(folder)["aggctl.conf"] == b"server = https://head.example.org:7421\n"
    for stem in ("ca", "aggregator", "agent"):
        assert (folder / f"tls/{stem}.key").stat().st_mode & 0o777 == 0o600
        assert "P-256" in run("openssl", "pkey", "-in", f"tls/{stem}.key", "-text").stdout
        assert (run("openssl", "pkey", "-in", f"tls/{stem}.key", "-pubout").stdout
                == run("openssl", "x509", "-in", f"tls/{stem}.pem", "-noout", "-pubkey").stdout)
        assert f"/etc/mpiwatch/{stem}.pem" in said
    assert "/etc/mpiwatch/ca.key" not in said


def test_only_what_was_asked_for_changes(folder):
    certs("--aggregator", HOSTS)
    first = contents(folder)
    certs("--aggregator", HOSTS)
    assert "--renew" in certs("--aggregator", "new", "--agent", "node7", status=1).stderr
    assert contents(folder) == first

    files = by("file", aggctl_json("certs", "--dir", "tls", "--agent", "node7")["files"])
    assert files["node7.key"] == {"file": "node7.key", "state": "new", "machine": "node7",
                                  "path": "/etc/mpiwatch/agent.key"}
    second = contents(folder)
    assert changed(first, second) == {"node7.pem", "node7.key"}
    assert verifies("node7", "sslclient")

    certs("--aggregator", "new", "--renew")
    assert changed(second, contents(folder)) == {"aggregator.pem", "agent.pem"}
    assert verifies("aggregator", "sslserver", "-verify_hostname", "new")


@pytest.mark.parametrize("damage", ["rm tls/ca.key", "echo x >tls/ca.key", "echo x >tls/ca.pem",
                                    "cp tls/agent.key tls/ca.key"])
def test_a_damaged_ca_is_left_alone(folder, damage):
    certs("--aggregator", HOSTS)
    run("sh", "-c", damage)
    before = contents(folder)
    assert "restore" in certs("--aggregator", HOSTS, "--renew", status=1).stderr
    assert contents(folder) == before


def test_a_lost_ca_certificate_is_made_again_from_its_key(folder):
    certs("--aggregator", HOSTS)
    before = contents(folder)
    (folder / "tls/ca.pem").unlink()
    certs("--aggregator", HOSTS)
    assert changed(before, contents(folder)) == {"ca.pem"}
    assert verifies("agent", "sslclient")


def test_several_at_once_share_one_ca(folder):
    nodes = [f"node{number}" for number in range(4)]
    for process in [start(AGGCTL, "certs", "--dir", "tls", "--agent", node) for node in nodes]:
        finish(process)
    assert all(verifies(node, "sslclient") for node in nodes)


@pytest.mark.parametrize("arguments, advice", [
    ([], "--aggregator HOST"),
    (["--aggregator", "head:7070"], "leave out the port"),
    (["--aggregator", "a,,b"], "not a host name"),
    (["--aggregator", "10.0.0.256"], "not a host name"),
    (["--agent", "../node"], "not a host name"),
    (["--agent", "a,b"], "one node"),
    (["--agent", "CA"], "taken"),
])
def test_wrong_usage_makes_nothing(folder, arguments, advice):
    assert advice in certs(*arguments, status=2).stderr
    assert not any(folder.iterdir())
