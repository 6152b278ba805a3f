"""Two nodes made of namespaces, with the daemons on them as ordinary users."""

import contextlib
import os
import shutil
import socket
from pathlib import Path

from harness import BUILD, PROGRAMS, ROOT, Daemon, Site, run, serves, start

ON = ROOT / "tests/rig/on"
NODES = ["node1", "node2"]
AGGREGATOR_UID, AGENT_UID, USER_UID = 61001, 61002, 61003
PORT = 7420
# Each node has a /run of its own.
AGENT_SOCKET = "/run/mpiwatch/agent.sock"


def on(node):
    """A command prefix. Unlike rig/on it passes the words as they are."""
    pid = (Path(os.environ["CLUSTER_DIR"]) / f"{node}.pid").read_text().strip()
    return ["nsenter", "-t", pid, "-n", "-u", "-m", "-i", f"--wdns={os.getcwd()}"]


def as_user(uid):
    return ["setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups"]


def mpirun_across(mpi, link="eth1", hosts=NODES):
    """Launches over eth0, with the messages on `link`."""
    if mpi == "mpich":
        return ["mpiexec.mpich", "-launcher", "ssh", "-launcher-exec", ON, "-iface", "eth0",
                "-genv", "UCX_TLS", "tcp,self", "-genv", "UCX_NET_DEVICES", link,
                "-genv", "KNOWN_SETTLE_MS", "200", "-hosts", ",".join(hosts)]
    settings = {"plm_rsh_agent": ON, "btl": "self,vader,tcp", "rtc": "^hwloc",
                "btl_tcp_if_include": link, "oob_tcp_if_include": "eth0"}
    return ["env", "-u", "OMPI_MCA_btl", "mpirun.openmpi", "--bind-to", "none",
            "-H", ",".join(hosts),
            *(word for name, value in settings.items() for word in ("--mca", name, value))]


def link_bytes(node, link, direction="tx"):
    return int(run(*on(node), "cat", f"/sys/class/net/{link}/statistics/{direction}_bytes").stdout)


def install(folder):
    """A copy that other users can run, wherever the checkout is."""
    for name in ("bin", "lib"):
        shutil.copytree(BUILD / name, folder / name)
    for mpi in ("openmpi", "mpich"):
        shutil.copy(PROGRAMS / mpi / "known", folder / "bin" / f"known.{mpi}")
    run("chmod", "-R", "a+rX", folder)
    return folder / "bin"


class Cluster(Site):
    """The aggregator on node1, and an agent on each node that reaches it by TLS over eth0."""

    def __init__(self, folder):
        super().__init__(folder)
        self.bin = install(self.folder)
        run(self.bin / "aggctl", "certs", "--dir", "certs", "--aggregator", "node1")
        home = self.home("aggregator", AGGREGATOR_UID, "aggregator")
        self.api = home / "api.sock"
        self.aggregator = Daemon(
            [*as_user(AGGREGATOR_UID), self.bin / "mpiwatch-aggregatord", "--db", home / "runs.db",
             "--ingest", f"node1:{PORT}", "--api", f"unix:{self.api}", "--config", home / "conf"],
            self.folder / "aggregator.log", lambda: serves(self.api))
        self.agents = {node: self.agent_on(node) for node in NODES}
        self.env = {"MPIWATCH_SOCKET": AGENT_SOCKET, "MPIWATCH_SERVER": f"unix:{self.api}"}

    def home(self, name, uid, role):
        home = self.folder / name
        home.mkdir()
        files = {"ca": "ca.pem", "cert": f"{role}.pem", "key": f"{role}.key"}
        for file in files.values():
            shutil.copy(self.folder / "certs" / file, home)
        (home / "conf").write_text("".join(f"tls-{key} = {home / file}\n"
                                           for key, file in files.items()))
        run("chown", "-R", uid, home)
        return home

    def agent_on(self, node):
        home = self.home(node, AGENT_UID, "agent")
        run(*on(node), "install", "-d", "-o", AGENT_UID, "/run/mpiwatch")
        path = f"/proc/{on(node)[2]}/root{AGENT_SOCKET}"
        return Daemon(
            [*on(node), *as_user(AGENT_UID), self.bin / "mpiwatch-agentd", "--spool",
             home / "spool", "--aggregator", f"node1:{PORT}", "--config", home / "conf"],
            self.folder / f"{node}.log", lambda: serves(path, socket.SOCK_SEQPACKET))

    def start(self):
        for daemon in [self.aggregator, *self.agents.values()]:
            daemon.start()

    def stop(self):
        for daemon in [*self.agents.values(), self.aggregator]:
            daemon.stop()


class User:
    """An ordinary user's own installation, on no PATH, and a working folder that nodes share."""

    def __init__(self, folder, clean_env):
        self.bin = install(folder)
        self.mpiwatch, self.aggctl = self.bin / "mpiwatch", self.bin / "aggctl"
        self.ssh = shutil.copy(ON, self.bin)
        self.home = folder / "home"
        self.home.mkdir()
        os.chown(self.home, USER_UID, USER_UID)
        self.env = {"HOME": self.home, "TMPDIR": self.home,
                    "CLUSTER_CLEAN_ENV": "1" if clean_env else ""}
        # What rig/on needs to enter a node. None of it overrides a file's permissions or a quota.
        powers = "+sys_admin,+sys_chroot,+sys_ptrace"
        self.login = [*as_user(USER_UID), f"--inh-caps={powers}", f"--ambient-caps={powers}"]

    def mpirun(self, mpi, hosts=NODES, link="eth1"):
        return [self.ssh if word == ON else word for word in mpirun_across(mpi, link, hosts)]

    def start(self, *command, **options):
        return start(*self.login, *command, env=self.env, cwd=self.home, **options)

    def processes(self):
        """All that this user has started, on any node: nothing else in the rig has its uid."""
        return [int(pid) for pid in run("pgrep", "-u", USER_UID, "-r", "D,R,S,T",
                                        status=None).stdout.split()]

    def signal_all(self, number):
        for pid in self.processes():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)
