"""Caps, a site's defaults and ceilings, and network settings, with real MPI and the daemons."""

import os
import re
import shutil
import signal
import struct
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from pytest import approx

from command_line import with_options
from harness import (AGENTD, AGGCTL, HOOK, MPIWATCH, by, eventually, finish, known_answers, mpirun,
                     program, query, run, start)
from wire import through_zstd, zstd

KNOWN = program("openmpi", "known")
BUSY = ["--rounds=100", "--work=5", "--messages=2"]


def job(*options, mpi="openmpi", ranks=2):
    return [*mpirun(mpi), "-n", ranks, MPIWATCH, *with_options(["--job", 1], *options)]


@contextmanager
def held(command, env=None):
    """Runs `known` until the block ends."""
    process = start(*command, "--hold=go", env=env)
    try:
        yield process
    finally:
        Path("go").touch()
        finish(process)


def files():
    return list(Path("out").glob("*.mpw"))


def folder_bytes():
    return sum(file.stat().st_size for file in files())


def payloads_of(frames):
    while frames:
        end = 36 + struct.unpack_from("<I", frames, 8)[0]
        yield through_zstd(zstd.ZSTD_decompress, frames[36:end], 1 << 20)
        frames = frames[end:]


def is_capped(report):
    return report["coverage"]["cap"] is not None


def capped_in_folder():
    probe = run(AGGCTL, "query", "--from", "out", "--format", "json", status=None)
    return probe.returncode == 0 and is_capped(query("out"))


def walls(report):
    return [rank["mpi_s"] + rank["compute_s"] for rank in report["ranks"]]


def notes(report):
    return "\n".join(report["notes"])


def processes_in(folder):
    """The agent of `folder`/out, then the rest of the job that was started there."""
    mark = f"TEST_FOLDER={folder}".encode()
    found = []
    for entry in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            is_agent = (entry / "exe").resolve() == AGENTD
            if (mark in (entry / "environ").read_bytes().split(b"\0") or is_agent
                    and f"{folder}/out".encode() in (entry / "cmdline").read_bytes()):
                found.append((not is_agent, int(entry.name)))
    return [pid for _, pid in sorted(found)]


def restart_agent(site, *options):
    site.agent.stop()
    site.agent.command = with_options(site.agent.command, *options)
    site.agent.start()


@pytest.mark.timed
def test_one_call_and_one_computation_that_span_the_window_are_clipped(mpi, folder):
    run(*job("--dir", "out", "--start-after", "500ms", "--max-time", "500ms", mpi=mpi),
        program(mpi, "known"), "--work=1500,0")
    report = query("out")
    worker, waiter = report["ranks"]
    assert (report["state"], report["coverage"]["cap"]) == ("finished", "time")
    assert (worker["mpi_s"], worker["compute_s"]) == (0, approx(0.5, abs=1e-3))
    assert (waiter["mpi_s"], waiter["compute_s"]) == approx((0.5, 0), abs=1e-3)
    assert report["coverage"]["window_start_s"] == approx(0.5, abs=1e-3)
    assert report["summary"]["elapsed_s"] > 1.5
    barrier = by("name", report["functions"])["MPI_Barrier"]
    assert (barrier["calls"], barrier["time_s"]) == (0, approx(0.5, abs=1e-3))


@pytest.mark.timed
def test_requests_from_before_the_window_count_inside_it_only(mpi, folder):
    done = run(*job("--dir", "out", "--start-after", "800ms", "--max-time", "1200ms", mpi=mpi),
               program(mpi, "edges"), 0.8, 2)
    for rank, answer in enumerate(known_answers(done.stdout)):
        report = query("out", "--rank", rank)
        functions = by("name", report["functions"])
        starts, waits = functions["MPI_Startall"], functions["MPI_Waitall"]
        assert 0 < answer["surely"] <= starts["calls"] <= answer["perhaps"]
        assert starts["sent_bytes"] == 100 * starts["calls"]
        assert starts["received_bytes"] == 100 * waits["calls"]
        assert (functions["MPI_Irecv"]["calls"], functions["MPI_Irecv"]["received_bytes"]) == (0, 7)
        assert not {"MPI_Send_init", "MPI_Request_free"} & set(functions)
        assert sum(peer["bytes"] for peer in report["peers"]) == starts["sent_bytes"] + 7
        assert report["summary"]["elapsed_s"] >= answer["life_s"]
        assert report["ranks"][0]["cpu_s"] < report["ranks"][0]["mpi_s"] + 0.15


