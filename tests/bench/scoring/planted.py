"""Plants a known cause in each run, and counts how often the first finding names it."""

import argparse
import json
import re
import shutil
import sys
from collections import Counter
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Callable, Optional

from scoring import answers, launch, plants
from scoring.answers import MOST_WAIT_ERROR_PCT, figure, print_table
from scoring.judge import Outcome, judge
from scoring.plans import CAUSES, PATTERNS, Plan, plan_of
from scoring.plants import Measured

DEFAULT_SEEDS = range(1, 221)
RECORD = "planted.json"
LEAST_RIGHT = 0.95
MOST_PROJECTION_ERROR_PCT = 10


def seed_list(text: str) -> list[int]:
    if not re.fullmatch(r"\d+(-\d+)?(,\d+(-\d+)?)*", text):
        raise argparse.ArgumentTypeError("write seeds as in 1-40,57")
    ranges = [word.split("-") for word in text.split(",")]
    return sorted({seed for ends in ranges for seed in range(int(ends[0]), int(ends[-1]) + 1)})


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seeds", type=seed_list, metavar="A-B,C",
                        help=f"default: 1-{DEFAULT_SEEDS[-1]}, or all that were kept")
    parser.add_argument("--cause", choices=CAUSES, action="append", help="may be repeated")
    parser.add_argument("--pattern", choices=PATTERNS, action="append", help="may be repeated")
    parser.add_argument("--attempts", type=int, choices=range(1, 21), default=3, metavar="N",
                        help="at a run in which the cause dominates (default 3)")


def is_chosen(arguments: argparse.Namespace, plan: Plan) -> bool:
    return ((arguments.seeds is None or plan.seed in arguments.seeds)
            and plan.cause in (arguments.cause or CAUSES)
            and plan.pattern in (arguments.pattern or PATTERNS))


def plans(arguments: argparse.Namespace) -> list[Plan]:
    seeds = DEFAULT_SEEDS if arguments.seeds is None else arguments.seeds
    return [plan for plan in map(plan_of, seeds) if is_chosen(arguments, plan)]


def most_nodes(arguments: argparse.Namespace) -> int:
    return max((plan.nodes for plan in plans(arguments)), default=1)


def attempt(attempts: int, measure: Callable[[], Measured],
            flaw: Callable[[Measured], Optional[str]]) -> answers.Json:
    """The last run's figures, and what was wrong with each run that is not used."""
    flaws = []
    for _ in range(attempts):
        measured = measure()
        if not (why := flaw(measured)):
            return {"measured": asdict(measured), "sound": True, "flaws": flaws}
        flaws.append(why)
    return {"measured": asdict(measured), "sound": False, "flaws": flaws}


