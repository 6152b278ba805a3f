"""Draws a run of tests/programs/planted from a seed. A seed means the same on every machine."""

import random
from dataclasses import dataclass, field, replace
from typing import Callable, Optional, Union

DURATION_MS = 500
NAP_US = 200
COMPLETIONS = ["waitall", "waitany", "waitsome", "wait"]
RECEIVES = ["recv", "irecv", "probe", "mprobe"]
POLLS = ["test", "testany", "testsome", "testall", "iprobe"]
COLLECTIVES = ["barrier", "allreduce", "reduce", "scan", "exscan", "gather", "gatherv", "allgather",
               "allgatherv", "alltoall", "alltoallv", "alltoallw", "reduce_scatter",
               "reduce_scatter_block", "neighbor_allgather", "neighbor_allgatherv",
               "neighbor_alltoall", "neighbor_alltoallv", "neighbor_alltoallw"]
PATTERNS = {"halo": [*COMPLETIONS, "sendrecv"], "persistent": COMPLETIONS, "wildcard": RECEIVES,
            "collective": COLLECTIVES, "icollective": COLLECTIVES,
            "one_sided": ["fence", "pscw", "lock", "flush"], "farm": RECEIVES,
            "pipeline": ["ssend", "issend"], "churn": ["dup", "split"], "poll": POLLS,
            "sleepy_poll": POLLS}


@dataclass
class Plan:
    seed: int
    cause: str
    pattern: str
    ranks: int = 2
    nodes: int = 1
    yields: bool = False
    # What must be found first, and whom it must name. No kind: nothing.
    kind: Optional[str] = None
    culprit_ranks: list[int] = field(default_factory=list)
    culprit_node: Optional[int] = None
    shaped_nodes: list[int] = field(default_factory=list)
    mbit: int = 0
    # The program's arguments: see struct plan.
    settings: dict[str, Union[int, str]] = field(default_factory=dict)

    def number(self, name: str) -> int:
        return int(self.settings.get(name, 0))

    def arguments(self) -> list[str]:
        return [f"{name}={value}" for name, value in self.settings.items()]

    def describe(self) -> str:
        whom = "".join(f", rank {rank}" for rank in self.culprit_ranks)
        whom += "" if self.culprit_node is None else f", node{self.culprit_node + 1}"
        return (f"seed {self.seed}: {self.cause} ({self.kind or 'no finding'}{whom}) in "
                f"{self.pattern}/{self.settings['variant']}, {self.ranks} ranks on {self.nodes}")

    def balanced(self) -> Optional["Plan"]:
        """The same work spread evenly, where two cores can run that."""
        if self.cause not in ("heavy", "moving") or self.ranks > 2:
            return None
        work_us = self.number("work_us") + self.number("burden_us") // self.ranks
        return replace(self, cause="none", kind=None, culprit_ranks=[],
                       settings={**self.settings, "work_us": work_us, "burden_us": 0})


def place(plan: Plan, ranks: int, nodes: int) -> None:
    """Two ranks have a core each. More than two nap whenever they are idle in MPI."""
    plan.ranks, plan.nodes, plan.yields = ranks, nodes, ranks > 2
    plan.settings |= {"nap_us": NAP_US} if ranks > 2 else {"cpus": 2}


