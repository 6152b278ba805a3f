"""Serial time, parallel time and thread imbalance, against programs that time themselves."""

import re
import sys
from pathlib import Path

import pytest

from harness import AGGCTL, HOOK, MPIWATCH, OPENMP, ROOT, known_answers, mpirun, query, run

pytestmark = pytest.mark.usefixtures("folder")

SOURCES = ROOT / "tests/programs/openmp"
TEAM = {"OMP_NUM_THREADS": 4, "OMP_WAIT_POLICY": "passive", "KMP_TEAMS_THREAD_LIMIT": 4}
TIMES = ["serial_s", "parallel_s", "openmp_imbalance_s"]
LIBOMP = "-l:libomp.so.5"
TEAMS = ["-fopenmp", "-D_GNU_SOURCE", SOURCES / "teams.c"]
RECIPES = {
    "gcc": ["mpicc.mpich", "-O2", *TEAMS],
    "clang": ["mpicc.mpich", "-cc=clang", *TEAMS],
    "gcc-on-libomp": ["mpicc.mpich", *TEAMS, LIBOMP, "-Wl,--as-needed"],
    "gfortran": ["mpif90.mpich", "-fopenmp", SOURCES / "teams.f90"],
    "with-tool": ["mpicc.mpich", "-cc=clang", *TEAMS, SOURCES / "tool.c"],
    "edges": ["mpicxx.mpich", "-std=c++17", "-fopenmp", SOURCES / "edges.cpp"],
    "libcudart.so.12": ["gcc", "-shared", "-x", "c", "/dev/null"],
    "tool.so": ["clang", "-shared", "-fPIC", SOURCES / "tool.c"],
    "module.so": ["gcc", "-O2", "-shared", "-fPIC", "-fopenmp", SOURCES / "module.c"],
    "bound.so": ["gcc", "-O2", "-shared", "-fPIC", "-fopenmp", "-fno-plt", "-Wl,-z,now,-z,relro",
                 SOURCES / "module.c"],
}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("openmp")

    def build(name):
        if not (folder / name).exists():
            run(*RECIPES[name], "-o", folder / name)
        return folder / name
    return build


def collect(*command, status=0, **env):
    done = run(MPIWATCH, "--dir", "out", *command, status=status, env={**TEAM, **env})
    return query("out"), done.stdout


def check(figures, known, keys=TIMES):
    # The program cannot time the ends of the window, where a busy machine may hold it up.
    allowed_s = 0.05 * known["wall_s"] + abs(figures["wall_s"] - known["wall_s"])
    assert {key: figures[key] for key in keys} == {
        key: pytest.approx(known[key], abs=allowed_s) for key in keys}
    assert figures["openmp_threads"] == 4


def check_unmeasured(report):
    for row in report["summary"], *report["ranks"], *report["programs"]:
        assert [row[key] for key in [*TIMES, "openmp_threads"]] == [None] * 4


def openmp_notes(report):
    return " ".join(note for note in report["notes"] if "OpenMP" in note)


@pytest.mark.parametrize("compiler, scenario", [
    ("gcc", "constructs"), ("clang", "constructs"), ("gcc-on-libomp", "constructs"),
    ("gcc", "task_kinds"), ("clang", "task_kinds"), ("gfortran", "-"), ("gcc", "old_pair"),
    ("clang", "other_thread"), ("gcc", "paused"), ("gcc", "forks"), ("gcc", "killed"),
    ("gcc", "dependences"), ("clang", "dependences"), ("gcc", "one_team"), ("clang", "one_team"),
    ("gcc", "denied"), ("clang", "denied")])
@pytest.mark.timed
def test_the_figures_are_what_the_program_measured(built, compiler, scenario):
    report, output = collect(built(compiler), scenario, status=None if scenario == "killed" else 0)
    (known,) = known_answers(output)
    for row in report["summary"], *report["ranks"], *report["programs"]:
        check(row, known)
    assert openmp_notes(report) == ""


