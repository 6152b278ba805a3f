"""aggctl top, and the charts and progress that only a terminal gets."""

import csv
import io
import json
import os
import re
import signal
import time
from pathlib import Path

import pytest

import wire
from harness import AGGCTL, MPIWATCH, eventually, finish, mpirun, program, run, sql, start
from terminals import COLOURS, PROGRESS, Window, on_pty, width

# Whether the other screen is on, the cursor is shown, and lines wrap.
MODES = "#{alternate_on}#{cursor_flag}#{wrap_flag}"
# Stand-in nodes are dated ahead, so that a slow machine does not find them silent.
SPARE_S = 3600


@pytest.fixture
def window(site):
    window = Window(site.folder, site.env)
    yield window
    window.close()


class Turning(wire.Part):
    """After 100 s rank 7777 stops calling MPI, and the others spend 90% of their time in it."""

    def mpi_ns(self, age_s):
        before = super().mpi_ns(min(age_s, 100))
        return [ns + (rank != 7777) * max(age_s - 100, 0) * wire.NS * 9 // 10
                for rank, ns in zip(self.ranks, before)]


def large_run():
    return [Turning("big", range(100 * n, 100 * n + 100), 10000, f"n{n:03}") for n in range(100)]


def write(parts, record):
    Path("results").mkdir(exist_ok=True)
    for number, part in enumerate(parts):
        with Path(f"results/n{number:03}.mpw").open("ab") as file:
            file.write(record(part))
        os.utime(file.name, (int(time.time()) + SPARE_S,) * 2)


def deliver(site, *records):
    with wire.connect(site.folder / "ingest.sock") as stream:
        assert wire.Link(stream).greet().deliver(*records).refused == 0
    sql(f"UPDATE parts SET heard_unix_s = heard_unix_s + {SPARE_S}", site.database)


def idle_jobs(site):
    deliver(site, wire.Part("small").detail(10), wire.Part("wide", range(4), 4).detail(10),
            wire.Part("ended").final(10))


@pytest.mark.alone
def test_a_real_job_is_found_opened_and_seen_to_hang(site, window):
    job = start(*mpirun("openmpi"), "-n", 3, MPIWATCH, "--job", "stuck",
                program("openmpi", "hangs"), "outside", env=site.env)
    try:
        window.type(AGGCTL, "top", "--interval", "0.5s")
        window.shows(r"-> +stuck +1 +3 [^\n]* hangs ")
        window.press("Enter")
        window.shows(r"2 in MPI_Allreduce, 1 outside MPI.*LOOKS HUNG.*hangs\.c:\d+.*"
                     r"Since start\n +-> +2 +\S+ +outside MPI +- +0\.0% ·+ [^\n]*\n"
                     r" +[01] +\S+ +MPI_Allreduce [^\n]* (100\.0|99\.\d)% █")
    finally:
        os.killpg(job.pid, signal.SIGTERM)
        finish(job, status=None)
    window.shows("^Job stuck: aborted")
    window.press("Escape")
    window.shows("No job is running")


@pytest.mark.sanitized
def test_a_growing_folder_of_10000_ranks_shows_the_one_that_turned(window):
    parts = large_run()
    write(parts, lambda part: part.detail(100))
    window.type(AGGCTL, "top", "results", "big", "--interval", "0.5s")
    window.shows(r"Since start\n +0 +n000 +outside MPI +- +- +10\.0%.*of 10,000 ranks")
    write(parts, lambda part: part.totals(110))
    window.press("r")
    # Since the start it is not the lowest: 20 s of 110, against rank 0's 19 s.
    window.shows(r"90\.0% in the last 10\.0 s.*Work by rank +▂+█▂+ .*"
                 r"Since start\n +7777 +n077 +outside MPI +- +0\.0% ·+ +18\.2%")
    window.press("s", "s", "End")
    window.shows(r"^ +9999 +n099 .*-10,000 of 10,000 ranks, in rank order")
    window.tmux("resize-window", "-x", 50, "-y", 10)
    window.shows(r"\AJob big: running[^\n]*\.\.\n.*^q quit[^\n]*\.\.\n\Z")


@pytest.mark.parametrize("ending, status", [("q", 0), ("C-c", 130), (signal.SIGTERM, 143),
                                            (signal.SIGABRT, 134)])
def test_the_terminal_is_put_back(site, window, ending, status):
    idle_jobs(site)
    window.press("ulimit -c 0; stty -g >before", "Enter")
    window.type("sh", "-c", f"echo $$ >pid; exec {AGGCTL} top")
    window.shows(r"2 running, with 6 ranks.*wide.*small")
    assert window.ask(MODES) == "100"
    if isinstance(ending, str):
        window.press(ending)
    else:
        os.kill(int(Path("pid").read_text()), ending)
    window.shows(r"ready>\s*\Z")
    window.press("s=$?; stty -g >after; echo status=$s", "Enter")
    window.shows(f"^status={status}$")
    assert window.ask(MODES) == "011"
    assert Path("after").read_text() == Path("before").read_text()


def test_it_can_be_suspended_and_waits_for_the_foreground(site, window):
    idle_jobs(site)
    window.type(AGGCTL, "top")
    window.shows("2 running")
    window.press("C-z")
    window.shows(r"Stopped.*ready>")
    assert window.ask(MODES) == "011"
    window.press("bg; wait %1; echo status=$?", "Enter")
    window.shows(f"^status={128 + signal.SIGTTOU}$")
    assert window.ask(MODES) == "011"
    window.type("fg")
    window.shows("2 running")
    window.press("Down", "Enter")
    window.shows("^Job small")


