"""A few seeds of tests/bench/score, each on one node."""

import re

import pytest

from harness import ROOT, run


@pytest.mark.alone
@pytest.mark.parametrize("seed", [12, 20, 24, 32, 34], ids=[
    "heavy_rank_in_icollective", "sleeper_in_persistent", "moving_straggler_in_churn",
    "suspension_in_one_sided", "heavy_rank_in_sleepy_poll"])
def test_the_first_finding_names_the_planted_cause(seed):
    """The twin's time is another run's, so the projection is left to the benchmark."""
    done = run(ROOT / "tests/bench/score", "planted", "--seeds", seed, status=None)
    if "NOT PLANTED" in done.stdout:
        pytest.skip("the machine is too busy to plant the cause")
    for target in "the first finding is right", "wait is within":
        assert re.search(rf"^\| {target}.*\| 1 of 1 ", done.stdout, re.M), done.stdout + done.stderr
