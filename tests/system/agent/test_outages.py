"""What an outage leaves in the report, in `aggctl status` and in the logs."""

import json
import shutil
import signal
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

import wire
from harness import (AGGCTL, MPIWATCH, by, eventually, finish, mpirun, pass_silence, program, run,
                     sql, start)

GAPS = "The timeline has gaps"


def short_job(site, job):
    run(*mpirun("openmpi"), "-n", 1, MPIWATCH, "--job", job, program("openmpi", "known"),
        "--messages=10", env=site.env)


@contextmanager
def long_job(site):
    job = start(*mpirun("openmpi"), "-n", 1, MPIWATCH, "--job", 1,
                program("openmpi", "counted_ring"), site.folder, env=site.env)
    try:
        site.report("1", until=lambda report: report["state"] == "running")
        yield
    finally:
        Path("end").touch()
        finish(job)


def has_note(report, text):
    return any(text in note for note in report["notes"])


def sends(report):
    return by("name", report["functions"])["MPI_Send"]["calls"]


def await_finals(site, count):
    eventually(lambda: len(site.spooled(wire.DETAIL, final=True)) == count, "the final records")


def lines(daemon, *texts):
    """How often each is logged, once the last is."""
    eventually(lambda: texts[-1] in daemon.log.read_text(), f"'{texts[-1]}' in the log")
    return [daemon.log.read_text().count(text) for text in texts]


def agent_row(site):
    return eventually(lambda: [row for row in site.ask("status")["agents"] if row["connected"]],
                      "the agent")[0]


def link_to(site, node="n1"):
    return wire.Link(wire.connect(site.folder / "ingest.sock")).greet(node=node)


@pytest.mark.sanitized
def test_a_full_spool_gives_up_timelines_and_the_reports_say_so(site):
    site.stop()
    site.agent.command += ["--max-spool", "32KB"]
    site.agent.start()
    for job in range(5):
        short_job(site, job)
        await_finals(site, job + 1)
    site.aggregator.start()
    reports = [site.report(str(job)) for job in range(5)]
    assert [(report["state"], sends(report)) for report in reports] == [("finished", 10)] * 5
    assert all(has_note(report, GAPS) for report in reports[:4])
    assert lines(site.agent, "the spool is full", "the spool has room again") == [1, 1]
    assert agent_row(site)["lost_records"] >= 4


@pytest.mark.sanitized
def test_a_torn_or_refused_record_costs_only_itself(site):
    site.aggregator.stop()
    for job in range(2):
        short_job(site, job)
        await_finals(site, job + 1)
    site.agent.kill()
    torn = site.spooled(wire.TIMELINE)[0]
    torn.write_bytes(torn.read_bytes()[:-5])
    (site.spool / f"{2**20:016x}.mpw").write_bytes(wire.frame(wire.TOTALS, b"\xff" * 9, part=1))
    site.aggregator.start()
    site.agent.start()
    short_job(site, 2)
    reports = [site.report(str(job)) for job in range(3)]
    assert [sends(report) for report in reports] == [10] * 3
    assert [has_note(report, "points were lost") for report in reports] == [True, False, False]
    eventually(lambda: not any(site.spool.iterdir()), "an empty spool")
    assert [agent_row(site)[key] for key in ("lost_records", "refused_records")] == [1, 1]
    assert lines(site.agent, "is damaged", "refused a record") == [1, 1]


@pytest.mark.parametrize("ages_s, noted", [
    ((1, 5, 9, 13), False), ((1, 2, 14, 15), True), ((12, 13), True),
    ((7, 14, 21, 30, 45, 60), False)], ids=["steady", "stopped", "late", "old"])
def test_a_stretch_with_no_points_is_a_gap(site, ages_s, noted):
    part = wire.Part()
    link_to(site).deliver(part.detail(1), part.timeline(*ages_s), part.final(ages_s[-1]))
    assert has_note(site.report("1"), GAPS) == noted


def test_an_agent_that_restarts_with_an_empty_spool_loses_no_call(site):
    with long_job(site):
        site.aggregator.stop()
        eventually(lambda: any(site.spool.iterdir()), "a backlog")
        site.agent.kill()
        shutil.rmtree(site.spool)
        site.agent.start()
        site.aggregator.start()
    report = site.report("1")
    assert (report["state"], report["runs"]) == ("finished", 1)
    assert f'"sent_bytes": {report["ranks"][0]["sent_bytes"]},' in Path("counts.0").read_text()


def test_a_job_that_ends_while_its_agent_is_dead_is_lost(site):
    with long_job(site):
        site.agent.kill()
    site.agent.start()
    pass_silence(site.database)
    report = site.report("1")
    assert report["state"] == "lost" and has_note(report, "stop at the last report")


@pytest.mark.parametrize("restart", [False, True])
def test_a_silent_nodes_run_is_lost_until_it_returns(site, restart):
    with long_job(site):
        site.agent.process.send_signal(signal.SIGSTOP)
        pass_silence(site.database)
        if restart:
            site.aggregator.kill()
            site.aggregator.start()
        eventually(lambda: pass_silence(site.database) or site.report("1")["state"] == "lost",
                   "the run to be lost")
        site.agent.process.send_signal(signal.SIGCONT)
        site.report("1", until=lambda report: report["state"] == "running")
    eventually(lambda: sql("SELECT state FROM runs") == [("finished",)], "one finished run")


def test_a_dead_node_is_logged_once_and_remembered_across_restarts(site):
    aggregator = site.aggregator
    site.agent.stop()
    before_s = time.time()
    steady = link_to(site, "steady")
    link_to(site, "dead").stream.close()
    nodes = Path("runs.db.nodes")
    eventually(lambda: nodes.exists() and json.loads(nodes.read_text()).get("dead"),
               "the roll call to find it gone")
    assert "has disconnected" in aggregator.log.read_text()
    aggregator.kill()
    aggregator.start().stop()
    aggregator.log.write_text("")
    aggregator.start()
    steady.stream.close()
    rows = by("node", site.ask("status")["agents"])
    for row in rows["dead"], rows["steady"]:
        assert (row["connected"], row["lost_records"]) == (False, None)
        assert row["last_seen_s"] <= time.time() - before_s + 4
    said = run(AGGCTL, "status", "--expect", "dead", env=site.env, status=1).stdout
    assert "disconnected since" in said

    with link_to(site, "dead").stream:
        assert lines(aggregator, "has disconnected", "node dead is back") == [0, 1]
    assert lines(aggregator, "is back", "node dead has disconnected") == [1, 1]


@pytest.mark.sanitized
def test_a_damaged_list_of_nodes_stops_nothing(site):
    site.aggregator.stop()
    Path("runs.db.nodes").write_text('{"n1": 17')
    site.aggregator.start()
    assert lines(site.aggregator, "runs.db.nodes is unreadable") == [1]
    assert agent_row(site)
