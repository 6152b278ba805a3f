"""What the product says of a traced run, with the trace and without it."""

import json
import os
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, Iterable, Optional, Sequence, TypeVar

import harness
from scoring.launch import output_of

Json = dict[str, Any]
Row = TypeVar("Row")
MOST_WAIT_ERROR_PCT = 2


def ask(command: str, results: Path, *options: str) -> Json:
    return json.loads(output_of([harness.AGGCTL, command, "--from", results, *options,
                                 "--format", "json"]))


def balanced_wall_s(results: Path) -> float:
    """`project` has no --estimate, so it is given the folder without the trace's files."""
    with tempfile.TemporaryDirectory(prefix="mpiwatch-score-") as scratch:
        copy = shutil.copytree(results, Path(scratch) / "results",
                               ignore=shutil.ignore_patterns("*.mpt"))
        return ask("project", copy, "--balanced")["projected_wall_s"]


def share_pct(report: Json, part: str, whole: str) -> Optional[float]:
    summary = report["summary"]
    if summary.get(part) is None or not summary.get(whole):
        return None
    return 100 * summary[part] / summary[whole]


def first_finding(report: Json) -> Json:
    return (report.get("findings") or [{}])[0]


@dataclass
class Answers:
    estimate: Json
    trace: Optional[Json]  # None if the trace covers too little of the run

    @classmethod
    def of(cls, results: Path) -> "Answers":
        trace = ask("query", results, "--view", "all")
        return cls(ask("query", results, "--view", "all", "--estimate"),
                   trace if trace["summary"].get("wait_method") == "trace" else None)

    def wait_error_pct(self) -> Optional[float]:
        """Of wall, and None without a trace. An estimate that is null has found no wait."""
        exact = self.trace and share_pct(self.trace, "wait_s", "wall_s")
        if exact is None:
            return None
        return (share_pct(self.estimate, "wait_s", "wall_s") or 0) - exact


def in_parallel(judge: Callable[[Path], Row], runs: Iterable[Path]) -> list[Row]:
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return list(pool.map(judge, runs))


def figure(value: Optional[float], form: str = ".1f") -> str:
    return "-" if value is None else format(value, form)


def print_table(heads: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    lines = [[str(cell) for cell in row] for row in (heads, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines)]
    lines.insert(1, ["-" * width for width in widths])
    print()
    for line in lines:
        print("|", " | ".join(cell.ljust(width) for cell, width in zip(line, widths)), "|")


def print_targets(targets: Sequence[tuple[str, int, int, float]]) -> bool:
    """Each has its name, the runs that meet it, those measured, and the share that must."""
    met = [good >= share * measured for _, good, measured, share in targets]
    print_table(["target", "runs", ""],
                [(name, f"{good} of {measured}",
                  "not measured" if not measured else "meets" if meets else "MISSES")
                 for (name, good, measured, _), meets in zip(targets, met)])
    return all(met)
