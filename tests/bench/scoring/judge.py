"""Holds a report's first finding against the cause that was planted."""

import enum

from scoring.answers import Json, first_finding
from scoring.launch import node_name
from scoring.plans import Plan
from scoring.plants import MOST_HEALTHY_LOSS

# Kinds that are true of a cause, but do not get to it.
NEAR = {"slow_link": "bandwidth", "blocked_io": "blocked"}
# Kinds that claim no cause.
UNDECIDED = ("communication", "unclassified")
SUSPENSION_TOLERANCE = 0.25


class Outcome(enum.Enum):
    """From best to worst."""
    RIGHT = "right"
    VAGUE = "vague"
    CANNOT_TELL = "cannot tell"
    WRONG = "wrong"


def blamed(finding: Json, key: str) -> set[object]:
    return set(finding.get(key) or [])


def judge_names(plan: Plan, finding: Json) -> Outcome:
    if plan.culprit_node is not None:
        named = blamed(finding, "nodes")
        most = 2 if plan.kind == "slow_link" else 1  # a link may be named by both of its ends
        right = node_name(plan.culprit_node) in named and len(named) <= most
    elif plan.culprit_ranks:
        named = blamed(finding, "ranks")
        right = named <= set(plan.culprit_ranks)
        if len(plan.culprit_ranks) == plan.ranks and right:
            return Outcome.RIGHT  # with all to blame, none needs naming
    else:
        return Outcome.RIGHT
    return Outcome.VAGUE if not named else Outcome.RIGHT if right else Outcome.WRONG


def judge_finding(plan: Plan, report: Json) -> Outcome:
    finding, summary = first_finding(report), report["summary"]
    kind, is_healthy = finding.get("kind"), "healthy" in summary["verdict"]
    if plan.kind is None:
        cost_s = finding.get("cost_s")
        is_slight = cost_s is not None and cost_s <= MOST_HEALTHY_LOSS * summary["wall_s"]
        if is_slight or (is_healthy and kind is None):
            return Outcome.RIGHT
    elif is_healthy:
        return Outcome.WRONG
    if kind is None or kind in UNDECIDED:
        return Outcome.CANNOT_TELL
    if kind == plan.kind:
        return judge_names(plan, finding)
    if kind == NEAR.get(plan.kind or ""):
        blames_others = not blamed(finding, "ranks") <= set(plan.culprit_ranks)
        return Outcome.WRONG if plan.culprit_ranks and blames_others else Outcome.VAGUE
    return Outcome.WRONG


def judge_suspension(plan: Plan, report: Json) -> Outcome:
    stop_s, said_s = plan.number("stop_ms") / 1000, report["coverage"].get("suspended_s")
    if said_s is None:
        return Outcome.VAGUE if stop_s else Outcome.RIGHT
    is_close = abs(said_s - stop_s) <= SUSPENSION_TOLERANCE * stop_s
    return Outcome.RIGHT if is_close else Outcome.WRONG


def judge(plan: Plan, report: Json) -> Outcome:
    return max(judge_finding(plan, report), judge_suspension(plan, report),
               key=list(Outcome).index)
