"""Makes the rig's eth1 pass for InfiniBand, and shapes and loads the rig's links."""

import shutil
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

from harness import PATIENCE_S, run, start
from rig import NODES, on

# Each node has a /run of its own, so this one path gives each its own tree.
SYSFS = "/run/fabric"
PORT_NAME = "mlx5_0:1"
PORT = "class/infiniband/mlx5_0/ports/1"
GUID = "0c42:a103:0065:1a2c"
FOLLOW_S = 0.004
QUIET_COUNTERS = ["symbol_error", "port_rcv_errors", "port_xmit_discards", "link_downed",
                  "link_error_recovery", "port_xmit_wait"]


def path_on(node, path):
    return Path(f"/proc/{on(node)[2]}/root{path}")


def replace(file, value):
    """A reader sees the old value or the new, as in sysfs."""
    draft = file.with_name(".draft")
    draft.write_text(f"{value}\n")
    draft.chmod(0o644)
    draft.replace(file)


def plant(node, infiniband_gbit, ethernet_gbit, ipoib):
    files = {f"{PORT}/state": "4: ACTIVE", f"{PORT}/link_layer": "InfiniBand",
             f"{PORT}/rate": f"{infiniband_gbit:g} Gb/sec (4X EDR)",
             f"{PORT}/gids/0": f"fe80:0000:0000:0000:{GUID}",
             **{f"{PORT}/counters/{name}": 0 for name in QUIET_COUNTERS}}
    netdevs = {"eth0": (1, ethernet_gbit)}
    if ipoib:
        netdevs["ib0"] = (32, infiniband_gbit)
        address = bytes.fromhex("00001049fe80000000000000" + GUID.replace(":", ""))
        files |= {"class/net/ib0/address": address.hex(":"),
                  "class/net/ib0/statistics/tx_errors": 0, "class/net/ib0/statistics/rx_errors": 0}
    for name, (link_type, gbit) in netdevs.items():
        attributes = {"type": link_type, "operstate": "up", "speed": round(gbit * 1000),
                      "device/vendor": "0x15b3"}
        files |= {f"class/net/{name}/{key}": value for key, value in attributes.items()}
    tree = path_on(node, SYSFS)
    for name, value in files.items():
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        replace(tree / name, value)
    run("chmod", "-R", "a+rX", tree)
    (tree / "class/net/eth0/statistics").symlink_to("/sys/class/net/eth0/statistics")


class Mirror:
    """Copies one direction of a node's eth1 into its tree."""

    def __init__(self, node, direction, ipoib):
        tree = path_on(node, SYSFS)
        counter = {"tx": "port_xmit_data", "rx": "port_rcv_data"}[direction]
        self.source = path_on(node, f"/sys/class/net/eth1/statistics/{direction}_bytes")
        self.units = {tree / PORT / "counters" / counter: 4}
        if ipoib:
            self.units[tree / f"class/net/ib0/statistics/{direction}_bytes"] = 1
        self.copied = None
        self.copy()

    def copy(self):
        count = int(self.source.read_text())
        if count != self.copied:
            for file, unit in self.units.items():
                replace(file, count // unit)
        self.copied = count


def follow(mirrors, stopping):
    while not stopping.wait(FOLLOW_S):
        for mirror in mirrors:
            mirror.copy()


@contextmanager
def fabric(infiniband_gbit=100, ethernet_gbit=10, ipoib=False):
    """Gives SYSFS, where eth0 is Ethernet and eth1 is the port mlx5_0:1, under ib0 if `ipoib`."""
    with ExitStack() as undo:
        for node in NODES:
            undo.callback(shutil.rmtree, path_on(node, SYSFS))
            plant(node, infiniband_gbit, ethernet_gbit, ipoib)
        mirrors = [Mirror(node, direction, ipoib) for node in NODES for direction in ("tx", "rx")]
        stopping = threading.Event()
        follower = undo.enter_context(ThreadPoolExecutor(1)).submit(follow, mirrors, stopping)
        undo.callback(follower.result)
        undo.callback(stopping.set)
        yield SYSFS


def watch_fabric(cluster):
    """Restarts a cluster's agents on SYSFS."""
    for agent in cluster.agents.values():
        agent.stop()
        agent.command += ["--sysfs", SYSFS]
        agent.start()


@contextmanager
def shaped(link, mbit, nodes=NODES):
    """Holds what each node sends on `link` to `mbit` megabits a second."""
    with ExitStack() as undo:
        for node in nodes:
            run(*on(node), "tc", "qdisc", "add", "dev", link, "root", "tbf",
                "rate", f"{mbit}mbit", "burst", "256kb", "latency", "100ms")
            undo.callback(run, *on(node), "tc", "qdisc", "del", "dev", link, "root")
        yield


SINK = """
import socket, sys
with socket.create_server((sys.argv[1], 0)) as server:
    print(server.getsockname()[1], flush=True)
    link, _ = server.accept()
    while link.recv(1 << 20):
        pass
"""
SOURCE = """
import socket, sys, time
address, port, bytes_per_s, seconds = sys.argv[1], *map(int, sys.argv[2:])
with socket.create_connection((address, port)) as link:
    print(flush=True)
    began = time.monotonic()
    for step in range(1, 50 * seconds):
        link.sendall(bytes(bytes_per_s // 50))
        time.sleep(max(0, began + step / 50 - time.monotonic()))
"""


@contextmanager
def unrelated_traffic(link, mbit):
    """A steady TCP stream between the nodes in each direction, for PATIENCE_S at most."""
    with ExitStack() as undo:
        def launch(node, script, *arguments):
            process = start(*on(node), sys.executable, "-c", script, *arguments)
            undo.callback(process.communicate)
            undo.callback(process.kill)
            line = process.stdout.readline()
            assert line, process.stderr.read()
            return line.strip()

        for sender, receiver in (NODES, NODES[::-1]):
            address = f"10.77.{link.removeprefix('eth')}.{receiver.removeprefix('node')}"
            port = launch(receiver, SINK, address)
            launch(sender, SOURCE, address, port, round(mbit * 1e6 / 8), PATIENCE_S)
        yield
