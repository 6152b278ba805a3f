"""Call paths, against the lines and times that programs print of themselves."""

import csv
import io
import os
import random
import re
import sys
from pathlib import Path

import pytest
from pytest import approx

from harness import (AGGCTL, MPIWATCH, ROOT, aggctl_json, by, held_up_s, known_answers, mpirun,
                     program, run)

pytestmark = pytest.mark.usefixtures("folder")

PYTHONS = [sys.executable, *os.environ.get("MPIWATCH_TEST_PYTHONS", "").split()]

# It needs no package, so that any interpreter can run it. The handles are MPICH's.
SCRIPT = """
import ctypes, os, sys, time
mpi = ctypes.CDLL("libmpich.so.12", ctypes.RTLD_GLOBAL) and ctypes.CDLL(None)
WORLD, INT, rank, word = 0x44000000, 0x4c000405, ctypes.c_int(), ctypes.byref(ctypes.c_int())
here = lambda name: os.write(1, b"at %s %d\\n" % (name.encode(), sys._getframe(1).f_lineno))

def ask():
    if rank.value == 0:
        mpi.MPI_Sendrecv(word, 1, INT, 1, 0, word, 1, INT, 1, 0, WORLD, ctypes.c_void_p(1))
    else:
        mpi.MPI_Recv(word, 1, INT, 0, 0, WORLD, ctypes.c_void_p(1))
        time.sleep(0.02)
        mpi.MPI_Send(word, 1, INT, 0, 0, WORLD)

def schritt_größe_𠀀():
    for turn in 0, 1:
        if turn:
            yield ask(), here("generator")
""" + 300 * "\n" + """        turn += len([
            turn])

mpi.MPI_Init(None, None)
mpi.MPI_Comm_rank(WORLD, ctypes.byref(rank))
ask(), here("plain")
list(schritt_größe_𠀀()), here("through_c")
mpi.MPI_Finalize()
"""


def collect(mpi, *command, options=()):
    output = run(*mpirun(mpi), "-n", 2, MPIWATCH, "--dir", "out", *options, *command).stdout
    return output, {name: int(line) for name, line in re.findall(r"at (\w+) (\d+)", output)}


def ask(*options):
    return run(AGGCTL, "query", "out", "--view", "paths", *options).stdout


def paths(*options):
    """Rank 0's that were sampled."""
    report = aggctl_json("query", "out", "--view", "paths", "--ranks", 0, *options)
    return [row for row in report["paths"] if row["samples"]]


def callers(path):
    return [frame["caller"] for frame in path["frames"]]


@pytest.mark.timed
@pytest.mark.sanitized
def test_the_callers_of_a_layer_are_apart_with_their_own_times(mpi):
    output, lines = collect(mpi, program(mpi, "paths"), "layers")
    [known] = known_answers(output)
    slack_s = 0.05 * (known["brief"] + known["long"]) + held_up_s(output, "queued", "stolen")
    found = [row for row in paths() if row["caller"] == "solve"]
    rows = by("line", found)
    assert len(found) == 2
    for name in "brief", "long":
        row = rows[lines[name]]
        assert (row["function"], row["is_cut"]) == ("MPI_Sendrecv", False)
        assert callers(row)[:3] == ["ask", "inlined_layer", "solve"] and "main" in callers(row)
        assert row["time_s"] == approx(known[name], abs=slack_s)
    assert rows[lines["long"]]["wait_s"] > 8 * 0.015 * 0.8 - slack_s

    report = aggctl_json("query", "out", "--view", "all")
    for function in report["functions"]:
        if function["class"] != "lifecycle":
            assert function["time_s"] == approx(sum(row["time_s"] for row in report["paths"]
                                                    if row["function"] == function["name"]), 1e-5)
    assert re.search(rf"MPI_Sendrecv +solve +paths.c:{lines['long']} ", ask())
    costliest = report["paths"][0]
    said = " ".join(run(AGGCTL, "query", "out", "--view=findings").stdout.split())
    assert f"from {costliest['caller']} (paths.c:{costliest['line']})." in said
    table = list(csv.DictReader(io.StringIO(ask("--format=csv"))))
    assert any(f" < solve (paths.c:{lines['long']}) < " in row["path"] for row in table)
    stacks = [line.rsplit(" ", 1) for line in ask("--format=Folded").splitlines()]
    assert any(stack.endswith(";solve;inlined_layer;ask;MPI_Sendrecv") for stack, _ in stacks)
    assert sum(int(us) for _, us in stacks) / 1e6 == approx(2 * report["summary"]["mpi_s"], 1e-3)
    assert "only call paths" in run(AGGCTL, "query", "out", "--format=folded", status=2).stderr


