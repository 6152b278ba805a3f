import socket
import ssl

import pytest
from pytest import approx

from harness import by, eventually, known_answers, run
from rig import NODES, PORT, link_bytes, mpirun_across


@pytest.mark.timed
def test_two_unprivileged_agents_report_payload_and_wire_bytes(cluster, mpi):
    before = {node: link_bytes(node, "eth1") for node in NODES}
    # No rank waits for its agent, so the work gives that time for its first reading of the ports.
    done = run(*mpirun_across(mpi), "-n", 2, cluster.bin / "mpiwatch", "--job", 1234,
               cluster.bin / f"known.{mpi}", "--work=300", "--messages=100", "--bytes=1000000",
               env=cluster.env)
    moved = {node: link_bytes(node, "eth1") - before[node] for node in NODES}

    report = cluster.report("1234")
    assert (report["state"], report["runs"]) == ("finished", 1)
    nodes = by("node", report["nodes"])
    for node, answer in zip(NODES, known_answers(done.stdout), strict=True):
        assert nodes[node]["sent_bytes"] == answer["sent_bytes"] == 100_000_000
        port = by("name", nodes[node]["ports"])["eth1"]
        assert (port["kind"], port["tx_bytes"]) == ("ethernet", approx(moved[node], rel=0.02))
    ethernet = by("kind", report["interconnects"])["ethernet"]
    assert ethernet["tx_bytes"] == approx(sum(moved.values()), rel=0.02)
    assert report["summary"]["interconnect"] == "ethernet"
    assert sorted(agent["node"] for agent in cluster.ask("status")["agents"]) == NODES


def test_a_node_without_its_agent_is_missing_and_not_zero(cluster):
    cluster.agents["node2"].stop()
    hook = cluster.folder / "lib/libmpiwatch.so"
    run(*mpirun_across("openmpi"), "-n", 2, "env", f"LD_PRELOAD={hook}", "MPIWATCH_JOB=1",
        cluster.bin / "known.openmpi", "--work=200", env=cluster.env)
    report = cluster.report("1", until=lambda report: report["ranks"][0]["state"] == "finished")
    assert any("1 of 2 ranks reported" in note for note in report["notes"])
    assert report["summary"]["compute_s"] == report["ranks"][0]["compute_s"]


@pytest.mark.parametrize("version, certified, admitted", [
    (ssl.TLSVersion.TLSv1_3, True, True),
    (ssl.TLSVersion.TLSv1_3, False, False),
    (ssl.TLSVersion.TLSv1_2, True, False),
])
def test_the_link_takes_only_tls_1_3_with_a_certificate(cluster, version, certified, admitted):
    eventually(lambda: len(cluster.ask("status")["agents"]) == 2, "the agents")
    context = ssl.create_default_context(cafile="certs/ca.pem")
    context.maximum_version = version
    if certified:
        context.load_cert_chain("certs/agent.pem", "certs/agent.key")
    # An admitted peer is left waiting for its first frame; any other gets an alert.
    with pytest.raises(TimeoutError if admitted else ssl.SSLError):
        with socket.create_connection(("node1", PORT)) as plain:
            with context.wrap_socket(plain, server_hostname="node1") as link:
                link.settimeout(1 if admitted else 60)
                link.recv(1)
