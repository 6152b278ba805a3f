"""--max-size and --max-age on the real daemon, with the files' total size sampled throughout."""

import contextlib
import os
import random
import re
import shutil
import sqlite3
import time
from pathlib import Path

import pytest

import wire
from aggregatord import disk_bytes, refused_start, reload, started, whole_run, within
from harness import AGGCTL, eventually, run, sql
from stored_formats import FOLDERS
from wire import Part

BUDGET = 4_000_000
KEPT_VIEWS = ["summary", "functions", "programs", "interconnects", "nodes"]


def thinned(job):
    """The steps taken on each of the job's runs."""
    return [step for step, in sql(f"SELECT thinned FROM runs WHERE job = '{job}' ORDER BY run")]


def crowd_out(daemon, link, until, ballast=30_000, at_once=4):
    for _ in range(1000):
        if until():
            return
        jobs = [f"filler{next(Part.ids)}" for _ in range(at_once)]
        assert link.deliver(*[r for job in jobs for r in whole_run(job, ballast)]).refused == 0
    pytest.fail("the store never evicted that far")


def aggctl(*arguments, status=0):
    return run(AGGCTL, *arguments, "--server", "unix:api.sock", status=status)


def views(daemon, job):
    return {view: daemon.get(f"query?job={job}&view={view}") for view in KEPT_VIEWS}


def without_note(reports, word):
    for report in reports.values():
        assert word in report["notes"].pop()
    return reports


def test_limits_below_the_minimum_are_refused(folder):
    assert "at least 4M" in refused_start("--max-size", "3.9M", status=2)
    assert "at least 1s" in refused_start("--max-age", "0s", status=2)


@pytest.mark.sanitized
def test_a_run_thinned_to_its_summary_keeps_its_figures(folder):
    with within(BUDGET) as daemon:
        link = daemon.link()
        records = whole_run("old", world=4) + whole_run("old", world=4, ranks=(2, 3), node="n2")
        link.deliver(*records)
        daemon.settle()
        before, row = views(daemon, "old"), daemon.get("jobs?job=old")
        everything = daemon.get("query?job=old&view=all")
        assert before["summary"]["summary"]["load_balance"] == pytest.approx(0.75 / 0.9)
        assert before["summary"]["summary"]["load_balance_over_time"] is not None
        for view, report in before.items():
            assert report == daemon.get(f"query?job=old&view={view}&ranks=0-3")

        link.deliver(*whole_run("other"))
        daemon.settle()
        running = Part(job="running", ballast=20_000)
        link.deliver(running.detail(1))
        while thinned("old") == [0]:
            link.deliver(*[running.timeline(running.sequence) for _ in range(4)])
        assert thinned("old") == [2]
        assert "tables were deleted" in daemon.refusal("project?job=old&balanced=1", 404)
        assert thinned("running") == [0] or thinned("other") == [2]
        link.deliver(running.final(500))

        late = Part(job="old", world=4, ranks=(2, 3), node="n2")
        assert link.deliver(*records, late.totals(1), late.detail(2), late.totals(3)).refused == 0
        assert without_note(views(daemon, "old"), "per-rank tables were deleted") == before
        assert daemon.get("jobs?job=old") == row
        assert set(everything) - set(daemon.get("query?job=old&view=all")) >= {"ranks", "timeline"}
        assert "Ranks;" not in aggctl("query", "old", "--view", "all").stdout
        for asked in ["--view ranks", "--view peers", "--view timeline", "--node n2", "--ranks 0"]:
            done = aggctl("query", "old", *asked.split(), status=1)
            assert (done.stdout, done.stderr.count("\n")) == ("", 1) and "deleted" in done.stderr
        eventually(lambda: not sql("SELECT 1 FROM ranks WHERE run_id = 1"), "the rows to go")
        assert len(sql("SELECT 1 FROM nodes WHERE run_id = 1")) == 2

        link.deliver(*whole_run("old", world=4, processes=1),
                     *whole_run("old", world=4, processes=1, ranks=(2, 3)))
        assert daemon.get("query?job=old&run=2")["coverage"]["ranks_seen"] == 4


