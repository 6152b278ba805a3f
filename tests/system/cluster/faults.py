"""One round of the fault test: a job on two nodes, daemons of its own, and what befalls them.

Rounds share the rig's nodes and run in threads, so each has its own port, folder and disks.
"""

import contextlib
import glob
import json
import os
import random
import signal
import socket
import time
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import wire
from harness import Daemon, eventually, finish, pass_silence, run, serves, start
from rig import NODES, PORT, mpirun_across, on

RANKS = {"node1": {0, 1}, "node2": {2, 3}}
ADDRESSES = {"node1": "10.77.0.1", "node2": "10.77.0.2"}
HEAD = "head"
SKEW_S = 300
SLOW_S = 35
JOB_ENDS_WITHIN_S = 0.5  # or else later steps wait for it
NEW_LIFE = "(started)\n"
FAKETIME = "/usr/lib/*/faketime/libfaketimeMT.so.1"


class Member(Daemon):
    """A daemon with a small disk and a wall clock of its own. Faults may overlap, so each state
    lasts for as long as any fault holds it."""

    def __init__(self, folder, node, command, ready):
        self.folder, self.node, self.holds = folder, node, Counter()
        (folder / "disk").mkdir(parents=True)
        run(*on(node), "mount", "-t", "tmpfs", "-o", "size=16m", "disk", folder / "disk")
        self.disk = Path(f"/proc/{on(node)[2]}/root{folder}/disk")
        self.set_clock(0)
        [faketime] = glob.glob(FAKETIME)
        super().__init__(
            [*on(node), "env", f"LD_PRELOAD={faketime}", f"FAKETIME_TIMESTAMP_FILE={folder}/clock",
             "FAKETIME_NO_CACHE=1", "FAKETIME_DONT_FAKE_MONOTONIC=1", "NO_FAKE_STAT=1",
             "FAKETIME_FORCE_MONOTONIC_FIX=0", "ASAN_OPTIONS=verify_asan_link_order=0",
             *command, "--config", os.devnull], folder / "log", ready)

    def start(self):
        with self.log.open("a") as log:
            log.write(NEW_LIFE)
        return super().start()

    def set_clock(self, ahead_s):
        self.ahead_s = ahead_s
        (self.folder / "clock.new").write_text(f"{ahead_s:+}\n")
        (self.folder / "clock.new").rename(self.folder / "clock")

    def hold(self, state, change):
        self.holds[state] += change
        if self.holds["dead"] and self.process:
            self.kill()
        if not self.holds["dead"] and not self.process:
            self.start()
        if self.process:
            self.process.send_signal(signal.SIGSTOP if self.holds["stopped"] else signal.SIGCONT)
        if not self.holds["full"]:
            (self.disk / "hog").unlink(missing_ok=True)
            return
        with contextlib.suppress(OSError), open(self.disk / "hog", "ab", buffering=0) as hog:
            while True:
                hog.write(bytes(2**20))

    def spooled(self):
        return sorted(self.disk.glob("spool/*.mpw"))

    def remove(self):
        if self.process:
            self.kill()
        run(*on(self.node), "umount", self.folder / "disk")


