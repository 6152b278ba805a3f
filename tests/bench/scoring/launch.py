"""Starts ranks on one node or on the rig's, and shapes the links between those."""

import contextlib
import json
import os
import signal
import subprocess
import sys
from pathlib import Path
from typing import Iterator, Optional, Sequence

import harness

RIG = harness.ROOT / "tests/rig"
PATIENCE_S = 600


class Failed(Exception):
    """A command gave no result."""


def has_cluster() -> bool:
    return "CLUSTER_DIR" in os.environ


def enter_cluster(nodes: int) -> None:
    """Starts this command again on the first node, where the machine allows that."""
    cluster = str(RIG / "cluster")
    if nodes > 1 and not has_cluster() and os.geteuid() == 0:
        if harness.run(cluster, 1, "true", status=None).returncode == 0:
            os.execv(cluster, [cluster, str(nodes), sys.executable, "-B", *sys.argv])


def node_name(index: int) -> str:
    return f"node{index + 1}"


def mpirun(ranks: int, nodes: int, yields: bool, bind: bool = False) -> list[str]:
    """Ranks fill the nodes in order. Messages between nodes go over eth1."""
    settings = {"mpi_yield_when_idle": str(int(yields))}
    placement = ["--bind-to", "core" if bind and nodes == 1 else "none", "-n", str(ranks)]
    if nodes > 1:
        settings |= {"plm_rsh_agent": str(RIG / "on"), "btl": "self,vader,tcp", "rtc": "^hwloc",
                     "osc": "pt2pt", "btl_tcp_if_include": "eth1", "oob_tcp_if_include": "eth0"}
        placement += ["-H", ",".join(f"{node_name(n)}:{ranks // nodes}" for n in range(nodes))]
    return ["mpirun.openmpi", *placement,
            *(word for name, value in settings.items() for word in ("--mca", name, value))]


def output_of(command: Sequence[object], folder: Optional[Path] = None,
              patience_s: float = PATIENCE_S) -> str:
    process = harness.start(*command, cwd=folder)
    try:
        output, errors = process.communicate(timeout=patience_s)
    except subprocess.TimeoutExpired:
        raise Failed(f"no end after {patience_s:g} s") from None
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGTERM)
            process.communicate()
    if process.returncode != 0:
        raise Failed(f"{Path(str(command[0])).name} gave {process.returncode}: "
                     + " ".join((errors or output).split())[:400])
    return output


def traced(results: Path) -> list[object]:
    return [harness.AGGCTL, "run", "--trace", "--dir", results, "--"]


def qdisc(node: int, *words: object) -> str:
    return output_of([RIG / "on", node_name(node), "tc", "-s", "-j", "qdisc", *words])


@contextlib.contextmanager
def shaped(nodes: Sequence[int], mbit: int) -> Iterator[None]:
    """Limits what these nodes send. The queue is long enough to drop nothing."""
    with contextlib.ExitStack() as undo:
        for node in nodes:
            qdisc(node, f"add dev eth1 root tbf rate {mbit}mbit burst 32kb limit 32mb")
            undo.callback(qdisc, node, "del dev eth1 root")
        yield


def shaped_bytes(node: int) -> int:
    return json.loads(qdisc(node, "show dev eth1"))[0]["bytes"]
