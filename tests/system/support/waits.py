"""What the tests of waiting share, on one node and on two."""

from pytest import approx

from harness import by, known_answers

# Each scenario of tests/programs/waits.c in which rank 0 waits, and where.
WAITS_IN = {
    "allreduce": "MPI_Allreduce",
    "barrier": "MPI_Barrier",
    "bcast": "MPI_Bcast",
    "late_sender": "MPI_Recv",
    "late_receiver": "MPI_Send",
    "waitall": "MPI_Waitall",
    "spin": "MPI_Test",
}
PARTS = ["wait_s", "transfer_s", "file_s", "unclassified_s"]


def check_sums(report):
    for row in [report["summary"], *report["ranks"], *report["nodes"], *report["programs"]]:
        assert sum(row[part] for part in PARTS) == approx(row["mpi_s"])
    for row in report["functions"]:
        if row["class"] != "lifecycle":
            assert sum(row[part] for part in PARTS) == approx(row["time_s"])


def check_waits(report, output, function=None):
    """Each wait is within 5% of wall time of what the rank measured, and the last is blamed."""
    check_sums(report)
    truths = [answer["wait_s"] for answer in known_answers(output)]
    tolerance_s = 0.05 * report["summary"]["wall_s"]
    assert [rank["wait_s"] for rank in report["ranks"]] == approx(truths, abs=tolerance_s)
    assert report["summary"]["wait_s"] == approx(sum(truths) / len(truths), abs=tolerance_s)
    if function:
        assert report["late_ranks"][0]["rank"] == len(truths) - 1
        assert by("name", report["functions"])[function]["wait_s"] > tolerance_s


def check_traced_waits(report, output):
    """Each wait is within 0.5% of wall time of what the rank measured: the time until its peer
    came. On a busy machine the peer may be held up inside an earlier call, which is transfer, or
    between its own reading of the clock and MPI, for at most its time without a core."""
    check_sums(report)
    assert report["summary"]["wait_method"] == "trace"
    tolerance_s = 0.005 * report["summary"]["wall_s"]
    truths = [answer["wait_s"] for answer in known_answers(output)]
    for rank, truth_s in zip(report["ranks"], truths, strict=True):
        others = [row for row in report["ranks"] if row is not rank]
        inside_s = min(rank["transfer_s"], sum(row["transfer_s"] for row in others))
        queued_s = sum(row["core_wait_s"] or 0 for row in report["counters"])
        off_s = rank["wait_s"] - truth_s
        print(f"rank {rank['rank']} is off by {off_s / report['summary']['wall_s']:.3%} of wall")
        assert -min(inside_s, queued_s) - tolerance_s <= off_s <= queued_s + tolerance_s, (
            off_s, inside_s, queued_s)
        assert rank["unclassified_s"] <= queued_s + tolerance_s, rank