def run_plan(plan: Plan, attempts: int, folder: Path, scratch: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    record: answers.Json = {"plan": asdict(plan)}
    try:
        record["run"] = attempt(attempts, lambda: plants.measure(plan, scratch, folder / "results"),
                                lambda measured: plants.flaw(plan, measured))
        if record["run"]["sound"] and (twin := plan.balanced()):
            record["twin"] = attempt(attempts, lambda: plants.measure(twin, scratch, None),
                                     lambda measured: plants.twin_flaw(twin, measured))
    except launch.Failed as failure:
        record["failure"] = str(failure)
    (folder / RECORD).write_text(json.dumps(record, indent=1))


def run(arguments: argparse.Namespace, keep: Path, scratch: Path) -> list[Path]:
    if not plants.PROGRAM.is_file():
        sys.exit(f"{plants.PROGRAM} does not exist: build it first")
    chosen = plans(arguments)
    possible = [plan for plan in chosen if plan.nodes == 1 or launch.has_cluster()]
    if len(possible) < len(chosen):
        print(f"Skipped {len(chosen) - len(possible)} seeds: several nodes need root.")
    folders = [keep / f"seed-{plan.seed:04}" for plan in possible]
    for plan, folder in zip(possible, folders):
        if sys.stderr.isatty():
            print(plan.describe(), file=sys.stderr)
        run_plan(plan, arguments.attempts, folder, scratch)
    return folders


def kept(arguments: argparse.Namespace, keep: Path) -> list[Path]:
    return [path.parent for path in sorted(keep.glob(f"*/{RECORD}"))
            if is_chosen(arguments, Plan(**json.loads(path.read_text())["plan"]))]


@dataclass
class Row:
    plan: Plan
    spoiled: int = 0
    outcome: Optional[Outcome] = None  # None if there was no sound run
    wait_error_pct: Optional[float] = None
    projection_error_pct: Optional[float] = None
    remarks: list[str] = field(default_factory=list)

    def has_wait_right(self) -> bool:
        return self.wait_error_pct is not None and abs(self.wait_error_pct) <= MOST_WAIT_ERROR_PCT

    def has_projection_right(self) -> bool:
        error_pct = self.projection_error_pct
        return error_pct is not None and abs(error_pct) <= MOST_PROJECTION_ERROR_PCT


def judge_report(row: Row, results: Path) -> None:
    said = answers.Answers.of(results)
    report = said.estimate
    row.outcome, row.wait_error_pct = judge(row.plan, report), said.wait_error_pct()
    if row.outcome != Outcome.RIGHT:
        keys = {key: answers.first_finding(report).get(key) for key in ("kind", "ranks", "nodes")}
        if row.plan.number("stop_ms") or report["coverage"].get("suspended_s"):
            keys |= {"suspended_s": report["coverage"].get("suspended_s"),
                     "planted": row.plan.number("stop_ms") / 1000}
        row.remarks.append(f"{row.outcome.value.upper()} {json.dumps(keys)} "
                           + report["summary"]["verdict"])
    if said.trace and not row.has_wait_right():
        estimate, trace = (figure(answers.share_pct(answer, "wait_s", "wall_s"))
                           for answer in (report, said.trace))
        row.remarks.append(f"WAIT is {estimate}% of wall, and {trace}% in the trace")


def judge_projection(row: Row, results: Path, twin: Measured) -> None:
    actual_s = twin.wall_s(row.plan)
    try:
        projected_s = answers.balanced_wall_s(results)
    except launch.Failed as refusal:
        row.projection_error_pct = float("inf")
        row.remarks.append(f"PROJECTION refused: {refusal}")
        return
    row.projection_error_pct = 100 * (projected_s / actual_s - 1)
    if not row.has_projection_right():
        row.remarks.append(f"PROJECTION is {projected_s:.3f} s, and the twin took {actual_s:.3f} s")


def judge_run(folder: Path) -> Row:
    record = json.loads((folder / RECORD).read_text())
    row = Row(Plan(**record["plan"]))
    row.spoiled = sum(len(record[name]["flaws"]) for name in ("run", "twin") if name in record)
    try:
        if "failure" in record:
            raise launch.Failed(record["failure"])
        if not record["run"]["sound"]:
            row.remarks.append(f"NOT PLANTED: {record['run']['flaws'][-1]}")
            return row
        judge_report(row, folder / "results")
    except launch.Failed as failure:
        row.outcome = Outcome.WRONG
        row.remarks.append(f"FAILED: {failure}")
        return row
    if record.get("twin", {}).get("sound"):
        judge_projection(row, folder / "results", Measured(**record["twin"]["measured"]))
    return row


def tally(name: str, rows: list[Row]) -> list[object]:
    outcomes = Counter(row.outcome for row in rows)
    waits = [row.wait_error_pct for row in rows if row.wait_error_pct is not None]
    projections = [row for row in rows if row.projection_error_pct is not None]
    return [name, *(outcomes[outcome] for outcome in Outcome), outcomes[None],
            f"{sum(row.has_wait_right() for row in rows)} of {len(waits)}",
            figure(max(waits, key=abs, default=None), "+.1f"),
            f"{sum(row.has_projection_right() for row in rows)} of {len(projections)}"]


def score(runs: list[Path]) -> bool:
    rows = answers.in_parallel(judge_run, runs)
    for row in rows:
        if row.remarks:
            print(f"- {row.plan.describe()}", *row.remarks, sep="\n  - ")
    for key, names in ("cause", CAUSES), ("pattern", PATTERNS):
        groups = {name: [row for row in rows if getattr(row.plan, key) == name] for name in names}
        print_table([key, *(outcome.value for outcome in Outcome), "not planted", "wait in 2%",
                     "worst, %", "projection in 10%"],
                    [tally(name, group) for name, group in {**groups, "all": rows}.items()
                     if group])
    outcomes = Counter(row.outcome for row in rows if row.outcome)
    judged = outcomes.total()
    print(f"\n{judged} of {len(rows)} seeds were judged. "
          f"{sum(row.spoiled for row in rows)} spoiled runs were set aside.")
    return answers.print_targets([
        (f"the first finding is right in {LEAST_RIGHT:.0%}", outcomes[Outcome.RIGHT], judged,
         LEAST_RIGHT),
        ("none is wrong", judged - outcomes[Outcome.WRONG], judged, 1),
        (f"wait is within {MOST_WAIT_ERROR_PCT}% of wall of the trace's",
         sum(row.has_wait_right() for row in rows),
         sum(row.wait_error_pct is not None for row in rows), 1),
        (f"`project --balanced` is within {MOST_PROJECTION_ERROR_PCT}% of the twin",
         sum(row.has_projection_right() for row in rows),
         sum(row.projection_error_pct is not None for row in rows), 1)]) and judged > 0
