"""The callers of a wrapper in --view sites and in a comparison of sizes, against the lines and
times that the program prints of itself."""

import csv
import io
import re
from types import SimpleNamespace

import pytest
from pytest import approx

from browser import chromium
from harness import (AGGCTL, MPIWATCH, aggctl_json, by, held_up_s, known_answers, mpirun, program,
                     run)

pytestmark = [pytest.mark.usefixtures("folder"), pytest.mark.sanitized, pytest.mark.timed]

CELLS = "Array.from(e.cells, cell => cell.textContent.trim())"


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    one, two = tmp_path_factory.mktemp("one"), tmp_path_factory.mktemp("two")
    for ranks, results in enumerate([one, two], 1):
        output = run(*mpirun("openmpi"), "-n", ranks, MPIWATCH, "--dir", results,
                     program("openmpi", "leads")).stdout
    [known] = [answer for answer in known_answers(output) if "long" in answer]
    return SimpleNamespace(
        one=one, two=two, known=known, slack_s=0.02 + held_up_s(output, "queued", "stolen"),
        lines={name: int(line) for name, line in re.findall(r"at (\w+) (\d+)", output)})


def sites(runs, function, *options):
    report = aggctl_json("query", runs.two, "--view=sites", *options)
    assert "paths" not in report
    return [site for site in report["sites"] if site["function"] == function]


def lines_of(site):
    return [lead["line"] for lead in site["leads"] if lead["line"]]


def test_a_wrappers_callers_have_their_own_times_and_the_site_keeps_its_calls(runs):
    [site] = sites(runs, "MPI_Barrier", "--ranks=0")
    assert (site["caller"], site["line"], site["calls"]) == ("meet", runs.lines["wrapper"], 8)
    assert lines_of(site) == [runs.lines["long"], runs.lines["brief"]]
    for name in "brief", "long":
        lead = by("line", site["leads"])[runs.lines[name]]
        assert [lead["time_s"], lead["wait_s"]] == approx([runs.known[name]] * 2, abs=runs.slack_s)
        assert lead["caller"] == "solve" and not {"calls", "bytes"} & lead.keys()
    [late] = sites(runs, "MPI_Barrier", "--ranks=1")
    assert sum(lead["time_s"] for lead in late["leads"]) < runs.slack_s
    assert [site["leads"] for site in sites(runs, "MPI_Bcast")] == [[]]


def test_each_copy_of_a_line_has_its_own_part_of_their_path(runs):
    copies = sites(runs, "MPI_Allreduce", "--ranks=0")
    assert sorted(map(lines_of, copies)) == 2 * [[runs.lines["first"]]] + 2 * [
        [runs.lines["second"]]]
    for site in copies:
        assert sum(lead["time_s"] for lead in site["leads"]) == approx(site["time_s"], rel=1e-4)


def test_leads_stand_above_their_site_and_are_chosen_and_sorted(runs):
    text = run(AGGCTL, "query", runs.two, "--view=sites", "--function=barrier", "--limit=1").stdout
    assert re.search(
        r"^  MPI_Barrier +solve +leads.c:{long} +- .*\n  MPI_Barrier +solve +leads.c:{brief} +- "
        r".*\n(.*\(other\).*\n)?    all through +meet +leads.c:{wrapper} +16 ".format(**runs.lines),
        text, re.M)
    assert len(sites(runs, "MPI_Barrier", "--function=SOLVE")) == 1
    assert sites(runs, "MPI_Barrier", "--function=sum") == []
    [site] = sites(runs, "MPI_Barrier", "--sort=line")
    assert lines_of(site) == [runs.lines["brief"], runs.lines["long"]]
    sheet = run(AGGCTL, "query", runs.two, "--view=sites", "--format=csv").stdout
    assert [(row["caller"], row["calls"]) for row in csv.DictReader(io.StringIO(sheet))
            if row["function"] == "MPI_Barrier"] == [("meet", "16")]
    assert "json or csv" in run(AGGCTL, "jobs", runs.two, "--format=folded", status=2).stderr


def test_the_path_that_waits_does_not_scale(runs):
    first = aggctl_json("compare", runs.two, runs.one)["scaling_paths"][0]
    assert (first["side"], first["function"], first["caller"], first["line"]) == (
        "A", "MPI_Barrier", "solve", runs.lines["long"])
    assert first["lost_s"] == approx(runs.known["long"] / 2, abs=runs.slack_s)
    text = run(AGGCTL, "compare", runs.one, runs.two).stdout
    assert re.search(rf"^  MPI_Barrier +solve +leads.c:{runs.lines['long']} ", text, re.M)
    sheet = run(AGGCTL, "compare", runs.one, runs.two, "--format=csv").stdout
    assert [float(row["value"]) for row in csv.DictReader(io.StringIO(sheet))
            if (row["detail"], row["figure"]) == (first["path"], "lost_s")] == [first["lost_s"]]


def test_the_pages_have_both(runs):
    run(AGGCTL, "report", runs.two, "-o", "report.html")
    run(AGGCTL, "compare", runs.one, runs.two, "-o", "compare.html")
    place = {name: f"leads.c:{line}" for name, line in runs.lines.items()}
    with chromium() as browser:
        browser.open("report.html")
        rows = [row[:4] for row in browser.each("#sites tbody tr", CELLS) if row[1] != "(other)"]
        at = rows.index(["all through", "meet", place["wrapper"], "16"])
        assert rows[at - 2:at] == [["MPI_Barrier", "solve", place[name], "–"]
                                   for name in ("long", "brief")]
        browser.open("compare.html")
        assert place["long"] in browser.each("#scaling_paths td")
        assert browser.complaints() == []
