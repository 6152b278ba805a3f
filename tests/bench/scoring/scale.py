"""Simulates runs of many ranks on clocks that disagree, and holds the report against the truth."""

import argparse
import json
import random
import shutil
import subprocess
import sys
from collections import Counter
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Optional

import harness
from scoring import answers
from scoring.answers import Json, figure, first_finding, print_table
from scoring.judge import UNDECIDED, Outcome
from scoring.planted import LEAST_RIGHT, seed_list
from scoring.plants import MOST_HEALTHY_LOSS

PROGRAM = harness.PROGRAMS.parent / "bench/simulate"
RECORD = "simulated.json"
PATTERNS = ("halo6", "halo26", "grid", "pipeline", "bare_halo")
KINDS = {"none": None, "heavy": "imbalance", "moving": "moving_straggler", "slow_node": "slow_node",
         "slow_link": "slow_link", "slow_network": "bandwidth", "small_messages": "latency"}
DEFAULT_SEEDS = range(1, 71)
NODE_RANKS, CYCLE_STEPS, MS = 64, 31, 1_000_000
MOST_WAIT_ERROR_PCT = 5
LEAST_WITHIN_STATED = 0.9


@dataclass
class Plan:
    cause: str
    settings: Json  # the program's options
    rank: Optional[int] = None  # to blame
    node: Optional[int] = None

    def describe(self) -> str:
        return f"{self.cause}: " + " ".join(f"--{key.replace('_', '-')} {value}"
                                            for key, value in self.settings.items())


