"""Traces of real jobs on their way to a site, and windows that are ordered from them."""

import json
import os
import re
import shutil
import socket
import struct
import time
from pathlib import Path

import pytest

import traces
import wire
from harness import (AGGCTL, MPIWATCH, PATIENCE_S, by, eventually, finish, mpirun, program, run,
                     start)
from trace_files import ENDLESS, MOST_SENDS, WINDOW, calls, until_done, window_sends
from users import BOB, needs_root

STORED = "runs.db-traces"


def known(*options, arguments, **keywords):
    return start(*mpirun("openmpi"), "-n", 2, MPIWATCH, "--job", 1, *options,
                 program("openmpi", "known"), *arguments, **keywords)


def sends(report):
    return by("name", report["functions"])["MPI_Send"]["calls"]


def exported(*source, **options):
    run(AGGCTL, "trace", 1, "-o", "run.json", *source, **options)
    return window_sends("run.json")


def test_a_site_has_the_same_events_as_a_folder(site):
    arguments = "--rounds=10", "--messages=500"
    finish(known("--trace", "--dir", "out", arguments=arguments))
    finish(known("--trace", arguments=arguments, env=site.env))
    assert sends(site.report("1")) == 10000
    assert exported(env=site.env) == [5000, 5000]
    at_site, in_folder = traces.read(STORED), traces.read("out")
    for rank in 0, 1:
        assert calls(at_site[rank, 0]) == calls(in_folder[rank, 0])
        assert calls(at_site[rank, 0]).count(("Send", 1 - rank, 0, 8, 0)) == 5000
    run(AGGCTL, "import", "out", "--db", "imported.db")
    shutil.rmtree("out")
    assert exported("--from", "imported.db") == exported("--from", "runs.db") == [5000, 5000]


def frames_to_stand_in(site, takes_traces):
    """Yields the kind, final flag and sequence of each frame. It acknowledges no record."""
    site.aggregator.stop()
    site.agent.stop()
    Path("ingest.sock").unlink(missing_ok=True)
    with socket.socket(socket.AF_UNIX) as server:
        server.settimeout(PATIENCE_S)
        server.bind("ingest.sock")
        server.listen()
        site.agent.start()
        with server.accept()[0] as stream:
            stream.settimeout(PATIENCE_S)
            stream.sendall(wire.frame(wire.ACK, wire.message(0, 0, "", int(takes_traces))))
            link = wire.Link(stream)
            while header := link.read(wire.HEADER_BYTES):
                link.read(struct.unpack_from("<I", header, 8)[0])
                yield header[5], header[6], struct.unpack_from("<Q", header, 24)[0]


@pytest.mark.sanitized
def test_an_outage_gives_a_gap_and_leaves_the_counts_exact(site):
    frames = frames_to_stand_in(site, takes_traces=True)
    assert next(frames)[0] == wire.HELLO
    job = known("--trace", arguments=["--messages=5000", "--hold=go"], env=site.env)
    assert next(frames)[0] == wire.DETAIL
    rank = next(sequence >> 40 for kind, _, sequence in frames if kind == traces.FRAME_TRACE)
    frames.close()
    site.aggregator.start()
    Path("go").touch()
    finish(job)
    assert sends(site.report("1")) == 10000
    assert re.search(r"^Gaps +\d", run(AGGCTL, "trace", 1, env=site.env).stdout, re.M)
    [path] = Path(STORED).iterdir()
    numbers = [position % 2**32 for _, position, _ in traces.frames(path) if position >> 40 == rank]
    assert numbers and numbers[0] > 0


def test_an_older_aggregator_is_sent_the_records_and_no_block(site):
    frames = frames_to_stand_in(site, takes_traces=False)
    assert next(frames)[0] == wire.HELLO
    finish(known("--trace", arguments=["--messages=5000"], env=site.env))
    for kind, final, _ in frames:
        assert kind != traces.FRAME_TRACE
        if final:
            break
    assert final and site.agent.log.read_text().count("too old to store traces") == 1


def await_running(*source, **options):
    def probe():
        done = run(AGGCTL, "query", 1, "--format", "json", *source, status=None, **options)
        return done.stdout and json.loads(done.stdout)["coverage"]["ranks_seen"] == 2
    eventually(probe, "the job to run")


def refusal(*arguments, status=1, **options):
    said = run(AGGCTL, "trace", 1, *arguments, status=status, **options).stderr
    assert said.count("\n") == 1
    return said


@pytest.mark.parametrize("options", [[], ["--trace"], ["--dir", "out"]], ids=" ".join)
@pytest.mark.sanitized
@pytest.mark.timed
def test_a_window_is_taken_from_a_running_job(site, options):
    source = ["--from", "out"] if "out" in options else []
    env = {} if source else site.env
    with until_done(known(*options, arguments=ENDLESS, env=env)):
        await_running(*source, env=env)
        if "--trace" not in options:
            assert "--for 2s" in refusal(*source, env=env)
        assert "60 s" in refusal("--for", "2min", *source, env=env, status=2)
        for _ in range(1 if options else 2):
            fewest, most = exported("--for", WINDOW, *source, env=env)
            assert 0 < fewest <= most <= MOST_SENDS
        assert not list(Path().glob("out/trace-order*"))


def test_an_order_in_a_folder_stays_until_agents_have_had_time_to_find_it(folder):
    with until_done(known("--dir", "out", arguments=ENDLESS)):
        await_running("--from", "out")
        order = Path(f"out/trace-order-{os.geteuid()}")
        Path("earlier").write_bytes(wire.message(bytes(8), 1, 10**7))
        Path("earlier").chmod(0o644)
        os.link("earlier", order)
        began_s = time.monotonic()
        later = start(AGGCTL, "trace", 1, "--from", "out", "--for", "10ms")
        eventually(lambda: os.stat("earlier").st_nlink == 1, "the later order")
        assert time.monotonic() - began_s >= 2
        finish(later)
        assert not order.exists()


def test_a_job_that_has_ended_or_has_no_trace_gets_one_line(site):
    finish(known(arguments=[], env=site.env))
    site.report("1")
    assert "has ended" in refusal("--for", "1s", env=site.env)
    assert "has no trace" in refusal(env=site.env)


@needs_root
def test_in_a_folder_only_the_owners_order_counts(folder):
    with until_done(known("--dir", "out", arguments=ENDLESS)):
        await_running("--from", "out")
        bob = ["setpriv", f"--reuid={BOB}", f"--regid={BOB}", "--clear-groups",
               shutil.copy(AGGCTL, folder)]
        Path("out").chmod(0o777)
        said = run(*bob, "trace", 1, "--from", "out", "--for", WINDOW, status=1).stderr
        assert "another user's" in said
        [results] = Path("out").glob("*.mpw")
        order = Path("out/trace-order-0")
        Path("order").write_bytes(wire.message(results.read_bytes()[16:24], 1, 10**7))
        os.chown("order", BOB, BOB)
        os.rename("order", order)
        time.sleep(1.5)  # the agent looks once a second
        assert not list(Path("out").glob("*.mpt"))
        os.chown(order, 0, 0)
        eventually(lambda: list(Path("out").glob("*.mpt")), "the same order from the owner")
