"""Holds the estimate against the trace of the same run, in real applications."""

import argparse
import json
import shutil
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Optional

from scoring import answers, launch
from scoring.answers import MOST_WAIT_ERROR_PCT, Answers, figure, share_pct
from scoring.workloads import WORKLOADS

# Ranks and nodes.
SETUPS = {"2": (2, 1), "4": (4, 1), "2-nodes": (2, 2)}
RECORD = "application.json"
MOST_UNCLASSIFIED_PCT = 5
MOST_GROWTH_PCT = 1  # of MPI time, from the shortest run to a longer one
TIE = 0.9  # of the most wait that a rank caused


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--application", choices=WORKLOADS, action="append", help="may be repeated")
    parser.add_argument("--setup", choices=SETUPS, action="append",
                        help="ranks on one node, or two nodes with one each; may be repeated")
    parser.add_argument("--length", type=int, choices=range(1, 101), action="append", metavar="N",
                        help="run about N times as long (default 1); may be repeated, to compare")


def most_nodes(arguments: argparse.Namespace) -> int:
    return max(SETUPS[setup][1] for setup in arguments.setup or SETUPS)


def run_one(name: str, setup: str, length: int, folder: Path, scratch: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    record: answers.Json = {"name": name, "setup": setup, "length": length}
    ranks, nodes = SETUPS[setup]
    with tempfile.TemporaryDirectory(dir=scratch) as work:
        try:
            command = WORKLOADS[name].prepare(Path(work), ranks, nodes, length)
            launch.output_of([*launch.traced(folder / "results"),
                              *launch.mpirun(ranks, nodes, yields=ranks > 2, bind=ranks == 2),
                              *command], Path(work), launch.PATIENCE_S * length)
        except launch.Failed as failure:
            record["failure"] = str(failure)
    (folder / RECORD).write_text(json.dumps(record))


def run(arguments: argparse.Namespace, keep: Path, scratch: Path) -> list[Path]:
    setups = list(dict.fromkeys(arguments.setup or SETUPS))
    if "2-nodes" in setups and not launch.has_cluster():
        print("Skipped 2-nodes: several nodes need root.")
        setups.remove("2-nodes")
    folders = []
    for name in dict.fromkeys(arguments.application or WORKLOADS):
        if not WORKLOADS[name].is_installed():
            print(f"Skipped {name}: install {WORKLOADS[name].packages}.")
            continue
        for setup in setups:
            for length in sorted(set(arguments.length or [1])):
                folders.append(keep / f"{name}-{setup}-x{length}")
                if sys.stderr.isatty():
                    print(folders[-1].name, file=sys.stderr)
                run_one(name, setup, length, folders[-1], scratch)
    return folders


def kept(arguments: argparse.Namespace, keep: Path) -> list[Path]:
    records = {path.parent: json.loads(path.read_text()) for path in keep.glob(f"*/{RECORD}")}
    choices = {"name": arguments.application, "setup": arguments.setup, "length": arguments.length}
    return sorted((folder for folder, record in records.items()
                   if all(record[key] in chosen for key, chosen in choices.items() if chosen)),
                  key=lambda folder: [records[folder][key] for key in choices])


@dataclass
class Row:
    name: str
    setup: str
    length: int
    failure: Optional[str] = None
    said: Optional[Answers] = None

    def label(self) -> str:
        return f"{self.name}, {self.setup}" + (f", x{self.length}" if self.length > 1 else "")

    def unclassified_pct(self) -> float:
        """Without a split, all of it is."""
        share = self.said and share_pct(self.said.estimate, "unclassified_s", "mpi_s")
        return 100 if share is None else share

    def has_wait_right(self) -> bool:
        error_pct = self.said and self.said.wait_error_pct()
        return error_pct is not None and abs(error_pct) <= MOST_WAIT_ERROR_PCT


def judge_run(folder: Path) -> Row:
    row = Row(**json.loads((folder / RECORD).read_text()))
    try:
        row.said = None if row.failure else Answers.of(folder / "results")
    except launch.Failed as failure:
        row.failure = str(failure)
    return row


def late_rank(said: Answers) -> str:
    """Whether the estimate's latest rank is the trace's, or ties with it there."""
    exact = {row["rank"]: row["caused_wait_s"]
             for row in (said.trace or {}).get("late_ranks") or []}
    if not exact:
        return "-"
    top, named = max(exact, key=exact.__getitem__), (said.estimate.get("late_ranks") or [{}])[0]
    rank = named.get("rank", "none")
    if rank == top:
        return f"agrees: {top}"
    return f"{'tie' if exact.get(rank, 0) >= TIE * exact[top] else 'DIFFERS'}: {rank} for {top}"


def finding_of(report: Optional[answers.Json]) -> str:
    finding = answers.first_finding(report) if report else {}
    if not report or finding.get("cost_s") is None:
        return finding.get("kind", "-")
    return f"{finding['kind']} {finding['cost_s'] / report['summary']['wall_s']:.0%}"


def cells(row: Row, said: Answers) -> list[object]:
    def both(part: str, whole: str) -> str:
        return " / ".join(figure(report and share_pct(report, part, whole))
                          for report in (said.estimate, said.trace))
    return [row.label(), figure(said.estimate["summary"]["wall_s"]),
            figure(share_pct(said.estimate, "mpi_s", "wall_s")), both("unclassified_s", "mpi_s"),
            both("wait_s", "wall_s"), figure(said.wait_error_pct(), "+.1f"), late_rank(said),
            f"{finding_of(said.estimate)} / {finding_of(said.trace)}"]


def growths_pct(rows: list[Row]) -> list[float]:
    shortest: dict[tuple[str, str], Row] = {}
    return [row.unclassified_pct() - first.unclassified_pct()
            for row in sorted(rows, key=lambda row: row.length)
            if (first := shortest.setdefault((row.name, row.setup), row)) is not row]


def score(runs: list[Path]) -> bool:
    rows = answers.in_parallel(judge_run, runs)
    for row in rows:
        print(f"- {row.label()}:",
              row.said.estimate["summary"]["verdict"] if row.said else f"FAILED: {row.failure}")
    print("\nEach pair is estimate / trace.")
    answers.print_table(["application, ranks", "wall, s", "MPI, %", "unclassified, % of MPI",
                         "wait, % of wall", "error", "latest rank", "first finding"],
                        [cells(row, row.said) for row in rows if row.said])
    growths = growths_pct(rows)
    return answers.print_targets([
        (f"unclassified is under {MOST_UNCLASSIFIED_PCT}% of MPI time",
         sum(row.unclassified_pct() < MOST_UNCLASSIFIED_PCT for row in rows), len(rows), 1),
        ("it does not grow with the run's length",
         sum(growth <= MOST_GROWTH_PCT for growth in growths), len(growths), 1),
        (f"wait is within {MOST_WAIT_ERROR_PCT}% of wall of the trace's",
         sum(row.has_wait_right() for row in rows), len(rows), 1)]) and bool(rows)
