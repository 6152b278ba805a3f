"""One MPMD job, over a fast link that passes for InfiniBand and over a slow Ethernet one."""

import shutil
import signal
from collections import namedtuple

import pytest
from pytest import approx

from fabric import SYSFS, fabric, shaped, unrelated_traffic, watch_fabric
from harness import AGGCTL, aggctl_json, compared, finish, known_answers, run, start
from rig import NODES, User, link_bytes, mpirun_across

LINKS = {"infiniband": "eth1", "ethernet": "eth0"}
HOSTS = [f"{node}:2" for node in NODES]
PROGRAMS = {"ocean": 2, "air": 1, "ice": 1}
ROUND = ["--work=30", "--messages=4", "--bytes=250000"]

# What the kernel and the program counted, over the whole job.
Truth = namedtuple("Truth", "link_bytes wall_s sent_bytes")


@pytest.fixture
def links():
    with fabric(), shaped("eth0", 80):
        yield


@pytest.fixture
def networks(cluster, links):
    watch_fabric(cluster)
    return cluster


@pytest.fixture
def user(folder, links):
    user = User(folder, clean_env=True)
    yield user
    user.signal_all(signal.SIGKILL)


def programs(folder, prefix, rounds):
    """Ranks 0 and 1 are on node1, so two of the ring's four hops cross the link."""
    words = []
    for name, ranks in PROGRAMS.items():
        shutil.copy(folder / "known.openmpi", folder / name)
        words += [":", "-n", ranks, *prefix, folder / name, f"--rounds={rounds}", *ROUND]
    return words[1:]


def truth_of(kind, start_job):
    before = {node: link_bytes(node, LINKS[kind]) for node in NODES}
    answers = known_answers(finish(start_job()).stdout)
    moved = {node: link_bytes(node, LINKS[kind]) - before[node] for node in NODES}
    return Truth(moved, max(answer["wall_s"] for answer in answers),
                 sum(answer["sent_bytes"] for answer in answers))


def launch(cluster, kind, rounds):
    command = [*mpirun_across("openmpi", LINKS[kind], HOSTS),
               *programs(cluster.bin, [cluster.bin / "mpiwatch", "--job", kind], rounds)]
    truth = truth_of(kind, lambda: start(*command, env=cluster.env))
    assert not [note for note in cluster.report(kind)["notes"] if "Ignored" in note]
    return truth


def launch_without_daemons(user, kind, rounds, *options):
    prefix = ["-x", f"MPIWATCH_SYSFS={SYSFS}", user.mpiwatch, "--dir", kind, "--job", kind]
    command = [*user.mpirun("openmpi", HOSTS, LINKS[kind]),
               *programs(user.bin, [*prefix, *options], rounds)]
    return truth_of(kind, lambda: user.start(*command))


def explained_by_communication(*arguments):
    print(run(AGGCTL, "compare", *arguments).stdout)
    comparison = aggctl_json("compare", *arguments)
    [change] = comparison["changes"]
    assert change["cause"] == "communication" and "; communication" in change["verdict"]
    assert change["time_ratio"] > 1
    return comparison, change


def check_wire_throughput(comparison, side, kind, bytes_per_s):
    assert comparison["sides"][side]["interconnect"] == kind
    total = compared(comparison, "interconnects", "tx_bytes_per_s", kind)[side]
    assert total == approx(sum(bytes_per_s.values()), rel=0.05)
    for node in NODES:
        rates = compared(comparison, "node_interconnects", "tx_bytes_per_s", node, kind)
        assert rates[side] == approx(bytes_per_s[node], rel=0.05)


@pytest.mark.alone
def test_whole_runs(networks):
    truths = {kind: launch(networks, kind, 80) for kind in LINKS}
    comparison, change = explained_by_communication(*LINKS, "--server", f"unix:{networks.api}")

    assert change["verdict"].startswith("ethernet took")
    assert "as long as infiniband;" in change["verdict"]
    assert change["time_ratio"] == approx(
        truths["ethernet"].wall_s / truths["infiniband"].wall_s, rel=0.05)
    for side, (kind, truth) in enumerate(truths.items()):
        check_wire_throughput(comparison, side, kind, {
            node: moved / truth.wall_s for node, moved in truth.link_bytes.items()})
    for name, ranks in PROGRAMS.items():
        assert compared(comparison, "programs", "ranks", name) == [ranks, ranks]
    assert compared(comparison, "program_peers", "bytes", "ocean", "air") == [80_000_000] * 2
    assert {"name": "OMPI_MCA_btl_tcp_if_include", "values": ["eth1", "eth0"]} in (
        comparison["settings"])


@pytest.mark.alone
def test_runs_capped_by_time_without_root_or_daemons(user):
    truths = {kind: launch_without_daemons(user, kind, 75, "--max-time", "2s") for kind in LINKS}
    comparison, change = explained_by_communication(*(user.home / kind for kind in LINKS))

    assert [(side["state"], side["coverage"]["cap"]) for side in comparison["sides"]] == [
        ("finished", "time")] * 2
    assert not [note for note in comparison["notes"] if "Ignored" in note]
    assert change["verdict"].startswith("infiniband did")
    assert any(f"{words} ethernet" in change["verdict"] for words in ("work of", "a second as"))
    walls_s = compared(comparison, "summary", "wall_s")
    payloads = compared(comparison, "summary", "sent_bytes")
    assert walls_s == approx([2, 2], rel=0.1)
    assert change["work_ratio"] == approx(payloads[1] / payloads[0], rel=0.15)
    for side, (kind, truth) in enumerate(truths.items()):
        # Every round is alike, so the window has the same share of the link's bytes as of the
        # payload, however the pace varied.
        share = payloads[side] / truth.sent_bytes
        assert share < 1
        check_wire_throughput(comparison, side, kind, {
            node: moved * share / walls_s[side] for node, moved in truth.link_bytes.items()})


@pytest.mark.alone
def test_unrelated_traffic_on_the_other_link_misleads_nobody(networks):
    with unrelated_traffic("eth0", 60):
        launch(networks, "infiniband", 20)
    with unrelated_traffic("eth1", 400):
        launch(networks, "ethernet", 20)
    comparison, _ = explained_by_communication(*LINKS, "--server", f"unix:{networks.api}")

    wire = {kind: compared(comparison, "interconnects", "tx_bytes", kind) for kind in LINKS}
    assert wire["infiniband"][1] > wire["ethernet"][1]
    for side, kind in zip(comparison["sides"], LINKS, strict=True):
        assert side["interconnect"] in (kind, None)