@pytest.mark.timed
def test_idle_threads_are_findings_and_are_compared_where_both_runs_have_them(built):
    # The threads sleep to stand for work, which beside a GPU library is no fault.
    report, output = collect(built("gcc"), "old_pair", LD_PRELOAD=built("libcudart.so.12"))
    (known,) = known_answers(output)
    costs_s = {finding["kind"]: finding["cost_s"] for finding in report["findings"]}
    allowed_s = 0.05 * known["wall_s"] + abs(report["summary"]["wall_s"] - known["wall_s"])
    allowed_s += costs_s.pop("shared_core", 0) + 0.04 * known["wall_s"]
    assert costs_s == {
        "openmp_serial": pytest.approx(known["serial_s"] * 3 / 4, abs=allowed_s),
        "openmp_imbalance": pytest.approx(known["openmp_imbalance_s"], abs=allowed_s)}

    run(MPIWATCH, "--dir", "plain", built("gcc"), "plain", env=TEAM)
    assert "OpenMP serial" in run(AGGCTL, "compare", "out", "out").stdout
    assert "OpenMP serial" not in run(AGGCTL, "compare", "out", "plain").stdout


@pytest.mark.timed
def test_mpi_time_is_not_serial_and_a_rank_without_regions_is_left_out(built):
    done = run(AGGCTL, "run", "--dir", "out", "--", *mpirun("mpich"), "-n", 2, built("gcc"),
               "with_mpi", env=TEAM)
    for rank, known in zip(query("out")["ranks"], known_answers(done.stdout), strict=True):
        check(rank, known)
    report = query("out")
    for key in TIMES:
        spread, own = report["rank_spreads"][key], [rank[key] for rank in report["ranks"]]
        assert [own[spread["min_rank"]], own[spread["max_rank"]]] == sorted(own)
    text = run(AGGCTL, "query", "--from", "out", "--view", "ranks").stdout
    assert re.search(r"\n  Serial +\d.*\n  Idle +\d", text)
    text = run(AGGCTL, "query", "--from", "out").stdout
    assert re.search(r"OpenMP +4 threads: .* serial, .* parallel", text)

    run(AGGCTL, "run", "--dir", "mixed", "--", *mpirun("mpich"), "-n", 1, built("gcc"), "brief",
        ":", "-n", 1, built("gcc"), "plain", env=TEAM)
    report = query("mixed")
    assert [rank["parallel_s"] for rank in report["ranks"]] == [
        report["summary"]["parallel_s"], None]
    assert "of the 1 rank with parallel regions" in openmp_notes(report)


def test_libomp_survives_a_wait_for_dependences_at_the_last_barrier(built):
    report, _ = collect(built("clang"), "late_dependences")
    assert report["summary"]["parallel_s"] >= 0.2


@pytest.mark.timed
def test_only_the_window_counts(built):
    report, _ = collect("--start-after", "0.1s", "--max-time", "0.4s", built("gcc"), "old_pair")
    summary = report["summary"]
    assert summary["serial_s"] + summary["parallel_s"] == pytest.approx(0.4, abs=0.02)
    assert 0 < summary["parallel_s"] <= 0.301


@pytest.mark.parametrize("compiler, scenario", [("gcc", "two_teams"), ("clang", "league")])
@pytest.mark.timed
def test_teams_side_by_side_have_no_imbalance(built, compiler, scenario):
    report, output = collect(built(compiler), scenario)
    check(report["summary"], *known_answers(output), keys=TIMES[:2])
    assert report["summary"]["openmp_imbalance_s"] is None
    assert "several teams" in openmp_notes(report)


@pytest.mark.sanitized
def test_mpi_may_start_inside_a_region(built):
    report, _ = collect(built("edges"), "inside")
    assert report["summary"]["parallel_s"] > 0.199
    assert report["summary"]["openmp_imbalance_s"] is None
    assert "initialised inside a parallel region" in openmp_notes(report)


def test_too_many_task_constructs_still_run_and_throw(built):
    report, output = collect(built("edges"))
    assert f"sum {257 * 258 // 2}\n" in output
    assert report["summary"]["openmp_imbalance_s"] is None
    assert "too many task constructs" in openmp_notes(report)


@pytest.mark.parametrize("scenario, most_threads", [("plain", 4), ("brief", 1)])
def test_a_program_without_teams_shows_nothing(built, scenario, most_threads):
    report, _ = collect(built("gcc"), scenario, OMP_THREAD_LIMIT=most_threads)
    check_unmeasured(report)
    assert "OpenMP" not in run(AGGCTL, "query", "--from", "out", "--view", "all").stdout


