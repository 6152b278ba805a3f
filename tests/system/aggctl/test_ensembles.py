"""One run among many: what is read for it, and that it keeps its number."""

import contextlib
import ctypes
import json
import os
import re
import time
from pathlib import Path

import pytest

import harness
import wire
from harness import AGGCTL, aggctl_json, run
from wire import Part

IN_OPEN = 0x20


def write(name, *parts, folder="results"):
    Path(folder).mkdir(exist_ok=True)
    with open(f"{folder}/old-{name}.mpw", "ab") as file:
        file.write(b"".join(part.final(1) for part in parts))


def old(launch, ago_s=100, **fields):
    return Part(launch=launch, start_s=time.time() - ago_s, **fields)


@contextlib.contextmanager
def opened_old_files():
    libc, names = ctypes.CDLL(None), set()
    with open(libc.inotify_init1(os.O_NONBLOCK), "rb", buffering=0) as events:
        assert libc.inotify_add_watch(events.fileno(), b"results", IN_OPEN) >= 0
        yield names
        names.update(re.findall(r"old-(\w+)\.mpw", events.read(2**20).decode("latin-1")))


def launch():
    """Its number, the job's runs, and the others' files that it opened."""
    with opened_old_files() as opened:
        done = run(AGGCTL, "run", "--job", "1", "--dir", "results", "--format", "json", "--",
                   *harness.mpirun("mpich"), "-n", 1, harness.program("mpich", "known"))
    report = json.loads(done.stderr)
    whole = aggctl_json("query", "--from", "results", "--job", "1", "--run", report["run"])
    assert report | {"run_list": None} == whole | {"run_list": None}
    return report["run"], report["runs"], opened


def test_a_launch_opens_only_the_files_that_have_changed(folder):
    write("a", old(1))
    write("b", old(2, ranks=[0]), old(3))
    write("other", old(4, job="2"))
    write("later", old(5, ago_s=-1000))
    assert launch() == (4, 5, {"a", "b", "other", "later"})
    assert launch() == (5, 6, set())
    write("late_node", old(2, ranks=[1], node="n2"))
    assert launch() == (6, 7, {"b", "late_node"})
    write("a", old(6))
    os.remove("results/old-b.mpw")
    assert launch() == (7, 8, {"a", "late_node"})

    [index] = Path("results").glob(".run-index-*")
    index.write_bytes(index.read_bytes()[:-1] + b"?")
    with open("results/old-other.mpw", "ab") as file:
        file.write(bytes(wire.HEADER_BYTES))
    assert launch() == (8, 9, {"a", "late_node", "other", "later"})
    assert launch() == (9, 10, {"other"})
    assert "may not use MPI" in run(AGGCTL, "run", "--dir", "results", "--", "true").stderr


@pytest.mark.sanitized
def test_a_report_lists_a_hundred_runs_and_reaches_the_others(folder):
    write("a", *(old(n, ago_s=1000 - n) for n in range(1, 131)))
    write("b", old(131, ranks=range(4), world=4), old(132, ago_s=50))
    run(AGGCTL, "import", "results", "--db", "runs.db")
    for source in "results", "runs.db":
        report = aggctl_json("query", "--from", source)
        assert (report["run"], report["runs"], report["run_list_left_out"]) == (131, 132, 32)
        assert [row["run"] for row in report["run_list"]] == list(range(1, 101))
        assert aggctl_json("query", "--from", source, "--run", 120)["run"] == 120
    assert "of 132 runs left out; 'aggctl jobs'" in run(AGGCTL, "query", "runs.db").stdout
    Path("results/new.mpw").write_bytes(old(133, ago_s=1).detail(1))
    assert "running, add --run 133" in run(AGGCTL, "trace", "results", "--for", "1s",
                                           status=1).stderr


@pytest.mark.sanitized
def test_each_folder_is_listed_as_if_it_were_alone(folder):
    part = old(1)
    for name in "abc":
        write("a", part, folder=f"mpiwatch-{name}")
    Path("mpiwatch-b/old-a.mpw").write_bytes(b"")
    listing = aggctl_json("jobs")
    assert (listing["total"], [row["run"] for row in listing["jobs"]]) == (2, [1, 1])
