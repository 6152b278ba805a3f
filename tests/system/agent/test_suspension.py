"""Ranks that are stopped or frozen, held against the test's own clock and the program's."""

import contextlib
import os
import signal
import time
from pathlib import Path

import pytest
from pytest import approx

from harness import (AGGCTL, MPIWATCH, by, eventually, finish, held_up_s, known_answers, mpirun,
                     program, query, start)

pytestmark = pytest.mark.alone

RANKS = [*mpirun("openmpi"), "-n", 2]
HELD = [program("openmpi", "stopped"), "held"]
FREEZERS = {"v1": (["/sys/fs/cgroup/freezer"], "freezer.state", "FROZEN", "THAWED"),
            "v2": (["/sys/fs/cgroup/unified", "/sys/fs/cgroup"], "cgroup.freeze", "1", "0")}


def rank_pids():
    def both():
        names = sorted(path.name for path in Path().glob("pid-*"))
        return len(names) == 2 and [int(name.split("-")[2]) for name in names]
    return eventually(both, "the ranks")


def private_agent():
    """The one that writes to this test's folder."""
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if (process / "cmdline").read_text().split("\0")[1:3] == [
                    "--results", str(Path("out").resolve())]:
                return int(process.name)
    raise AssertionError("no agent")


@contextlib.contextmanager
def signalled(pids):
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        for pid in pids:
            os.kill(pid, signal.SIGCONT)


@pytest.fixture
def stopping(request):
    if request.param == "signal":
        yield signalled
        return
    mounts, file, frozen, thawed = FREEZERS[request.param]
    mount = next((Path(mount) for mount in mounts if os.access(f"{mount}/cgroup.procs", os.W_OK)),
                 None)
    if not mount:
        pytest.skip(f"needs root and the freezer of cgroup {request.param}")
    cgroup = mount / f"mpiwatch-test-{os.getpid()}"

    @contextlib.contextmanager
    def freeze(pids):
        for pid in pids:
            (cgroup / "cgroup.procs").write_text(str(pid))
        (cgroup / file).write_text(frozen)
        try:
            yield
        finally:
            (cgroup / file).write_text(thawed)

    cgroup.mkdir()
    yield freeze
    eventually(lambda: not (cgroup / "cgroup.procs").read_text(), "the job's end")
    cgroup.rmdir()


def disturb(job, stop, meanwhile=lambda: None):
    """Returns how long the stop took, and the job's output."""
    try:
        time.sleep(0.2)
        with stop:
            began_s = time.monotonic()
            time.sleep(0.6)
            meanwhile()
            stopped_s = time.monotonic() - began_s
        time.sleep(0.1)
    finally:
        Path("go").touch()
    return stopped_s, finish(job).stdout


def near(seconds, output):
    """A stop's ends are known to within the kernel's accounting, unless the ranks were held up."""
    return approx(seconds, abs=0.03 + held_up_s(output, "queued", "stolen"))


def assert_left_out(report, stopped_s, output):
    known = known_answers(output)
    waited_s = near(known[1]["region_s"] - stopped_s, output)
    assert report["coverage"]["suspended_s"] == near(stopped_s, output)
    assert any("was suspended for" in note for note in report["notes"])
    for rank, own in zip(report["ranks"], known, strict=True):
        assert rank["wall_s"] == near(own["wall_s"] - stopped_s, output)
    assert report["ranks"][1]["mpi_s"] == waited_s
    assert by("name", report["functions"])["MPI_Bcast"]["time_s"] == waited_s
    for table in "sites", "sizes", "communicators":
        assert max(row["time_s"] for row in report[table]
                   if row.get("function") not in ("MPI_Init_thread", "MPI_Finalize")) == waited_s
    assert report["regions"][0]["wall_s"] == waited_s
    assert report["counters"][0]["blocked_s"] == near(0, output)
    assert any(row["ranks"] == 0 for row in report["timeline"])
    assert "stopped" not in [finding["kind"] for finding in report["findings"]]


@pytest.mark.parametrize("stopping", ["signal", "v1", "v2"], indirect=True)
def test_a_site_agent_sees_the_suspension(site, stopping):
    job = start(*RANKS, MPIWATCH, "--job", "held", *HELD, env=site.env)
    stopped_s, output = disturb(job, stopping(rank_pids()))
    assert_left_out(site.report("held"), stopped_s, output)


@pytest.mark.parametrize("stopping", ["signal", "v1", "v2"], indirect=True)
def test_a_private_agent_is_suspended_with_its_ranks(folder, stopping):
    job = start(AGGCTL, "run", "--dir", "out", "--trace", "--", *RANKS, *HELD)
    stopped_s, output = disturb(job, stopping([*rank_pids(), private_agent()]))
    report = query("out")
    assert_left_out(report, stopped_s, output)
    assert report["summary"]["wait_method"] == "trace" and report["trace"]["gaps"] == 2
    assert report["ranks"][1]["wait_s"] == near(report["ranks"][1]["mpi_s"], output)


def test_a_private_agent_that_is_stopped_alone_leaves_nothing_out(folder):
    job = start(AGGCTL, "run", "--dir", "out", "--", *RANKS, *HELD)
    rank_pids()
    disturb(job, signalled([private_agent()]))
    assert query("out")["coverage"]["suspended_s"] == 0


def test_a_rank_that_is_stopped_alone_is_named(site):
    job = start(*RANKS, MPIWATCH, "--job", "held", *HELD, env=site.env)
    stopped_s, output = disturb(job, signalled(rank_pids()[:1]), lambda: site.report(
        "held", until=lambda report: "1 rank is stopped now" in " ".join(report["notes"])))
    report = site.report("held")
    assert [rank["suspended_s"] for rank in report["ranks"]] == [near(stopped_s, output), 0]
    assert [(row["kind"], row["ranks"]) for row in report["findings"]] == [("stopped", [0])]