@pytest.mark.parametrize("scenario", ["busy_threads", "crowd_of_threads", "brief_threads"])
def test_threads_cross_both_edges_with_their_tables_in_step(folder, scenario):
    run(*job("--dir", "out", "--start-after", "2ms", "--max-time", "10ms", ranks=1),
        program("openmpi", "messages"), scenario)
    report = query("out")
    sends = sum(row["calls"] for row in report["functions"] if row["name"] == "MPI_Isend")
    assert report["state"] == "finished"
    assert sum(peer["messages"] for peer in report["peers"]) == sends
    assert report["summary"]["sent_bytes"] == 12 * sends


def test_a_cap_that_is_not_reached_changes_nothing(folder):
    run(*job("--dir", "out", "--max-time", "1h", "--max-bytes", "100G", "--start-after", "0"),
        KNOWN, *BUSY)
    report = query("out")
    assert not is_capped(report)
    assert by("name", report["functions"])["MPI_Send"]["calls"] == 400


def test_a_run_that_ends_before_its_window_has_no_calls(folder):
    run(*job("--dir", "out", "--start-after", "1h", "--max-time", "1s"), KNOWN, *BUSY)
    report = query("out")
    assert (report["state"], is_capped(report)) == ("finished", False)
    assert set(by("name", report["functions"])) == {"MPI_Init", "MPI_Finalize"}


def test_a_rank_killed_after_the_cap_is_aborted_with_its_figures(folder):
    run(*job("--dir", "out", "--max-time", "200ms"), KNOWN, *BUSY, "--kill=1", status=None)
    report = eventually(lambda: (r := query("out"))["state"] != "running" and r, "the end")
    assert (report["state"], report["coverage"]["cap"]) == ("aborted", "time")
    assert walls(report) == approx([0.2, 0.2], abs=1e-3)


def test_a_capped_folder_stays_alive_without_growing(folder):
    with held([*job("--dir", "out", "--max-time", "500ms"), KNOWN, *BUSY]):
        eventually(capped_in_folder, "the cap")
        [file] = files()
        sizes = []
        for _ in range(3):
            os.utime(file, (0, 0))
            eventually(lambda: file.stat().st_mtime > 0, "a sign of life")
            sizes.append(folder_bytes())
        assert sizes[1] == sizes[2]
        assert query("out")["state"] == "running"
    assert query("out")["state"] == "finished"


@pytest.mark.parametrize("cap", [("--max-time", "200ms"), ("--start-after", "1h")])
def test_an_idle_run_in_a_folder_ages_and_keeps_its_age_when_killed(folder, cap):
    def elapsed(source):
        return query(source)["summary"]["elapsed_s"]

    began = time.monotonic()
    process = start(*job("--dir", "out", *cap, ranks=1), KNOWN, "--hold=go",
                    env={"TEST_FOLDER": folder})
    try:
        eventually(folder_bytes, "a record")
        eventually(lambda: cap[0] == "--start-after" or capped_in_folder(), "the cap")
        first = elapsed("out")
        eventually(lambda: elapsed("out") > first + 0.5, "the run to age")
        for pid in processes_in(folder):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
    finally:
        Path("go").touch()
        finish(process, status=None)
    report = query("out")
    assert first + 0.5 < report["summary"]["elapsed_s"] < time.monotonic() - began
    covered_s = 0.2 if cap[0] == "--max-time" else 0
    assert (report["coverage"]["covered_s"] or 0) == approx(covered_s, abs=1e-3)
    assert report["coverage"]["collected_bytes"] == folder_bytes()
    assert "could not be read" not in notes(report)

    shutil.copytree("out", "copy")
    assert elapsed("copy") == report["summary"]["elapsed_s"]
    for file in Path("copy").glob("*.mpw"):
        os.utime(file, (int(time.time()) + 3600,) * 2)
    assert elapsed("copy") < report["summary"]["elapsed_s"]