@pytest.mark.parametrize("place", ["linked", "before", "after", "named"])
def test_another_tool_keeps_its_place(built, place):
    tool, program = built("tool.so"), built("with-tool" if place == "linked" else "clang")
    settings = {"linked": [], "before": [f"LD_PRELOAD={tool}:{HOOK}:{OPENMP}"],
                "after": [f"LD_PRELOAD={HOOK}:{OPENMP}:{tool}"],
                "named": [f"OMP_TOOL_LIBRARIES={tool}"]}
    report, output = collect("env", *settings[place], program, "brief")
    assert output.count("the other tool saw a region") == 1
    check_unmeasured(report)
    assert "another OMPT tool" in openmp_notes(report)


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_omp_tool_turns_it_off(built, compiler):
    report, _ = collect(built(compiler), "brief", OMP_TOOL="Disabled")
    check_unmeasured(report)
    assert "OMP_TOOL turns tools off" in openmp_notes(report)


PYTHON = """
import ctypes, os, time
mpi = ctypes.CDLL("libmpich.so.12", ctypes.RTLD_GLOBAL)
process = ctypes.CDLL(None)
process.MPI_Init(None, None)
began = time.monotonic()
modules = [ctypes.CDLL("./plain.so"), ctypes.CDLL("./renamed.so")]
# The second copy of libgomp becomes the global one, after the first module was bound.
ctypes.CDLL("libgomq.so.1", ctypes.RTLD_GLOBAL)
modules.append(ctypes.CDLL("./again.so"))
time.sleep(0.2)
opened = time.monotonic()
assert [module.sum_of_thread_numbers(100000) for module in modules * 2] == [6] * 6
ended = time.monotonic()
print(f"known rank=0 wall_s={ended - began} parallel_s={ended - opened}")
process.MPI_Finalize()
"""


def copy_modules(module, folder):
    libgomp = Path(run("gcc", "-print-file-name=libgomp.so.1").stdout.strip())
    for name in "plain.so", "again.so":
        (folder / name).write_bytes(module.read_bytes())
    for source, name in (module, "renamed.so"), (libgomp, "libgomq.so.1"):
        (folder / name).write_bytes(source.read_bytes().replace(b"libgomp.so.1", b"libgomq.so.1"))


@pytest.mark.timed
def test_each_module_keeps_its_own_copy_of_libgomp(built, folder):
    copy_modules(built("module.so"), folder)
    report, output = collect(sys.executable, "-c", PYTHON, LD_LIBRARY_PATH=folder)
    (known,) = known_answers(output)
    assert report["summary"]["openmp_threads"] == 4
    # The constructors' regions count too.
    assert 0.95 * known["parallel_s"] < report["summary"]["parallel_s"] < known["wall_s"] - 0.19


TAIL_CALLS = """
import ctypes, time
mpi = ctypes.CDLL("libmpich.so.12", ctypes.RTLD_GLOBAL)
process = ctypes.CDLL(None)
plain, renamed = ctypes.CDLL("./plain.so"), ctypes.CDLL("./renamed.so")
for module, other in (plain, renamed), (renamed, plain):
    visits = ctypes.c_int()
    module.count_visits(ctypes.byref(visits))
    assert visits.value == module.visits_by_first_thread(other.count_visits) == 4
process.MPI_Init(None, None)
plain.wait_for_one(200000)
renamed.wait_for_one(200000)
process.MPI_Finalize()
"""


@pytest.mark.parametrize("module", ["module.so", "bound.so"])
@pytest.mark.timed
def test_a_tail_called_wait_reaches_its_own_copy_and_waits_are_timed(built, folder, module):
    copy_modules(built(module), folder)
    report, _ = collect(sys.executable, "-c", TAIL_CALLS, LD_LIBRARY_PATH=folder)
    assert report["summary"]["openmp_imbalance_s"] > 0.95 * 0.4 * 3 / 4


def test_it_is_a_guest_like_the_hook(built):
    assert sorted(re.findall(r"NEEDED.*\[(.*)\]", run("readelf", "-d", OPENMP).stdout)) == [
        "libc.so.6", "libdl.so.2"]
    imported = run("nm", "-Dju", OPENMP).stdout
    assert max(int(minor) for minor in re.findall(r"GLIBC_2\.(\d+)", imported)) <= 17
    exported = run("nm", "-Dj", "--defined-only", OPENMP).stdout.split()
    assert {name for name in exported if not name.startswith("GOMP_")} == {
        "ompt_start_tool", "mpiwatch_openmp_follow", "__asan_default_options"}
    alone = run(built("clang"), "brief", env={
        **TEAM, "LD_BIND_NOW": 1, "LD_PRELOAD": f"{OPENMP}:{built('tool.so')}"})
    assert "the other tool saw a region" in alone.stdout
    assert known_answers(run(built("gcc"), "brief", env={**TEAM, "LD_PRELOAD": OPENMP}).stdout)
