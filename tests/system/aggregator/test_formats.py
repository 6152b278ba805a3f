"""What any version has stored opens whole. tests/formats/record.py says what was run."""

import contextlib
import json
import shutil
import sqlite3
import struct
import zlib
from pathlib import Path

import pytest

import harness
import wire
from aggregatord import refused_start, started
from harness import AGGCTL, aggctl_json, by, run
from stored_formats import AT_FRAME_VERSION, FOLDERS, sql, versions_of

pytestmark = pytest.mark.sanitized

REMEDY = "; until a format is released, tests/formats/make brings its folder up to date"


# Format 1 has no instants, which these are estimated from. They must be unknown, and say so.
ESTIMATES = {"wait_s", "transfer_s", "unclassified_s", "caused_wait_s", "wait_samples",
             "clock_error_s", "late_ranks", "late_ranks_left_out"}


def without_estimates(recorded):
    if isinstance(recorded, list):
        return [without_estimates(value) for value in recorded]
    if not isinstance(recorded, dict):
        return recorded
    unknown = {key: dict.fromkeys(value) if isinstance(value, dict) else None
               for key, value in recorded.items() if key in ESTIMATES}
    if "wait_reason" in recorded:
        unknown["wait_reason"] = "The records have no sample of wait and transfer."
    return {key: without_estimates(value) for key, value in recorded.items()} | unknown


def assert_holds(actual, recorded, path):
    """A later version may add keys."""
    if isinstance(recorded, dict):
        assert isinstance(actual, dict) and not recorded.keys() - actual.keys(), path + REMEDY
        for key, value in recorded.items():
            assert_holds(actual[key], value, f"{path}.{key}")
    elif isinstance(recorded, list):
        assert isinstance(actual, list) and len(actual) == len(recorded), path + REMEDY
        for index, value in enumerate(recorded):
            assert_holds(actual[index], value, f"{path}[{index}]")
    else:
        expected = pytest.approx(recorded, rel=1e-12) if isinstance(recorded, float) else recorded
        assert actual == expected, path + REMEDY


def assert_known(source, printed):
    """What the programs' texts say, and what they measured of themselves."""
    reports = {job: harness.query(source, "--job", job) for job in printed}
    assert not any("could not be read" in note for report in reports.values()
                   for note in report["notes"])
    for job, ranks in ("finished", 4), ("mpmd", 3):
        report, functions = reports[job], by("name", reports[job]["functions"])
        assert (report["state"], report["coverage"]["nodes"]) == ("finished", 2)
        assert functions["MPI_Send"]["calls"] == 35 * ranks
        assert functions["MPI_Barrier"]["calls"] == 5 * ranks
        assert {(row["from"], row["to"], row["bytes"]) for row in report["peers"]} == {
            (rank, (rank + 1) % ranks, 35_000) for rank in range(ranks)}
        assert [rank["compute_s"] for rank in report["ranks"]] == pytest.approx(
            [rank["compute_s"] for rank in printed[job]], abs=0.03)
        assert report["timeline"]
        assert sum(row["time_s"] for row in report["paths"]) == pytest.approx(
            ranks * report["summary"]["mpi_s"], rel=1e-3)
        assert any(row["samples"] for row in report["paths"]) == (
            report["summary"]["wait_s"] is not None)
    assert {row["program"]: row["ranks"] for row in reports["mpmd"]["programs"]} == {
        "ocean": 2, "air": 1}
    assert sum(row["time_s"] for row in reports["sampled"]["hotspots"]
               if row["kind"] in ("code", "unnamed")) == pytest.approx(
                   sum(rank["alpha"] for rank in printed["sampled"]), rel=0.1)
    assert reports["aborted"]["state"] == "aborted"
    assert reports["aborted"]["summary"]["sent_bytes"] == 300
    assert {row["region"]: row["sent_bytes"] for row in reports["regions"]["regions"]} == {
        5: 2 * 3 * 600, 6: 2 * 3 * 1200, 7: 0, 2**31 - 1: 3200}


def assert_whole(source, answers):
    first, *exchanges = map(json.loads, answers.read_text().splitlines())
    for exchange in without_estimates(exchanges) if answers.parent.name == "1" else exchanges:
        assert_holds(aggctl_json(*exchange["request"], "--from", source), exchange["answer"],
                     " ".join(exchange["request"]))
    assert_known(source, first["printed"])


@pytest.fixture(params=FOLDERS, ids=lambda path: path.name)
def kept(request, folder):
    return request.param


def test_a_results_folder_opens_whole(kept):
    assert_whole(kept / "results", kept / "results.jsonl")
    counts = aggctl_json("import", kept / "results", "--db", "new.db")
    assert (counts["damaged"], counts["runs"]) == (0, 5)


def test_a_database_opens_whole_and_takes_new_runs(kept):
    shutil.copyfile(kept / "runs.db", "runs.db")
    with started("unix:ingest.sock", "--max-age", "36500d") as daemon:
        assert_whole("runs.db", kept / "runs.db.jsonl")
        assert daemon.link().deliver(wire.Part().final(3)).refused == 0
        daemon.settle()
        assert len(daemon.jobs("state=finished")) == 5
    assert sql("runs.db", "PRAGMA integrity_check") == [("ok",)]


def test_a_database_is_read_and_backed_up_as_it_is(kept):
    shutil.copyfile(kept / "runs.db", "runs.db")
    assert_whole("runs.db", kept / "runs.db.jsonl")
    assert aggctl_json("status", "--from", "runs.db")["store"]["runs"] == 5
    run(AGGCTL, "backup", "copy.db", "--db", "runs.db")
    assert len(aggctl_json("jobs", "--from", "copy.db")["jobs"]) == 5
    assert Path("runs.db").read_bytes() == (kept / "runs.db").read_bytes()


def test_the_current_formats_have_a_folder(folder):
    run(AGGCTL, "run", "--dir", "results", "--", *harness.mpirun("openmpi"), "-n", 1,
        harness.program("openmpi", "known"))
    run(AGGCTL, "import", "results", "--db", "runs.db")
    [current] = [kept for kept in FOLDERS if versions_of(kept) == versions_of(folder)]
    schema = "SELECT name, sql FROM sqlite_master ORDER BY name"
    assert sql(current / "runs.db", schema) == sql("runs.db", schema), "the schema" + REMEDY


def test_newer_files_are_refused_with_both_versions(folder):
    frames, schema = max(map(versions_of, FOLDERS))
    shutil.copyfile(FOLDERS[-1] / "runs.db", "runs.db")
    with contextlib.closing(sqlite3.connect("runs.db")) as database:
        database.execute(f"PRAGMA user_version = {schema + 1}")
    before = Path("runs.db").read_bytes()
    for said in (refused_start(), run(AGGCTL, "query", "--from", "runs.db", status=1).stderr,
                 run(AGGCTL, "backup", "copy.db", "--db", "runs.db", status=1).stderr):
        assert f"schema version {schema + 1}, and" in said and f"has version {schema};" in said
    assert Path("runs.db").read_bytes() == before

    header = bytearray(next(FOLDERS[-1].glob("results/*.mpw")).read_bytes()[:32])
    header[AT_FRAME_VERSION] = frames + 1
    Path("a.mpw").write_bytes(header + struct.pack("<I", zlib.crc32(header)))
    said = run(AGGCTL, "query", "--from", ".", status=1).stderr
    assert f"format version {frames + 1}, and" in said and f"reads version {frames}" in said