def test_a_capped_run_at_a_site_ages_without_costing_bytes(site):
    def later_than(earlier):
        return site.report("1", until=lambda report: (
            report["summary"]["elapsed_s"] > earlier["summary"]["elapsed_s"] + 0.5))

    with held([*job("--max-time", "500ms"), KNOWN, *BUSY], site.env):
        first = later_than(site.report("1", until=is_capped))
        second = later_than(first)
    assert second["state"] == "running"
    assert second["coverage"]["collected_bytes"] == first["coverage"]["collected_bytes"]


@pytest.mark.parametrize("budget, rounds", [(2000, 200), (5000, 500)])
def test_a_folder_keeps_to_its_budget_and_the_job_runs_on(folder, budget, rounds):
    done = run(*job("--dir", "out", "--max-bytes", f"{budget}B"), KNOWN, f"--rounds={rounds}",
               "--work=10", "--messages=1")
    report = query("out")
    assert report["coverage"]["collected_bytes"] == folder_bytes() <= budget
    assert (report["state"], report["coverage"]["cap"]) == ("finished", "bytes")
    assert report["summary"]["elapsed_s"] >= known_answers(done.stdout)[0]["wall_s"]
    sends = by("name", report["functions"])["MPI_Send"]
    assert 0 < 8 * sends["calls"] == report["summary"]["sent_bytes"] < 2 * 8 * rounds


def test_a_budget_holds_through_restarts_and_an_outage(site):
    with held([*job("--max-bytes", "9k"), KNOWN, "--rounds=1500", "--work=10"], site.env):
        site.report("1", until=lambda report: report["summary"]["wall_s"] > 1)
        site.aggregator.stop()
        site.agent.stop()
        site.agent.start()
        site.aggregator.start()
        # Past its cap, a rank still finds the new agent.
        site.report("1", until=lambda report: (
            report["state"] == "running" and report["summary"]["elapsed_s"] > 10))
    report = site.report("1")
    assert (report["state"], report["coverage"]["cap"]) == ("finished", "bytes")
    assert report["coverage"]["collected_bytes"] <= 9000


def test_a_budget_too_small_for_the_totals_is_explained_at_launch(mpi, folder):
    done = run(*job("--dir", "out", "--max-bytes", "100B", mpi=mpi), program(mpi, "known"))
    assert len(known_answers(done.stdout)) == 2
    assert "too small for the totals of 2 ranks; give at least 2kB. The job runs on" in done.stderr
    assert folder_bytes() == 0


@pytest.mark.sanitized
def test_aggctl_run_passes_caps_on_and_explains_a_small_budget(folder):
    command = ["--", *mpirun("openmpi"), "-n", 2, KNOWN, *BUSY]
    done = run(AGGCTL, "run", "--dir", "small", "--max-bytes", "100B", *command)
    assert "too small for the totals of 2 ranks" in done.stderr
    assert "started no MPI rank" not in done.stderr
    run(AGGCTL, "run", "--dir", "out", "--max-time", "200ms", *command)
    assert walls(query("out")) == approx([0.2, 0.2], abs=1e-3)


def test_without_the_launcher_the_report_explains_bad_caps(site):
    run(*mpirun("openmpi"), "-n", 2, "env", f"LD_PRELOAD={HOOK}", "MPIWATCH_JOB=1",
        "MPIWATCH_MAX_BYTES=100B", "MPIWATCH_MAX_TIME=0", "MPIWATCH_START_AFTER=soon", KNOWN,
        env=site.env)
    said = notes(site.report("1"))
    assert "too small for the totals of 2 ranks; give at least 2kB" in said
    assert "MPIWATCH_MAX_TIME is neither" in said and "MPIWATCH_START_AFTER is not" in said


@pytest.mark.parametrize("command", [[MPIWATCH], [AGGCTL, "run"]])
@pytest.mark.parametrize("option, value, message", [
    ("--max-time", "60", "needs a unit"),
    ("--max-time", "0s", "for no limit, say 'none'"),
    ("--max-bytes", "0", "for no limit, say 'none'"),
    ("--max-bytes", "-1G", "is not a size"),
    ("--start-after", "soon", "is not a duration"),
])
def test_a_bad_option_is_wrong_usage(folder, command, option, value, message):
    done = run(*command, option, value, "--", "touch", "ran", status=2)
    assert re.search(f"{option}: .*{message}", done.stderr)
    assert not list(folder.iterdir())