def plant(plan: Plan, draw: random.Random) -> None:
    """Each cause costs at least a third of wall."""
    settings, ranks = plan.settings, plan.settings["ranks"]
    heavy = {"heavy_ranks": 1, "heavy_pct": draw.randint(60, 200)}
    large = max(settings["work_ns"] // 20, 128 * 1024)
    slow_mb_s = max(round(1000 * large / settings["work_ns"] / draw.uniform(1, 2)), 1)
    if plan.cause == "heavy":
        plan.rank = draw.randrange(ranks)
        settings |= heavy | {"first_heavy": plan.rank}
    elif plan.cause == "moving":
        # With no collective in each step, one rank's delay reaches too few others.
        is_loose = settings["pattern"] in ("pipeline", "bare_halo")
        settings |= heavy | {"heavy_steps": draw.choice([1, 4]),
                             "heavy_ranks": ranks // 8 if is_loose else 1}
    elif plan.cause == "slow_node":
        plan.node = draw.randrange(ranks // NODE_RANKS)
        settings |= heavy | {"first_heavy": plan.node * NODE_RANKS, "heavy_ranks": NODE_RANKS}
    elif plan.cause == "slow_link":
        plan.node = draw.randrange(ranks // NODE_RANKS)
        settings |= {"bytes": large, "slow_link": plan.node, "slow_link_mb_s": slow_mb_s,
                     "network_mb_s": 10000}
    elif plan.cause == "slow_network":
        settings |= {"bytes": large, "network_mb_s": slow_mb_s}
    elif plan.cause == "small_messages":
        settings |= {"bytes": 64, "work_ns": 20_000, "latency_ns": draw.randint(30_000, 80_000)}


def plan_of(seed: int, ranks: int) -> Plan:
    """Any 35 seeds in a row have each cause in each pattern."""
    draw = random.Random(seed)
    pattern, cause = PATTERNS[seed % len(PATTERNS)], list(KINDS)[seed % len(KINDS)]
    # In shorter steps the collective, or the large messages of a sound link, are a cause too.
    least_exponent = 6 if cause in ("none", "slow_link") else 5
    work_ns = round(10 ** draw.uniform(least_exponent, 8))
    cycles = max(round(10 ** draw.uniform(10, 12.5) / work_ns / CYCLE_STEPS), 2)
    repeats = pattern != "bare_halo" and cause != "moving"
    length = ({"cycle_steps": CYCLE_STEPS, "cycles": cycles} if repeats
              else {"cycle_steps": 10 * CYCLE_STEPS, "cycles": 2})
    plan = Plan(cause, {"seed": seed, "ranks": ranks, "pattern": pattern, **length,
                        "work_ns": work_ns, "noise_pct": draw.randint(1, 4),
                        "bytes": draw.choice([512, 16384]), "clock_spread_ns": 10 * MS,
                        "init_spread_ns": draw.choice([MS // 10, MS, 10 * MS]),
                        "exit_spread_ns": draw.randint(1000, 8000),
                        "drift_ppb": draw.choice([100, 1000, 10000])})
    plant(plan, draw)
    return plan


def late_node_plan(seed: int = 0) -> Plan:
    """One of two nodes is 8 ms late, and the other's clock would hide nearly all of that."""
    return Plan("slow_node", {"seed": seed, "ranks": 2 * NODE_RANKS, "pattern": "allreduce",
                              "cycles": 40, "work_ns": 8 * MS, "heavy_ranks": NODE_RANKS,
                              "heavy_pct": 100, "clock_spread_ns": 7_800_000}, node=0)


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seeds", type=seed_list, metavar="A-B,C",
                        help=f"default: 0-{DEFAULT_SEEDS[-1]}, or all that were kept")
    parser.add_argument("--cause", choices=KINDS, action="append", help="may be repeated")
    parser.add_argument("--pattern", choices=PATTERNS, action="append", help="may be repeated")
    parser.add_argument("--ranks", type=int, default=10000, help="default 10000")


def is_chosen(arguments: argparse.Namespace, plan: Plan) -> bool:
    return ((arguments.seeds is None or plan.settings["seed"] in arguments.seeds)
            and plan.cause in (arguments.cause or KINDS)
            and (not arguments.pattern or plan.settings["pattern"] in arguments.pattern))


def most_nodes(arguments: argparse.Namespace) -> int:
    return 1


def simulate(plan: Plan, folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "results").mkdir(parents=True)
    truth = subprocess.run([PROGRAM, *plan.describe().split()[1:]], cwd=folder / "results",
                           check=True, stdout=subprocess.PIPE).stdout
    (folder / RECORD).write_text(json.dumps({"plan": asdict(plan), "truth": json.loads(truth)}))
    return folder


def run(arguments: argparse.Namespace, keep: Path, scratch: Path) -> list[Path]:
    if not PROGRAM.is_file():
        sys.exit(f"{PROGRAM} does not exist: build it first")
    if arguments.ranks < 3 * NODE_RANKS:
        sys.exit(f"--ranks must be {3 * NODE_RANKS} or more")
    plans = {keep / f"seed-{seed:04}": plan_of(seed, arguments.ranks) if seed else late_node_plan()
             for seed in arguments.seeds or [0, *DEFAULT_SEEDS]}
    return answers.in_parallel(lambda folder: simulate(plans[folder], folder),
                               [folder for folder in plans if is_chosen(arguments, plans[folder])])


def kept(arguments: argparse.Namespace, keep: Path) -> list[Path]:
    return [path.parent for path in sorted(keep.glob(f"*/{RECORD}"))
            if is_chosen(arguments, Plan(**json.loads(path.read_text())["plan"]))]


@dataclass
class Row:
    """The figures are in percent of wall."""
    plan: Plan
    report: Json
    outcome: Outcome
    error_pct: float
    stated_pct: float
    unclassified_pct: float

    def has_wait_right(self) -> bool:
        return abs(self.error_pct) <= MOST_WAIT_ERROR_PCT

    def is_within_stated(self) -> bool:
        """Unclassified time is said to be either wait or transfer."""
        return -self.stated_pct - self.unclassified_pct <= self.error_pct <= self.stated_pct


def judge(plan: Plan, report: Json) -> Outcome:
    finding, summary = first_finding(report), report["summary"]
    kind, is_healthy = finding.get("kind"), "healthy" in summary["verdict"]
    if plan.cause == "none":
        if (finding.get("cost_s") or 0) <= MOST_HEALTHY_LOSS * summary["wall_s"] and (
                kind or is_healthy):
            return Outcome.RIGHT
    elif is_healthy:
        return Outcome.WRONG
    if kind is None or kind in UNDECIDED or "cannot be told" in summary["verdict"]:
        return Outcome.CANNOT_TELL
    if kind != KINDS[plan.cause]:
        return Outcome.VAGUE if (plan.cause, kind) == ("slow_link", "bandwidth") else Outcome.WRONG
    if plan.node is not None:
        named, most = finding.get("nodes") or [], 2 if kind == "slow_link" else 1
        is_right = f"node{plan.node:05}" in named and len(named) <= most
    else:
        is_right = plan.rank is None or (finding.get("ranks") == [plan.rank]
                                         and report["late_ranks"][0]["rank"] == plan.rank)
    return Outcome.RIGHT if is_right else Outcome.WRONG


def judge_run(folder: Path) -> Row:
    record = json.loads((folder / RECORD).read_text())
    plan, report = Plan(**record["plan"]), answers.ask("query", folder / "results")
    summary = report["summary"]
    error_s = (summary["wait_s"] or 0) - record["truth"]["wait_s"]
    return Row(plan, report, judge(plan, report),
               *(100 * (value or 0) / summary["wall_s"] for value in
                 (error_s, summary["wait_error_s"], summary["unclassified_s"])))


def tally(name: str, rows: list[Row]) -> list[object]:
    outcomes = Counter(row.outcome for row in rows)
    return [name, *(outcomes[outcome] for outcome in Outcome),
            f"{sum(row.has_wait_right() for row in rows)} of {len(rows)}",
            figure(max((row.error_pct for row in rows), key=abs), "+.1f"),
            sum(row.is_within_stated() for row in rows),
            figure(max(row.unclassified_pct for row in rows))]


def score(runs: list[Path]) -> bool:
    rows = answers.in_parallel(judge_run, runs)
    for row in rows:
        if row.outcome != Outcome.RIGHT or not (row.has_wait_right() and row.is_within_stated()):
            print(f"- {row.plan.describe()}\n  - wait is off by {row.error_pct:+.1f}% of wall, "
                  f"with {row.stated_pct:.1f}% stated and {row.unclassified_pct:.1f}% unclassified")
        if row.outcome != Outcome.RIGHT:
            print(f"  - {row.outcome.value.upper()} {row.report['summary']['verdict']}")
    by_cause = {name: [row for row in rows if row.plan.cause == name] for name in KINDS}
    by_pattern = {name: [row for row in rows if row.plan.settings["pattern"] == name]
                  for name in ("allreduce", *PATTERNS)}
    for key, groups in ("cause", by_cause), ("pattern", by_pattern):
        print_table([key, *(outcome.value for outcome in Outcome),
                     f"wait in {MOST_WAIT_ERROR_PCT}%", "worst, %", "in stated error",
                     "most unclassified, %"],
                    [tally(name, group) for name, group in {**groups, "all": rows}.items()
                     if group])
    outcomes = Counter(row.outcome for row in rows)
    return answers.print_targets([
        (f"wait is within {MOST_WAIT_ERROR_PCT}% of wall of the truth",
         sum(row.has_wait_right() for row in rows), len(rows), 1),
        (f"the truth is within the stated error in {LEAST_WITHIN_STATED:.0%}",
         sum(row.is_within_stated() for row in rows), len(rows), LEAST_WITHIN_STATED),
        (f"the first finding is right in {LEAST_RIGHT:.0%}", outcomes[Outcome.RIGHT], len(rows),
         LEAST_RIGHT),
        ("none is wrong", len(rows) - outcomes[Outcome.WRONG], len(rows), 1)]) and bool(rows)
