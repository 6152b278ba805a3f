"""Results folders and database files, as aggctl reads and imports them."""

import os
import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest

import wire
from aggregatord import started
from harness import AGGCTL, aggctl_json, query, run, sql
from wire import Part

pytestmark = pytest.mark.sanitized


def write(name, *records, age_s=0):
    path = Path("results", name + ".mpw")
    path.parent.mkdir(exist_ok=True)
    with path.open("ab") as file:
        file.write(b"".join(records))
    os.utime(path, (time.time() - age_s,) * 2)
    return path


def snapshot(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def refusal(*arguments):
    done = run(AGGCTL, *arguments, status=1)
    assert done.stderr.count("\n") == 1
    return done.stderr


def import_results(database="copy.db"):
    return run(AGGCTL, "import", "results", "--db", database)


def test_folder_import_and_daemon_agree(folder):
    parts = [Part(ranks=[rank], node=f"n{rank}") for rank in (0, 1)]
    files = [[p.detail(1), p.totals(2), p.timeline(1, 2), p.totals(3), p.timeline(4), p.final(4)]
             for p in parts]
    for number, records in enumerate(files):
        write(str(number), *records)
    shutil.copy("results/0.mpw", "results/copy.mpw")
    before = snapshot(folder)
    report = query("results")
    assert snapshot(folder) == before
    assert report["coverage"]["collected_bytes"] == len(b"".join(files[0] + files[1]))
    import_results()
    assert query("copy.db") == report
    with started() as daemon:
        daemon.link().deliver(*files[0], *files[1])
        served = aggctl_json("query", "--view", "all", "--server", "unix:api.sock")
    for document in report, served:
        del document["started_unix_s"], document["run_list"][0]["started_unix_s"]
    assert served == report


def test_runs_are_numbered_by_start_and_a_wrong_clock_still_joins(folder):
    write("a", Part(ranks=[0], processes=2, start_s=9000).final(2))
    write("b", Part(ranks=[0], processes=1, start_s=5000).final(1))
    write("c", Part(ranks=[1], processes=2, start_s=9300, node="n2").final(2))
    write("d", Part(ranks=[1], processes=3, start_s=20000, node="n2").final(3))
    rows = query("results")["run_list"]
    assert [(row["run"], row["wall_s"], row["ranks_seen"]) for row in rows] == [
        (1, 1, 1), (2, 2, 2), (3, 3, 1)]


def test_a_file_that_has_stopped_growing_is_a_lost_run(folder):
    part = Part()
    write("a", part.detail(1), part.totals(2), part.totals(3)[:-5])
    report = query("results")
    assert (report["state"], report["summary"]["wall_s"]) == ("running", 2)
    assert not any("a.mpw" in note for note in report["notes"])
    write("a", age_s=60)
    report = query("results")
    assert (report["state"], report["summary"]["wall_s"]) == ("lost", 2)
    assert "a.mpw: its last record is cut short" in report["notes"][-1]


def test_damage_is_passed_over_and_reported(folder):
    part = Part()
    records = [part.detail(1), b"junk" * 99, part.detail(2)[:50], part.detail(3), part.totals(4)]
    unsound = [part.record(kind, b"\xff") for kind in (wire.TOTALS, wire.DETAIL)]
    write("a", *records, *unsound)
    os.mkfifo("results/pipe.mpw")
    report = query("results")
    assert report["summary"]["wall_s"] == 4
    assert "in 4 places (a.mpw: damaged frame" in report["notes"][-1]


def test_paths_without_results_get_one_line(folder):
    os.mkdir("empty")
    Path("nothing.db").touch()
    os.mkfifo("pipe")
    write("a", wire.frame(wire.DETAIL, b"", version=7))
    for path, words in [("absent", "No such file"), ("empty", "holds no results"),
                        ("nothing.db", "holds no results"), ("pipe", "not a regular file"),
                        ("results", "format version 7"), ("results/a.mpw", "name the folder")]:
        assert words in refusal("jobs", "--from", path)
    assert "holds no results" in refusal("import", "empty", "--db", "new.db")
    assert not Path("new.db").exists()


def test_import_adds_only_what_is_new(folder):
    part, database = Part(), Path("odd ?#%41.db")
    write("a", part.detail(1), part.totals(2))
    assert "Imported 1 run from 1 file." in import_results(database).stdout
    assert query(database)["state"] == "running"
    write("a", part.totals(2))
    assert "Added newer records" in import_results(database).stdout
    write("a", part.totals(3), part.final(4))
    write("b", Part(job="2").detail(1), age_s=60)
    assert "Imported 1 run from 2 files." in import_results(database).stdout
    assert query(database, "--job", "1") == query("results", "--job", "1")
    assert sql("SELECT job, state, wall_s FROM runs ORDER BY job", database) == [
        ("1", "finished", 4), ("2", "lost", 1)]
    before = snapshot(folder)
    assert "Nothing new" in import_results(database).stdout
    status = run(AGGCTL, "status", "--from", database).stdout
    assert "2 runs" in status and "agent" not in status
    assert run(AGGCTL, "jobs", database, "--format", "csv").stdout.startswith("job,run,step,")
    assert snapshot(folder) == before
    assert sorted(os.listdir()) == [database.name, "results"]


def test_import_into_a_live_daemons_database_is_refused(folder):
    write("a", Part().final(1))
    with started():
        assert "in use by an aggregator" in refusal("import", "results", "--db", "runs.db")
    import_results("runs.db")
    with started() as daemon:
        assert daemon.jobs() == ["1"]


@pytest.mark.parametrize("fate", ["running", "stopped", "killed", "copied"])
@pytest.mark.parametrize("writable", [True, False])
def test_reading_a_daemons_database_changes_nothing(folder, fate, writable):
    # Without these capabilities root, too, is bound by the files' modes.
    bound = ["setpriv", "--bounding-set=-dac_override"] if os.getuid() == 0 else []
    with started() as daemon:
        daemon.link().deliver(Part().final(7))
        daemon.settle()
        if fate != "running":
            daemon.stop() if fate == "stopped" else daemon.kill()
        if fate == "copied":
            os.unlink("runs.db-shm")
        before = snapshot(folder)
        for path in [] if writable else [*before, folder]:
            path.chmod(0o500)
        done = run(*bound, AGGCTL, "jobs", "--from", "runs.db", "--format", "csv", status=None)
        after = snapshot(folder)
        folder.chmod(0o755)
    assert "finished" in done.stdout, done.stderr
    if fate == "running":
        del before[folder / "runs.db-shm"]
        assert after.pop(folder / "runs.db-shm")
    assert after == before


def test_a_large_folder_leaves_no_temporary_file(folder):
    parts = [Part(job=str(job)) for job in range(5)]
    for part in parts:
        write("a", part.detail(1), part.totals(2, padding=os.urandom(9 * 2**20)))
    os.mkdir("scratch")
    run(AGGCTL, "jobs", "--from", "results", env={"TMPDIR": folder / "scratch"})
    assert os.listdir("scratch") == []
    assert [row["wall_s"] for row in aggctl_json("jobs", "--from", "results")["jobs"]] == [2] * 5


def test_a_run_that_two_threads_load_is_whole_and_damage_in_any_part_is_reported(folder):
    for rank in range(80):
        part = Part(ranks=[rank], world=80, node=f"n{rank}")
        write(str(rank), part.detail(1), part.timeline(1, 2), part.totals(2 + rank))
    import_results()
    report = query("copy.db")
    assert [row["wall_s"] for row in report["ranks"]] == list(range(2, 82))
    assert not [note for note in report["notes"] if "gaps" in note]
    for part_id in 1, 17, 18, 50, 80:
        shutil.copy("copy.db", "damaged.db")
        with closing(sqlite3.connect("damaged.db")) as store, store:
            store.execute("UPDATE ticks SET frame = substr(frame, 1, 40) WHERE part_id = ?",
                          (part_id,))
        assert "cut short" in refusal("query", "--from", "damaged.db")