def test_a_sites_defaults_apply_unless_the_run_declines_them(site):
    restart_agent(site, "--default-max-time", "200ms", "--default-start-after", "100ms")
    run(*job(), KNOWN, *BUSY, env=site.env)
    report = site.report("1")
    assert walls(report) == approx([0.2, 0.2], abs=1e-3)
    assert report["coverage"]["window_start_s"] == approx(0.1, abs=1e-3)
    run(*job("--job", 2, "--max-time", "none", "--start-after", "0"), KNOWN, *BUSY, env=site.env)
    assert by("name", site.report("2")["functions"])["MPI_Send"]["calls"] == 400

    restart_agent(site, "--default-max-time", "none", "--default-start-after", "none")
    assert not list(site.folder.glob("*.caps*"))


@pytest.mark.parametrize("published", [True, False])
@pytest.mark.sanitized
@pytest.mark.timed
def test_a_ceiling_holds_and_the_run_is_told(site, published):
    restart_agent(site, "--ceiling-max-time", "1500ms", "--ceiling-max-bytes", "1G")
    if not published:
        Path(f"{site.socket}.caps").unlink()
    done = run(*job("--max-time", "2h", "--max-bytes", "none"), KNOWN, "--rounds=200", "--work=10",
               "--messages=1", env=site.env)
    report = site.report("1")
    assert (report["state"], report["coverage"]["cap"]) == ("finished", "time")
    assert walls(report) == approx([1.5, 1.5], abs=0.01)
    assert report["summary"]["sent_bytes"] <= 2 * 8 * 150 < sum(
        answer["sent_bytes"] for answer in known_answers(done.stdout))
    assert "--max-time is above this site's ceiling, so 1.50 s applies" in notes(report)
    assert "--max-bytes is above this site's ceiling, so 1.00 GB applies" in notes(report)


@pytest.mark.parametrize("lines, message", [
    ("ceiling-max-time = 0", "conf line 1: ceiling-max-time: 0 would collect nothing"),
    ("default-max-bytes = 2G\nceiling-max-bytes = 1G", "line 1: default-max-bytes is above"),
])
def test_a_bad_site_cap_stops_the_agent_from_starting(folder, lines, message):
    Path("conf").write_text(lines + "\n")
    done = run(AGENTD, "--config", "conf", "--socket", "agent.sock", "--spool", "spool",
               "--aggregator", f"unix:{folder}/ingest.sock", status=2)
    assert message in done.stderr


def test_network_settings_are_recorded_and_nothing_else(mpi, folder):
    secret = "hunter2-7f3a9c"
    run(*job("--dir", "out", mpi=mpi), program(mpi, "known"), f"--password={secret}",
        env={"I_MPI_FABRICS": "shm:ofi", "MV2_IBA_HCA": "x" * 300, "API_TOKEN": secret,
             "I_MPI_FABRICS_TOKEN": secret, "OMPI_MCA_secret": secret, "MPIWATCH_TOKEN": secret,
             "MVP_IBA_HCA": f"mlx5_0\nUCX_TLS={secret}"})
    settings = query("out")["network_settings"]
    assert {"I_MPI_FABRICS": "shm:ofi", "OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self,vader",
            "MV2_IBA_HCA": "x" * 200 + "...", "MVP_IBA_HCA": "mlx5_0..."} == settings
    payloads = b"".join(payloads_of(files()[0].read_bytes()))
    assert b"shm:ofi" in payloads and secret.encode() not in payloads


def test_a_node_is_shared_only_while_windows_overlap(site):
    def shared(job_id):
        return site.report(job_id)["nodes"][0]["shared"]

    run(*job("--job", "before"), KNOWN, env=site.env)
    assert not shared("before")
    with held([*job("--max-time", "100ms", ranks=1), KNOWN], site.env):
        site.report("1", until=is_capped)
        run(*job("--job", "guest"), KNOWN, *BUSY, env=site.env)
    assert (shared("guest"), shared("1")) == (True, False)