def test_timelines_go_first(folder):
    with within(BUDGET) as daemon:
        link, old = daemon.link(), Part(job="old")
        link.deliver(old.detail(1))
        old.ballast = 100_000
        link.deliver(*[old.timeline(age) for age in range(1, 12)], old.final(11))
        daemon.settle()
        before, ranks = views(daemon, "old"), daemon.get("query?job=old&view=ranks&node=n1")
        crowd_out(daemon, link, lambda: thinned("old") != [0], at_once=1)
        assert thinned("old") == [1]
        assert without_note(views(daemon, "old"), "timeline was deleted") == before
        assert daemon.get("query?job=old&view=ranks&node=n1")["ranks"] == ranks["ranks"]
        left = daemon.get("query?job=old&view=all")
        assert (left["summary"], left["ranks"]) == (before["summary"]["summary"], ranks["ranks"])
        assert "timeline" not in left
        projected = daemon.get("project?job=old&balanced=1")
        assert projected["projected_wall_s"] == pytest.approx(11 * 0.95)
        assert projected["interval_s"] is None
        for asked in ["view=timeline", "node=n1"]:
            assert "timeline was deleted" in daemon.refusal("query?job=old&" + asked, 404)
        status = aggctl("status").stdout
        assert "of 4.00 MB on disk" in status and "365 days" in status
        assert status.count("back to") == 3


@pytest.mark.sanitized
def test_running_runs_keep_their_totals_when_they_fill_the_budget(folder):
    with within(BUDGET) as daemon:
        link, long = daemon.link(), Part(job="long", ballast=100_000)
        link.deliver(long.detail(1), *[long.timeline(age) for age in range(1, 60)], long.totals(60))
        report = daemon.get("query?job=long")
        assert (report["state"], report["summary"]["wall_s"]) == ("running", 60)
        assert report["summary"]["load_balance_over_time"] is None
        assert "timeline was deleted" in report["notes"][-1]

        parts = [Part(job=f"wide{n}", ballast=50_000) for n in range(70)]
        ack = link.deliver(*[part.detail(1) for part in parts])
        assert 0 < ack.refused < 35 and "running runs fill" in ack.reason
        long.ballast = 0
        assert link.deliver(long.final(70)).refused == ack.refused
        assert "too large" in link.deliver(Part(ballast=300_000).detail(1)).reason
        link.deliver(*[part.final(2) for part in parts[:35]])
        eventually(lambda: link.deliver(Part(job="new").final(1)) and daemon.jobs("job=new"),
                   "room")


def test_a_stuck_reader_pauses_storing_until_it_lets_go(folder):
    with within(BUDGET) as daemon, contextlib.closing(sqlite3.connect("runs.db")) as reader:
        link = daemon.link()
        link.deliver(*whole_run("first"))
        reader.execute("BEGIN")
        reader.execute("SELECT count(*) FROM runs").fetchall()
        link.send(*[record for job in range(100) for record in whole_run(job, 20_000)])
        cause = eventually(lambda: daemon.get("status")["store"]["failure"], "the pause")
        assert "a reader has kept a transaction open" in cause
        assert daemon.get("query?job=first")["state"] == "finished"
        assert daemon.get("jobs")["total"] < 50
        reader.rollback()
        assert link.deliver() == wire.Ack(303, 0, "")
        assert daemon.get("jobs?state=finished")["total"] == 101
        assert (daemon.lines("cannot store"), daemon.lines("storing again")) == (1, 1)


def small_disk(size, then="true"):
    """A prefix under which the folder `disk` is a file system of its own."""
    mount = ["unshare", "-rm", "sh", "-c",
             f'mount -t tmpfs -o size={size} none disk && {then} && exec "$@"', "-"]
    os.makedirs("disk", exist_ok=True)
    if run(*mount, "true", status=None).returncode:
        pytest.skip("needs user namespaces")
    return mount