def test_an_aggregator_that_goes_or_freezes_is_said_and_retried(site, window):
    idle_jobs(site)
    window.type(AGGCTL, "top", "wide", "--interval", "0.5s")
    window.shows("^Job wide")
    site.aggregator.kill()
    window.shows(r"\ATrying again: .*old\..*^Job wide")
    site.aggregator.start()
    window.shows(r"\AJob wide")
    site.aggregator.process.send_signal(signal.SIGSTOP)
    window.shows(r"\ANo answer for \d+ s")
    window.press("q")
    window.shows(r"ready>\s*\Z")


@pytest.mark.sanitized
def test_scripts_get_plain_output(site):
    idle_jobs(site)
    text = run(AGGCTL, "top", env=site.env).stdout
    assert text.isascii() and "\033" not in text and "wide" in text and "ended" not in text
    assert "\033" not in on_pty(AGGCTL, "top", env={**site.env, "TERM": "dumb"})
    lines = run(AGGCTL, "top", "-n", 2, "--interval", "0.5s", "--format", "json", env=site.env)
    assert [json.loads(line)["total"] for line in lines.stdout.splitlines()] == [2, 2]
    table = run(AGGCTL, "top", "wide", "-n", 2, "--interval", "0.5s", "--format", "csv",
                env=site.env).stdout
    assert [(row["job"], row["rank"], round(float(row["mpi_pct"])), row["recent_mpi_pct"])
            for row in csv.DictReader(io.StringIO(table))] == 2 * [
                ("wide", str(rank), 10 * (rank + 1), "") for rank in range(4)]
    assert "there is no job 'none'" in run(AGGCTL, "top", "none", env=site.env, status=1).stderr
    assert "need a job" in run(AGGCTL, "top", "--node", "n1", env=site.env, status=2).stderr
    assert "--interval" in run(AGGCTL, "top", "--interval", "1ms", env=site.env, status=2).stderr


@pytest.mark.alone
def test_paused_and_capped_ranks_of_a_real_job_get_no_recent_share(site):
    known = [program("mpich", "known"), "--hold=go"]
    prefix = [MPIWATCH, "--job", "part"]
    job = start(*mpirun("mpich"), "-n", 1, *prefix, "--max-time", "0.1s", *known, ":",
                "-n", 1, *prefix, "--start-paused", *known, env=site.env)

    def rows():
        text = run(AGGCTL, "top", "part", "-n", 4, "--interval", "1s", env=site.env,
                   status=None).stdout
        return (re.search(r"^ +0 +\S+ +not collected +- +- ", text, re.M)
                and re.search(r"^ +1 +\S+ +paused +- +- ", text, re.M))
    try:
        eventually(rows, "a capped and a paused rank")
    finally:
        Path("go").touch()
        finish(job)


def test_the_running_run_is_shown_though_an_ended_one_is_larger_and_newer(site):
    deliver(site, wire.Part("steps", start_s=time.time() - 50).detail(10),
            wire.Part("steps", range(4), 4, launch=8).final(20))
    shown = json.loads(run(AGGCTL, "top", "steps", "--format", "json", env=site.env).stdout)
    assert (shown["state"], len(shown["ranks"])) == ("running", 2)


def test_progress_is_shown_on_a_terminal_only(folder):
    write(large_run(), lambda part: part.final(100))
    command = [AGGCTL, "jobs", "results"]
    for reader in command, [AGGCTL, "import", "results", "--db", "runs.db"]:
        shown = on_pty(*reader, streams=["stderr"], progress=True)
        shares = [int(share) for share in re.findall(r"\rReading the results \S+ +(\d+)%", shown)]
        assert shares and shares == sorted(shares) and shares[-1] <= 100
        assert shown.endswith("\r\033[K") and "\n" not in shown and PROGRESS.fullmatch(shown)
    assert run(*command).stderr == ""
    assert on_pty(*command, streams=["stderr"], env={"TERM": "dumb"}, progress=True) == ""
    assert "Reading" not in on_pty(*command, streams=["stdout"], progress=True)


@pytest.mark.sanitized
def test_reports_get_charts_on_a_terminal_only(folder):
    write([wire.Part("1", range(4), 4)], lambda part: part.detail(1) + part.timeline(
        *range(1000, 40001, 1000)) + part.final(40))
    command = [AGGCTL, "query", "results"]
    coloured = on_pty(*command, lines=40)
    plain = COLOURS.sub("", coloured)
    # The four ranks spend 10% to 40% in MPI: a quarter of the bar's 40 columns.
    assert f" {'█' * 30}{'▒' * 10}  " in plain and re.search("MPI by time +▃{40} ", plain)
    assert coloured != plain == on_pty(*command, lines=40, env={"NO_COLOR": "1"})
    assert plain == on_pty(*command, lines=40, env={"TERM": "dumb"})
    ascii_only = on_pty(*command, lines=40, env={"LC_ALL": "C"})
    assert ascii_only.isascii() and f"{'#' * 30}{'=' * 10}" in COLOURS.sub("", ascii_only)
    assert len(on_pty(*command).splitlines()) <= 22

    ranks = on_pty(*command, "--view", "ranks", env={"NO_COLOR": "1"})
    assert re.search(r"Compute +████▇{4}▆{8}  0 to 36\.0 s", ranks)
    everything = COLOURS.sub("", on_pty(*command, "--view", "all"))
    assert re.search(r"MPI_\w+ .* 100\.0% █{5}", everything)
    assert max(map(width, everything.splitlines())) <= 100
    piped = run(*command, "--view", "all", env={"TERM": "xterm", "LC_ALL": "C.UTF-8"}).stdout
    assert piped.isascii() and "\033" not in piped and "##" not in piped
