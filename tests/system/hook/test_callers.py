"""The callers of --hotspots, against what a program measured by its own CPU clock."""

import pytest
from pytest import approx

from browser import chromium
from harness import AGGCTL, MPIWATCH, aggctl_json, by, known_answers, mpirun, program, query, run
from machine import needs_perf

pytestmark = [needs_perf, pytest.mark.usefixtures("folder"), pytest.mark.timed]


def near(seconds):
    """Stacks are 30 ms apart, and further in a long stretch with no call."""
    return approx(seconds, rel=0.15, abs=0.12)


def test_a_kernel_is_shared_among_its_callers_in_every_view():
    known = known_answers(run(*mpirun("openmpi"), "-n", 2, MPIWATCH, "--hotspots", "--dir", "out",
                              program("openmpi", "callers"), "steps").stdout)
    truth = {name: sum(own[name] for own in known) for name in ("assemble", "solve")}
    report = query("out")
    inclusive = by("function", report["inclusive"])
    for name, seconds in truth.items():
        assert inclusive[name]["inclusive_s"] == near(seconds)
        assert inclusive[name]["called_from"] == "steps"
    assert inclusive["main"]["inclusive_s"] == near(sum(truth.values()))
    assert not inclusive.keys() & {"_start", "__libc_start_main"} and not report["inclusive_notes"]
    hotspots = by("function", report["hotspots"])
    assert {row["function"]: row["time_s"] for row in hotspots["kernel"]["callers"]} == {
        name: near(seconds) for name, seconds in truth.items()}
    assert "main" not in hotspots

    compute = {row["caller"]: row for row in report["paths"]
               if row["function"] is None and row["innermost"] == "kernel"}
    assert report["stack_slowest_rank"] == 1
    for name, seconds in truth.items():
        assert compute[name]["time_s"] == near(seconds) and not compute[name]["is_cut"]
        assert compute[name]["slowest_extra_s"] == near(known[1][name] - known[0][name])
    folded = run(AGGCTL, "query", "out", "--view", "paths", "--format", "folded").stdout
    assert f";steps;solve;kernel {compute['solve']['time_s'] * 1e6:.0f}\n" in folded

    def compute_s(*speedups):
        options = [f"--speedup={speedup}" for speedup in speedups]
        projection = aggctl_json("project", "out", *options)
        return projection["compute_s"] - projection["projected_compute_s"]
    assert compute_s("solve=2") == near(truth["solve"] / 2 / 2)
    assert compute_s("solve=2", "main=1000") == near((truth["solve"] / 2 + truth["assemble"]) / 2)

    run(AGGCTL, "report", "out", "-o", "page.html")
    with chromium() as browser:
        browser.open("page.html")
        width = dict(browser.each("#flame button", "[e.textContent, e.offsetWidth]"))
        assert width["solve"] / width["assemble"] == approx(
            compute["solve"]["time_s"] / compute["assemble"]["time_s"], rel=0.05)
        assert width["MPI_Barrier"] > 0
        more = dict(browser.each("#flame-difference button", "[e.textContent, e.offsetWidth]"))
        assert more["assemble"] > 0.8 * more["all"] and "MPI_Barrier" not in more
        assert browser.complaints() == []