@pytest.mark.sanitized
def test_rows_are_chosen_by_function_and_sorted_in_several_views():
    collect("openmpi", program("openmpi", "paths"), "odd_stacks")
    [row] = paths("--function", "IN_FIBER")
    assert callers(row)[2] == "in_fiber"
    both = ["query", "out", "--view", "functions, Sites", "--function=recv", "--sort=CALLS"]
    report = aggctl_json(*both)
    assert {row["name"] for row in report["functions"]} == {"MPI_Recv", "MPI_Sendrecv"}
    assert [row["calls"] for row in report["sites"]] == [5, 5]
    text = run(AGGCTL, *both).stdout
    assert text.count("Job ") == 1 and text.index("MPI_Recv") < text.index("Call sites")
    table = csv.DictReader(io.StringIO(run(AGGCTL, *both, "--format=csv").stdout))
    assert {row["view"] for row in table} == {"functions", "sites"}

    names = [row["name"] for row in
             aggctl_json("query", "out", "--view=functions", "--sort=name")["functions"]]
    assert names == sorted(names) and len(names) == 5
    text = run(AGGCTL, "query", "out", "--view=functions").stdout
    listed = re.findall(r"^  (MPI_\w+)", text, re.M)
    assert set(listed[3:5]) == {"MPI_Init_thread", "MPI_Finalize"}
    for wrong, message in [(["--view=ranks", "--function=a"], "has no functions"),
                           (["--view=sites", "--sort=speed"], "time_s"),
                           (["--sort=wall_s"], "choose a table"), (["--view=ranks,"], "view")]:
        assert message in run(AGGCTL, "query", "out", *wrong, status=2).stderr


@pytest.mark.sanitized
def test_a_path_that_cannot_be_completed_is_cut():
    collect("openmpi", program("openmpi", "paths"), "odd_stacks")
    rows = {callers(row)[2]: row for row in paths() if callers(row)[1:2] == ["ask_once"]}
    assert rows.keys() == {"recurse", "in_handler", "in_fiber", "from_generated_code"}
    assert not any("main" in callers(row) for row in rows.values())
    assert callers(rows["recurse"])[2:] == ["recurse"] * 125
    for name in "recurse", "in_handler", "from_generated_code":
        assert rows[name]["is_cut"] and rows[name]["path"].endswith(" < (cut)")


def test_damaged_unwind_tables_and_unloaded_libraries_do_no_harm():
    run("cc", "-O2", "-shared", "-fPIC", "-Wl,--build-id=none", "-o", "sound.so",
        ROOT / "tests/programs/libraries/call_back.c")
    tables = re.findall(r"\.eh_frame\S* +\S+ +\S+ +(\S+) +(\S+)",
                        run("readelf", "-SW", "sound.so").stdout)
    places = [at for start, size in tables
              for at in range(int(start, 16), int(start, 16) + int(size, 16))]
    assert len(tables) == 2
    seeded, names = random.Random(1), [f"./{number}.so" for number in range(40)]
    for number, name in enumerate(names):
        contents = bytearray(Path("sound.so").read_bytes())
        for at in seeded.sample(places, number % 10 * 2):
            contents[at] = seeded.choice([0, 0x7f, 0xff, seeded.randrange(256)])
        Path(name).write_bytes(contents)
    collect("openmpi", program("openmpi", "paths"), "libraries", *names)
    rows = {Path(row["frames"][2]["module"]).name: row for row in paths()
            if callers(row)[1:3] == ["ask_once", "call_back"]}
    assert rows.keys() == {Path(name).name for name in names}
    assert all("main" in callers(rows[f"{number}.so"]) for number in range(0, 40, 10))
    assert any(row["is_cut"] for row in rows.values())


@pytest.mark.sanitized
@pytest.mark.parametrize("python", PYTHONS)
def test_a_scripts_frames_take_the_place_of_the_interpreters(python, folder):
    script = folder / "mödel;1.py"
    script.write_text(SCRIPT)
    _, lines = collect("mpich", python, "-X", "utf8", script)
    found = {tuple((frame["caller"], frame["file"], frame["line"]) for frame in row["frames"]
                   if not frame["module"]) for row in paths() if not row["is_cut"]}
    call = ("ask", str(script), 1 + SCRIPT[:SCRIPT.index("mpi.MPI_Sendrecv")].count("\n"))
    assert found == {
        (call, ("<module>", str(script), lines["plain"])),
        (call, ("schritt_größe_𠀀", str(script), lines["generator"]),
         ("<module>", str(script), lines["through_c"]))}
    assert re.search(rf"MPI_Sendrecv +<module> +mödel;1.py:{lines['plain']} ", ask())


def test_an_interpreter_that_is_linked_in_and_not_running_hides_no_caller(folder):
    Path("idle.c").write_text("""
        const long PyCode_Type[5] = {[4] = 184};
        const char *Py_GetVersion(void) { return "3.11.2"; }
        void *PyGILState_GetThisThreadState(void) { return 0; }""")
    run("mpicc.openmpi", "-O2", "-rdynamic", "-D_GNU_SOURCE", "-o", "app", "idle.c",
        ROOT / "tests/programs/paths.c")
    collect("openmpi", "./app", "layers")
    assert "main" in callers(paths()[0])


def test_under_a_tight_budget_each_path_is_its_site_and_a_note_says_so():
    collect("openmpi", program("openmpi", "paths"), "odd_stacks", options=["--max-bytes=3k"])
    assert sum(path.stat().st_size for path in Path("out").iterdir()) <= 3000
    report = aggctl_json("query", "out", "--view", "paths")
    assert report["path_ranks"] == 0 and all(row["is_cut"] for row in report["paths"])
    assert "Call paths are known for only 0 of 2 ranks" in " ".join(ask().split())