class Round:
    def __init__(self, seed, slot, folder, binaries, certificates):
        self.seed, self.folder, self.bin, self.port = seed, folder, binaries, PORT + 1 + slot
        self.chance = random.Random(seed)
        self.api, self.database = folder / "api.sock", folder / HEAD / "disk/runs.db"
        self.certificates = certificates
        self.members, self.rules, self.job = {}, Counter(), None
        self.ending = self.has_torn = False
        self.exposed = set()  # ranks whose agent was dead at some time since the job began to end
        self.spooled_ends = set()  # ranks whose last counts a dead agent left in a sound file

    def tls(self, role):
        folder = self.certificates
        return ["--tls-ca", folder / "ca.pem", "--tls-cert", folder / f"{role}.pem",
                "--tls-key", folder / f"{role}.key"]

    def add_agent(self, node):
        home, path = self.folder / node, f"/run/round{self.seed}.sock"
        self.members[node] = Member(
            home, node, [self.bin / "mpiwatch-agentd", "--socket", path, "--spool",
                         home / "disk/spool", "--aggregator", f"node1:{self.port}",
                         *self.tls("agent")],
            lambda: serves(f"/proc/{on(node)[2]}/root{path}", socket.SOCK_SEQPACKET))

    def set_up(self):
        self.members[HEAD] = Member(
            self.folder / HEAD, "node1",
            [self.bin / "mpiwatch-aggregatord", "--db", self.database, "--api", f"unix:{self.api}",
             "--ingest", f"node1:{self.port}", *self.tls("aggregator")], lambda: serves(self.api))
        for node in NODES:
            self.add_agent(node)

    def tear_down(self):
        (self.folder / "end").touch()
        for member in self.members.values():
            member.remove()
        if self.rules.total():
            self.rules.clear()
            self.load_rules()
        if self.job and self.job.returncode is None:
            finish(self.job, status=None)

    def load_rules(self):
        """In node1's network namespace, where the tests and the aggregators run."""
        chains = {"input": "", "output": ""}
        for chain, rule in +self.rules:
            chains[chain] += rule + "\n"
        table = f"table ip port{self.port}"
        body = "".join(f"chain {name} {{\ntype filter hook {name} priority 0\n{rules}}}\n"
                       for name, rules in chains.items())
        script = self.folder / "rules"
        script.write_text(f"{table}\ndelete {table}\n{table} {{\n{body}}}\n")
        run("nft", "-f", script)

    def filter(self, node, change, to_head=None, from_head=None):
        for chain, ends, verdict in (("input", "ip saddr {} tcp dport {}", to_head),
                                     ("output", "ip daddr {} tcp sport {}", from_head)):
            if verdict:
                self.rules[chain, f"{ends.format(ADDRESSES[node], self.port)} {verdict}"] += change
        self.load_rules()

    def hold(self, name, state, change):
        self.members[name].hold(state, change)
        self.note_dead_agents()

    def note_dead_agents(self):
        for node in NODES:
            if self.ending and not self.members[node].process:
                self.exposed |= RANKS[node]
                for path in self.members[node].spooled():
                    self.spooled_ends |= wire.finished_ranks(path.read_bytes())

    def tear(self, node):
        """Cuts one file short or spoils one byte, as a power cut might."""
        files = [path for path in self.members[node].spooled() if path.stat().st_size]
        if not files:
            return
        path = self.chance.choice(files[-3:])
        self.has_torn = True
        data = bytearray(path.read_bytes())
        self.spooled_ends -= wire.finished_ranks(data)
        at = self.chance.randrange(len(data))
        data[at] ^= 0x55
        with path.open("r+b") as file:
            file.write(data)
            file.truncate(self.chance.choice([at, len(data)]))

    def launch(self):
        self.job = start_job(self.folder, self.bin, f"LD_PRELOAD={self.bin}/../lib/libmpiwatch.so",
                             f"MPIWATCH_SOCKET=/run/round{self.seed}.sock", "MPIWATCH_JOB=1")
        eventually(lambda: len(list(self.folder.glob("began.*"))) == 4, "the job to begin")

    def end_job(self):
        self.ending = True
        self.note_dead_agents()
        (self.folder / "end").touch()

    def play(self, steps):
        """Steps before time 0 precede the job."""
        for member in self.members.values():
            member.holds["dead"] += 1
        for _, action, *arguments in (step for step in steps if step[0] < 0):
            action(self, *arguments)
        for name in self.members:
            self.hold(name, "dead", -1)
        self.launched_s = time.monotonic()
        self.launch()
        clock_s = 0
        for at_s, action, *arguments in (step for step in steps if step[0] >= 0):
            time.sleep(at_s - clock_s)
            clock_s = at_s
            action(self, *arguments)

    def await_job(self):
        self.outcome = finish(self.job, status=None)
        self.lasted_s = time.monotonic() - self.launched_s
        self.own_counts = [json.loads(path.read_text())
                           for path in sorted(self.folder.glob("counts.*"))]

    def set_clock(self, name, ahead_s):
        self.members[name].set_clock(ahead_s)

    def must_be_whole(self):
        return set().union(*RANKS.values()) - (self.exposed - self.spooled_ends)

    def report(self):
        """None if the aggregator knows of no run."""
        known = wire.get(self.api, "/v1/jobs")["jobs"]
        return wire.get(self.api, "/v1/query?job=1&view=all") if known else None

    def drain(self):
        """Once every fault is over, the daemons must catch up by themselves."""
        def caught_up():
            if any(self.members[node].spooled() for node in NODES):
                return False
            ranks = (self.report() or {"ranks": []})["ranks"]
            return self.must_be_whole() <= {rank["rank"] for rank in ranks
                                            if rank["state"] == "finished"}

        eventually(caught_up, "all that no fault could have destroyed")
        for node in NODES:
            self.members[node].stop()
        # The kernel goes on sending what a killed agent left in its socket.
        eventually(lambda: not any(agent["connected"] for agent in
                                   wire.get(self.api, "/v1/status")["agents"]), "the links to end")
        pass_silence(self.database)