def pace(plan: Plan, draw: random.Random, factor: float = 1, step_us: int = 0) -> None:
    """Steps that are long beside their messages, and `factor` times as long for a culprit."""
    quick = plan.ranks == 2 and plan.nodes == 1 and plan.pattern not in ("sleepy_poll", "churn")
    step_us = step_us or draw.choice([1000, 3000, 10000] if quick
                                     else [10000, 20000] if plan.ranks == 2 else [20000, 30000])
    work_us = round(step_us / factor)
    plan.settings |= {"steps": DURATION_MS * 1000 // step_us, "work_us": work_us,
                      "burden_us": step_us - work_us}
    # What a step's messages may take, in those of a few bytes through shared memory.
    budget = step_us // (50 if plan.nodes == 1 else 1000) // (plan.ranks - 1)
    tags = draw.choice([tags for tags in (1, 2, 6, 16, 52, 64) if tags <= budget])
    sizes = [size for size in (8, 512, 2048, 16384, 131072) if tags * size <= budget * 2048]
    plan.settings |= {"tags": tags, "bytes": draw.choice(sizes)}
    if plan.pattern == "churn":
        plan.settings |= {"tags": 1, "bytes": 8,
                          "communicators": step_us // 250 if plan.nodes * plan.ranks == 2 else 1}
    elif plan.pattern == "sleepy_poll" or plan.ranks > 2:
        plan.settings["bytes"] = min(plan.number("bytes"), 2048)  # else each fragment takes a nap
        plan.settings["tags"] = min(tags, 16)


def burden(plan: Plan, kind: str, what: str, ranks: list[int]) -> None:
    plan.kind, plan.culprit_ranks = kind, ranks
    plan.settings |= {"burden": what, "culprits": sum(1 << rank for rank in ranks)}


def none(plan: Plan, draw: random.Random) -> None:
    place(plan, 2, draw.choice([1, 1, 2]))
    pace(plan, draw)


def uneven(plan: Plan, draw: random.Random, least_factor: float) -> None:
    place(plan, *draw.choice([(2, 1), (2, 1), (2, 2), (4, 1), (4, 1)]))
    pace(plan, draw, draw.uniform(least_factor, 3) if plan.ranks == 2 else draw.uniform(8, 12))


def heavy(plan: Plan, draw: random.Random) -> None:
    uneven(plan, draw, 1.55)
    burden(plan, "imbalance", "work", [draw.randrange(plan.ranks)])


def moving(plan: Plan, draw: random.Random) -> None:
    uneven(plan, draw, 2)
    burden(plan, "moving_straggler", "work", [])
    steps = plan.number("steps")
    longest = steps // (2 * plan.ranks) if plan.ranks == 2 else steps // plan.ranks
    # Where a rank can be a step ahead of another, short turns would cost nothing.
    has_slack = plan.number("overlap") or plan.ranks > 2
    period = longest if has_slack else draw.choice([1, 1, 3, longest])
    plan.settings |= {"period": period, "steps": steps - steps % (period * plan.ranks)}


def slow_node(plan: Plan, draw: random.Random) -> None:
    place(plan, 4, 2)
    pace(plan, draw, draw.uniform(50, 100), step_us=160000)
    # Each slow rank has a core, which the other node's ranks seldom wake to take.
    plan.settings |= {"cpus": 2, "nap_us": 3 * NAP_US, "steps": 4,
                      "tags": min(plan.number("tags"), 6)}
    node = draw.randrange(2)
    burden(plan, "slow_node", "work", [2 * node, 2 * node + 1])
    plan.culprit_ranks, plan.culprit_node = [], node


def large_messages(plan: Plan, draw: random.Random, nodes: int) -> None:
    place(plan, nodes, nodes)
    plan.mbit = draw.choice([80, 120, 160])
    plan.settings |= {"duration_ms": DURATION_MS, "work_us": 500, "tags": draw.choice([1, 2]),
                      "bytes": draw.choice([128, 256, 384]) * 1024}
    if plan.settings["variant"] == "barrier":
        plan.settings["variant"] = "allreduce"


def slow_link(plan: Plan, draw: random.Random) -> None:
    large_messages(plan, draw, draw.choice([3, 4]))
    # Not the master, whose link is in every message, nor the last stage, which sends nothing.
    plan.culprit_node = draw.randrange(plan.pattern == "farm",
                                       plan.nodes - (plan.pattern == "pipeline"))
    plan.kind, plan.shaped_nodes = "slow_link", [plan.culprit_node]


def slow_network(plan: Plan, draw: random.Random) -> None:
    large_messages(plan, draw, draw.choice([2, 3, 4]))
    plan.kind, plan.shaped_nodes = "bandwidth", list(range(plan.nodes))


def small_messages(plan: Plan, draw: random.Random) -> None:
    place(plan, 2, draw.choice([1, 2, 2]))
    plan.kind = "latency"
    plan.settings |= {"duration_ms": DURATION_MS, "bytes": draw.choice([8, 64, 256]),
                      "tags": 64 if plan.pattern == "churn" else draw.choice([1, 4, 16])}
    if plan.pattern == "sleepy_poll":
        plan.settings["pause_us"] = -1  # a sleep would be the cause itself


def shared_core(plan: Plan, draw: random.Random) -> None:
    place(plan, 2, 1)
    pace(plan, draw)
    plan.settings |= {"steps": 0, "duration_ms": DURATION_MS, "communicators": 1}
    if draw.random() < 0.5:
        burden(plan, "shared_core", "intruder", [draw.randrange(2)])
    else:
        plan.kind, plan.culprit_ranks, plan.yields = "shared_core", [0, 1], draw.random() < 0.5
        plan.settings["cpus"] = 1


def file_io(plan: Plan, draw: random.Random) -> None:
    place(plan, 2, 1)
    pace(plan, draw, draw.uniform(3, 6), step_us=50000)
    if draw.random() < 0.5:
        burden(plan, "blocked_io", "write", [draw.randrange(2)])
    else:
        burden(plan, "mpi_io", "mpi_write", draw.choice([[0], [1], [0, 1]]))


def sleeper(plan: Plan, draw: random.Random) -> None:
    uneven(plan, draw, 2)
    burden(plan, "blocked", "sleep", [draw.randrange(plan.ranks)])


def suspension(plan: Plan, draw: random.Random) -> None:
    """What is left once the stop is taken out has a heavy rank, or nothing."""
    place(plan, 2, draw.choice([1, 1, 2]))
    is_heavy = draw.random() < 0.5
    pace(plan, draw, draw.uniform(2, 3) if is_heavy else 1)
    if is_heavy:
        burden(plan, "imbalance", "work", [draw.randrange(2)])
    plan.settings |= {"stop_after_ms": draw.randrange(100, 350),
                      "stop_ms": draw.randrange(800, 1300)}


CAUSES: dict[str, Callable[[Plan, random.Random], None]] = {
    cause.__name__: cause for cause in (
        none, heavy, moving, slow_node, slow_link, slow_network, small_messages, shared_core,
        file_io, sleeper, suspension)}


def plan_of(seed: int) -> Plan:
    """Any 11 seeds in a row have every cause, and any 121 each cause in each pattern."""
    draw = random.Random(seed)
    turn, cause = divmod(seed, len(CAUSES))
    pattern = list(PATTERNS)[(cause + 3 * turn) % len(PATTERNS)]
    plan = Plan(seed, list(CAUSES)[cause], pattern)
    # The collectives are too many to leave to chance.
    variant = (COLLECTIVES[seed % len(COLLECTIVES)] if PATTERNS[pattern] is COLLECTIVES
               else draw.choice(PATTERNS[pattern]))
    plan.settings = {"pattern": pattern, "variant": variant, "seed": seed,
                     "all_peers": draw.randrange(2)}
    if pattern in ("halo", "persistent", "icollective"):
        plan.settings["overlap"] = int(draw.random() < 0.3)
    elif pattern == "sleepy_poll":
        plan.settings["pause_us"] = draw.choice([-1, 20, 50, 100])
    elif pattern == "churn":
        plan.settings["communicators"] = 1
    CAUSES[plan.cause](plan, draw)
    return plan
