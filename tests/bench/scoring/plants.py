"""Runs a plan, and tells from the program's and the kernel's figures whether its cause dominated.

Nothing here reads an answer of the product."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from statistics import mean
from typing import Optional

import harness
from scoring import launch
from scoring.plans import Plan

PROGRAM = harness.program("openmpi", "planted")
PATIENCE_S = 30
LEAST_PLANTED = 0.15  # of wall
MOST_HEALTHY_LOSS = 0.1  # of wall
DOMINANCE = 2  # times all else that was lost


@dataclass
class Measured:
    ranks: list[dict[str, float]]
    link_busy_s: float  # summed over the shaped links

    def each(self, name: str) -> list[float]:
        return [rank[name] for rank in self.ranks]

    def wall_s(self, plan: Plan) -> float:
        return mean(self.each("wall_s")) - plan.number("stop_ms") / 1000


def measure(plan: Plan, scratch: Path, results: Optional[Path]) -> Measured:
    """Without a results folder, the program runs bare."""
    if results:
        shutil.rmtree(results, ignore_errors=True)
    with launch.shaped(plan.shaped_nodes, plan.mbit):
        output = launch.output_of([*(launch.traced(results) if results else []),
                                   *launch.mpirun(plan.ranks, plan.nodes, plan.yields),
                                   PROGRAM, *plan.arguments()], scratch, PATIENCE_S)
        busy_s = sum(8e-6 * launch.shaped_bytes(node) / plan.mbit for node in plan.shaped_nodes)
    ranks = [{name: float(value) for name, value in (word.split("=") for word in line.split()[1:])}
             for line in output.splitlines() if line.startswith("planted rank=")]
    if len(ranks) != plan.ranks:
        raise launch.Failed(f"{len(ranks)} of {plan.ranks} ranks printed their figures")
    return Measured(sorted(ranks, key=lambda rank: rank["rank"]), busy_s)


def useful_s(plan: Plan, measured: Measured) -> float:
    is_work = plan.settings.get("burden") == "work"
    return mean(measured.each("work_s")) + is_work * mean(measured.each("burden_s"))


def held_up_s(plan: Plan, measured: Measured) -> float:
    """For want of a core that the plan did not take away."""
    queued_s = measured.each("queued_s")
    if plan.cause == "shared_core":
        queued_s = [s for rank, s in enumerate(queued_s) if rank not in plan.culprit_ranks] or [0]
    elif plan.ranks > 2:  # a rank that sets the pace counts in full, and the others' mean
        queued_s = [mean(queued_s), *(s for rank, s in enumerate(queued_s)
                                      if plan.number("culprits") >> rank & 1)]
    return max(queued_s) + max(measured.each("stolen_s"))


def planted_s(plan: Plan, measured: Measured) -> float:
    """The most wall time that the cause can have cost."""
    if plan.shaped_nodes:
        return measured.link_busy_s
    if plan.kind == "latency":
        return measured.wall_s(plan) - held_up_s(plan, measured)
    if plan.kind == "shared_core":
        return sum(measured.ranks[rank]["queued_s"] for rank in plan.culprit_ranks)
    if plan.kind in ("blocked_io", "blocked"):
        return max(measured.each("blocked_s"))
    turns_s = measured.each("turn_s")
    return (sum(turns_s) if plan.cause == "moving" else max(turns_s)) - useful_s(plan, measured)


def flaw(plan: Plan, measured: Measured) -> Optional[str]:
    """Why the run is no fair test, if it is none."""
    wall_s = measured.wall_s(plan)
    lost_s, held_s = wall_s - useful_s(plan, measured), held_up_s(plan, measured)
    if plan.kind is None:
        if 0 <= lost_s <= MOST_HEALTHY_LOSS * wall_s:
            return None
        return f"{lost_s / wall_s:.0%} of wall was lost, with {held_s / wall_s:.0%} held up"
    cost_s = min(planted_s(plan, measured), lost_s)
    if cost_s >= max(LEAST_PLANTED * wall_s, DOMINANCE * (lost_s - cost_s), DOMINANCE * held_s):
        return None
    return (f"the cause cost {cost_s / wall_s:.0%} of wall, of {lost_s / wall_s:.0%} lost, "
            f"with {held_s / wall_s:.0%} held up")


def twin_flaw(twin: Plan, measured: Measured) -> Optional[str]:
    """A twin may lose time to its messages, as the first run did, but not to the machine."""
    held = held_up_s(twin, measured) / measured.wall_s(twin)
    return f"{held:.0%} held up" if held > MOST_HEALTHY_LOSS / 2 else None
