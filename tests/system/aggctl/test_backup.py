"""aggctl backup, beside the real daemon."""

import os
import shutil
import stat
import threading
from pathlib import Path

import pytest

import wire
from aggregatord import started, whole_run, within
from harness import AGGCTL, aggctl_json, run, sql

pytestmark = pytest.mark.sanitized


def refusal(*arguments, prefix=(), status=1):
    before = {path: path.stat().st_size for path in Path().iterdir()}
    done = run(*prefix, AGGCTL, "backup", *arguments, status=status)
    assert done.stderr.count("\n") == 1 and not done.stdout
    assert before == {path: path.stat().st_size for path in Path().iterdir()}
    return done.stderr


def names():
    """But for the list of nodes, which a running daemon writes when it likes."""
    return {name for name in os.listdir() if not name.startswith("runs.db.nodes")}


def jobs_in(path):
    return {int(row["job"]) for row in aggctl_json("jobs", "--from", path, "--limit", 0)["jobs"]}


@pytest.fixture
def stored(folder):
    with started() as daemon:
        daemon.link().deliver(*whole_run(1, 200_000))
        daemon.settle()


def test_backups_under_load_hold_all_that_was_acknowledged_within_the_budget(folder):
    with within(16_000_000) as daemon:
        link, done, acknowledged = daemon.link(), threading.Event(), []

        def feed():
            while not done.is_set():
                job = len(acknowledged)
                acknowledged.append(link.deliver(*whole_run(job, 100_000)))

        acknowledged += [link.deliver(*whole_run(job, 200_000)) for job in range(15)]
        feeder = threading.Thread(target=feed)
        feeder.start()
        try:
            for copy in "abcdef":
                before = len(acknowledged)
                run(AGGCTL, "backup", copy, "--db", "runs.db")
                assert sql("PRAGMA integrity_check", copy) == [("ok",)]
                jobs = jobs_in(copy)
                assert jobs == set(range(min(jobs), max(jobs) + 1)) and before - 1 in jobs
        finally:
            done.set()
            feeder.join()
        assert acknowledged[-1] == wire.Ack(3 * len(acknowledged), 0, "")


@pytest.mark.parametrize("fate", ["running", "stopped", "killed"])
def test_a_restored_backup_gives_the_same_answers_and_takes_new_runs(folder, fate):
    Path("site.conf").write_text("ingest = unix:elsewhere\nDB = 'runs.db'\nmax-size = 1G\n")
    with started() as daemon:
        daemon.link().deliver(*whole_run(1))
        daemon.settle()
        report = daemon.get("query?job=1&view=all")
        if fate != "running":
            daemon.stop() if fate == "stopped" else daemon.kill()
        before = names()
        outcome = aggctl_json("backup", "copy.db", "--config", "site.conf")
        assert names() == before | {"copy.db"}
    assert outcome == {"runs": 1, "bytes": os.stat("copy.db").st_size}
    assert stat.S_IMODE(os.stat("copy.db").st_mode) == 0o600
    with started() as daemon:
        daemon.link().deliver(*whole_run(2))
        daemon.kill()

    os.unlink("runs.db-wal")
    os.unlink("runs.db-shm")
    shutil.copy("copy.db", "runs.db")
    with started() as daemon:
        assert daemon.get("query?job=1&view=all") == report
        assert daemon.link().deliver(*whole_run(3)).refused == 0
        assert sorted(daemon.jobs()) == ["1", "3"]


def test_a_backup_replaces_nothing_and_a_mistake_gets_one_line(stored):
    os.symlink("runs.db", "alias")
    Path("old.db-wal").touch()
    for name, words in [("runs.db", "replaces nothing"), ("alias", "replaces nothing"),
                        ("runs.db-wal", "SQLite's own"), ("old.db", "left from another"),
                        (".", "is a folder"), ("nowhere/copy.db", "No such file")]:
        assert words in refusal(name, "--db", "runs.db")
    assert "give --db" in refusal("copy.db", "--from", "absent.db")
    assert "not an mpiwatch database" in refusal("copy.db", "--db", __file__)
    assert "aggctl import" in refusal("copy.db", "--db", ".")
    assert "absent.conf" in refusal("copy.db", "--config", "absent.conf", status=2)
    assert "name one new file" in refusal("--db", "runs.db", status=2)


def test_a_copy_that_cannot_be_finished_or_is_damaged_is_not_left(stored):
    assert "cannot write copy.db: File too large" in refusal(
        "copy.db", "--db", "runs.db", prefix=["prlimit", "--fsize=100000"])
    [(page,)] = sql("SELECT rootpage FROM sqlite_master WHERE name = 'functions'")
    [(page_bytes,)] = sql("PRAGMA page_size")
    with open("runs.db", "r+b") as database:
        database.seek((page - 1) * page_bytes)
        database.write(b"\xff" * 8)
    assert "is damaged" in refusal("copy.db", "--db", "runs.db")


def test_a_disk_that_is_too_small_is_refused_at_once(stored):
    mount = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=64k none disk && exec "$@"', "-"]
    os.mkdir("disk")
    if run(*mount, "true", status=None).returncode:
        pytest.skip("needs user namespaces")
    assert "has 65.5 kB free" in refusal("disk/copy.db", "--db", "runs.db", prefix=mount)


def test_a_user_who_could_only_hold_up_the_daemon_is_refused(folder):
    bound = ["setpriv", "--bounding-set=-dac_override"] if os.getuid() == 0 else []
    with started():
        os.chmod("runs.db-shm", 0o440)
        done = run(*bound, AGGCTL, "backup", "copy.db", "--db", "runs.db", status=1)
    assert "run this as root or as its owner" in done.stderr
    assert not list(Path().glob("copy.db*"))