def test_a_full_file_system_deletes_nothing_and_heals(folder):
    with started("unix:ingest.sock", "--db", "disk/runs.db", prefix=small_disk("6m")) as daemon:
        link = daemon.link()
        hog = Path(f"/proc/{daemon.process.pid}/cwd/disk/hog")
        hog.write_bytes(bytes(5_000_000))
        link.send(*[record for job in range(20) for record in whole_run(job, 30_000)])
        assert "full" in eventually(lambda: daemon.get("status")["store"]["failure"], "the pause")
        hog.unlink()
        assert link.deliver() == wire.Ack(60, 0, "")
        assert daemon.get("jobs?state=finished")["total"] == 20


def test_a_lowered_budget_shrinks_the_files(folder):
    with within(40_000_000) as daemon:
        daemon.link().deliver(*[record for job in range(100) for record in whole_run(job, 60_000)])
        daemon.settle()
    assert disk_bytes() > 3 * BUDGET
    # Thinning goes by age, and a slow eviction would make the new run half as old as these.
    sql("UPDATE runs SET settled_s = settled_s - 3600")
    with started("unix:ingest.sock", "--max-size", "4M") as daemon:
        assert daemon.link().deliver(*whole_run("new")).refused == 0
        eventually(lambda: disk_bytes() <= BUDGET, "smaller files")
        assert (daemon.get("jobs")["total"], thinned(0), thinned("new")) == (101, [2], [0])
    assert sql("PRAGMA integrity_check") == [("ok",)]


@pytest.mark.sanitized
def test_an_expired_run_stays_gone_and_its_number_is_not_reused(folder):
    with within(BUDGET, "--max-age", "1s") as daemon:
        link = daemon.link()
        gone = whole_run("gone", world=4) + whole_run("7", launch=2)
        link.deliver(Part(job="7", launch=1).detail(1), *gone)
        eventually(lambda: daemon.jobs() == ["7"], "the runs to expire")
        straggler = Part(job="gone", world=4, ranks=(2, 3))
        link.deliver(*gone, straggler.detail(1), straggler.final(2))
        assert daemon.jobs() == ["7"]
        assert "may have expired: the store goes back to 2" in daemon.refusal("query?job=gone", 404)
        assert "run 2 of job 7 has expired" in daemon.refusal("query?job=7&run=2", 404)
        link.deliver(Part(job="7", launch=3).detail(1))
        assert [row["run"] for row in daemon.get("query?job=7")["run_list"]] == [1, 3]


def test_wrong_clocks_expire_nothing(folder):
    year_s = 365 * 86400
    with within(BUDGET, "--max-age", "1h") as daemon:
        daemon.link().deliver(*whole_run("behind", start_s=time.time() - year_s),
                              *whole_run("ahead", start_s=time.time() + year_s), *whole_run("old"))
        daemon.settle()
    sql("UPDATE runs SET settled_s = settled_s - 3500 WHERE job = 'old'")
    sql(f"UPDATE store SET clock_unix_s = clock_unix_s - {year_s}")
    with within(BUDGET, "--max-age", "1h") as daemon:
        eventually(lambda: "old" not in daemon.jobs(), "the downtime to count")
        assert daemon.jobs() == ["ahead", "behind"]


