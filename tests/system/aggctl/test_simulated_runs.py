"""Simulated runs of several nodes, whose true wait follows from their own event times."""

import json
import sys

import pytest

from harness import ROOT

sys.path.append(str(ROOT / "tests/bench"))
from scoring import scale  # noqa: E402
from scoring.judge import Outcome  # noqa: E402

pytestmark = pytest.mark.sanitized

RANKS = 320


def test_a_late_node_is_waited_for_though_the_other_clock_is_as_far_ahead(tmp_path):
    row = scale.judge_run(scale.simulate(scale.late_node_plan(), tmp_path))
    summary = row.report["summary"]
    # Half of the ranks wait for 8 ms in each of 40 * 31 steps.
    truth = json.loads((tmp_path / scale.RECORD).read_text())["truth"]
    assert truth["wait_s"] == pytest.approx(40 * 31 * 0.008 / 2, rel=0.002)
    assert summary["wait_s"] == pytest.approx(summary["mpi_s"], rel=0.01)
    assert row.outcome == Outcome.RIGHT, summary["verdict"]


@pytest.mark.parametrize("seed, cause, pattern", [
    (1, "heavy", "halo26"), (2, "moving", "grid"), (33, "slow_network", "pipeline"),
    (58, "moving", "pipeline")])
def test_wait_and_its_cause_are_found_on_clocks_10_ms_apart(tmp_path, seed, cause, pattern):
    plan = scale.plan_of(seed, RANKS)
    assert (plan.cause, plan.settings["pattern"]) == (cause, pattern)
    row = scale.judge_run(scale.simulate(plan, tmp_path))
    assert row.has_wait_right() and row.is_within_stated(), row.report["summary"]
    assert row.outcome == Outcome.RIGHT, row.report["summary"]["verdict"]


@pytest.mark.parametrize("seed, cause", [(25, "slow_link"), (5, "slow_network")])
def test_a_slow_link_that_no_port_states_is_told_from_a_slow_network(tmp_path, seed, cause):
    plan = scale.plan_of(seed, 2048)
    assert (plan.cause, plan.settings["pattern"]) == (cause, "halo6")
    row = scale.judge_run(scale.simulate(plan, tmp_path))
    assert row.outcome == Outcome.RIGHT, row.report["summary"]["verdict"]


def test_many_ranks_that_agree_at_few_instants_do_not_make_the_wait_certain(tmp_path):
    row = scale.judge_run(scale.simulate(scale.late_node_plan(), tmp_path))
    # Half of the ranks are in MPI at half of at most 192 instants.
    assert 100 / 192 < row.stated_pct < 3
