"""A run whose tables outgrow a limit keeps its costliest rows, and they still add up."""

from pathlib import Path

import pytest

from aggregatord import started
from harness import MPIWATCH, aggctl_json, mpirun, run
from wire import Part, field, message

pytestmark = pytest.mark.sanitized

SITES, SIZES, SLOW_SITE = 300, 12, 290
PROGRAM = """#include <mpi.h>
static char out[1 << 24], in[1 << 24];
int main(void)
{
    MPI_Init(0, 0);
%s
    return MPI_Finalize();
}
"""
SITE = ("for (int i = 0; i < %d; i++) MPI_Sendrecv(out, %s, MPI_CHAR, 0, 0, in, sizeof in,"
        " MPI_CHAR, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);")


def test_a_byte_cap_keeps_the_costliest_site_and_the_sums(folder):
    Path("app.c").write_text(PROGRAM % "\n".join(
        SITE % (SIZES, "sizeof out" if site == SLOW_SITE else "1 << i") for site in range(SITES)))
    run("mpicc.openmpi", "-g", "app.c", "-o", "app")
    run(*mpirun("openmpi"), "-n", 1, MPIWATCH, "--dir", "out", "--max-bytes", "1900B", "./app")
    report = aggctl_json("query", "out", "--view", "all")
    assert "only the costliest call sites" in " ".join(report["notes"])
    [whole] = [row for row in report["functions"] if row["name"] == "MPI_Sendrecv"]
    sites = [row for row in report["sites"] if row["function"] == "MPI_Sendrecv"]
    assert 10 < len(sites) < SITES
    assert [row["bytes"] for row in sites if row["line"] == 6 + SLOW_SITE] == [2 * SIZES << 24]
    for table in sites, report["sizes"], report["communicators"]:
        assert sum(row["calls"] for row in table) == SITES * SIZES
        assert sum(row["time_s"] for row in table) == pytest.approx(whole["time_s"])


def test_of_too_many_regions_the_longest_are_listed(folder):
    """33 ranks on as many nodes have 32 regions each, which last as many ms as their number."""
    with started() as daemon:
        for rank in range(33):
            part = Part(ranks=[rank], world=33, node=f"n{rank}")
            regions = b"".join(field(6, message(
                number, message([0], [1], [number * 10**6], *[[0]] * 6), b"", b""))
                for number in range(5 + 32 * rank, 37 + 32 * rank))
            part.record = lambda kind, body, final: Part.record(
                part, kind, body + field(4, regions), final)
            assert daemon.link(node=f"n{rank}").deliver(part.final(3)).refused == 0
        listed = daemon.get("query?job=1&view=regions")["regions"]
    assert [row["region"] for row in listed] == list(range(37, 37 + 1024))
