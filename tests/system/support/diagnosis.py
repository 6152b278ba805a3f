"""Reads the findings of a report."""

from harness import by


def findings_of(report):
    costs = [finding["cost_s"] for finding in report["findings"]]
    within = [row["cost_s"] for row in report["findings"] if row["kind"] != "slow_startup"]
    assert costs == sorted(costs, reverse=True)
    assert sum(within) <= report["summary"]["wall_s"] + 1e-6
    print(*(finding["text"] for finding in report["findings"]), sep="\n")
    return by("kind", report["findings"])


def core_wait_s(counters):
    """At most. It is unknown for a rank that was held up during its last reading."""
    return counters["wall_s"] if counters["core_wait_s"] is None else counters["core_wait_s"]