@pytest.mark.parametrize("seed", [1, 2])
def test_whatever_is_stored_is_right_under_replays_and_crashes(folder, seed):
    dice, sent, lengths = random.Random(seed), [], {}
    with within(BUDGET) as daemon:
        for batch in range(8):
            link, records = daemon.link(), []
            for job in range(100 * batch, 100 * batch + 100):
                nodes, lengths[str(job)] = dice.randint(1, 3), dice.randint(2, 9)
                parts = [Part(job=str(job), world=4 * nodes, ranks=range(4 * n, 4 * n + 4),
                              node=f"n{n}", ballast=dice.choice([0, 0, 500, 9000]))
                         for n in range(nodes)]
                records += [part.detail(1) for part in parts]
                records += [part.timeline(1, 2) for part in parts]
                records += [part.final(lengths[str(job)]) for part in parts]
            if batch % 3 == 2:
                link.send(*records[:len(records) // 2])
                daemon.kill()
                link = daemon.start().link()
            sent = sent[-1000:] + records
            assert link.deliver(*records, *dice.sample(sent, 100)).refused == 0
        daemon.settle()
        rows = daemon.get("jobs?limit=0")["jobs"]
        assert len(rows) > 100
        assert sql("SELECT deleted_runs + (SELECT count(*) FROM runs) FROM store") == [(800,)]
        assert "0" not in daemon.jobs("limit=0") and thinned(799) == [0]
        for row in rows:
            assert (row["run"], row["state"], row["ranks_seen"], row["wall_s"]) == (
                1, "finished", row["ranks_expected"], lengths[row["job"]])
        for row in dice.sample(rows[:100], 30):
            report = daemon.get("query?job=" + row["job"])
            assert report["functions"][0]["calls"] == 10 * row["wall_s"] * row["ranks_expected"]
            assert report["summary"]["mpi_pct"] == pytest.approx(25)
        assert daemon.lines("cannot") == 0
    assert sql("PRAGMA integrity_check") == [("ok",)]


def test_tiny_runs_of_one_user_take_nothing_from_another(folder):
    with within(BUDGET) as daemon:
        link = daemon.link()
        link.deliver(*whole_run("only", 50_000, uid=1001, user="bob"))
        daemon.settle()
        before = daemon.get("query?job=only&view=all")
        assert link.deliver(*[record for job in range(1200) for record in whole_run(
            job, uid=1002, user="eve")]).refused == 0
        daemon.settle()
        assert daemon.get("query?job=only&view=all") == before
        assert "less far for the users who hold the most" in daemon.refusal("query?job=0", 404)
        assert thinned(1199) == [0]


def limits_logged(text):
    return re.findall(r": (max-.*)", text)


@pytest.mark.sanitized
def test_each_change_of_a_limit_is_logged_with_what_it_deletes(folder):
    def reloaded(daemon, text):
        Path("site.conf").write_text(text)
        return reload(daemon)

    Path("site.conf").write_text("max-size = 40M\n")
    with started("unix:ingest.sock", "--config", "site.conf") as daemon:
        daemon.link().deliver(*[record for job in range(30) for record in whole_run(job, 100_000)])
        daemon.settle()
        sql("UPDATE runs SET settled_s = settled_s - 86400 * 10 * (job + 0.5)")
        for unclear in "12M", "12m":
            assert f"line 2: max-age: '{unclear}' could mean minutes or months" in reloaded(
                daemon, f"max-size = 40M\nmax-age = {unclear}")
        assert limits_logged(reloaded(daemon, "max-size = 40M\nmax-age = 12 months")) == []
        assert len(daemon.jobs()) == 30
        assert limits_logged(reloaded(daemon, "max-size = 50M\nmax-age = 6mo")) == [
            "max-size changes from 40.0 MB to 50.0 MB, which deletes nothing now",
            "max-age changes from 365 days to 182 days, which deletes 12 of the 30 stored runs"]
        eventually(lambda: len(daemon.jobs()) == 18 and not sql("SELECT 1 FROM purges"), "expiry")

    Path("site.conf").write_text("max-size = 4M\nmax-age = 170d")
    used = "SELECT (page_count - freelist_count) * 4096e-6 FROM pragma_page_count," \
        " pragma_freelist_count"
    [(before,)] = sql(used)
    with started("unix:ingest.sock", "--config", "site.conf") as daemon:
        size, age = limits_logged(daemon.log.read_text())[-2:]
        assert age.endswith("from 182 days to 170 days, which deletes 1 of the 18 stored runs")
        said = re.match(r"max-size changes from 50.0 MB to 4.00 MB, which deletes about (.*?) MB",
                        size)
        eventually(lambda: sql(used)[0][0] < 2.5, "eviction")
    assert float(said[1]) == pytest.approx(before - sql(used)[0][0], abs=0.25)


def max_bytes(daemon):
    return daemon.get("status")["retention"]["max_bytes"]


def test_the_default_size_is_half_of_the_disks_room_and_outlasts_a_full_disk(folder):
    prefix = small_disk("64m", "fallocate -l 24M disk/other")
    with started("unix:ingest.sock", "--db", "disk/runs.db", prefix=prefix) as daemon:
        first = max_bytes(daemon)
        assert first == pytest.approx(20 * 2**20, rel=0.01)
        assert daemon.lines("(the default on this disk)") == 1
        daemon.link().deliver(*whole_run("kept"))
        disk = Path(f"/proc/{daemon.process.pid}/cwd/disk")
        run("fallocate", "-l", "36M", disk / "hog")
        assert limits_logged(reload(daemon)) == [] and max_bytes(daemon) == first
        with open(disk / "runs.db", "rb") as file:
            daemon.stop()
            Path("copy.db").write_bytes(file.read())

    prefix = small_disk("64m", "fallocate -l 60M disk/other && cp copy.db disk/runs.db")
    with started("unix:ingest.sock", "--db", "disk/runs.db", prefix=prefix) as daemon:
        assert (max_bytes(daemon), daemon.jobs()) == (first, ["kept"])
        Path(f"/proc/{daemon.process.pid}/cwd/disk/other").unlink()
        assert "changes from 21.0 MB to 33.6 MB" in reload(daemon)


def test_a_database_from_before_that_default_keeps_its_10g_and_is_evicted_in_turn(folder):
    prefix = small_disk("12G", f"cp {FOLDERS[0]}/runs.db disk")
    with started("unix:ingest.sock", "--db", "disk/runs.db", "--max-age", "100y",
                 prefix=prefix) as daemon:
        assert max_bytes(daemon) == 10**10
    shutil.copyfile(FOLDERS[0] / "runs.db", "runs.db")
    with within(BUDGET, "--max-age", "100y") as daemon:
        crowd_out(daemon, daemon.link(), lambda: thinned("finished") == [2])


def test_status_says_how_many_days_fit(folder):
    with started("unix:ingest.sock", "--max-size", "100M") as daemon:
        assert daemon.get("status")["retention"]["projection"] is None
        link = daemon.link()
        for job in range(10):
            part = Part(job=str(job), ballast=100_000)
            link.deliver(part.detail(1), *[part.timeline(age) for age in (1, 2, 3)], part.final(3))
        daemon.settle()
        sql("UPDATE growth SET since_s = since_s - 80000")
        # 3 MB of timelines and 1 MB of tables in that time, and 62.5 MB beside the WAL.
        days = 80000 / 86400
        projection = daemon.get("status")["retention"]["projection"]
        assert [projection[kind + "_s"] / 86400 for kind in ("timelines", "ranks", "summaries")
                ] == pytest.approx([11 * days, 22 * days, 365], rel=0.12)
        assert projection["needed_bytes"] == pytest.approx(365 * 4e6 / days + 4e8, rel=0.05)
        text = aggctl("status").stdout
        assert re.search(r"\nTimelines +back to .*; room for [\d.]+ days at 3.2\d MB a day\n", text)
        assert re.search(r"\nSize needed +2.0\d GB keeps every run whole", text)


def test_an_import_is_no_part_of_the_present_rate(folder):
    def measured(daemon):
        projection = daemon.get("status")["retention"]["projection"]
        return [projection[kind + "_bytes_per_s"] * projection["measured_s"]
                for kind in ("timelines", "ranks", "summaries")]

    with started() as daemon:
        daemon.link().deliver(*whole_run("live"))
        daemon.settle()
        before = measured(daemon)
    run(AGGCTL, "import", FOLDERS[0] / "results", "--db", "runs.db")
    with started() as daemon:
        assert len(daemon.jobs()) == 6 and measured(daemon) == pytest.approx(before)