def start_job(folder, binaries, *variables):
    return start(*mpirun_across("openmpi", hosts=["node1:2", "node2:2"]), "-n", 4, "env",
                 *variables, binaries / "counted_ring", folder, env={"TMPDIR": folder})


@dataclass
class Strike:
    """Where and when a fault falls. Its methods give steps: a time, a method of Round, and that
    method's arguments."""

    node: str
    clock: str  # the member whose clock goes wrong
    ahead_s: int
    from_s: float
    to_s: float
    job_ends_s: float

    def hold(self, name, state):
        return [(self.from_s, Round.hold, name, state, 1), (self.to_s, Round.hold, name, state, -1)]

    def filter(self, to_head=None, from_head=None):
        return [(self.from_s, Round.filter, self.node, 1, to_head, from_head),
                (self.to_s, Round.filter, self.node, -1, to_head, from_head)]

    def between(self, from_s, to_s):
        return replace(self, from_s=from_s, to_s=to_s)

    def set_clock(self, at_s):
        return [(at_s, Round.set_clock, self.clock, self.ahead_s)]

    def lose_acknowledgements(self):
        """TCP's own still pass, so records are committed. Then the link breaks."""
        muted = self.between(self.from_s, self.to_s + 1)
        return [*muted.filter(from_head="tcp flags & psh == psh drop"),
                *self.between(self.to_s, muted.to_s).filter(to_head="reject with tcp reset")]

    def kill_with_backlog(self):
        """Over a link that only drops, the kernel would deliver the backlog in the end."""
        outage = self.between(max(self.from_s - 1.5, 0), self.to_s)
        return [*outage.filter(to_head="reject with tcp reset"), *self.hold(self.node, "dead")]

    def after_the_job(self):
        from_s = self.job_ends_s + 2 * JOB_ENDS_WITHIN_S
        return self.between(from_s, from_s + self.to_s - self.from_s)


FAULTS = {
    "killed agent": lambda strike: strike.hold(strike.node, "dead"),
    "killed agent with an ended job's records": lambda strike:
        strike.after_the_job().kill_with_backlog(),
    "killed aggregator": lambda strike: strike.hold(HEAD, "dead"),
    "killed aggregator with unread records": lambda strike:
        [*strike.hold(HEAD, "stopped"),
         *strike.between(strike.to_s - 0.1, strike.to_s).hold(HEAD, "dead")],
    "stopped agent": lambda strike: strike.hold(strike.node, "stopped"),
    "stopped aggregator": lambda strike: strike.hold(HEAD, "stopped"),
    "cut link": lambda strike: strike.filter("drop", "drop"),
    "lost acknowledgements": Strike.lose_acknowledgements,
    "full spool disk": lambda strike: strike.hold(strike.node, "full"),
    "full database disk": lambda strike: strike.hold(HEAD, "full"),
    "torn spool file": lambda strike:
        [*strike.kill_with_backlog(), (strike.from_s, Round.tear, strike.node)],
    "late agent": lambda strike: strike.between(-1, strike.to_s).hold(strike.node, "dead"),
    "skewed clock": lambda strike: strike.set_clock(-1),
    "stepped clock": lambda strike: strike.set_clock(strike.from_s),
}


def span_of(chance, end_s):
    """Within the job, anywhere, or across the job's end, where most can be lost."""
    anywhere_s = chance.uniform(0.1, end_s + 1)
    return chance.choice([
        sorted(chance.uniform(0.5, end_s) for _ in range(2)),
        (anywhere_s, anywhere_s + chance.uniform(0, 2.5)),
        (end_s - chance.uniform(0, 0.5), end_s + chance.uniform(0.5, 2))])


def plan_of(seed):
    """The faults' names, and the steps. Each fault comes alone in the first seeds. After those,
    every tenth round is slow, to outlast the daemons' time limits."""
    chance, names = random.Random(seed), list(FAULTS)
    alone = seed < len(names)
    names = [names[seed]] if alone else chance.choices(names, k=chance.randint(2, 5))
    extra_s = SLOW_S if seed % 10 == 9 and not alone else 0
    end_s = chance.uniform(1.5, 3.5) + extra_s
    steps = [(end_s, Round.end_job), (end_s + JOB_ENDS_WITHIN_S, Round.await_job)]
    for name in names:
        node = chance.choice(NODES)
        from_s, to_s = span_of(chance, end_s)
        steps += FAULTS[name](Strike(
            node, chance.choice([node, HEAD]), chance.choice([-SKEW_S, SKEW_S]), from_s,
            max(to_s, from_s + extra_s), end_s))
    return names, sorted(steps, key=lambda step: step[0])
