"""The score's own rules, on reports and measurements that are made up."""

import sys

import pytest

from harness import ROOT

sys.path.append(str(ROOT / "tests/bench"))
from scoring.judge import Outcome, judge  # noqa: E402
from scoring.plans import CAUSES, PATTERNS, Plan, plan_of  # noqa: E402
from scoring.plants import Measured, flaw  # noqa: E402

HEAVY = Plan(0, "heavy", "halo", kind="imbalance", culprit_ranks=[1], settings={"burden": "work"})
LINK = Plan(0, "slow_link", "halo", ranks=4, nodes=4, kind="slow_link", culprit_node=2)
NONE = Plan(0, "none", "halo")
STOPPED = Plan(0, "suspension", "halo", settings={"stop_ms": 1000})


def report(verdict="", suspended_s=None, **finding):
    return {"summary": {"wall_s": 1, "verdict": verdict}, "coverage": {"suspended_s": suspended_s},
            "findings": [{"cost_s": 0.3, **finding}] if finding else []}


@pytest.mark.parametrize("plan, said, outcome", [
    (HEAVY, report(kind="imbalance", ranks=[1]), Outcome.RIGHT),
    (HEAVY, report(kind="imbalance"), Outcome.VAGUE),
    (HEAVY, report(kind="imbalance", ranks=[0, 1]), Outcome.WRONG),
    (HEAVY, report(kind="latency", ranks=[1]), Outcome.WRONG),
    (HEAVY, report(kind="communication"), Outcome.CANNOT_TELL),
    (HEAVY, report("What limits the run cannot be told"), Outcome.CANNOT_TELL),
    (HEAVY, report("The run is healthy", kind="imbalance", ranks=[1]), Outcome.WRONG),
    (HEAVY, report(suspended_s=0.2, kind="imbalance", ranks=[1]), Outcome.WRONG),
    (LINK, report(kind="slow_link", nodes=["node1", "node3"]), Outcome.RIGHT),
    (LINK, report(kind="slow_link", nodes=["node1", "node2", "node3"]), Outcome.WRONG),
    (LINK, report(kind="slow_link", nodes=["node2"]), Outcome.WRONG),
    (LINK, report(kind="bandwidth"), Outcome.VAGUE),
    (NONE, report("The run is healthy"), Outcome.RIGHT),
    (NONE, report(kind="latency", cost_s=0.05), Outcome.RIGHT),
    (NONE, report(kind="latency"), Outcome.WRONG),
    (NONE, report("The run is healthy", kind="latency"), Outcome.WRONG),
    (STOPPED, report("The run is healthy", 0.9), Outcome.RIGHT),
    (STOPPED, report("The run is healthy"), Outcome.VAGUE),
    (STOPPED, report("The run is healthy", 0.5), Outcome.WRONG),
])
def test_a_finding_is_right_only_with_its_kind_and_its_culprit(plan, said, outcome):
    assert judge(plan, said) == outcome


@pytest.mark.parametrize("wall_s, queued_s, is_fair", [(1, 0, True), (1.2, 0, False),
                                                       (1, 0.2, False)])
def test_a_run_is_judged_only_if_its_cause_dominates(wall_s, queued_s, is_fair):
    light = {"wall_s": wall_s, "work_s": 0.5, "burden_s": 0, "turn_s": 0, "queued_s": queued_s,
             "stolen_s": 0}
    measured = Measured([light, {**light, "burden_s": 0.5, "turn_s": 1}], link_busy_s=0)
    assert (flaw(HEAVY, measured) is None) == is_fair


def test_seeds_in_a_row_cross_every_cause_with_every_pattern():
    pairs = {(cause, pattern) for cause in CAUSES for pattern in PATTERNS}
    assert {(plan.cause, plan.pattern) for plan in map(plan_of, range(7, 7 + len(pairs)))} == pairs
