"""Sizes, communicators and extremes, against the programs' source and the records themselves."""

import re
from collections import defaultdict

import pytest

import records
from harness import AGGCTL, MPIWATCH, PROGRAMS, by, mpirun, program, query, run, sql

pytestmark = pytest.mark.sanitized

SIMULATOR = PROGRAMS.parent / "bench/results"


def collect(ranks, scenario):
    run(*mpirun("openmpi"), "-n", ranks, MPIWATCH, "--dir", "results",
        program("openmpi", "tables"), scenario)


def histogram(report, function):
    return [(row["from_bytes"], row["under_bytes"], row["calls"], row["bytes"])
            for row in report["sizes"] if row["function"] == function]


def test_sizes_and_sites_with_filters(folder):
    collect(2, "sites_and_sizes")
    report = query("results")
    assert histogram(report, "MPI_Isend") == [
        (0, 1, 2, 0), (1, 2, 2, 2), (4, 8, 2, 14), (8, 16, 6, 48), (1024, 2048, 2, 2048)]
    assert histogram(report, "MPI_Waitall") == []
    assert all(row["calls"] for row in report["sizes"])
    for function in report["functions"]:
        own = [site for site in report["sites"] if site["function"] == function["name"]]
        assert sum(site["calls"] for site in own) == function["calls"]
        assert sum(site["time_s"] for site in own) == pytest.approx(function["time_s"])
    narrow = query("results", "--ranks", 1, "--region", 5)
    assert histogram(narrow, "MPI_Allreduce") == [(256, 512, 1, 2 * 400)]
    assert {(site["ranks"], site["max_rank"], site["calls"]) for site in narrow["sites"]} == {
        (1, 1, 1)}


def test_communicators_add_up_to_mpi_time(folder):
    collect(3, "communicators")
    report = query("results")
    found = by("name", [row for row in report["communicators"] if row["name"]])
    assert {name: (found[name]["size"], found[name]["ranks"], found[name]["calls"])
            for name in ("pair", "merged", "MPI_COMM_SELF")} == {
        "pair": (2, 2, 8), "merged": (3, 3, 21), "MPI_COMM_SELF": (1, 1, 8)}
    assert sum(row["calls"] for row in report["communicators"]) == report["summary"]["calls"]
    assert sum(row["mpi_time_pct"] for row in report["communicators"]) == pytest.approx(100)


def test_many_nodes_are_summed_and_stay_readable(folder):
    run(SIMULATOR, "--ranks", 130, "--duration", "2s")
    newest = {record.totals.rank[0]: record for record in records.read(".") if record.detail}
    times = defaultdict(list)
    for record in newest.values():
        for row in records.breakdown(record.detail.sites, record.detail.breakdowns.by_site):
            times[row.offset].append((row.time_ns / 1e9, record.totals.rank[row.member]))
    report = query(".")
    assert len(report["sites"]) == len(times) == 100
    for site in report["sites"]:
        own = times[site["offset"]]
        assert (site["min_s"], site["min_rank"]) == min(own) and site["max_s"] == max(own)[0]
        assert (site["max_s"], site["max_rank"]) in own
        assert site["mean_s"] == pytest.approx(sum(time for time, _ in own) / 130)

    node_of, between = [rank["node"] for rank in report["ranks"]], defaultdict(int)
    for pair in report["peers"]:
        between[node_of[pair["from"]], node_of[pair["to"]]] += pair["bytes"]
    assert {(row["from"], row["to"]): row["bytes"] for row in report["node_peers"]} == between
    for node in report["nodes"]:
        own = [(rank["compute_s"], rank["rank"]) for rank in report["ranks"]
               if rank["node"] == node["node"]]
        assert (node["compute_max_s"], node["compute_max_rank"]) == max(own)

    text = run(AGGCTL, "query", "--from", ".", "--view", "all").stdout
    assert max(map(len, text.splitlines())) <= 100
    assert "50 of 100 rows left out" in text and "80 of 130 rows left out" in text
    slowest = max(report["ranks"], key=lambda rank: rank["compute_s"])["rank"]
    assert re.search(rf"\nRanks;.*slowest first:\n.*\n +{slowest} ", text)


def test_the_top_sites_outlive_the_tables(folder):
    run(SIMULATOR, "--ranks", 2, "--duration", "2s")
    run(AGGCTL, "import", ".", "--db", "runs.db")
    whole = query("runs.db")["sites"]
    sql("UPDATE runs SET thinned = 1")
    assert query("runs.db")["sites"] == whole and len(whole) == 100
    sql("UPDATE runs SET thinned = 2")
    sql("DELETE FROM details")
    report = query("runs.db")
    assert (report["sites"], report["sites_left_out"]) == (whole[:20], 80)
    assert report["sites_rest"] == pytest.approx(
        {key: sum(site[key] for site in whole[20:]) for key in ("calls", "time_s", "bytes")})
    assert "sizes" not in report
    text = run(AGGCTL, "query", "--from", "runs.db", "--view", "sites").stdout
    assert "leaves out 80 smaller ones" in text
    refusal = run(AGGCTL, "query", "--from", "runs.db", "--view", "sizes", status=1).stderr
    assert "deleted to keep the store within its size" in refusal
