"""aggctl export: no run is missed, whatever happens between two exports."""

import json
import os
import shutil
import threading
from pathlib import Path

import pytest

import wire
from harness import AGGCTL, ROOT, pass_silence, run
from head import ODD_TEXT, head_fixture  # noqa: F401
from wire import Part

pytestmark = pytest.mark.sanitized


def export(head, cursor="cursor", warning="", **options):
    done = head.aggctl("export", "--cursor", cursor, **options)
    assert warning in done.stderr if warning else done.stderr == ""
    return [json.loads(line) for line in done.stdout.splitlines()]


def jobs(rows):
    return [row["job"] for row in rows]


def test_runs_come_once_in_the_order_in_which_they_end(head):
    assert export(head) == []
    early = Part("early")
    head.store(early.detail(1), Part("late").final(10))
    [row] = export(head)
    assert (row["job"], row["state"], row["wall_s"], row["core_s"]) == ("late", "finished", 10, 20)
    assert export(head) == []
    last = early.final(20)
    head.store(last)
    head.restart()
    assert jobs(export(head)) == ["early"]
    head.store(last)
    assert export(head) == []
    assert jobs(export(head, "another")) == ["late", "early"]


def test_none_is_missed_while_runs_keep_ending(head):
    records = [Part(str(job)).final(1) for job in range(1200)]
    storing = threading.Thread(target=head.store, args=records)
    storing.start()
    found = []
    while storing.is_alive():
        found += jobs(export(head))
    assert sorted(found + jobs(export(head)), key=int) == [str(job) for job in range(1200)]
    assert len(export(head, "over-two-pages")) == 1200


def test_a_run_that_changes_comes_again_under_its_key(head):
    part = Part()
    head.store(part.detail(5))
    pass_silence("runs.db")
    [lost] = export(head)
    head.store(part.final(9))
    [finished] = export(head)
    assert (lost["state"], finished["state"], finished["wall_s"]) == ("lost", "finished", 9)
    assert lost["key"] == finished["key"] and lost["revision"] < finished["revision"]


def test_it_says_when_a_run_was_deleted_first(head):
    head.store(Part("taken").final(1))
    export(head)
    head.evict("true")
    head.store(Part("gone").final(1), Part("kept").final(1))
    assert jobs(export(head, "timely")) == ["gone", "kept"]
    head.evict("job = 'gone'")
    assert jobs(export(head, warning="deleted before they could be exported")) == ["kept"]
    assert export(head) == export(head, "timely") == []


def test_a_cursor_outlives_a_restore_but_fits_no_other_database(head):
    head.aggctl("backup", "--db", "runs.db", "copy.db")
    head.store(Part("a").final(1), Part("b").final(1))
    before = export(head)
    for backup in ("copy.db", None):
        head.daemon.stop()
        for name in ("runs.db", "runs.db-wal", "runs.db-shm"):
            Path(name).unlink(missing_ok=True)
        if backup:
            shutil.copy(backup, "runs.db")
        head.daemon.start()
        head.store(Part("c").final(1))
        if backup:
            [row] = export(head)
            assert row["job"] == "c" and row["key"] not in [old["key"] for old in before]
    assert export(head, warning="another database", status=1) == []


def test_a_failure_leaves_the_cursor(head):
    export(head)
    head.store(Part().final(1))
    with open("/dev/full", "w") as full:
        assert "cannot write" in head.aggctl("export", "--cursor", "cursor", stdout=full,
                                             status=1).stderr
    assert export(head, "no/folder", "cannot keep a cursor", status=1) == []
    Path("cursor").write_text(Path("cursor").read_text().strip() + " \r\n")
    assert jobs(export(head)) == ["1"]
    Path("cursor").write_text("yesterday")
    assert export(head, warning="is not a cursor", status=2) == []
    assert [name for name in os.listdir() if name.startswith("cursor.")] == []
    wire.get("api.sock", "/v1/export?limit=0", 400)


def test_a_user_exports_their_own_and_text_stays_text(head):
    head.store(Part(uid=6).final(1), Part(uid=5, batch={"job_name": ODD_TEXT}).final(1))
    token = head.token("five", "--user", "5")
    text = head.aggctl("export", token=token).stdout
    assert text.isascii() and text[:-1].isprintable()
    row = json.loads(text)
    assert (row["uid"], row["run"], row["job_name"]) == (5, 1, ODD_TEXT)


def test_a_results_folder_is_exported_whole(folder):
    results = ROOT / "tests/formats/1/results"
    assert len(run(AGGCTL, "export", results).stdout.splitlines()) == 5
    assert "aggctl import" in run(AGGCTL, "export", results, "--cursor", "c", status=2).stderr
