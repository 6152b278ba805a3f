"""Reads the findings of a report."""

import pytest

from harness import by


def findings_of(report):
    costs = [finding["cost_s"] for finding in report["findings"]]
    within = [row["cost_s"] for row in report["findings"] if row["kind"] != "slow_startup"]
    assert costs == sorted(costs, reverse=True)
    assert sum(within) <= report["summary"]["wall_s"] + 1e-6
    print(*(finding["text"] for finding in report["findings"]), sep="\n")
    return by("kind", report["findings"])


def the(findings, kind, report):
    """On a very busy machine the lack of cores can truly outweigh the program's own fault."""
    starved_s = findings.get("shared_core", {"cost_s": 0})["cost_s"]
    if kind not in findings and starved_s > report["summary"]["wall_s"] / 2:
        pytest.skip("the ranks hardly got a core")
    return findings[kind]
